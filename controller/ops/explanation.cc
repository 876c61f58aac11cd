#include "controller/ops/explanation.h"

#include <algorithm>
#include <array>
#include <functional>
#include <iterator>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/host_list.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "common/timestamp.h"
#include "controller/topology/part_names.h"

namespace railcheck {

namespace {

constexpr double kStandsOutFactor = 10;
constexpr double kLeastTrafficShare = 0.001;  // Of a port's rate. Below it, the port is idle.

struct ExplainedCounter {
  const char* name;
  const char* words;
  CounterTotals::Index index;
  // Jobs make these in the ordinary way, so they count for each GB, and against other ports.
  std::optional<CounterTotals::Index> bytes;
  double floor;           // A lower value costs a job little.
  double fewest;          // Fewer events than this prove nothing.
  bool essential = true;  // Without it there is no "no".
  bool of_uplinks = false;
};

constexpr ExplainedCounter kExplainedCounters[] = {
    {"flaps", "link flaps", CounterTotals::kFlaps, std::nullopt, 0, 1},
    {"pause_storms", "pause storms", CounterTotals::kPauseStorms, std::nullopt, 0, 1, false},
    // A link within its standard may leave some 17 blocks an hour uncorrected at 400G.
    {"link_errors", "link errors", CounterTotals::kErrors, std::nullopt, 60, 10},
    {"uplink_errors", "link errors", CounterTotals::kErrors, std::nullopt, 60, 10, false, true},
    {"retransmits", "retransmits", CounterTotals::kRetransmits, CounterTotals::kSentBytes, 0.01,
     10},
    // A GB takes 20 ms at 400G, and ten pauses stop a port for up to 4% of that.
    {"pauses_received", "pauses received", CounterTotals::kPausesReceived,
     CounterTotals::kSentBytes, 10, 100},
    {"pauses_sent", "pauses sent", CounterTotals::kPausesSent, CounterTotals::kReceivedBytes, 10,
     100},
    {"cnps", "CNPs", CounterTotals::kCnps, CounterTotals::kSentBytes, 200, 1000},
    // Only shown: FEC mends these errors, and the check `counters.ber` judges them.
    {"raw_ber", "corrected bits", CounterTotals::kRawBerSeconds, std::nullopt, 1, 0, false},
};

bool IsOfPfc(const ExplainedCounter& counter) {
  return counter.index == CounterTotals::kPausesReceived ||
         counter.index == CounterTotals::kPausesSent;
}

// Whether a finding of this kind fails a run, and says nothing of the speed of a job's network.
bool NeedNotSlowAJob(const std::string& kind) {
  constexpr std::array kKinds = {"firmware",    "board_id",  "driver_version",
                                 "kernel",      "rdma_core", "switch_version",
                                 "missing_gpu", "miswired",  "tenant_leak"};
  return std::ranges::count(kKinds, kind) > 0 || kind.starts_with("frontend_");
}

std::optional<double> MedianIfAny(std::vector<double> values) {
  if (values.empty()) return std::nullopt;
  std::ranges::sort(values);
  return values[(values.size() - 1) / 2];
}

class Explainer {
 public:
  Explainer(const Fabric& fabric, const FabricHealth& health, const std::set<HostId>& hosts)
      : fabric_(fabric), hosts_(hosts.begin(), hosts.end()) {
    answer_.set_hosts(HostList(fabric, hosts_));
    std::map<int, std::set<SwitchId>> leaves_of_rail;
    for (const HostId host : hosts) {
      used_.insert(Part::Host(host));
      for (const SwitchId leaf : fabric.host(host).leaves) used_.insert(Part::Switch(leaf));
      for (const PortId port : fabric.host(host).ports) {
        ports_.push_back(port);
        used_.insert(Part::Port(port));
        used_.insert(Part::Rail(fabric.port(port).rail));
        const SwitchId leaf = health.leaves[port];
        if (leaf == kNone || fabric.node(leaf).tier != 0) continue;
        used_.insert(Part::Switch(leaf));
        leaves_of_rail[fabric.port(port).rail].insert(leaf);
      }
    }
    for (UplinkId id = 0; id < std::ssize(fabric.uplinks()); ++id) {
      const Uplink& uplink = fabric.uplinks()[id];
      if (used_.contains(Part::Switch(uplink.lower))) {
        near_.insert(Part::Uplink(id));
        near_.insert(Part::UplinkGroup(uplink.lower));
      }
    }
    for (const auto& [rail, leaves] : leaves_of_rail)
      UseLinksAmong(std::vector<SwitchId>(leaves.begin(), leaves.end()));
  }

  void Doubt(const std::string& why) {
    if (doubted_.insert(why).second) answer_.add_doubts(why);
  }

  void AddFindings(const FabricHealth& health, absl::Time to) {
    std::vector<const v1::OpenFinding*> all;
    // Those of held parts slow a job no less.
    for (const v1::OpenFindings* list : {&health.findings, &health.silenced}) {
      for (const v1::OpenFinding& open : list->findings()) all.push_back(&open);
    }
    std::ranges::stable_partition(
        all, [](const v1::OpenFinding* open) { return open->finding().severity() == "fail"; });
    std::set<std::string> told;
    for (const v1::OpenFinding* open : all) {
      if (!IsAmong(used_, open->part()) && !IsAmong(near_, open->part())) continue;
      if (told.insert(open->finding().summary()).second) *answer_.add_findings() = *open;
      Weigh(*open, open->finding().summary(), to);
    }
    std::vector<Part> held;
    std::copy_if(health.held.rbegin(), health.held.rend(), std::back_inserter(held),
                 [&](const Part& part) { return used_.contains(part); });
    if (!held.empty()) Doubt("a hold may hide a fault of " + Phrases(fabric_, held, "or"));
  }

  void AddClosedFailures(const CounterPeriods& history, absl::Time from, absl::Time to) {
    for (const auto& period : history) {
      for (const auto& [open, until] : period->closed) {
        if (until <= from || (!IsAmong(used_, open->part()) && !IsAmong(near_, open->part())))
          continue;
        Weigh(*open, absl::StrCat("until ", Timestamp(until), ", ", open->finding().summary()), to);
      }
    }
  }

  void AddLinkStates(const WatchView& view) {
    if (view.status.state() == "paused")
      Doubt("the watch looks for no fault while a run on several hosts goes on");
    DoubtPorts("no agent reports on ",
               [&](PortId port) { return view.ports[port].reading.facts == nullptr; });
    DoubtPorts("the link is down at ", [&](PortId port) { return view.ports[port].up == false; });
    std::vector<Part> down;
    for (UplinkId id = 0; id < std::ssize(view.switches.uplinks); ++id) {
      if (view.switches.uplinks[id].up == false && used_.contains(Part::Uplink(id)))
        down.push_back(Part::Uplink(id));
    }
    if (!down.empty()) Doubt("the link is down at " + Phrases(fabric_, down, "and"));
  }

  void AddCounters(const CounterPeriod& sum, absl::Time from, absl::Time to) {
    const absl::Duration slack = ReadingSlack(fabric_);
    if (sum.from > from + slack) {
      Doubt(absl::StrCat("the readings begin at ", Timestamp(sum.from),
                         ": they are kept for a week, and not over a restart of the controller"));
    }
    if (sum.to < to - slack) Doubt(absl::StrCat("the readings end at ", Timestamp(sum.to)));
    is_coarse_ = sum.to - sum.from > 2 * (to - from) + absl::Minutes(2);
    if (is_coarse_) Doubt("readings of that age are kept only as sums over a much longer time");
    DoubtPorts("counters were reset at ", [&](PortId port) { return sum.ports[port].was_reset; });
    DoubtPorts("readings are missing for ", [&](PortId port) {
      const float seconds = sum.ports[port].seconds;
      return seconds == 0 || absl::Seconds(seconds) < sum.to - sum.from - slack;
    });
    std::vector<std::pair<double, v1::Explanation::Figure>> figures;
    for (const ExplainedCounter& counter : kExplainedCounters) {
      if (counter.essential && (!IsOfPfc(counter) || fabric_.spec().qos().lossless())) {
        DoubtPorts(absl::StrCat(counter.words, " are not counted at "), [&](PortId port) {
          return sum.ports[port].Lacks(counter.index) ||
                 (counter.bytes && sum.ports[port].Lacks(*counter.bytes));
        });
      }
      v1::Explanation::Figure figure = Compare(counter, sum);
      if (figure.part().empty()) continue;
      const double excess = figure.worst() / std::max({figure.others(), counter.floor, 1e-9});
      figures.emplace_back(excess, std::move(figure));
    }
    std::ranges::stable_sort(figures, std::greater(), [](const auto& entry) {
      return std::pair(entry.second.stands_out(), entry.first);
    });
    for (auto& entry : figures) *answer_.add_figures() = std::move(entry.second);
  }

  v1::Explanation Finish(absl::Time from, absl::Time to) {
    answer_.set_from(Timestamp(from));
    answer_.set_to(Timestamp(to));
    if (!causes_.empty()) {
      answer_.set_answer("yes");
      answer_.set_summary(causes_.front());
    } else if (!answer_.doubts().empty()) {
      answer_.set_answer("cannot tell");
      answer_.set_summary(answer_.doubts(0));
    } else {
      answer_.set_answer("no");
      answer_.set_summary(
          absl::StrCat("no failure is open on their network, and no counter of their ",
                       Count(ports_.size(), "port"), " stands out",
                       has_traffic_ ? "" : "; they sent next to nothing"));
    }
    return answer_;
  }

 private:
  struct Sample {
    Part part;
    double value = 0;
    double events = 0;
    bool is_idle = false;
  };

  void Weigh(const v1::OpenFinding& open, const std::string& summary, absl::Time to) {
    const v1::ReportFinding& finding = open.finding();
    const auto is_used = [&](const std::string& name) { return IsAmong(used_, name); };
    if (finding.has_waiver()) {
      Doubt("a waived fault may slow them: " + summary);
    } else if (finding.severity() != "fail") {
      // Without a check, it is probes that lost packets or were slow.
      if (finding.checks().empty() && is_used(open.part())) Doubt("a warning is open: " + summary);
    } else if (NeedNotSlowAJob(finding.kind())) {
      Doubt("this fault need not slow their traffic: " + summary);
    } else if (TimeOf(open.since()) > to) {
      Doubt("a fault was found after the period: " + summary);
    } else if (std::ranges::all_of(finding.suspects(), is_used)) {
      causes_.push_back(summary);
    } else {
      Doubt("their traffic may or may not cross a fault: " + summary);
    }
  }

  // A job's traffic keeps to its rail.
  void UseLinksAmong(const std::vector<SwitchId>& leaves) {
    for (UplinkId id = 0; id < std::ssize(fabric_.uplinks()); ++id) {
      const Uplink& uplink = fabric_.uplinks()[id];
      fabric_.ForEachLeafPairAcross(fabric_.Upward(id), leaves, [&](SwitchId, SwitchId) {
        used_.insert(
            {Part::Uplink(id), Part::UplinkGroup(uplink.lower), Part::Switch(uplink.upper)});
        return false;
      });
    }
  }

  bool IsAmong(const std::set<Part>& parts, const std::string& name) const {
    if (const std::optional<Part> part = FindWholePart(fabric_, name)) return parts.contains(*part);
    if (!IsLearnedName(name)) return false;
    const SwitchId below = SwitchBelow(fabric_, name);
    // A switch that only a run has named may lie on anybody's path.
    return below == kNone ? &parts == &near_ : parts.contains(Part::UplinkGroup(below));
  }

  void DoubtPorts(const std::string& opening, const std::function<bool(PortId)>& applies) {
    std::set<HostId> hosts;
    int count = 0;
    for (const PortId port : ports_) {
      if (!applies(port)) continue;
      hosts.insert(fabric_.port(port).host);
      ++count;
    }
    if (count == 0) return;
    Doubt(absl::StrCat(opening, Count(count, "port"), " of ",
                       HostList(fabric_, std::vector<HostId>(hosts.begin(), hosts.end()))));
  }

  // Gives these hosts' parts, the worst first, and adds the rest's values to `others`.
  std::vector<Sample> SamplesOf(const ExplainedCounter& counter, const CounterPeriod& sum,
                                std::vector<double>& others) {
    std::vector<Sample> samples;
    const std::vector<CounterTotals>& all = counter.of_uplinks ? sum.uplinks : sum.ports;
    for (int id = 0; id < std::ssize(all); ++id) {
      const CounterTotals& totals = all[id];
      const double events = totals.rises[counter.index];
      if (totals.seconds == 0 || (totals.Lacks(counter.index) && events == 0) ||
          (counter.bytes && totals.Lacks(*counter.bytes) && totals.rises[*counter.bytes] == 0))
        continue;
      const Part part = counter.of_uplinks ? Part::Uplink(id) : Part::Port(id);
      double value = events / totals.seconds;
      bool is_idle = false;
      if (counter.bytes) {
        const double bytes = totals.rises[*counter.bytes];
        const double least = kLeastTrafficShare * fabric_.port(id).rate_bps / 8 * totals.seconds;
        is_idle = bytes < least;
        value = events * 1e9 / std::max({bytes, least, 1.0});
        has_traffic_ |= !is_idle && used_.contains(part);
      } else if (counter.index != CounterTotals::kRawBerSeconds) {
        value *= 3600;
      }
      if (used_.contains(part)) {
        samples.push_back({part, value, events, is_idle});
      } else if (!is_idle) {
        others.push_back(value);
      }
    }
    std::ranges::stable_sort(samples, std::greater(), &Sample::value);
    return samples;
  }

  v1::Explanation::Figure Compare(const ExplainedCounter& counter, const CounterPeriod& sum) {
    v1::Explanation::Figure figure;
    std::vector<double> other_values;
    const std::vector<Sample> samples = SamplesOf(counter, sum, other_values);
    if (samples.empty()) return figure;
    figure.set_name(counter.name);
    figure.set_unit(counter.index == CounterTotals::kRawBerSeconds ? "per bit" : "per hour");
    if (counter.bytes) figure.set_unit("per GB");
    figure.set_part(PartName(fabric_, samples.front().part));
    figure.set_worst(samples.front().value);
    std::vector<double> own_values;
    for (const Sample& sample : samples) {
      if (!sample.is_idle) own_values.push_back(sample.value);
    }
    figure.set_median(
        MedianIfAny(std::move(own_values)).value_or(samples[samples.size() / 2].value));
    const std::optional<double> others = MedianIfAny(std::move(other_values));
    if (others) figure.set_others(*others);

    const double usual = counter.bytes ? others.value_or(figure.median()) : 0;
    std::string sign;
    for (const Sample& sample : samples) {
      if (sample.value <= counter.floor || sample.events < counter.fewest) continue;
      if (sample.is_idle && counter.index == CounterTotals::kRetransmits) {
        Doubt("ports that sent next to nothing had retransmits, as when a job's peer ends");
        continue;
      }
      if (sign.empty()) {
        sign =
            absl::StrFormat("%s had %s %s, or %.3g %s", PartPhrase(fabric_, sample.part),
                            Thousands(sample.events), counter.words, sample.value, figure.unit());
      }
      if (sample.value > kStandsOutFactor * usual) figure.add_parts(PartName(fabric_, sample.part));
    }
    figure.set_stands_out(!figure.parts().empty());
    if (sign.empty()) return figure;
    if (!figure.stands_out()) {
      if (!others) {
        Doubt(sign + ", and no other host carried traffic to compare with");
      } else if (IsOfPfc(counter) || (counter.index == CounterTotals::kRetransmits &&
                                      fabric_.spec().qos().lossless())) {
        Doubt(sign + "; other hosts had many too, so the whole fabric may be in trouble");
      }
    } else if (counter.bytes && sum.had_run) {
      Doubt(sign + ", which a run of railcheck's own in that time may have caused");
    } else if (!is_coarse_) {
      causes_.push_back(counter.bytes ? absl::StrFormat("%s, where %.3g is usual", sign, usual)
                                      : sign);
    }
    return figure;
  }

  const Fabric& fabric_;
  const std::vector<HostId> hosts_;
  std::vector<PortId> ports_;
  std::set<Part> used_;  // What traffic among the hosts crosses.
  std::set<Part> near_;  // Their leaves' uplinks, which traffic to other rails or hosts crosses.
  std::vector<std::string> causes_;
  std::set<std::string> doubted_;
  bool is_coarse_ = false;
  bool has_traffic_ = false;
  v1::Explanation answer_;
};

}  // namespace

absl::StatusOr<v1::Explanation> ExplainHosts(const Fabric& fabric, const FabricHealth& health,
                                             const WatchView* view, const CounterPeriods& history,
                                             const v1::ExplainRequest& request, absl::Time now) {
  constexpr double kTenYears = 10 * 365 * 86400.0;
  const double since = request.has_since_seconds() ? request.since_seconds() : 3600;
  const double ago = request.ended_seconds_ago();
  if (!(since > 0 && since <= kTenYears && ago >= 0 && ago <= kTenYears)) {
    return absl::InvalidArgumentError(
        "the period must be above zero and within ten years; write it as --since 6h");
  }
  ASSIGN_OR_RETURN(const std::vector<std::string> names, ExpandHostList(request.hosts()));
  if (names.empty()) return absl::InvalidArgumentError("name some hosts, as 'gpu[001-004]'");
  std::set<HostId> hosts;
  for (const std::string& name : names) {
    const HostId host = fabric.MatchHost(name);
    if (host == kNone) return NoSuchHost(fabric, name);
    hosts.insert(host);
  }

  const absl::Time to = now - absl::Seconds(ago);
  const absl::Time from = to - std::max(absl::Seconds(since), ReadingSlack(fabric));
  Explainer explainer(fabric, health, hosts);
  explainer.AddFindings(health, to);
  explainer.AddClosedFailures(history, from, to);
  if (view == nullptr) {
    explainer.Doubt(
        "the watch is off, so no counters are read; add `watch: true` to the fabric file");
    return explainer.Finish(from, to);
  }
  if (ago == 0) explainer.AddLinkStates(*view);
  const std::optional<CounterPeriod> sum = SumOfPeriods(history, from, to);
  if (!sum) {
    explainer.Doubt(
        "there are no readings of that time: they are kept for a week, and not over a restart of "
        "the controller");
    return explainer.Finish(from, to);
  }
  explainer.AddCounters(*sum, from, to);
  return explainer.Finish(std::min(from, sum->from), std::max(to, sum->to));
}

}  // namespace railcheck
