#include "controller/exec/orders.h"

#include <algorithm>
#include <map>
#include <set>

#include "controller/model/probe.h"
#include "controller/model/traffic_class.h"
#include "controller/topology/shared_leaves.h"

namespace railcheck {

v1::Stage StageOfRound(v1::Stage stage, const Round& round) {
  const v1::WorkloadRound& own = round.Settings();
  v1::ProbeSettings& settings = *stage.mutable_probe();
  settings.set_duration_us(round.DurationMicros(settings));
  if (own.message_size() > 0) settings.set_message_size(own.message_size());
  if (own.host_memory()) settings.set_gpu_memory(false);
  return stage;
}

std::vector<Purpose> PurposesOf(const Round& round) {
  if (!round.workload) return {};
  std::vector<Purpose> purposes(round.connections.size());
  std::map<int, uint32_t> ranks;  // By test.
  for (const Flow& flow : round.flows) purposes[flow.connection] = {flow.probe, ranks[flow.test]++};
  for (const Flow& flow : round.flows) purposes[flow.connection].ranks = ranks[flow.test];
  return purposes;
}

void AddPurpose(const v1::WorkloadRound& settings, const Purpose& purpose, v1::Prepare::End& end) {
  end.set_unreliable(purpose.probe == v1::PROBE_HEARTBEAT);
  end.set_frontend(IsTcp(purpose.probe));
  if (purpose.probe != v1::PROBE_RING) return;
  v1::Ring& ring = *end.mutable_ring();
  ring.set_rank((purpose.rank + (end.initiator() ? 0 : 1)) % purpose.ranks);
  ring.set_size(purpose.ranks);
  ring.set_chunk_bytes(settings.chunk_bytes());
  ring.set_reduce(settings.reduce());
}

v1::Prepare BlankPrepare(const Fabric& fabric, const v1::Stage& stage, uint32_t round) {
  const v1::FabricSpec& spec = fabric.spec();
  v1::Prepare order;
  order.set_round(round);
  *order.mutable_settings() = stage.probe();
  order.set_traffic_class(TrafficClass(spec));
  order.set_service_level(spec.qos().priority());
  order.set_allow_link_local(!MayHaveUplinks(spec));
  return order;
}

bool EceKeepsPaths(const Fabric& fabric, const Round& round) {
  const v1::Routing& routing = fabric.spec().routing();
  if (fabric.spec().adaptive_routing() ||
      (routing.balancing() == v1::Routing::BALANCING_HASHED && !routing.sprays_ece()))
    return true;
  return std::ranges::all_of(round.connections, [&](const Connection& connection) {
    return fabric.UplinkHops(connection.src, connection.dst) == 0;
  });
}

std::vector<bool> HalvedConnections(const Fabric& fabric, const Round& round) {
  const auto has_halves = [&](const Flow& flow) {
    const Connection& connection = round.connections[flow.connection];
    return fabric.port(connection.src).halves || fabric.port(connection.dst).halves;
  };
  std::set<int> tests;  // A ring is halved all the way round.
  for (const Flow& flow : round.flows) {
    if (flow.probe == v1::PROBE_RING && has_halves(flow)) tests.insert(flow.test);
  }
  std::vector<bool> halved(round.connections.size());
  for (const Flow& flow : round.flows) {
    if (flow.probe == v1::PROBE_RING ? tests.contains(flow.test)
                                     : IsRdmaLoad(flow.probe) && has_halves(flow))
      halved[flow.connection] = true;
  }
  return halved;
}

v1::Prepare::End PrepareEnd(const Fabric& fabric, const Connection& connection, int index,
                            bool initiator) {
  v1::Prepare::End end;
  end.set_connection(index);
  end.set_rail(fabric.port(initiator ? connection.src : connection.dst).rail);
  end.set_initiator(initiator);
  end.set_flow_label(initiator ? connection.src_label : connection.dst_label);
  end.set_spread(connection.spread);
  end.set_queue_pairs(connection.queue_pairs);
  return end;
}

uint32_t QueueDepth(const v1::Stage& stage, const Connection& connection, double offered_bps,
                    absl::Duration grace) {
  const v1::ProbeSettings& settings = stage.probe();
  if (offered_bps == 0) return 1;  // It carries latency probes only.
  // A quarter, since a flow that shares its links drains more slowly than it was planned to.
  const double bytes = offered_bps / 8 * absl::ToDoubleSeconds(grace) / 4;
  const double queue_pairs =
      connection.queue_pairs > 0 ? connection.queue_pairs : settings.queue_pairs();
  // With one message in flight a queue pair idles, and Soft-RoCE resends on a stale timer.
  const double depth = std::max(bytes / queue_pairs / settings.message_size(), 2.0);
  return std::min<double>(depth, settings.queue_depth());
}

absl::Duration HurriedGrace(const v1::Stage& stage) {
  const uint64_t round_trip_ns =
      std::max(2 * stage.limits().write_latency_ns(), stage.limits().read_latency_ns());
  return std::min(Grace(absl::Microseconds(stage.probe().duration_us())),
                  2 * absl::Nanoseconds(round_trip_ns) + absl::Milliseconds(1));
}

absl::Duration Grace(absl::Duration duration) {
  return std::clamp(duration / 4, absl::Milliseconds(20), absl::Seconds(5));
}

}  // namespace railcheck
