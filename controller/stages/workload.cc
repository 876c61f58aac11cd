#include "controller/stages/workload.h"

#include <algorithm>
#include <set>
#include <utility>

#include "controller/model/wire.h"
#include "controller/paths/round_builder.h"
#include "controller/stages/patterns.h"

namespace railcheck {

std::vector<PortId> WorkloadContext::SoundPorts() const {
  std::vector<PortId> ports = scope.AllPorts();
  // It would spoil the workload for parts that it is no fault of.
  const auto is_unfit_partner = [&](PortId port) {
    if (!scope.has_parts() || scope.IsSubject(port)) return false;
    if (fails_qos(port)) return true;
    const SwitchId leaf = fabric.port(port).leaf;
    if (leaf == kNone) return false;
    const bool has_sound_uplinks =
        sound(fabric.GroupUpward(leaf)) && std::ranges::all_of(fabric.node(leaf).links_out, sound);
    return !has_sound_uplinks && !scope.Concerns(fabric, Part::Switch(leaf));
  };
  std::erase_if(
      ports, [&](PortId port) { return !sound(Fabric::Sending(port)) || is_unfit_partner(port); });
  return ports;
}

bool WorkloadContext::Explains(const Connection& connection) const {
  const Route route = paths.RouteOf(connection);
  return faults.Explain(route, v1::PROBE_WRITE_BW) || faults.MayExplain(route);
}

double WorkloadContext::Payload(double wire_bps, const Measurement& measurement) const {
  return wire_bps * PayloadShare({stage.probe().mtu(), stage.probe().message_size(),
                                  measurement.ipv6, measurement.vlan});
}

std::vector<Round> WorkloadContext::PairChecks(const std::vector<Connection>& connections) const {
  std::vector<Round> rounds;
  for (std::vector<Connection> waiting = connections; !waiting.empty();) {
    std::vector<Connection> taken;
    Pairs pairs;
    std::set<PortId> senders;
    std::set<PortId> receivers;
    for (const Connection& connection : std::exchange(waiting, {})) {
      if (senders.contains(connection.src) || receivers.contains(connection.dst)) {
        waiting.push_back(connection);
        continue;
      }
      senders.insert(connection.src);
      receivers.insert(connection.dst);
      pairs.emplace_back(connection.src, connection.dst);
      taken.push_back(connection);
    }
    Round& round =
        rounds.emplace_back(ScreeningRound(fabric, pairs, ProbesOf(stage), stage.probe(), seed));
    round.connections = std::move(taken);
    round.checks_pairs = true;
  }
  return rounds;
}

}  // namespace railcheck
