#ifndef RAILCHECK_CONTROLLER_EXEC_RUN_PREPARATION_H_
#define RAILCHECK_CONTROLLER_EXEC_RUN_PREPARATION_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "controller/exec/host_selection.h"
#include "controller/exec/host_survey.h"
#include "controller/exec/routing_survey.h"
#include "controller/exec/switch_call.h"
#include "railcheck/v1/operator.pb.h"

namespace railcheck {

// What a run does before its first stage: it waits for agents, chooses among them, surveys them,
// reads the switches and finds how they route. All that it finds goes into the run's record.
class RunPreparation {
 public:
  // The run must be over by `must_end`. The references must outlive this.
  RunPreparation(const RunSetting& setting, const v1::RunRequest& request, absl::Time must_end,
                 v1::RunRecord& record, HostSelection& hosts, HostSurvey& survey, Outbox& outbox);

  // When to call it again at the latest, or nothing at its end. That comes early if no host is
  // free, or if `read_status` is a failure.
  std::optional<absl::Time> Advance();
  void Take(HostId host, v1::AgentMessage message);
  void Lose(HostId host) {
    if (routing_) routing_->Lose(host);
  }

  bool has_chosen_hosts() const { return phase_ >= Phase::kSurveying; }
  std::string Activity() const;
  // Of the earlier results that the hosts are chosen by.
  const absl::Status& read_status() const { return read_status_; }
  absl::Time surveyed() const { return surveyed_; }

 private:
  enum class Phase : uint8_t { kWaiting, kLooking, kSurveying, kReadingSwitches, kRouting };

  void ChooseHosts();
  void BeginReadingSwitches();
  void BeginRoutingSurvey();
  void YieldSurveyToJobs();
  void ConfirmRouting();

  const RunSetting& setting_;
  const absl::Time must_end_;
  const absl::Time agents_due_;
  v1::RunRecord& record_;
  HostSelection& hosts_;
  HostSurvey& survey_;
  Outbox& outbox_;
  Phase phase_ = Phase::kWaiting;
  absl::Status read_status_;
  absl::Time surveyed_;
  std::optional<SwitchCall> switch_call_;
  std::optional<RoutingSurvey> routing_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_RUN_PREPARATION_H_
