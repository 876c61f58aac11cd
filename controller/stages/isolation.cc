// Ports of one tenant must reach each other, and those of different tenants must not.

#include <algorithm>
#include <deque>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text.h"
#include "controller/diagnosis/localiser.h"
#include "controller/paths/round_builder.h"
#include "controller/stages/figures.h"
#include "controller/stages/patterns.h"
#include "controller/stages/shapes.h"
#include "controller/stages/workload.h"
#include "controller/topology/part_names.h"

namespace railcheck {
namespace {

constexpr uint32_t kHeartbeatMicros = 50'000;
constexpr int kMostAtAPort = 16;  // In a round. Each may hold up the port's set-up for two seconds.

constexpr int kTenantsTried = 8;  // By one port. Its neighbours go on with the others.

// Pairs that must not work: from every port to other tenants' ports of its plane, and back.
Pairs ForbiddenPairs(const Fabric& fabric, const std::vector<PortId>& ports) {
  std::map<int, std::map<int, Group>> planes;  // As cabled; then by tenant.
  for (const PortId id : ports) {
    const Port& port = fabric.port(id);
    planes[fabric.spec().plane_of_rail(port.rail)][port.tenant].push_back(id);
  }
  std::set<PortPair> pairs;
  for (const auto& [plane, by_tenant] : planes) {
    std::vector<const Group*> tenants;
    for (const auto& [tenant, members] : by_tenant) tenants.push_back(&members);
    const size_t others = tenants.size() - 1;
    const size_t tried = std::min<size_t>(others, kTenantsTried);
    for (size_t own = 0; own < tenants.size(); ++own) {
      for (size_t i = 0; i < tenants[own]->size() * tried; ++i) {
        const Group& other = *tenants[(own + 1 + i % others) % tenants.size()];
        const PortId src = (*tenants[own])[i / tried];
        const PortId dst = other[i / tried % other.size()];
        pairs.insert({{src, dst}, {dst, src}});
      }
    }
  }
  return {pairs.begin(), pairs.end()};
}

class Isolation final : public Workload {
 public:
  explicit Isolation(const WorkloadContext& context) : Workload(context) {
    // Halfway round a ring is the likeliest to be beyond a tunnel.
    std::vector<Connection> pairs;
    for (const Group& ring : Rings(fabric(), context.SoundPorts())) {
      for (const auto& [src, dst] : Hops(ring, ring.size() / 2))
        pairs.push_back(Connect(fabric(), src, dst, context.seed));
    }
    for (Round& round : context.PairChecks(pairs)) positives_.push_back(std::move(round));
    positives_planned_ = pairs.size();
  }

  Step Next() override {
    if (!positives_.empty()) return TakeRound(positives_);
    if (!negatives_planned_) {
      std::vector<PortId> proven = context().SoundPorts();
      std::erase_if(proven, [&](PortId port) {
        return !sends_to_.contains(port) || !receives_from_.contains(port);
      });
      waiting_ = ForbiddenPairs(fabric(), proven);
      negatives_planned_ = waiting_.size();
    }
    return waiting_.empty() ? Step() : Step{.round = NextNegatives()};
  }

  void Fold(const RoundResult& result) override {
    if (result.round.workload) return FoldNegatives(result);
    for (size_t i = 0; i < result.measurements.size(); ++i) {
      const Flow& flow = result.round.flows[i];
      const Connection& pair = result.round.ConnectionOf(flow);
      if (flow.probe != v1::PROBE_WRITE_BW || result.measurements[i].outcome != v1::OUTCOME_OK)
        continue;
      sends_to_[pair.src] = receives_from_[pair.dst] = pair;
    }
  }

  WorkloadOutcome Assess() const override {
    WorkloadOutcome outcome;
    std::vector<Part> untested;
    for (const PortId port : context().scope.AllPorts()) {
      if (context().scope.IsSubject(port) && !tested_.contains(port))
        untested.push_back(Part::Port(port));
      outcome.spoiled |= !tested_.contains(port) && !context().faults.all().empty();
    }
    if (!untested.empty())
      outcome.gaps.push_back(absl::StrCat(Phrases(fabric(), untested, "and"),
                                          " could not be tried against another tenant: that takes "
                                          "a passed probe within its own, at both ends"));
    if (unproven_ > 0 && untested.empty())
      outcome.gaps.push_back(absl::StrCat(Count(unproven_, "pair"),
                                          " of different tenants passed nothing, but an end did "
                                          "not answer its own tenant either, or "
                                          "only one of the two has a route to the other"));
    int blocked = 0;
    int leaks = 0;
    for (const auto& [tenants, pairs] : tenant_pairs_) {
      v1::WorkloadResult::Row& row = *outcome.result.add_rows();
      row.set_subject(NameOf(tenants));
      blocked += (*row.mutable_figures())["blocked"] = pairs.blocked.size();
      leaks += (*row.mutable_figures())["leaks"] = pairs.leaks.size();
    }
    Figures& figures = *outcome.result.mutable_figures();
    figures["reached"] = sends_to_.size();
    figures["blocked"] = blocked;
    figures["leaks"] = leaks;
    outcome.result.set_summary(
        absl::StrCat(sends_to_.size(), " of ", Count(positives_planned_, "pair"),
                     " within tenants pass full-size packets; ", blocked, " of ",
                     Count(negatives_planned_.value_or(0), "pair"), " across tenants are blocked"));
    if (leaks > 0) outcome.findings.push_back(LeakFinding());
    return outcome;
  }

 private:
  struct TenantPairs {
    std::vector<Connection> blocked;
    std::vector<Connection> leaks;
  };
  enum Role : uint8_t { kWitness, kForbidden };

  // Heartbeats need no answer, so a leak in one direction shows. Beside them each end talks to its
  // own tenant, which proves that silence is the fabric's doing.
  Round NextNegatives() {
    v1::WorkloadRound settings;
    settings.set_duration_us(LoadMicros(stage()));
    settings.set_heartbeat_us(kHeartbeatMicros);
    settings.set_host_memory(true);
    Round round{.workload = settings};
    const auto add = [&](const Connection& pair, Role role) {
      round.flows.push_back({.connection = static_cast<int>(round.connections.size()),
                             .probe = v1::PROBE_HEARTBEAT,
                             .test = role});
      round.connections.push_back({pair.src, pair.dst, pair.src_label, pair.dst_label, false, 1});
    };
    std::map<PortId, int> load;
    std::set<PortId> witnessed;  // By sender.
    for (const auto& [src, dst] : std::exchange(waiting_, {})) {
      if (std::max(load[src], load[dst]) == kMostAtAPort) {
        waiting_.emplace_back(src, dst);
        continue;
      }
      ++load[src];
      ++load[dst];
      for (const Connection& witness : {sends_to_.at(src), receives_from_.at(dst)}) {
        if (witnessed.insert(witness.src).second) add(witness, kWitness);
      }
      add(Connect(fabric(), src, dst, context().seed), kForbidden);
    }
    return round;
  }

  void FoldNegatives(const RoundResult& result) {
    const Round& round = result.round;
    std::set<PortId> heard;
    std::set<PortId> hearing;
    for (int i = 0; i < std::ssize(round.flows); ++i) {
      if (round.flows[i].test != kWitness || result.StoryOf(i).heartbeats().count() == 0) continue;
      heard.insert(round.connections[i].src);
      hearing.insert(round.connections[i].dst);
    }
    for (int i = 0; i < std::ssize(round.flows); ++i) {
      if (round.flows[i].test != kForbidden) continue;
      const Connection& pair = round.connections[i];
      const v1::Outcome ending = result.measurements[i].outcome;
      const v1::FlowStory story = result.StoryOf(i);
      const bool leaks = story.heartbeats().count() > 0;
      // If only the listener has no way back, the sender was never tried.
      const bool has_no_way =
          (ending == v1::OUTCOME_NEIGHBOUR_UNRESOLVED || ending == v1::OUTCOME_NO_ROUTE) &&
          result.measurements[i].end != End::kDestination;
      const bool tried = (ending == v1::OUTCOME_OK && story.heartbeats_sent() > 0) || has_no_way;
      if (!leaks && !(tried && heard.contains(pair.src) && hearing.contains(pair.dst))) {
        ++unproven_;
        continue;
      }
      TenantPairs& pairs =
          tenant_pairs_[{fabric().port(pair.src).tenant, fabric().port(pair.dst).tenant}];
      (leaks ? pairs.leaks : pairs.blocked).push_back(pair);
      tested_.insert({pair.src, pair.dst});
    }
  }

  std::string NameOf(std::pair<int, int> tenants) const {
    const auto name = [&](int tenant) {
      return tenant == 0 ? "hosts of no tenant" : fabric().spec().tenants(tenant - 1);
    };
    return absl::StrCat(name(tenants.first), " -> ", name(tenants.second));
  }

  Finding LeakFinding() const {
    const auto trail = [&](const Connection& pair) {
      return TrailOf(fabric(), {Fabric::Sending(pair.src), Fabric::Receiving(pair.dst)});
    };
    Finding finding{.fails = true,
                    .kind = "tenant_leak",
                    .action =
                        "Check the VRF and VNI of these ports, and the route targets that each VRF "
                        "imports. Do not hand the hosts to their tenants."};
    std::vector<Trail> bad;
    std::vector<Trail> good;
    std::vector<std::string> names;
    for (const auto& [tenants, pairs] : tenant_pairs_) {
      if (pairs.leaks.empty()) continue;
      if (names.size() < kEvidenceLines) {
        names.push_back(NameOf(tenants));
        finding.evidence.push_back(
            absl::StrCat(names.back(), ": packets arrived on ", pairs.leaks.size(), " of ",
                         Count(pairs.leaks.size() + pairs.blocked.size(), "pair"), ", such as ",
                         Arrow(fabric(), pairs.leaks.front())));
      }
      for (const Connection& pair : pairs.leaks) bad.push_back(trail(pair));
      for (const Connection& pair : pairs.blocked) good.push_back(trail(pair));
    }
    finding.suspects = AllSuspects(Localise(bad, good));
    finding.ports = PortsAmong(fabric(), finding.suspects);
    finding.summary = absl::StrCat("packets leak between tenants (", absl::StrJoin(names, ", "),
                                   ") at ", Phrases(fabric(), finding.suspects, "or"));
    return finding;
  }

  std::deque<Round> positives_;
  size_t positives_planned_ = 0;
  std::map<PortId, Connection> sends_to_;  // The positives that passed.
  std::map<PortId, Connection> receives_from_;
  std::optional<size_t> negatives_planned_;
  Pairs waiting_;
  std::map<std::pair<int, int>, TenantPairs> tenant_pairs_;
  std::set<PortId> tested_;
  int unproven_ = 0;
};

StageEstimate EstimateIsolation(const Fabric& /*fabric*/, const Scope& /*scope*/,
                                const v1::Stage& stage) {
  return EstimateRounds(2, (stage.probe().duration_us() + LoadMicros(stage)) / 2e6);
}

std::string IsolationLimitsText(const v1::Stage& /*stage*/) { return "no packet between tenants"; }

const char* WhyNoIsolation(const Fabric& fabric, const Scope& scope, const v1::Stage& /*stage*/) {
  if (fabric.spec().tenants().empty()) return "the fabric file has no `tenants`";
  return ForbiddenPairs(fabric, scope.AllPorts()).empty() ? "the hosts are all of one tenant"
                                                          : nullptr;
}

}  // namespace

const Pattern kIsolationPattern = {.title = "the isolation of tenants",
                                   .default_probes = kWriteProbes,
                                   .make = MakeWorkload<Isolation>,
                                   .estimate = EstimateIsolation,
                                   .limits_text = IsolationLimitsText,
                                   .why_not = WhyNoIsolation,
                                   .uses_every_port = true,
                                   .expects_silence = true};

}  // namespace railcheck
