// Full load for minutes to days. It keeps a log for each part, and only the first events.

#include <algorithm>
#include <deque>
#include <optional>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/checks/audit.h"
#include "controller/diagnosis/localiser.h"
#include "controller/stages/dips.h"
#include "controller/stages/figures.h"
#include "controller/stages/full_load.h"
#include "controller/stages/patterns.h"
#include "controller/stages/workload.h"
#include "controller/topology/part_names.h"

namespace railcheck {
namespace {

constexpr int kReadings = 30;  // Of every host's counters and optics, however long the soak is.
constexpr int kMostEvents = 256;
constexpr size_t kMostLogs = 4096;
constexpr int kMostArrangements = 8;
constexpr int kMostEmptyRounds = 60;  // In a row, with a pause after each.
constexpr double kWorseShare = 0.8;   // A slow pair that falls to this is checked again.

uint64_t SampleMicros(const v1::Stage& stage) {
  return stage.interval_us() > 0 ? stage.interval_us() : 1'000'000;
}

// Each has new queue pairs, so that one that broke is soon replaced.
int64_t SoakRounds(const v1::Stage& stage) {
  const uint64_t each = std::max<uint64_t>(30'000'000, 10 * SampleMicros(stage));
  return (LengthMicros(stage) + each - 1) / each;
}

class Soak final : public Workload {
 public:
  explicit Soak(const WorkloadContext& context)
      : Workload(context), load_(std::in_place, context) {}

  Step Next() override {
    // Loss too rare for a retest is told apart from its path's other links only by other paths.
    if (has_lost_ && next_shift_ == 0 && rounds_done_ < rounds_ &&
        arrangements_ < kMostArrangements) {
      has_lost_ = false;
      load_.emplace(context(), ++arrangements_);
    }
    if (std::vector<FlowKey> traces = load_->Plan(); !traces.empty())
      return {.traces = std::move(traces)};
    if (load_->shifts().empty()) return {};
    if (rounds_ == 0) {
      rounds_ = std::max<int64_t>(load_->shifts().size(), SoakRounds(stage()));
      missed_uplinks_ = load_->MissedUplinks();
    }
    if (empty_rounds_ == kMostEmptyRounds) return {};
    if (std::exchange(wants_pause_, false)) return {.pauses = true};
    if (!checks_.empty()) return TakeRound(checks_);
    for (const Dip& dip : LastingDips(context(), last_, std::exchange(slow_flows_, {}))) Note(dip);
    const int64_t every = (rounds_ + kReadings - 1) / kReadings;
    if (read_after_ != rounds_done_ && (rounds_done_ % every == 0 || rounds_done_ == rounds_)) {
      read_after_ = rounds_done_;
      return {.reads_hosts = true};
    }
    return rounds_done_ < rounds_ ? Step{.round = NextRound()} : Step();
  }

  void Fold(const RoundResult& result) override {
    if (!result.round.workload) return;
    const double seconds = result.round.workload->duration_us() / 1e6;
    bool ran = false;
    std::set<PortId> unloaded;
    for (size_t i = 0; i < result.measurements.size(); ++i) {
      const Connection& connection = result.round.ConnectionOf(result.round.flows[i]);
      if (WasMeasured(result.measurements[i].outcome)) {
        ran = true;
        has_lost_ |= result.grades[i].gaps > 0 && fabric().spec().qos().lossless() &&
                     !context().Explains(connection);
        bits_ += result.measurements[i].payload_bps * seconds;
      } else if (!context().Explains(connection) &&
                 result.measurements[i].outcome != v1::OUTCOME_CANCELLED) {
        unloaded.insert({connection.src, connection.dst});
      }
    }
    // A round in which no agent took part costs no time, and must not use up the soak.
    wants_pause_ = !ran;
    empty_rounds_ = ran ? 0 : empty_rounds_ + 1;
    if (!ran) return;
    ++rounds_done_;
    next_shift_ = (next_shift_ + 1) % load_->shifts().size();
    seconds_ += seconds;
    unloaded_.merge(unloaded);
    Dips found = FindDips(context(), result);
    for (const Dip& dip : found.dips) Note(dip);
    QueueChecks(result, found.slow_flows);
    slow_flows_ = std::move(found.slow_flows);
    last_ = result;
  }

  void NoteReadings(const v1::Readings& readings) override {
    for (const v1::Readings::Port& reading : readings.ports()) {
      const bool first = !ports_.contains(reading.port());
      PortLog& log = ports_[reading.port()];
      if (reading.has_temperature_c() &&
          (!log.hottest || reading.temperature_c() > log.hottest->temperature_c())) {
        log.hottest = reading;
        log.hottest_unix_ms = readings.unix_ms();
      }
      if (first) continue;  // What rose before the soak is not the soak's.
      for (const auto& [name, rise] : reading.rises()) log.rises[name] += rise;
      const auto downs = reading.rises().find("link_downs");
      if (downs == reading.rises().end() || downs->second == 0) continue;
      AddLine(
          logs_[{Part::Port(reading.port())}],
          absl::StrCat("the link dropped ", Count(downs->second, "time"), " between ",
                       TimeOfDay(last_reading_unix_ms_), " and ", TimeOfDay(readings.unix_ms())))
          .flaps += downs->second;
    }
    last_reading_unix_ms_ = readings.unix_ms();
  }

  double ShareDone() const override { return rounds_ == 0 ? 0 : 1.0 * rounds_done_ / rounds_; }

  WorkloadOutcome Assess() const override {
    WorkloadOutcome outcome{.result = events_};
    if (seconds_ == 0) {
      outcome.gaps.emplace_back("no round of load was finished");
      return outcome;
    }
    if (empty_rounds_ == kMostEmptyRounds)
      outcome.gaps.emplace_back("it ended early, since no flow could be started any more");
    if (!unloaded_.empty())
      outcome.gaps.push_back(absl::StrCat(Count(unloaded_.size(), "port"),
                                          " missed part of the load, such as ",
                                          PortName(fabric(), *unloaded_.begin())));
    if (missed_uplinks_ > 0)
      outcome.gaps.push_back(
          absl::StrCat("no flow could be put on ", Count(missed_uplinks_, "uplink")));
    int flaps = 0;
    for (const auto& [suspects, log] : JoinedLogs()) {
      flaps += log.flaps;
      outcome.findings.push_back(FindingOf(suspects, log));
    }
    Figures& figures = *outcome.result.mutable_figures();
    figures["loaded_seconds"] = seconds_;
    figures["total_gbps"] = bits_ / seconds_ / 1e9;
    figures["dips"] = dips_;
    const int counted = std::ranges::count_if(
        ports_, [](const auto& port) { return port.second.rises.contains("link_downs"); });
    if (counted > 0) figures["flaps"] = flaps;
    outcome.result.set_summary(
        absl::StrCat(FormatDuration(absl::Seconds(seconds_)), " at ", FormatRate(bits_ / seconds_),
                     " in all, with ", Count(dips_, "dip"), "; ",
                     counted == 0 ? "no port counts flaps"
                                  : absl::StrCat(Count(flaps, "flap"), " on the ",
                                                 Count(counted, "port"), " that count them")));
    AddBitErrors(outcome.result);
    AddTemperatures(outcome);
    return outcome;
  }

 private:
  struct PartLog {
    int dips = 0;
    int flaps = 0;
    double seconds = 0;
    double least_share = 1;
    std::vector<std::string> lines;
  };
  struct PortLog {
    std::map<std::string, double> rises;
    std::optional<v1::Readings::Port> hottest;
    int64_t hottest_unix_ms = 0;
  };

  Round NextRound() const {
    v1::WorkloadRound settings;
    settings.set_duration_us(LengthMicros(stage()) / rounds_);
    settings.set_interim_us(SampleMicros(stage()));
    // A full link keeps a queue, and the ACKs that wait in it make flows the other way dip.
    settings.set_pace_share((1 + limits().duplex_bandwidth()) / 2);
    Round round{.workload = settings};
    for (const FullLoad::Load& load : load_->shifts()[next_shift_]) {
      Flow& flow = round.flows.emplace_back(load.flow);
      flow.connection = round.connections.size();
      flow.duplex = true;
      flow.test = 0;  // It packs into one byte.
      round.connections.push_back(load.connection);
    }
    return round;
  }

  // A pair that stays slow is checked once, unless it gets worse.
  void QueueChecks(const RoundResult& result, const std::vector<int>& slow_flows) {
    std::vector<Connection> unchecked;
    for (int flow = 0; flow < std::ssize(result.measurements); ++flow) {
      const Connection& connection = result.round.ConnectionOf(result.round.flows[flow]);
      const double bps = result.measurements[flow].payload_bps;
      if (!std::ranges::binary_search(slow_flows, flow)) {
        checked_.erase({connection.src, connection.dst});
        continue;
      }
      const auto [checked, is_new] = checked_.try_emplace({connection.src, connection.dst}, bps);
      if (!is_new && bps >= kWorseShare * checked->second) continue;
      checked->second = bps;
      unchecked.push_back(connection);
    }
    for (Round& round : context().PairChecks(unchecked)) checks_.push_back(std::move(round));
  }

  static PartLog& AddLine(PartLog& log, std::string line) {
    if (log.lines.size() < 2 * kEvidenceLines) log.lines.push_back(std::move(line));
    return log;
  }

  void Note(const Dip& dip) {
    ++dips_;
    const std::string words =
        absl::StrCat(Count(dip.flows, "flow"),
                     dip.share == 0 ? " stopped" : absl::StrCat(" fell to ", Percent(dip.share)),
                     " for about ", FormatDuration(absl::Seconds(dip.seconds)));
    // Past so many, a dip joins the first log: the fabric has failed, and memory stays bounded.
    PartLog& log = logs_.size() < kMostLogs || logs_.contains(dip.suspects) ? logs_[dip.suspects]
                                                                            : logs_.begin()->second;
    AddLine(log, absl::StrCat(TimeOfDay(dip.unix_ms), ": ", words));
    ++log.dips;
    log.seconds += dip.seconds;
    log.least_share = std::min(log.least_share, dip.share);
    if (events_.events_size() == kMostEvents) return;
    v1::WorkloadResult::Event& event = *events_.add_events();
    event.set_time(TimeOfDay(dip.unix_ms));
    event.set_seconds(dip.seconds);
    event.set_summary(words);
    for (const Part& part : dip.suspects) event.add_suspects(PartName(fabric(), part));
  }

  // Of a dip's several suspects, a port that also counted a link down is the one.
  std::map<std::vector<Part>, PartLog> JoinedLogs() const {
    std::map<std::vector<Part>, PartLog> joined;
    for (const auto& [suspects, log] : logs_) {
      const auto flapped = std::ranges::find_if(suspects, [&](const Part& part) {
        const auto own = logs_.find({part});
        return own != logs_.end() && own->second.flaps > 0;
      });
      PartLog& sum = joined[flapped == suspects.end() ? suspects : std::vector{*flapped}];
      sum.dips += log.dips;
      sum.flaps += log.flaps;
      sum.seconds += log.seconds;
      sum.least_share = std::min(sum.least_share, log.least_share);
      for (const std::string& line : log.lines) AddLine(sum, line);
    }
    return joined;
  }

  Finding FindingOf(const std::vector<Part>& suspects, const PartLog& log) const {
    const bool stopped = log.least_share == 0;
    const std::string what =
        log.dips == 0
            ? "lost its link"
            : absl::StrCat(stopped
                               ? "stopped passing traffic"
                               : absl::StrCat("fell to ", Percent(log.least_share), " of its rate"),
                           ", in ", Count(log.dips, "dip"), " of about ",
                           FormatDuration(absl::Seconds(log.seconds)), " in all,");
    Finding finding{
        .fails = log.flaps > 0 || stopped || context().fails_intermittent,
        .kind = log.flaps > 0 ? "link_flap" : "intermittent",
        .suspects = suspects,
        .summary = absl::StrCat(Phrases(fabric(), suspects, "or"), " ", what, " during the soak"),
        .evidence = log.lines,
        .action =
            "Compare the times with the switch's and the host's logs. Clean and reseat the cable, "
            "check the optics' temperature, and replace them if it comes back.",
        .ports = PortsAmong(fabric(), suspects)};
    if (log.flaps > 0) {
      finding.measures[Quantity::kLinkDrops] = PerHour(log.flaps, LengthMicros(stage()) / 1e6);
    } else {
      finding.measures[Quantity::kDipShare] = log.least_share;
      if (stopped)
        finding.measures[Quantity::kOutage] = log.seconds / std::max<double>(1, log.dips);
    }
    if (suspects.size() == 1 && suspects[0].kind <= Part::Kind::kUplink)
      finding.evidence.insert(finding.evidence.begin(),
                              absl::StrCat("cable: ", PartPlace(fabric(), suspects[0])));
    return finding;
  }

  // The host audit holds the rates against their limits, over the whole run.
  void AddBitErrors(v1::WorkloadResult& result) const {
    Figures& figures = *result.mutable_figures();
    int counted = 0;
    for (const auto& entry : ports_) {
      const std::map<std::string, double>& rises = entry.second.rises;
      const auto rise = [&](const char* name) {
        return rises.contains(name) ? std::optional(rises.at(name)) : std::nullopt;
      };
      const double bits = rise("received_bits").value_or(0);
      const std::optional<double> corrected = rise("corrected_bits");
      const std::optional<double> errors =
          std::max(rise("symbol_errors"), rise("uncorrected_blocks"));
      if (bits > 0 && corrected) KeepMost(figures, "raw_ber", *corrected / bits);
      if (bits == 0 || !errors) continue;
      ++counted;
      KeepMost(figures, "effective_ber", *errors / bits);
      KeepMost(figures, "effective_ber_bound", UpperBound95(*errors) / bits);
    }
    absl::StrAppend(
        result.mutable_summary(),
        counted == 0 ? "; no port counts bit errors"
                     : absl::StrFormat(
                           "; on each of %s the bit error rate is under %.1e, with 95%% confidence",
                           Count(counted, "port"), figures["effective_ber_bound"]));
  }

  void AddTemperatures(WorkloadOutcome& outcome) const {
    Figures& figures = *outcome.result.mutable_figures();
    for (const auto& [port, log] : ports_) {
      if (!log.hottest) continue;
      const v1::Readings::Port& reading = *log.hottest;
      KeepMost(figures, "temperature_celsius", reading.temperature_c());
      if (!reading.has_temperature_limit_c() ||
          reading.temperature_c() <= reading.temperature_limit_c() ||
          IsSkipped(fabric().spec(), "optics.temperature"))
        continue;
      outcome.findings.push_back(
          {.fails = context().fails_intermittent,
           .kind = "overheating",
           .suspects = {Part::Port(port)},
           .summary = absl::StrFormat(
               "the optic of %s reached %.1f C during the soak, and warns from %.1f C",
               PortName(fabric(), port), reading.temperature_c(), reading.temperature_limit_c()),
           .evidence = {absl::StrCat("cable: ", PartPlace(fabric(), Part::Port(port))),
                        absl::StrCat("read at ", TimeOfDay(log.hottest_unix_ms))},
           .action = "Check the host's fans and the airflow at the cage; then replace the optic.",
           .ports = {port},
           .measures = {{Quantity::kTemperature, reading.temperature_c()}}});
    }
    if (figures.contains("temperature_celsius"))
      absl::StrAppendFormat(outcome.result.mutable_summary(), "; the hottest optic reached %.1f C",
                            figures["temperature_celsius"]);
  }

  std::optional<FullLoad> load_;
  int arrangements_ = 0;
  bool has_lost_ = false;  // In this arrangement.
  size_t next_shift_ = 0;
  int64_t rounds_ = 0;
  int missed_uplinks_ = 0;
  int64_t rounds_done_ = 0;
  int64_t read_after_ = kNone;  // The rounds that were done at the last reading.
  double seconds_ = 0;
  double bits_ = 0;
  int dips_ = 0;
  RoundResult last_;
  std::vector<int> slow_flows_;  // Of the last round.
  std::deque<Round> checks_;
  std::map<PortPair, double> checked_;  // With their rates at the time.
  int empty_rounds_ = 0;
  bool wants_pause_ = false;
  std::set<PortId> unloaded_;
  std::map<std::vector<Part>, PartLog> logs_;
  std::map<PortId, PortLog> ports_;
  int64_t last_reading_unix_ms_ = 0;
  v1::WorkloadResult events_;
};

StageEstimate EstimateSoak(const Fabric& fabric, const Scope& scope, const v1::Stage& stage) {
  StageEstimate estimate =
      EstimateRounds(SoakRounds(stage), LengthMicros(stage) / 1e6 / SoakRounds(stage));
  estimate.seconds += EstimateUplinks(fabric, scope, stage).seconds;
  return estimate;
}

std::string SoakLimitsText(const v1::Stage& stage) {
  return absl::StrCat("at least ", ExactPercent(stage.limits().duplex_bandwidth()),
                      " each way, and no flap");
}

}  // namespace

const Pattern kSoakPattern = {.title = "a long run under full load",
                              .make = MakeWorkload<Soak>,
                              .estimate = EstimateSoak,
                              .limits_text = SoakLimitsText,
                              .default_length_us = 30 * uint64_t{60'000'000}};

}  // namespace railcheck
