#ifndef RAILCHECK_CONTROLLER_EXEC_HOST_SURVEY_H_
#define RAILCHECK_CONTROLLER_EXEC_HOST_SURVEY_H_

#include <optional>
#include <vector>

#include "controller/exec/outbox.h"
#include "controller/exec/run_setting.h"
#include "controller/topology/scope.h"

namespace railcheck {

// Brings agents into a run: each opens its ports and reads its host. It waits for LLDP where an
// agent has only just begun to listen.
class HostSurvey {
 public:
  // `guard` is for a run that leaves jobs alone. The references must outlive this.
  HostSurvey(const RunSetting& setting, const Scope& scope, Outbox& outbox,
             std::optional<v1::Guard> guard, const v1::Profile& profile);

  void Begin();
  // When to call it again, or nothing once all have answered or the time is up.
  std::optional<absl::Time> Advance();
  bool awaits_lldp() const { return !HostsAwaitingLldp().empty(); }
  void MoveSurveysTo(v1::RunRecord& record);

  void Send(HostId host);
  bool WasSent(HostId host) const { return sent_[host]; }
  bool HasAnswered(HostId host) const { return sent_[host] && !awaited_.contains(host); }
  // Returns whether that answer was awaited.
  bool NoteAnswer(HostId host) { return awaited_.Remove(host); }
  void Take(HostId host, v1::Surveyed survey);
  // For a host whose agent has gone away.
  void Lose(HostId host);
  // Tells its agent that its part in the run is over.
  void Release(HostId host);

 private:
  std::vector<HostId> HostsAwaitingLldp() const;

  const RunSetting& setting_;
  const Scope& scope_;
  Outbox& outbox_;
  const std::optional<v1::Guard> guard_;
  const bool reads_rails_;
  const bool reads_frontend_;
  std::vector<bool> sent_;  // By host.
  Awaited awaited_;
  std::map<HostId, v1::Surveyed> surveys_;
  bool listening_ = false;  // Between two surveys.
  absl::Time deadline_;
  absl::Time lldp_deadline_ = absl::InfiniteFuture();
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_HOST_SURVEY_H_
