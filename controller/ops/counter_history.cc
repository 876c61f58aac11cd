#include "controller/ops/counter_history.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "controller/checks/counter_rises.h"

namespace railcheck {

namespace {

constexpr absl::Duration kShortestCounterPeriod = absl::Minutes(1);
constexpr absl::Duration kCounterHistoryKept = absl::Hours(7 * 24);
constexpr int kAgeOverPeriod = 8;

CounterTotals TotalsBetween(const v1::PortFacts& before, const v1::PortFacts& after,
                            double seconds) {
  CounterTotals totals;
  Rises rises = RisesBetween(before, after);
  totals.was_reset = rises.was_reset();
  if (totals.was_reset) return totals;
  totals.seconds = seconds;
  totals.Set(CounterTotals::kSentBytes, rises.Of("sent_bytes"));
  totals.Set(CounterTotals::kReceivedBytes, rises.Of("received_bytes"));
  totals.Set(CounterTotals::kPausesReceived, rises.Of("pause_received"));
  totals.Set(CounterTotals::kPausesSent, rises.Of("pause_sent"));
  totals.Set(CounterTotals::kPauseStorms, rises.Of("pause_storms"));
  totals.Set(CounterTotals::kCnps, rises.Of("cnp_handled"));
  std::optional<double> retransmits = rises.Of("sequence_naks");
  if (const std::optional<double> timeouts = rises.Of("timeouts"))
    retransmits = retransmits.value_or(0) + *timeouts;
  totals.Set(CounterTotals::kRetransmits, retransmits);

  std::optional<double> carrier_losses;
  for (int i = 0; i < std::min(before.wires_size(), after.wires_size()); ++i) {
    const v1::WireFacts& first = before.wires(i);
    const v1::WireFacts& last = after.wires(i);
    if (first.has_link_downs() && last.has_link_downs() && last.link_downs() >= first.link_downs())
      carrier_losses = carrier_losses.value_or(0) + (last.link_downs() - first.link_downs());
  }
  totals.Set(CounterTotals::kFlaps, std::max(rises.Of("link_downs"), carrier_losses));

  std::optional<double> errors = rises.Of("crc_errors");
  if (rises.UncorrectedErrors()) errors = std::max(errors.value_or(0), rises.UncorrectedBlocks());
  totals.Set(CounterTotals::kErrors, errors);
  rises.AssumeBits(seconds * after.speed_gbps() * 1e9);
  std::optional<double> ber_seconds;
  if (rises.HasEverCounted("corrected_bits")) ber_seconds = rises.RawBer().value_or(0) * seconds;
  totals.Set(CounterTotals::kRawBerSeconds, ber_seconds);
  return totals;
}

void AddEachTotal(const std::vector<CounterTotals>& more, std::vector<CounterTotals>& sums) {
  sums.resize(std::max(sums.size(), more.size()));
  for (size_t i = 0; i < more.size(); ++i) sums[i].Add(more[i]);
}

std::vector<ClosedFailure> FailuresClosedBetween(const FabricHealth& before,
                                                 const FabricHealth& after, absl::Time now) {
  std::set<std::pair<std::string, std::string>> failing;
  for (const v1::OpenFindings* list : {&after.findings, &after.silenced}) {
    for (const v1::OpenFinding& open : list->findings()) {
      if (open.finding().severity() == "fail") failing.emplace(open.part(), open.finding().kind());
    }
  }
  std::vector<ClosedFailure> closed;
  for (const v1::OpenFindings* list : {&before.findings, &before.silenced}) {
    for (const v1::OpenFinding& open : list->findings()) {
      if (open.finding().severity() == "fail" &&
          !failing.contains({open.part(), open.finding().kind()}))
        closed.push_back({std::make_shared<const v1::OpenFinding>(open), now});
    }
  }
  return closed;
}

}  // namespace

void CounterTotals::Add(const CounterTotals& other) {
  for (size_t i = 0; i < rises.size(); ++i) rises[i] += other.rises[i];
  seconds += other.seconds;
  lacking |= other.lacking;
  was_reset |= other.was_reset;
}

void CounterTotals::Set(Index index, std::optional<double> rise) {
  rises[index] = rise.value_or(0);
  if (!rise) lacking |= 1U << index;
}

void CounterPeriod::Add(const CounterPeriod& other) {
  from = std::min(from, other.from);
  to = std::max(to, other.to);
  had_run |= other.had_run;
  AddEachTotal(other.ports, ports);
  AddEachTotal(other.uplinks, uplinks);
  closed.insert(closed.end(), other.closed.begin(), other.closed.end());
}

std::optional<CounterPeriod> SumOfPeriods(const CounterPeriods& periods, absl::Time from,
                                          absl::Time to) {
  std::optional<CounterPeriod> sum;
  for (const auto& period : periods) {
    if (period->to <= from || period->from > to) continue;
    if (sum) {
      sum->Add(*period);
    } else {
      sum = *period;
    }
  }
  return sum;
}

absl::Duration ReadingSlack(const Fabric& fabric) {
  return 2 * absl::Microseconds(fabric.spec().upkeep().watch().reading_us()) + absl::Seconds(10);
}

void CounterHistory::Add(const WatchView& view, std::shared_ptr<const FabricHealth> health,
                         absl::Time time_of_day) {
  // The clock was set back, so the times kept are no longer to be trusted.
  if (!periods_.empty() && time_of_day < periods_.back()->to) periods_.clear();
  const absl::Time last = periods_.empty() ? time_of_day : periods_.back()->to;
  CounterPeriod period;
  period.from = last;
  period.to = time_of_day;
  period.had_run = view.status.state() == "paused";
  AddRises(view, time_of_day - last, period);
  if (health_ != nullptr && health != health_)
    period.closed = FailuresClosedBetween(*health_, *health, time_of_day);
  health_ = std::move(health);
  if (!periods_.empty() && last - periods_.back()->from < kShortestCounterPeriod) {
    period.Add(*periods_.back());
    periods_.pop_back();
  }
  periods_.push_back(std::make_shared<const CounterPeriod>(std::move(period)));
  Merge(time_of_day);
}

void CounterHistory::AddRises(const WatchView& view, absl::Duration elapsed,
                              CounterPeriod& period) {
  readings_.resize(view.ports.size());
  period.ports.resize(view.ports.size());
  for (size_t id = 0; id < view.ports.size(); ++id) {
    const PortReading& reading = view.ports[id].reading;
    Reading& last = readings_[id];
    if (reading.facts == nullptr || reading.time == last.time) continue;
    // What rose during a longer gap cannot be given a time.
    const absl::Duration gap = reading.time - last.time;
    if (last.facts != nullptr && gap > absl::ZeroDuration() && gap <= slack_)
      period.ports[id] = TotalsBetween(*last.facts, *reading.facts, absl::ToDoubleSeconds(gap));
    last = {reading.facts, reading.time};
  }
  uplink_errors_.resize(view.switches.uplinks.size());
  period.uplinks.resize(uplink_errors_.size());
  for (size_t id = 0; id < uplink_errors_.size(); ++id) {
    const std::optional<double> errors = view.switches.uplinks[id].errors;
    const std::optional<double> before = std::exchange(uplink_errors_[id], errors);
    if (!before || !errors || *errors < *before) continue;
    period.uplinks[id].Set(CounterTotals::kErrors, *errors - *before);
    period.uplinks[id].seconds = absl::ToDoubleSeconds(elapsed);
  }
}

void CounterHistory::Merge(absl::Time now) {
  CounterPeriods kept;
  for (const auto& period : periods_) {
    const absl::Duration age = now - period->to;
    if (age > kCounterHistoryKept) continue;
    if (kept.empty() || period->to - kept.back()->from >= age / kAgeOverPeriod) {
      kept.push_back(period);
      continue;
    }
    CounterPeriod both = *kept.back();
    both.Add(*period);
    kept.back() = std::make_shared<const CounterPeriod>(std::move(both));
  }
  periods_ = std::move(kept);
}

}  // namespace railcheck
