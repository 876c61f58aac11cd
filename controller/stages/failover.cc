// Heartbeats on every path, while the operator takes something away.

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/diagnosis/localiser.h"
#include "controller/paths/round_builder.h"
#include "controller/stages/figures.h"
#include "controller/stages/full_load.h"
#include "controller/stages/patterns.h"
#include "controller/stages/shapes.h"
#include "controller/stages/workload.h"
#include "controller/topology/part_names.h"

namespace railcheck {
namespace {

constexpr int kLabelsOfUnknownPaths = 8;
// Less is counted as loss, unless the limit is less.
constexpr double kShortestOutageSeconds = 0.1;
constexpr size_t kMostOutages = 64;

void AddHeartbeats(const Connection& pair, bool path_unknown, Round& round) {
  for (int i = 0; i < (pair.spread || path_unknown ? kLabelsOfUnknownPaths : 1); ++i) {
    round.flows.push_back(
        {.connection = static_cast<int>(round.connections.size()), .probe = v1::PROBE_HEARTBEAT});
    round.connections.push_back({pair.src, pair.dst, pair.src_label + i, pair.dst_label, false, 1});
  }
}

uint64_t HeartbeatMicros(const v1::Stage& stage) {
  return stage.interval_us() > 0 ? stage.interval_us() : 20'000;
}

class Failover final : public Workload {
 public:
  explicit Failover(const WorkloadContext& context) : Workload(context), load_(context) {}

  Step Next() override {
    if (std::vector<FlowKey> traces = load_.Plan(); !traces.empty())
      return {.traces = std::move(traces)};
    if (outcome_ || load_.shifts().empty()) return {};
    // One round, since nothing could be set up anew in the middle of an outage.
    v1::WorkloadRound settings;
    settings.set_duration_us(LengthMicros(stage()));
    settings.set_heartbeat_us(HeartbeatMicros(stage()));
    settings.set_interim_us(1'000'000);
    settings.set_host_memory(true);
    Round round{.workload = settings};
    for (const FullLoad::Shift& shift : load_.shifts()) {
      for (const FullLoad::Load& load : shift)
        AddHeartbeats(load.connection, load.flow.shared, round);
    }
    // With a second partner, a port whose cable is pulled is told from the port that it talked to.
    for (const auto& [src, dst] : LeafMateHops(fabric(), context().SoundPorts()))
      AddHeartbeats(Connect(fabric(), src, dst, context().seed), /*path_unknown=*/false, round);
    return {.round = std::move(round)};
  }

  void Fold(const RoundResult& result) override {
    WorkloadOutcome& outcome = outcome_.emplace();
    std::vector<Silence> silences = Listen(result, outcome);
    std::ranges::stable_sort(silences, {}, &Silence::start);
    std::map<PortId, double> lost;
    int events = 0;
    for (size_t first = 0, end = 0; first < silences.size(); first = end, ++events) {
      for (double until = silences[first].start;
           end < silences.size() && silences[end].start <= until + kShortestOutageSeconds; ++end) {
        until = std::max(until, silences[end].start + silences[end].seconds);
      }
      AddOutage(result, {silences.begin() + first, silences.begin() + end}, lost, outcome);
    }
    Figures& figures = *outcome.result.mutable_figures();
    if (!figures.contains("paths")) return;
    if (events == 0 && !SawAnInterruption(result))
      outcome.gaps.emplace_back(
          "no path was interrupted, so nothing shows that a switch or a cable was taken away; run "
          "it again, and reboot or unplug when it says so");
    figures["outages"] = events;
    figures["ports_affected"] = lost.size();
    figures["outage_seconds"] = 0;
    for (const auto& [port, seconds] : lost) {
      v1::WorkloadResult::Row& row = *outcome.result.add_rows();
      row.set_subject(PortName(fabric(), port));
      KeepMost(figures, "outage_seconds", (*row.mutable_figures())["outage_seconds"] = seconds);
    }
    outcome.result.set_summary(absl::StrCat(
        Count(figures["paths"], "path"), " probed every ",
        FormatDuration(absl::Microseconds(HeartbeatMicros(stage()))), "; ",
        events == 0 ? "none lost service"
                    : absl::StrCat(Count(lost.size(), "port"), " lost service in ",
                                   Count(events, "outage"), ", for at most ",
                                   FormatDuration(absl::Seconds(figures["outage_seconds"])),
                                   " (limit ", FormatDuration(absl::Seconds(Limit())), ")")));
  }

  WorkloadOutcome Assess() const override {
    return outcome_.value_or(WorkloadOutcome{.gaps = {"no probe has reported"}});
  }

 private:
  struct Silence {
    int flow = 0;
    double start = 0;
    double seconds = 0;
    bool open = false;
  };

  double Limit() const { return limits().outage_us() / 1e6; }

  // What a flow had reported before it was cancelled, or lost its agent, still counts.
  std::vector<Silence> Listen(const RoundResult& result, WorkloadOutcome& outcome) const {
    std::vector<Silence> silences;
    Figures& figures = *outcome.result.mutable_figures();
    std::vector<int> unfinished;
    for (int flow = 0; flow < std::ssize(result.round.flows); ++flow) {
      const v1::FlowStory story = result.StoryOf(flow);
      if (context().Explains(result.round.connections[flow])) continue;
      if (result.measurements[flow].outcome != v1::OUTCOME_OK || story.heartbeats_sent() == 0)
        unfinished.push_back(flow);
      if (story.heartbeats_sent() == 0 || !story.has_heartbeats()) continue;
      figures["paths"] += 1;
      figures["lost_packets"] += story.heartbeats().lost();
      for (const v1::Heartbeats::Silence& silence : story.heartbeats().silences()) {
        const double seconds = silence.length_us() / 1e6;
        if (seconds >= std::min(kShortestOutageSeconds, Limit()))
          silences.push_back({flow, silence.start_us() / 1e6, seconds, silence.open()});
      }
    }
    if (!unfinished.empty()) {
      outcome.gaps.push_back(absl::StrCat(Count(unfinished.size(), "path"),
                                          " could not be probed to the end (",
                                          Arrow(fabric(), result.round.connections[unfinished[0]]),
                                          ": ", result.TroubleOf(unfinished[0]), ")"));
    }
    if (const int missed = load_.MissedUplinks(); missed > 0)
      outcome.gaps.push_back(absl::StrCat("no probe could be put on ", Count(missed, "uplink")));
    return silences;
  }

  // A quick failover costs too few heartbeats for an outage, but costs them on several paths at
  // once.
  bool SawAnInterruption(const RoundResult& result) const {
    std::vector<std::pair<uint64_t, int>> starts;
    for (const auto& [flow, story] : result.stories) {
      if (context().Explains(result.round.connections[flow])) continue;
      for (const v1::Heartbeats::Silence& silence : story.heartbeats().silences())
        starts.emplace_back(silence.start_us(), flow);
    }
    std::ranges::sort(starts);
    return std::ranges::adjacent_find(starts, [&](const auto& a, const auto& b) {
             return a.second != b.second && b.first - a.first <= HeartbeatMicros(stage());
           }) != starts.end();
  }

  // Both ends of a flow lose its service, unless it is one end's own cable, host or leaf that went.
  std::vector<PortId> Victims(const Connection& connection,
                              const std::vector<Part>& suspects) const {
    std::vector<PortId> ends = {connection.src, connection.dst};
    std::erase_if(ends, [&](PortId port) {
      const std::vector<Part> own = {Part::Port(port), Part::Host(fabric().port(port).host),
                                     Part::Switch(fabric().port(port).leaf)};
      return std::ranges::find_first_of(suspects, own) == suspects.end();
    });
    return ends.empty() ? std::vector{connection.src, connection.dst} : ends;
  }

  std::vector<Culprit> CulpritsOf(const RoundResult& result,
                                  const std::vector<Silence>& silences) const {
    const auto trail = [&](int flow) {
      const Connection& connection = result.round.connections[flow];
      return TrailOf(fabric(), result.StoryOf(flow).heartbeats().unpinned()
                                   ? fabric().UntracedPath(connection.src, connection.dst)
                                   : context().paths.RouteOf(connection).out);
    };
    std::vector<Trail> bad;
    std::set<int> silent;
    for (const Silence& silence : silences) {
      bad.push_back(trail(silence.flow));
      silent.insert(silence.flow);
    }
    std::vector<Trail> good;
    for (int flow = 0; flow < std::ssize(result.round.flows); ++flow) {
      if (!silent.contains(flow) && result.StoryOf(flow).heartbeats().count() > 0)
        good.push_back(trail(flow));
    }
    return Localise(bad, good);
  }

  void AddOutage(const RoundResult& result, const std::vector<Silence>& silences,
                 std::map<PortId, double>& lost, WorkloadOutcome& outcome) const {
    const std::vector<Culprit> culprits = CulpritsOf(result, silences);
    std::map<PortId, double> victims;
    for (const Culprit& culprit : culprits) {
      for (const int index : culprit.cases) {
        for (const PortId port :
             Victims(result.round.connections[silences[index].flow], culprit.suspects)) {
          victims[port] = std::max(victims[port], silences[index].seconds);
          lost[port] = std::max(lost[port], silences[index].seconds);
        }
      }
    }
    const Silence& longest = *std::ranges::max_element(silences, {}, &Silence::seconds);
    const bool open = std::ranges::any_of(silences, &Silence::open);
    const std::string time =
        TimeOfDay(result.began_unix_ms + static_cast<int64_t>(1e3 * silences.front().start));
    const std::string words =
        absl::StrCat(Count(victims.size(), "port"), " lost service for ",
                     open ? "at least " : "up to ", FormatDuration(absl::Seconds(longest.seconds)));
    const std::vector<Part> suspects = AllSuspects(culprits);
    if (static_cast<size_t>(outcome.result.events_size()) < kMostOutages) {
      v1::WorkloadResult::Event& event = *outcome.result.add_events();
      event.set_time(time);
      event.set_seconds(longest.seconds);
      event.set_summary(words);
      for (const Part& part : suspects) event.add_suspects(PartName(fabric(), part));
    }
    if (longest.seconds <= Limit()) {
      if (open)
        outcome.gaps.emplace_back(
            "an outage had not ended when the probes did; give it a longer --duration");
      return;
    }
    if (outcome.findings.size() == kMostOutages) return;
    Finding& finding = outcome.findings.emplace_back(Finding{
        .fails = true,
        .kind = "outage",
        .suspects = suspects,
        .summary = absl::StrCat(words, " (limit ", FormatDuration(absl::Seconds(Limit())),
                                "), on paths through ",
                                Phrases(fabric(), suspects, culprits.size() == 1 ? "or" : "and")),
        .evidence = {absl::StrCat("it began at ", time, ", on ", Count(silences.size(), "path"),
                                  open ? "; some had not come back at the end" : "")},
        .action = "If this part was taken away on purpose, make the fabric route around it sooner: "
                  "BFD, faster BGP timers, or a graceful shutdown before a reboot. A port with one "
                  "cable has no other way.",
        .ports = PortsAmong(fabric(), suspects),
        .measures = {{Quantity::kOutage, longest.seconds}}});
    for (const auto& [port, seconds] : victims) {
      if (finding.evidence.size() <= kEvidenceLines)
        finding.evidence.push_back(
            absl::StrCat(PortName(fabric(), port), ": ", FormatDuration(absl::Seconds(seconds))));
    }
  }

  FullLoad load_;
  std::optional<WorkloadOutcome> outcome_;
};

StageEstimate EstimateFailover(const Fabric& fabric, const Scope& scope, const v1::Stage& stage) {
  return EstimateRounds(1,
                        LengthMicros(stage) / 1e6 + EstimateUplinks(fabric, scope, stage).seconds);
}

std::string FailoverLimitsText(const v1::Stage& stage) {
  return absl::StrCat("no outage longer than ",
                      FormatDuration(absl::Microseconds(stage.limits().outage_us())));
}

}  // namespace

const Pattern kFailoverPattern = {.title = "service through a reboot or a pulled cable",
                                  .make = MakeWorkload<Failover>,
                                  .estimate = EstimateFailover,
                                  .limits_text = FailoverLimitsText,
                                  .default_length_us = 5 * uint64_t{60'000'000},
                                  .is_disturbed = true};

}  // namespace railcheck
