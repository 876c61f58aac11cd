#include "sim/frontend.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sim/fair_share.h"
#include "sim/latency.h"
#include "sim/port_facts.h"

namespace railcheck::sim {

namespace {

constexpr uint32_t kMtu = 1500;
// Less IP, and TCP with timestamps; over the frame with its preamble and gap.
constexpr double kPayloadShare = 1448.0 / 1538;
constexpr double kRoundTripSeconds = 60e-6;
constexpr char kOwnNic[] = "0000:f0:00.0";

void ExchangeBytes(Turn& turn, AttemptResult& result) {
  const double round_trip = Steady(kRoundTripSeconds, turn.chance);
  const uint32_t samples =
      std::min<double>(turn.settings.probe.latency_samples(), turn.settings.seconds / round_trip);
  result.seconds = samples * round_trip;
  *result.seen.mutable_latency() = LatencyAround(round_trip * 1e9, samples);
}

}  // namespace

v1::Surveyed::Rail SurveyFrontend(const Network& network, HostId host, const std::string& netdev) {
  const Fabric& fabric = network.fabric();
  v1::Surveyed::Rail frontend;
  if (!fabric.spec().has_frontend()) {
    frontend.mutable_problem()->set_outcome(v1::OUTCOME_NO_DEVICE);
    frontend.mutable_problem()->set_detail(absl::StrCat("there is no netdev ", netdev));
    return frontend;
  }
  v1::PortFacts& facts = *frontend.mutable_facts();
  facts.set_netdev(netdev);
  facts.set_state("active");
  facts.set_speed_gbps(fabric.spec().frontend().link_bps() / 1e9);
  facts.set_default_route(true);
  facts.mutable_ip()->set_netdev(netdev);
  facts.mutable_ip()->set_mtu(kMtu);
  const PortId first = fabric.host(host).ports.front();
  v1::PortFacts::Nic& nic = *facts.add_nics();
  nic.set_netdev(netdev);
  nic.set_pci_address(network.Has(first, Fault::Kind::kSharedNic)
                          ? SurveyPort(network, first).facts().pci_address()
                          : kOwnNic);
  return frontend;
}

void RunTcp(Turn& turn) {
  const Fabric& fabric = turn.network.fabric();
  // Each connection has its own share of a link. Wire 2n leaves host n, and 2n + 1 leads to it.
  std::vector<int> owners;
  std::vector<Course> courses;
  for (int i = 0; i < std::ssize(turn.attempts); ++i) {
    const Attempt& attempt = turn.attempts[i];
    if (attempt.probe == v1::PROBE_TCP_RR) ExchangeBytes(turn, turn.result.attempts[i]);
    if (attempt.probe != v1::PROBE_TCP_STREAM) continue;
    const float streams = attempt.queue_pairs;
    owners.push_back(i);
    courses.push_back({{2 * fabric.port(attempt.initiator).host, streams},
                       {2 * fabric.port(attempt.target).host + 1, streams}});
  }
  const double link_bps = fabric.spec().frontend().link_bps() * kPayloadShare;
  std::vector<Demand> demands;
  demands.reserve(owners.size());
  for (size_t i = 0; i < owners.size(); ++i) {
    const Attempt& attempt = turn.attempts[owners[i]];
    demands.push_back(
        {&courses[i], attempt.pace_bps > 0 ? attempt.pace_bps / attempt.queue_pairs : link_bps});
  }
  const std::vector<double> rates = FairRates(
      demands, [&](WireId wire) { return link_bps * turn.network.FrontendFactor(wire / 2); });
  for (size_t i = 0; i < owners.size(); ++i) {
    AttemptResult& result = turn.result.attempts[owners[i]];
    const double bps = rates[i] * turn.attempts[owners[i]].queue_pairs;
    result.seconds = turn.settings.seconds;
    result.seen_by_target.set_payload_bps(std::min(link_bps, Steady(bps, turn.chance)));
  }
}

}  // namespace railcheck::sim
