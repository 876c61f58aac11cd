#ifndef RAILCHECK_CONTROLLER_MONITOR_MESH_H_
#define RAILCHECK_CONTROLLER_MONITOR_MESH_H_

#include <array>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "controller/monitor/mesh_planner.h"
#include "controller/monitor/probe_path.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck {

// The planned probe pairs as the agents have them: brings each one up, replaces those that fail,
// and keeps the accounts of their probe paths. Times are the watch's own.
class Mesh {
 public:
  struct Packets {
    uint64_t sent = 0;
    uint64_t lost = 0;
  };

  // The references must outlive this.
  Mesh(const Fabric& fabric, MeshPlanner& planner)
      : fabric_(fabric),
        planner_(planner),
        of_host_(fabric.hosts().size()),
        ports_(fabric.ports().size()),
        uplinks_(fabric.uplinks().size()) {}

  // Takes over the planner's probe pairs and paths.
  void Follow(absl::Time now);
  // `counts` says whether what the report tells of a probe pair between two ports is evidence.
  void Take(HostId host, const v1::WatchReport& report, const std::function<bool(PortId)>& counts,
            absl::Time now);
  void Tick(absl::Time now);
  // Gives the host's sessions new ids, since an agent that takes its place has none of their queue
  // pairs.
  void Abandon(HostId host);
  void ForgetLosses(const std::set<LinkId>& links, absl::Time now);

  // The hosts whose orders have changed since the last call.
  std::set<HostId> TakeChanged() { return std::exchange(changed_, {}); }
  void AddSessions(HostId host, bool paused, v1::WatchOrder& order) const;

  std::vector<const ProbePath*> Probes() const;
  const std::vector<Packets>& port_packets() const { return ports_; }
  const std::vector<Packets>& uplink_packets() const { return uplinks_; }

 private:
  struct End {
    v1::WatchReport::Beat said;
    std::string endpoint;
    uint64_t settled = 0;  // The other end's packets below this number are in the totals.
    uint64_t settled_lost = 0;
  };
  // Arrays hold the initiator and then the other end. A probe path is that on which the end sends.
  struct ProbeSession {
    uint32_t id = 0;
    std::array<End, 2> ends;
    std::array<ProbePath, 2> probes;
    bool running = false;
    absl::Time replace_at = absl::InfiniteFuture();
    absl::Time began;
    absl::Time period_began;
    uint64_t shortest_ns = 0;
  };

  HostId HostAt(const ProbeSession& session, int side) const {
    return fabric_.port(session.probes[side].key.src).host;
  }
  void Register(ProbeSession& session);
  void Unregister(const ProbeSession& session);
  void Touch(const ProbeSession& session) {
    changed_.insert({HostAt(session, 0), HostAt(session, 1)});
  }
  void TakeSetUp(ProbeSession& session, int side, const v1::WatchReport::Beat& said,
                 absl::Time now);
  void TakeProblem(ProbeSession& session, int side, const v1::Problem& problem, absl::Time now);
  void TakeArrivals(ProbeSession& session, int side, const v1::WatchReport::Beat& said, bool counts,
                    absl::Time now);

  const Fabric& fabric_;
  MeshPlanner& planner_;
  std::map<ProbePair, ProbeSession> sessions_;
  std::vector<std::map<uint32_t, ProbeSession*>> of_host_;  // By host and id.
  std::set<HostId> changed_;
  uint32_t last_id_ = 0;
  bool unpinned_ = false;  // The planner has changed since Follow.
  std::set<std::pair<PortId, v1::Outcome>> logged_;
  std::vector<Packets> ports_;
  std::vector<Packets> uplinks_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MONITOR_MESH_H_
