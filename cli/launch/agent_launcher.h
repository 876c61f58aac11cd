#ifndef RAILCHECK_CLI_LAUNCH_AGENT_LAUNCHER_H_
#define RAILCHECK_CLI_LAUNCH_AGENT_LAUNCHER_H_

#include <atomic>
#include <deque>
#include <fstream>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "cli/client.h"
#include "cli/launch/agent_tarballs.h"
#include "cli/launch/launcher.h"
#include "cli/launch/session.h"
#include "cli/launch/temporary_controller.h"

namespace railcheck {

// The agents of one launch. Destroying it ends them, and waits for their hosts to be clean.
class AgentLauncher {
 public:
  struct Setting {
    Launcher& launcher;  // These two must outlive the launcher.
    const TemporaryController& controller;
    AgentTarballs tarballs;
    LaunchOptions options;
    std::string log;
    absl::Duration patience;  // For each host, from when its turn comes.
  };

  AgentLauncher(Setting setting, Client client);
  AgentLauncher(const AgentLauncher&) = delete;
  AgentLauncher& operator=(const AgentLauncher&) = delete;
  ~AgentLauncher();

  // Returns when each host that was not tried before has attached or failed; or on Ctrl-C.
  absl::Status Launch(const std::vector<std::string>& hosts);

  // The reason for each host that has no agent, or has lost it.
  std::map<std::string, std::string> Failures() const;
  // Those that the launcher could reserve, whatever became of their agents.
  std::vector<std::string> Reserved() const;

 private:
  struct Turn {
    std::string host;
    absl::Time not_before;
  };

  // Fails the others.
  std::vector<std::string> WithoutObstacle(const std::vector<std::string>& hosts);
  void Enqueue(const std::vector<std::string>& hosts, absl::Duration delay);
  absl::Status Begin(const std::string& host);
  void BeginSessions();
  void RetryHosts();
  void AdvanceSessions();
  void ExchangeUntil(absl::Time end);
  void Pump();
  void FollowController();

  const Setting setting_;
  const Client client_;
  std::atomic<bool> leaving_ = false;

  // Only the pump uses these two. A session's child ends with the thread that started it.
  std::ofstream log_;
  std::list<Session> sessions_;

  mutable std::mutex mutex_;
  HostLaunches launches_;
  std::map<std::string, int> retries_;
  std::deque<Turn> turns_;
  std::set<std::string> attached_;
  std::vector<std::string> reserved_;

  std::thread pump_;
  std::thread follower_;  // Apart, so that a slow controller does not silence the sessions.
};

}  // namespace railcheck

#endif  // RAILCHECK_CLI_LAUNCH_AGENT_LAUNCHER_H_
