#include "controller/diagnosis/counted_rates.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "common/units.h"
#include "controller/model/wire.h"

namespace railcheck {

namespace {

constexpr double kSteady = 1.05;  // Between the highest and the lowest rate of one bottleneck.
constexpr double kUnused = 0.02;  // Of its siblings' rate.

double MiddleOf(std::vector<double> values) {
  std::ranges::sort(values);
  return values.empty() ? 0 : values[values.size() / 2];
}

const UplinkWindow::Way& WayOf(const Fabric& fabric, const CounterWindow& window, LinkId link) {
  return window.Of(fabric.PartOf(link).index).ways[Fabric::LeadsUp(link) ? 0 : 1];
}

const Uplink& UplinkOf(const Fabric& fabric, LinkId link) {
  return fabric.uplinks()[fabric.PartOf(link).index];
}

}  // namespace

void WindowLoad::Add(const Fabric& fabric, const v1::ProbeSettings& probe,
                     const RoundResult& result) {
  std::set<std::pair<SwitchId, SwitchId>>& pairs = rounds_.emplace_back();
  for (size_t i = 0; i < result.measurements.size(); ++i) {
    const Connection& ends = result.round.ConnectionOf(result.round.flows[i]);
    const Measurement& measurement = result.measurements[i];
    const std::array nodes = {fabric.port(ends.src).leaf, fabric.port(ends.dst).leaf};
    const bool is_new = pairs.emplace(nodes[0], nodes[1]).second;
    for (const int way : {0, 1}) {
      LeafWay& leaf = leaves_[{nodes[way], way}];
      leaf.partner = nodes[1 - way];
      leaf.rounds += is_new ? 1 : 0;
      leaf.wire_bps += measurement.payload_bps / PayloadShare({probe.mtu(), probe.message_size(),
                                                               measurement.ipv6, measurement.vlan});
      leaf.single |= !ends.spread && ends.queue_pairs == 1;
      leaf.whole &=
          measurement.outcome == v1::OUTCOME_OK || (leaf.single && measurement.payload_bps == 0);
    }
  }
}

int WindowLoad::RoundsOver(const Fabric& fabric, LinkId link) const {
  return std::ranges::count_if(rounds_, [&](const auto& pairs) {
    return std::ranges::any_of(
        pairs, [&](const auto& pair) { return fabric.LiesBetween(link, pair.first, pair.second); });
  });
}

// How long a round's load lasted, by the octets of the leaves whose hosts all measured theirs. So
// neither the moment of a reading matters, nor what a vendor counts as a frame's octets.
std::optional<double> CountedRates::LoadedSeconds(const CounterWindow& window,
                                                  const WindowLoad& load, double seconds) const {
  std::vector<double> times;
  for (const auto& [key, leaf] : load.leaves()) {
    if (key.second != 0 || !leaf.whole || leaf.wire_bps == 0) continue;
    double octets = 0;
    bool is_whole = true;
    for (const LinkId link : fabric_.node(key.first).links_out) {
      octets += WayOf(fabric_, window, link).octets.value_or(0);
      is_whole &= WayOf(fabric_, window, link).octets.has_value();
    }
    if (is_whole) times.push_back(8 * octets / leaf.wire_bps);
  }
  // Octets that wrap at 32 bits come to far less.
  const double usual = MiddleOf(std::move(times));
  return usual > seconds / 2 ? std::optional(usual) : std::nullopt;
}

// Whether packets waited for the link itself: its port marked them, or its switch paused the leaf
// that they came from.
bool CountedRates::IsQueued(const CounterWindow& window, LinkId link, SwitchId partner) const {
  const UplinkWindow::Way& own = WayOf(fabric_, window, link);
  if (own.paused || own.marked) return !own.paused;
  if (Fabric::LeadsUp(link) || partner == kNone) return false;
  const auto is_feeder = [&](LinkId other) { return fabric_.To(other) == fabric_.From(link); };
  // Hashing may have overfilled a link beside it.
  const std::vector<LinkId>& beside = fabric_.node(fabric_.To(link)).links_out;
  if (!fabric_.spec().adaptive_routing() && std::ranges::count_if(beside, is_feeder) > 1)
    return false;
  const std::vector<LinkId>& feeders = fabric_.node(partner).links_out;
  return std::ranges::any_of(feeders, [&](LinkId other) {
    return is_feeder(other) && WayOf(fabric_, window, other).paused;
  });
}

void CountedRates::TakeSwitch(const CounterWindow& window, const WindowLoad& load, double seconds,
                              SwitchId lower, int way, const std::set<UplinkId>& uplinks) {
  const auto leaf = load.leaves().find({lower, way});
  const SwitchId partner = leaf == load.leaves().end() ? kNone : leaf->second.partner;
  struct Carried {
    LinkId link;
    double bps;
    int rounds;
    bool queued;
  };
  std::vector<Carried> links;
  std::vector<double> rates;
  for (const LinkId out : fabric_.node(lower).links_out) {
    const LinkId link = out + way;
    if (!Fabric::LeadsUp(out) || faults_.IsConvicted(link) ||
        window.Of(fabric_.PartOf(link).index).obstacle != nullptr)
      continue;
    const int rounds = load.RoundsOver(fabric_, link);
    const std::optional<double> octets = WayOf(fabric_, window, link).octets;
    if (rounds == 0 || !octets) continue;
    rates.push_back(8 * *octets / seconds / rounds);
    links.push_back({link, rates.back(), rounds, IsQueued(window, link, partner)});
  }
  if (rates.empty()) return;
  const bool single = leaf != load.leaves().end() && leaf->second.single;
  const double usual = single ? std::ranges::max(rates) : MiddleOf(rates);
  const bool most_queue = 2 * std::ranges::count(links, true, &Carried::queued) > std::ssize(links);
  const double rate = fabric_.spec().uplink_bps();
  for (const Carried& carried : links) {
    if (!uplinks.contains(fabric_.PartOf(carried.link).index)) continue;
    Way& record = ways_[carried.link];
    record.best_bps = std::max(record.best_bps, carried.bps);
    if (record.proved) continue;
    record.proved =
        carried.bps >= limit_ * (!single && usual >= limit_ * rate ? std::min(rate, usual) : rate);
    signs_ += record.proved ? 1 : 0;
    // The mean of several rounds proves a rate, and may hide a higher one.
    if (record.proved || carried.rounds > 1) continue;
    const bool is_behind = !single && carried.bps < limit_ * usual && usual > rate / 4;
    if (!is_behind && (!carried.queued || most_queue)) continue;
    record.samples.push_back({partner, carried.bps, usual, carried.queued, single});
    ++signs_;
  }
}

// A fault on the same way between the two leaves keeps a good link from its share too.
bool CountedRates::IsExplained(LinkId link, const Sample& sample) const {
  const Uplink& own = UplinkOf(fabric_, link);
  for (const SwitchId node : {own.lower, sample.partner == kNone ? own.upper : sample.partner}) {
    for (const LinkId other : fabric_.node(node).links_out) {
      if (switches_.EndsOf(fabric_.PartOf(other).index).lldp == UplinkEnds::Lldp::kElsewhere)
        return true;
      if (!faults_.IsConvicted(other) || sample.queued) continue;
      if (sample.partner == kNone || fabric_.Distance(own.lower, sample.partner) > 2 ||
          (node != own.lower && fabric_.To(other) == own.upper))
        return true;
    }
  }
  return false;
}

// The samples that convict the link, or none.
std::vector<CountedRates::Sample> CountedRates::Evidence(LinkId link) const {
  constexpr size_t kWithAQueue = 2;
  constexpr size_t kFarBehind = 3;
  constexpr size_t kBehind = 8;  // Hashing leaves one full link in ten behind.
  if (ways_.at(link).proved || faults_.IsConvicted(link)) return {};
  std::vector<Sample> samples = ways_.at(link).samples;
  // Faults at the other leaf may have held it lower still.
  const double most = ways_.at(link).best_bps;
  std::erase_if(samples, [&](const Sample& sample) {
    return IsExplained(link, sample) ||
           (kSteady * sample.bps < most && most > kUnused * sample.usual_bps);
  });
  const auto count = [&](auto which) -> size_t { return std::ranges::count_if(samples, which); };
  // Two single flows may meet on a good link, and congestion control then leave it short of full.
  const size_t with_a_queue = kWithAQueue + (count(&Sample::single) > 0 ? 1 : 0);
  const bool convicts =
      count(&Sample::queued) >= with_a_queue ||
      count([&](const Sample& sample) {
        return sample.usual_bps >= limit_ * fabric_.RateOf(link) &&
               (fabric_.spec().adaptive_routing() || 2 * sample.bps < sample.usual_bps);
      }) >= kFarBehind ||
      count([](const Sample& sample) { return sample.bps < kUnused * sample.usual_bps; }) >=
          kFarBehind ||
      samples.size() >= kBehind;
  return convicts ? samples : std::vector<Sample>();
}

void CountedRates::Convict(LinkId link, const std::vector<Sample>& samples) {
  const Sample& last = samples.back();
  const bool is_unused = last.bps < kUnused * last.usual_bps;
  Fault fault{.suspects = {fabric_.PartOf(link)},
              .symptom = is_unused ? Symptom::kUnreachable : Symptom::kSlow,
              .upward = Fabric::LeadsUp(link),
              .downward = !Fabric::LeadsUp(link)};
  // Chance leaves a good direction in doubt too, so the other needs evidence of its own.
  if (ways_[Fabric::Opposite(link)].IsSuspect() && !Evidence(Fabric::Opposite(link)).empty())
    fault.upward = fault.downward = true;
  // With one partner and no queue to go by, it may as well be the partner's link.
  const bool is_told_apart = std::ranges::any_of(samples, [&](const Sample& sample) {
    return sample.queued || sample.partner != last.partner;
  });
  for (const auto& [other, way] : ways_) {
    if (!is_told_apart && UplinkOf(fabric_, other).lower == last.partner &&
        Fabric::LeadsUp(other) != Fabric::LeadsUp(link) && way.IsSuspect() &&
        way.best_bps <= kSteady * BestRate(link) + 1e-3 * last.usual_bps)
      fault.suspects.push_back(fabric_.PartOf(other));
  }
  fault.members = fault.suspects;
  if (!is_unused)
    fault.measures[Quantity::kRateShare] = ways_.at(link).best_bps / fabric_.RateOf(link);
  for (const Sample& sample : samples) {
    fault.facts.push_back(
        absl::StrCat("by the switches' counters it carried ", FormatRate(sample.bps), " of ",
                     FormatRate(fabric_.RateOf(link)), " from ",
                     fabric_.node(fabric_.From(link)).name, ", and the uplinks beside it ",
                     FormatRate(sample.usual_bps), sample.queued ? "; packets queued for it" : ""));
  }
  faults_.Add(std::move(fault));
}

void CountedRates::Take(const CounterWindow& window, const WindowLoad& load, double seconds,
                        const std::set<UplinkId>& uplinks) {
  const std::optional<double> loaded = LoadedSeconds(window, load, seconds);
  if (!loaded) return;
  std::set<SwitchId> lowers;
  for (const UplinkId uplink : uplinks) lowers.insert(fabric_.uplinks()[uplink].lower);
  for (const SwitchId lower : lowers) {
    for (const int way : {0, 1}) TakeSwitch(window, load, *loaded, lower, way, uplinks);
  }
  // Those with a queue first, and then the slowest, since each may explain later ones.
  std::set<std::tuple<bool, double, LinkId>> suspects;
  for (const auto& [link, way] : ways_) {
    if (!way.samples.empty()) suspects.emplace(!way.samples.back().queued, way.best_bps, link);
  }
  for (const auto& [has_no_queue, bps, link] : suspects) {
    if (const std::vector<Sample> samples = Evidence(link); !samples.empty())
      Convict(link, samples);
  }
}

bool CountedRates::IsProved(UplinkId uplink) const {
  const auto is_proved = [&](LinkId link) { return ways_.contains(link) && ways_.at(link).proved; };
  return is_proved(fabric_.Upward(uplink)) && is_proved(Fabric::Opposite(fabric_.Upward(uplink)));
}

bool CountedRates::IsSuspect(UplinkId uplink) const {
  const auto is_suspect = [&](LinkId link) {
    return ways_.contains(link) && ways_.at(link).IsSuspect();
  };
  return is_suspect(fabric_.Upward(uplink)) || is_suspect(Fabric::Opposite(fabric_.Upward(uplink)));
}

}  // namespace railcheck
