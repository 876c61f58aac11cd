// TCP between neighbouring hosts on the north-south network.

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/diagnosis/localiser.h"
#include "controller/stages/figures.h"
#include "controller/stages/load_test.h"
#include "controller/stages/patterns.h"
#include "controller/stages/shapes.h"
#include "controller/topology/part_names.h"

namespace railcheck {
namespace {

// IP and TCP with timestamps come out of the MTU; Ethernet, its preamble and its gap come on top.
double TcpPayloadShare(uint32_t mtu, bool ipv6) {
  return (mtu - (ipv6 ? 72.0 : 52.0)) / (mtu + 38);
}

// Two ports of one card differ only in their PCI function.
std::string CardOf(const std::string& pci_address) {
  return pci_address.substr(0, pci_address.rfind('.'));
}

bool IsPartOf(const v1::PortFacts::Nic& nic, const v1::PortFacts& rail) {
  const std::string& address =
      rail.has_physical_function() ? rail.physical_function() : rail.pci_address();
  return nic.netdev() == rail.netdev() ||
         (nic.has_pci_address() && CardOf(nic.pci_address()) == CardOf(address)) ||
         std::ranges::any_of(rail.members(), [&](const v1::PortFacts::Member& member) {
           return member.netdev() == nic.netdev();
         });
}

// TCP connects within the first half of it, which leaves room for one lost SYN.
uint64_t FrontendMicros(const v1::Stage& stage) {
  return std::max<uint64_t>(stage.probe().duration_us(), 2'000'000);
}

// Every host against the next, in both directions. A host's first port stands for it.
Pairs FrontendPairs(const Fabric& fabric, const std::vector<PortId>& ports) {
  Group hosts;
  for (const PortId port : ports) {
    if (hosts.empty() || fabric.port(hosts.back()).host != fabric.port(port).host)
      hosts.push_back(port);
  }
  if (hosts.size() < 2) return {};
  Pairs pairs = Hops(hosts);
  if (hosts.size() == 2) return pairs;
  for (const auto& [src, dst] : Hops(hosts)) pairs.emplace_back(dst, src);
  return pairs;
}

class Frontend final : public LoadTest {
 public:
  explicit Frontend(const WorkloadContext& context) : LoadTest(context) {
    std::set<HostId> working;
    for (const HostId host : context.scope.AllHosts()) {
      if (Inspect(host)) working.insert(host);
    }
    std::vector<PortId> ports = context.scope.AllPorts();
    std::erase_if(ports, [&](PortId port) { return !working.contains(HostOf(port)); });
    for (const auto& [src, dst] : FrontendPairs(fabric(), ports))
      units_.push_back({.ports = {src, dst}});
    results_.resize(units_.size());
  }

  WorkloadOutcome Assess() const override {
    WorkloadOutcome outcome;
    Account("pair of hosts", "pairs of hosts", outcome);
    for (const auto& [reason, hosts] : unknown_)
      outcome.gaps.push_back(absl::StrCat(Phrases(fabric(), hosts, "and"), ": ", reason));
    AddSetUpFinding(down_, "frontend_down", "the frontend cannot be used",
                    "Check the netdev's cable and address, and that `frontend.netdev` names it.",
                    outcome);
    AddSetUpFinding(shared_, "frontend_shares_nic", "the frontend shares a NIC with a rail",
                    "Move the north-south network to a NIC of its own, or correct "
                    "`frontend.netdev` or `rails`.",
                    outcome);
    AddFigures(outcome.result);
    AddPairFindings(outcome);
    return outcome;
  }

 private:
  struct Result {
    double bps = 0;
    double ceiling_bps = 0;  // 0 until it is measured.
    LatencyFigures latency;
    std::string trouble;
  };

  HostId HostOf(PortId port) const { return fabric().port(port).host; }

  // Returns whether the host can take part.
  bool Inspect(HostId host) {
    const v1::Surveyed* survey = context().survey(host);
    if (survey == nullptr || !survey->has_frontend()) {
      unknown_[survey == nullptr ? "no agent answered"
                                 : "the agent is too old to test the frontend"]
          .push_back(Part::Host(host));
      return false;
    }
    const v1::PortFacts& own = survey->frontend().facts();
    mtus_[host] = own.ip().has_mtu() ? own.ip().mtu() : 1500;
    const bool placed = std::ranges::any_of(
        own.nics(), [](const v1::PortFacts::Nic& nic) { return nic.has_pci_address(); });
    bool comparable = true;
    for (const v1::Surveyed::Rail& rail : survey->rails()) {
      comparable &= placed || !rail.facts().has_pci_address();
      for (const v1::PortFacts::Nic& nic : own.nics()) {
        if (IsPartOf(nic, rail.facts()))
          shared_[host] =
              Printable(absl::StrCat(nic.netdev(), " is on the NIC of rail ", rail.rail()));
      }
    }
    if (survey->frontend().has_problem()) {
      down_[host] = Printable(survey->frontend().problem().detail());
      return false;
    }
    if (!comparable)
      unknown_["the frontend's NIC could not be identified, so it may be a rail's"].push_back(
          Part::Host(host));
    return true;
  }

  v1::WorkloadRound Settings(int /*variant*/) const override {
    v1::WorkloadRound settings;
    settings.set_duration_us(FrontendMicros(stage()));
    return settings;
  }

  void AddFlows(int unit, uint64_t /*seed*/, Round& round) override {
    Connection connection{units_[unit].ports[0], units_[unit].ports[1], 1, 1, false, 1};
    AddFlow(round, unit, connection, v1::PROBE_TCP_RR, 0);
    connection.queue_pairs = fabric().spec().frontend().streams();
    AddFlow(round, unit, connection, v1::PROBE_TCP_STREAM, 1).offered_bps =
        fabric().spec().frontend().link_bps();
  }

  bool Passes(int unit, absl::Span<const Seen> flows) override {
    const Seen& stream = flows[1];
    const uint32_t mtu =
        std::min(mtus_[HostOf(stream.connection.src)], mtus_[HostOf(stream.connection.dst)]);
    const Result& result = results_[unit] = {
        stream.measurement.payload_bps,
        stream.flow.offered_bps * TcpPayloadShare(mtu, stream.measurement.ipv6),
        flows[0].measurement.latency, flows[0].trouble.empty() ? stream.trouble : flows[0].trouble};
    return result.trouble.empty() && !IsSlow(result) &&
           result.latency.p50_ns <= limits().frontend_latency_ns();
  }

  bool IsSlow(const Result& result) const {
    return result.bps < limits().frontend_bandwidth() * result.ceiling_bps;
  }

  // Nothing that is known of the rails bears on this network, and its switches have no names.
  std::vector<Connection> PairsToCheck(int /*unit*/) const override { return {}; }
  bool IsExplained(int /*unit*/) const override { return false; }
  std::vector<SwitchId> LeavesOf(const Unit& /*unit*/) const override { return {kNone}; }

  std::string NameOf(size_t unit) const {
    return absl::StrCat(fabric().host(HostOf(units_[unit].ports[0])).name, " -> ",
                        fabric().host(HostOf(units_[unit].ports[1])).name);
  }

  void AddFigures(v1::WorkloadResult& whole) const {
    std::vector<double> rates;
    std::vector<double> times;
    for (size_t unit = 0; unit < units_.size(); ++unit) {
      const Result& result = results_[unit];
      if (result.ceiling_bps == 0) continue;
      v1::WorkloadResult::Row& row = *whole.add_rows();
      row.set_subject(NameOf(unit));
      row.set_remark(result.trouble);
      Figures& figures = *row.mutable_figures();
      rates.push_back(figures["rate_gbps"] = result.bps / 1e9);
      figures["share"] = result.bps / result.ceiling_bps;
      KeepLeast(*whole.mutable_figures(), "slowest_gbps", rates.back());
      KeepLeast(*whole.mutable_figures(), "share", figures["share"]);
      if (result.latency.p50_ns == 0) continue;
      times.push_back(figures["latency_us"] = result.latency.p50_ns / 1e3);
      figures["latency_p99_us"] = result.latency.p99_ns / 1e3;
    }
    if (times.empty()) return;
    Figures& figures = *whole.mutable_figures();
    figures["median_gbps"] = Median(rates);
    figures["latency_us"] = Median(times);
    whole.set_summary(absl::StrCat(
        Count(fabric().spec().frontend().streams(), "TCP stream"), " reach ",
        FormatRate(Median(rates) * 1e9), " (worst ", FormatRate(figures["slowest_gbps"] * 1e9),
        "), and a request is answered in ", FormatDuration(absl::Microseconds(Median(times)))));
  }

  void AddSetUpFinding(const std::map<HostId, std::string>& hosts, const char* kind,
                       const char* problem, const char* action, WorkloadOutcome& outcome) const {
    if (hosts.empty()) return;
    Finding& finding =
        outcome.findings.emplace_back(Finding{.fails = true, .kind = kind, .action = action});
    for (const auto& [host, detail] : hosts) {
      finding.suspects.push_back(Part::Host(host));
      if (finding.evidence.size() < kEvidenceLines)
        finding.evidence.push_back(absl::StrCat(fabric().host(host).name, ": ", detail));
    }
    finding.summary = absl::StrCat(Phrases(fabric(), finding.suspects, "and"), ": ", problem);
  }

  void AddPairFindings(WorkloadOutcome& outcome) const {
    std::vector<size_t> convicted;
    std::vector<Trail> bad;
    std::vector<Trail> good;
    for (size_t id = 0; id < units_.size(); ++id) {
      const Unit& unit = units_[id];
      const Trail trail = {{Part::Host(HostOf(unit.ports[0])), true},
                           {Part::Host(HostOf(unit.ports[1])), false}};
      if (unit.state == State::kPassed) good.push_back(trail);
      if (unit.state != State::kConvicted) continue;
      bad.push_back(trail);
      convicted.push_back(id);
    }
    std::vector<Culprit> culprits = Localise(bad, good);
    if (good.empty() && !bad.empty()) {  // It is the network, and no one host.
      Culprit all{.suspects = AllSuspects(culprits)};
      for (int i = 0; i < std::ssize(bad); ++i) all.cases.push_back(i);
      culprits = {all};
    }
    for (const Culprit& culprit : culprits) {
      const Result& first = results_[convicted[culprit.cases.front()]];
      const char* problem = first.bps > 0 && IsSlow(first)           ? "slow"
                            : first.trouble.empty() && first.bps > 0 ? "late"
                                                                     : "unreachable";
      Finding& finding = outcome.findings.emplace_back(Finding{
          .fails = true,
          .kind = absl::StrCat("frontend_", problem),
          .suspects = culprit.suspects,
          .summary = absl::StrCat("the frontend of ", Phrases(fabric(), culprit.suspects, "or"),
                                  " is ", problem),
          .action = "Check the netdev's speed, cable and firewall (the agents use ephemeral TCP "
                    "ports), the host's TCP buffer sizes, and `frontend.link_speed`."});
      for (const int index : culprit.cases) {
        const Result& result = results_[convicted[index]];
        if (result.bps > 0 && IsSlow(result)) {
          KeepWorst({{Quantity::kWorkloadShare, result.bps / result.ceiling_bps}},
                    finding.measures);
        } else if (result.bps > 0) {
          KeepWorst({{Quantity::kFrontendLatency, result.latency.p50_ns / 1e3}}, finding.measures);
        }
        if (finding.evidence.size() == kEvidenceLines) continue;
        finding.evidence.push_back(absl::StrCat(
            "retest ", NameOf(convicted[index]), ": ",
            !result.trouble.empty()
                ? result.trouble
                : absl::StrCat(FormatRate(result.bps), " (limit ",
                               FormatRate(limits().frontend_bandwidth() * result.ceiling_bps),
                               "), round trip ",
                               FormatDuration(absl::Nanoseconds(result.latency.p50_ns)), " (limit ",
                               FormatDuration(absl::Nanoseconds(limits().frontend_latency_ns())),
                               ")")));
      }
    }
  }

  std::vector<Result> results_;  // By unit.
  std::map<HostId, uint32_t> mtus_;
  std::map<HostId, std::string> down_;
  std::map<HostId, std::string> shared_;
  std::map<std::string, std::vector<Part>> unknown_;  // By reason.
};

StageEstimate EstimateFrontend(const Fabric& /*fabric*/, const Scope& scope,
                               const v1::Stage& stage) {
  return EstimateRounds(scope.AllHosts().size() > 2 ? 4 : 2, FrontendMicros(stage) / 1e6);
}

std::string FrontendLimitsText(const v1::Stage& stage) {
  return absl::StrCat("at least ", ExactPercent(stage.limits().frontend_bandwidth()),
                      " of the link; round trip within ",
                      FormatDuration(absl::Nanoseconds(stage.limits().frontend_latency_ns())));
}

const char* WhyNoFrontend(const Fabric& fabric, const Scope& /*scope*/,
                          const v1::Stage& /*stage*/) {
  return fabric.spec().has_frontend() ? nullptr : "the fabric file has no `frontend`";
}

}  // namespace

const Pattern kFrontendPattern = {.title = "the frontend network",
                                  .default_probes = {},
                                  .make = MakeWorkload<Frontend>,
                                  .estimate = EstimateFrontend,
                                  .limits_text = FrontendLimitsText,
                                  .why_not = WhyNoFrontend,
                                  .tests_frontend = true,
                                  .sends_no_rdma = true};

}  // namespace railcheck
