#ifndef RAILCHECK_CONTROLLER_MONITOR_WATCH_H_
#define RAILCHECK_CONTROLLER_MONITOR_WATCH_H_

#include <optional>
#include <set>
#include <vector>

#include "controller/exec/run_setting.h"
#include "controller/monitor/avoided_uplinks.h"
#include "controller/monitor/mesh.h"
#include "controller/monitor/path_refresher.h"
#include "controller/monitor/reading_judge.h"
#include "controller/monitor/watch_judge.h"
#include "controller/monitor/watch_view.h"
#include "controller/topology/scope.h"

namespace railcheck {

// The low-rate mesh between runs. One thread calls it, and calls Advance after each batch of other
// calls.
class Watch {
 public:
  // The setting's references must outlive this.
  Watch(const RunSetting& setting, const std::vector<v1::ReportFinding>& open_findings);

  void OnAttach(HostId host);
  void OnDetach(HostId host);
  void OnMessage(HostId host, v1::AgentMessage message);
  void OnHoldsChanged();
  // What the latest run found. The watch's queue pairs are not steered, so it can name an uplink
  // only where a label alone fixes a path.
  void SetLabelsPin(bool labels_pin);

  // A run's own congestion is no evidence. While `paused` nothing is sent or judged, and otherwise
  // the paths of the ports in `loaded` are not. That must last until Advance has returned.
  void SetRun(bool paused, const Scope* loaded);

  // Returns when it must be called again at the latest.
  absl::Time Advance();

  // The open findings, if they have changed since the last call.
  std::optional<std::vector<v1::ReportFinding>> TakeFindings() {
    return std::exchange(findings_, std::nullopt);
  }
  WatchView View() const;

 private:
  struct PortState {
    std::optional<v1::Outcome> outcome;  // Unset until its agent has reported.
    std::string cause;
    bool is_read = false;  // Its facts are known, and it is not the management NIC.
    absl::Time quiet_from = absl::InfinitePast();  // When the last run that loaded it was over.
    PortReading reading;
  };

  bool IsHeld(const Part& part) const;
  SwitchId PlannedSwitch(SwitchId id) const;
  void TakeRails(HostId host, const v1::WatchReport& report);
  void TakeReading(HostId host, v1::Surveyed reading);
  std::set<PortId> Rebind();
  void Replan();
  void Judge();
  void SendOrder(HostId host);

  const RunSetting setting_;
  const absl::Duration interval_;
  Surveys surveys_;
  std::vector<absl::Time> read_at_;  // By host.
  // With the cables that only a host's facts can match to its rails, and as LLDP shows them. Its
  // switches may have other numbers than the setting's.
  Fabric fabric_;
  std::vector<PortState> ports_;
  MeshPlanner planner_;
  Mesh mesh_;
  PathRefresher refresher_;
  WatchJudge judge_;
  ReadingJudge reading_judge_;
  std::vector<bool> held_;  // By port.
  std::vector<Observation> avoided_;
  std::set<UplinkId> missing_;
  std::set<SwitchId> losing_;
  std::optional<std::vector<v1::ReportFinding>> findings_;
  const Scope* loaded_ = nullptr;
  bool labels_pin_ = true;
  bool paused_ = false;
  bool rebind_ = false;
  bool replan_ = false;
  bool restate_ = false;  // The findings must be given again, though none began or ended.
  bool review_ = false;   // What is avoided must be worked out again.
  absl::Time ticked_;     // By the clock.
  absl::Time time_;       // The watch's own, which stands still while it is paused.
};

inline bool IsForTheWatch(const v1::AgentMessage& message) {
  return message.has_watch() || message.has_watch_traced();
}

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MONITOR_WATCH_H_
