#ifndef RAILCHECK_CONTROLLER_RUN_LOOKOUT_H_
#define RAILCHECK_CONTROLLER_RUN_LOOKOUT_H_

#include <string>
#include <vector>

#include "controller/run/outbox.h"
#include "controller/run/run_setting.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck {

// Finds out, for one run, which hosts have jobs.
class Lookout {
 public:
  // `setting` must outlive this.
  explicit Lookout(const RunSetting& setting)
      : setting_(setting),
        awaited_(setting.fabric.hosts().size()),
        signs_(setting.fabric.hosts().size()) {}

  // Asks every agent, and `busy_command`.
  void Begin(Outbox& outbox);
  // When to ask again at the latest, or nothing once all have answered or the time is up.
  std::optional<absl::Time> Waiting();
  void Take(HostId host, const v1::Activity& activity);
  void Lose(HostId host) { awaited_.Remove(host); }

  // Runs `busy_command` every few seconds. Returns when to call it again.
  absl::Time KeepAsking();

  // What shows a job on the host, or "".
  std::string JobOn(HostId host) const;
  // The same, or else why a job cannot be ruled out.
  std::string DoubtAbout(HostId host) const;

  v1::Guard GuardOrder() const;

 private:
  struct Signs {
    bool answered = false;
    std::string job;
    std::string blindness;  // Why the agent can see none.
  };

  const RunSetting& setting_;
  Awaited awaited_;
  std::vector<Signs> signs_;  // By host.
  absl::Time began_;
  absl::Time asked_;
};

// Names every port of the host that `wanted` admits.
void AddRails(const Fabric& fabric, HostId host, const std::function<bool(PortId)>& wanted,
              google::protobuf::RepeatedPtrField<v1::Survey::Rail>& rails);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_RUN_LOOKOUT_H_
