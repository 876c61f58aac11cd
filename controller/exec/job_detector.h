#ifndef RAILCHECK_CONTROLLER_EXEC_JOB_DETECTOR_H_
#define RAILCHECK_CONTROLLER_EXEC_JOB_DETECTOR_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "controller/exec/outbox.h"
#include "controller/exec/run_setting.h"
#include "railcheck/v1/agent.pb.h"
#include "railcheck/v1/operator.pb.h"

namespace railcheck {

// Finds out, for one run, which hosts have jobs. With `idle_only` a doubt counts as a job; any
// other run goes by what is known.
class JobDetector {
 public:
  // `setting` must outlive this.
  JobDetector(const RunSetting& setting, const v1::RunRequest& request);

  // Asks every agent, and `busy_command`.
  void Begin(Outbox& outbox);
  // When to ask again at the latest, or nothing once all have answered or the time is up, which is
  // by `limit`.
  std::optional<absl::Time> Waiting(absl::Time limit, Outbox& outbox);
  void Take(HostId host, const v1::Activity& activity);
  void Lose(HostId host);

  // Every few seconds, runs `busy_command` and asks the agents of the `unguarded` hosts. Returns
  // when to call it again.
  absl::Time KeepAsking(const std::function<bool(HostId)>& unguarded, Outbox& outbox);
  // With `idle_only`: why `busy_command` can no longer be relied on, or "". It stays so.
  const std::string& lost_listing() const { return lost_listing_; }
  // Without: why some look had no listing, or "".
  const std::string& missed_listing() const { return missed_listing_; }

  // What shows a job on the host, or "".
  std::string JobOn(HostId host) const;
  // The same, or else why a job cannot be ruled out when the hosts are chosen.
  std::string DoubtAbout(HostId host) const;
  // The same, for a host that is being tested.
  std::string ReasonToLeave(HostId host) const;
  // Whether it has a job, and `busy_command` has not failed to say which others have.
  bool IsKnownBusy(HostId host) const { return DoubtOfListing().empty() && !JobOn(host).empty(); }
  // Whether a job there may be using its leaves' uplinks. With `include_busy`, only traffic counts.
  bool MayHaveJob(HostId host) const;

  v1::Guard GuardOrder() const;

 private:
  struct Signs {
    absl::Time asked;
    bool answered = false;
    bool silent = false;  // An answer was overdue.
    bool lost = false;    // Its agent went away, and has not answered since.
    bool is_own = false;  // The caller's own job has it.
    bool has_traffic = false;
    bool needs_second_look = false;
    std::string process;    // That holds queue pairs.
    std::string blindness;  // Why the agent can see none.
  };

  bool HasCommand() const;
  std::string DoubtOfListing() const;
  void Ask(HostId host, Outbox& outbox);
  absl::Time KeepListing();

  const RunSetting& setting_;
  const bool idle_only_;
  const bool include_busy_;
  Awaited awaited_;
  std::vector<Signs> signs_;  // By host.
  absl::Time first_began_ = absl::InfiniteFuture();
  absl::Time began_;
  absl::Time next_look_;
  std::string lost_listing_;
  std::string missed_listing_;
};

// Names every port of the host that `wanted` admits.
void AddRails(const Fabric& fabric, HostId host, const std::function<bool(PortId)>& wanted,
              google::protobuf::RepeatedPtrField<v1::Survey::Rail>& rails);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_JOB_DETECTOR_H_
