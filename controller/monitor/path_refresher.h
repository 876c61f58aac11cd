#ifndef RAILCHECK_CONTROLLER_MONITOR_PATH_REFRESHER_H_
#define RAILCHECK_CONTROLLER_MONITOR_PATH_REFRESHER_H_

#include <optional>
#include <set>
#include <vector>

#include "controller/exec/outbox.h"
#include "controller/exec/trace_driver.h"
#include "controller/monitor/mesh_planner.h"
#include "controller/paths/path_cache.h"

namespace railcheck {

// Does the watch's tracing: first until the mesh is settled, and then a refresh every few seconds.
// Switches route around a link that goes down, so only a trace shows it.
class PathRefresher final : private Fleet {
 public:
  // The references must outlive this.
  PathRefresher(const Fabric& fabric, const Surveys& surveys, MeshPlanner& planner, Fleet& fleet,
                uint64_t epoch);

  // The planner's probe pairs have changed.
  void Unsettle() { settled_ = false; }
  bool settled() const { return settled_; }
  bool tracing() const { return tracer_.has_value(); }

  // Begins nothing unless `may_begin`. `missing` are the uplinks that are held to be dead. Returns
  // whether the planner has learnt something.
  bool Advance(absl::Time now, bool may_begin, const std::set<UplinkId>& missing);
  absl::Time next() const { return next_; }

  void Take(HostId host, const v1::Traced& answer);
  void Lose(HostId host);

 private:
  bool IsConnected(HostId host) const override { return fleet_.IsConnected(host); }
  void Send(HostId host, v1::ControllerMessage message) override;
  void Begin(std::vector<FlowKey> keys);
  void EndScouting();

  const Fabric& fabric_;
  const Surveys& surveys_;
  MeshPlanner& planner_;
  Fleet& fleet_;
  Outbox outbox_;
  const v1::Stage stage_;

  std::optional<TraceDriver> tracer_;
  // Until a plain trace is answered at its last hop, the path may be a tunnel, which takes a packet
  // to the NIC before its time to live runs out. So each batch waits here for a few plain ones.
  std::vector<FlowKey> after_scouting_;
  std::set<int> planes_without_tunnels_;
  uint32_t last_id_ = 0;
  bool settled_ = true;
  absl::Time began_;
  absl::Time next_ = absl::InfinitePast();  // The tracer's deadline, or else the next refresh.
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MONITOR_PATH_REFRESHER_H_
