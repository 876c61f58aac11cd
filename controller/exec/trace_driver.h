#ifndef RAILCHECK_CONTROLLER_EXEC_TRACE_DRIVER_H_
#define RAILCHECK_CONTROLLER_EXEC_TRACE_DRIVER_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/time/time.h"
#include "controller/exec/outbox.h"
#include "controller/exec/trace_pass.h"
#include "controller/model/trace.h"
#include "controller/paths/path_cache.h"
#include "controller/topology/fabric.h"

namespace railcheck {

// Traces a set of flows one hop at a time, no faster than the busiest switch may answer. Hops that
// stay silent are asked again, unless the path is known without them. On long paths the top and the
// end are asked first, as they mostly tell the rest.
class TraceDriver {
 public:
  // Whether a hop is asked even when the hops before it leave only one path. A run wants to see its
  // traces arrive.
  enum class Hops : uint8_t { kAll, kNeeded };

  // All arguments but `keys` must outlive this.
  TraceDriver(const Fabric& fabric, const Surveys& surveys, const PathCache& paths,
              const v1::Stage& stage, const std::vector<FlowKey>& keys, Hops hops = Hops::kAll);

  // Asks each hop once, and only while the trace may still take its key's path. They must outlive
  // this.
  void Seek(std::vector<const Path*> paths) { sought_ = std::move(paths); }

  // Spares the spine most traces whose path the far leaf's answer settles. A
  // spine answers for many leaves.
  void AskFarLeafFirst();
  // Sends packets that are not RoCE's. They follow no flow, and may go as far as the other host.
  void SendPlain() { plain_ = true; }
  // Asks only so many hops, since a packet that went further might reach a NIC.
  void KeepWithin(HopsByPlane hops);

  bool waiting() const { return !awaited_.empty(); }

  // Sends the next pass under `id`, to the hosts that are `ready`. Returns false if none is left.
  bool Proceed(uint32_t id, const std::function<bool(HostId)>& ready, Outbox& outbox);

  absl::Duration patience() const { return patience_; }
  std::vector<HostId> Stragglers() const { return awaited_.List(); }

  void Take(HostId host, const v1::Traced& answer);
  void Lose(HostId host) { awaited_.Remove(host); }

  // One for each key.
  std::vector<Trace> Finish();

 private:
  const v1::PortFacts& FactsOf(PortId port) const;
  bool MayAsk(const Trace& trace, int hop) const;
  void SpareSpines();
  bool TakeBackUnconfirmed();
  bool IsWanted(int index) const;
  std::vector<int> Unanswered(const std::function<bool(HostId)>& ready) const;
  absl::Duration Spread(const std::vector<int>& traces) const;
  void Send(uint32_t id, const std::vector<int>& traces, Outbox& outbox);

  const Fabric& fabric_;
  const Surveys& surveys_;
  const PathCache& paths_;
  const v1::Stage& stage_;
  const Hops hops_;
  std::vector<Trace> traces_;
  std::vector<bool> sent_;           // By trace: an agent has reported on it.
  std::vector<bool> complete_;       // By trace: its other hops can tell nothing more.
  std::vector<const Path*> sought_;  // By trace, or empty.
  HopsByPlane most_hops_;
  int attempt_ = 0;
  std::vector<int> order_;  // Of the hops.
  int pass_ = kNone;        // An index into that.
  int hop_ = kNone;
  bool any_answer_ = false;
  bool plain_ = false;
  bool asks_far_leaf_first_ = false;
  std::vector<int> spared_;  // The traces that the spines were not asked for.
  int64_t asked_again_ = 0;  // In the second attempt.
  int64_t answered_again_ = 0;

  Awaited awaited_;
  absl::Duration patience_;
  TracePass asked_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_TRACE_DRIVER_H_
