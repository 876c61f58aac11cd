#ifndef RAILCHECK_CONTROLLER_DISCOVER_DISCOVERY_H_
#define RAILCHECK_CONTROLLER_DISCOVER_DISCOVERY_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/host_finder.h"
#include "controller/discover/layout.h"
#include "controller/discover/plane_finder.h"
#include "controller/discover/switch_crawl.h"
#include "controller/exec/fleet.h"
#include "controller/exec/outbox.h"
#include "controller/exec/path_survey.h"
#include "railcheck/v1/fabric.pb.h"
#include "railcheck/v1/operator.pb.h"

namespace railcheck {

// The references outlive the discovery.
struct DiscoverySetting {
  const v1::FabricSpec& fabric;  // The controller's. It may have no hosts.
  Fleet& fleet;
  const Clock& clock;
  SwitchReader& switches;
  uint64_t epoch = 0;
  uint64_t run = 0;  // To agents a discovery is a run, so no run may have this number.
  std::vector<std::string> refused_agents;
};

// One discovery: it waits for agents, surveys all their ports, waits for LLDP, finds the planes and
// asks the switches for the uplinks, or traces them. Its survey ends whatever run an agent is in.
class Discovery {
 public:
  // Checks the request. The caller then calls OnAttach for each agent that is connected already.
  static absl::StatusOr<std::unique_ptr<Discovery>> Create(const DiscoverySetting& setting,
                                                           const v1::DiscoverRequest& request);

  // The first call starts it. Returns when it must be called again at the latest.
  absl::Time Advance();
  void OnAttach(HostId host, const v1::Hello& hello);
  void OnDetach(HostId host);
  void OnMessage(HostId host, v1::AgentMessage message);
  // Ends it now, with an error.
  void Stop(const absl::Status& why) { End(why); }

  std::string Activity() const;
  bool ended() const { return phase_ == Phase::kEnded; }
  const absl::StatusOr<v1::Discovered>& result() const { return result_; }  // Once it has ended.

 private:
  enum class Phase : uint8_t {
    kWaiting,
    kSurveying,
    kPausing,
    kReaching,
    kCrawling,
    kTracing,
    kEnded
  };

  struct Agent {
    std::string name;
    std::optional<int> wanted;  // Its place in `wanted_`.
    v1::Survey order;
    bool asked = false;  // On its present stream.
    std::optional<v1::Surveyed> survey;
  };

  Discovery(DiscoverySetting setting, const std::set<std::string>& wanted, absl::Duration wait);

  std::vector<std::string> AbsentHosts() const;
  std::vector<HostId> HostsAwaitingLldp() const;
  void TakeStep();
  void BeginSurveys();
  void Survey(const std::vector<HostId>& hosts);
  void ListHosts();
  void BeginSteps();
  bool Proceed(AgentStep& step);
  void Lose(HostId host);
  void Crawl();
  void BeginTracing();
  void Finish(FoundUplinks uplinks = {});
  void End(absl::StatusOr<v1::Discovered> result);

  const DiscoverySetting setting_;
  const std::vector<std::string> wanted_;  // Empty: whoever is there.
  HostFinder finder_;                      // Of those.
  std::map<HostId, Agent> agents_;
  std::vector<std::string> unwanted_;
  std::set<std::string> excluded_before_;
  Phase phase_ = Phase::kWaiting;
  absl::Time deadline_;
  absl::Time lldp_deadline_;
  std::optional<Outbox> outbox_;
  Awaited awaited_{0};
  Layout layout_;
  std::optional<PlaneFinder> planes_;
  std::optional<SwitchCrawl> crawl_;
  std::optional<PathSurvey> paths_;
  absl::StatusOr<v1::Discovered> result_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DISCOVER_DISCOVERY_H_
