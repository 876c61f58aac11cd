#include "controller/diagnosis/switch_readings.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "common/host_list.h"
#include "common/units.h"
#include "controller/model/finding.h"
#include "controller/model/skipped_checks.h"

namespace railcheck {

namespace {

constexpr int kMostSwitchFailures = 2;

}  // namespace

SwitchReadings::SwitchReadings(const Fabric& fabric, v1::SwitchReading first)
    : fabric_(fabric), first_(fabric, std::move(first)) {
  if (empty()) return;
  for (const v1::SwitchFacts& facts : first_.reading().switches()) {
    if (!facts.problem().empty()) problems_[facts.name()] = facts.problem();
  }
  uplinks_ = UplinksAsCabled(fabric, first_);
  ends_at_.resize(fabric.switches().size());
  for (const Uplink& uplink : fabric.uplinks()) {
    ends_at_[uplink.lower].push_back({uplink.lower, uplink.lower_port});
    ends_at_[uplink.upper].push_back({uplink.upper, uplink.upper_port});
  }
  for (const Port& port : fabric.ports()) {
    for (const int cable : port.cables) {
      if (SwitchEnd end = LeafEndOf(fabric, cable); end.node != kNone)
        ends_at_[end.node].push_back(end);
    }
  }
}

void SwitchReadings::NoteProblems(const v1::SwitchReading& reading) {
  for (const v1::SwitchFacts& facts : reading.switches()) {
    if (!facts.problem().empty() && ++failures_[facts.name()] == kMostSwitchFailures)
      problems_[facts.name()] = facts.problem();
  }
}

void SwitchReadings::NoteLast(v1::SwitchReading last) {
  for (const v1::SwitchFacts& facts : last.switches()) {
    if (!facts.problem().empty()) problems_[facts.name()] = facts.problem();
  }
  last_.emplace(fabric_, std::move(last));
}

bool SwitchReadings::CanCount(UplinkId uplink) const {
  if (empty()) return false;
  const auto counts = [&](const SwitchEnd& end) {
    const v1::SwitchPort* port = first_.Find(end);
    return port != nullptr && port->counters().has_in_unicast() &&
           port->counters().has_out_unicast();
  };
  return counts(uplinks_[uplink].lower) && counts(uplinks_[uplink].upper);
}

SwitchOrder SwitchReadings::Order() const {
  SwitchOrder order;
  for (const v1::SwitchFacts& facts : first_.reading().switches()) {
    const v1::SwitchAccess* access = AccessOf(fabric_.spec(), facts.name());
    if (access == nullptr || problems_.contains(facts.name())) continue;
    order.switches.push_back(facts.name());
    order.after = std::max(order.after, CounterLag(*access));
  }
  return order;
}

std::vector<std::string> SwitchReadings::Gaps() const {
  std::vector<std::string> gaps;
  std::vector<std::string> others;
  for (const auto& [name, problem] : problems_) {
    if (gaps.size() < kEvidenceLines) {
      gaps.push_back(absl::StrCat("switch ", name, " could not be read: ", problem));
    } else {
      others.push_back(name);
    }
  }
  if (!others.empty())
    gaps.push_back(absl::StrCat("nor could ", CompressHostList(others),
                                "; `railcheck check --switches` says why"));
  return gaps;
}

std::string StateFlaw(const v1::SwitchPort& port) {
  return port.has_up() && !port.up() ? "is down" : "";
}

// `uplink_speed` may be that of a shaper, so a faster port is no fault.
std::string SpeedFlaw(const v1::SwitchPort& port, double planned_bps) {
  if (!port.has_speed_gbps() || !StateFlaw(port).empty() ||
      port.speed_gbps() * 1e9 >= 0.99 * planned_bps)
    return "";
  return absl::StrCat("runs at ", FormatRate(port.speed_gbps() * 1e9), ", and `uplink_speed` is ",
                      FormatRate(planned_bps));
}

std::string MtuFlaw(const v1::SwitchPort& port, uint32_t path_mtu) {
  constexpr uint32_t kRoceHeaderBytes = 60;  // IPv4, UDP, BTH, RETH and ICRC.
  if (!port.has_mtu() || port.mtu() >= path_mtu + kRoceHeaderBytes) return "";
  return absl::StrCat("has an MTU of ", port.mtu(), ", and RoCE packets have ",
                      path_mtu + kRoceHeaderBytes, " bytes");
}

void ConvictByState(const Fabric& fabric, const SwitchReadings& switches, const SwitchIndex& now,
                    const std::vector<UplinkId>& uplinks, uint32_t path_mtu, Faults& faults) {
  for (const UplinkId uplink : uplinks) {
    Fault fault = CableFault(Part::Uplink(uplink), Symptom::kNone);
    for (const SwitchEnd* end : {&switches.EndsOf(uplink).lower, &switches.EndsOf(uplink).upper}) {
      const v1::SwitchPort* port = now.Find(*end);
      if (port == nullptr) continue;
      for (const auto& [check, symptom, flaw] :
           {std::tuple(kSwitchLink, Symptom::kLinkDown, StateFlaw(*port)),
            {kSwitchSpeed, Symptom::kWrongSpeed, SpeedFlaw(*port, fabric.spec().uplink_bps())},
            {kSwitchMtu, Symptom::kBlackHole, MtuFlaw(*port, path_mtu)}}) {
        if (flaw.empty() || IsSkipped(fabric.spec(), check)) continue;
        fault.symptom = std::max(fault.symptom, symptom);
        if (symptom == Symptom::kWrongSpeed)
          KeepWorst({{Quantity::kLinkSpeed, port->speed_gbps()}}, fault.measures);
        if (symptom == Symptom::kBlackHole)
          KeepWorst({{Quantity::kMtu, static_cast<double>(port->mtu())}}, fault.measures);
        fault.facts.push_back(absl::StrCat(EndName(fabric, *end), " ", flaw));
      }
    }
    if (!fault.facts.empty() && !faults.IsConvicted(fabric.Upward(uplink)))
      faults.Add(std::move(fault));
  }
}

void NoteUnbalancedUplinks(const Fabric& fabric, const SwitchReadings& switches, Faults& faults) {
  if (IsSkipped(fabric.spec(), kSwitchNeighbour)) return;
  std::map<std::pair<SwitchId, SwitchId>, int> surplus;
  for (UplinkId id = 0; id < std::ssize(fabric.uplinks()); ++id) {
    const Uplink& planned = fabric.uplinks()[id];
    --surplus[{planned.lower, planned.upper}];
    ++surplus[{planned.lower, switches.EndsOf(id).upper.node}];
  }
  for (UplinkId id = 0; id < std::ssize(fabric.uplinks()); ++id) {
    const UplinkEnds& ends = switches.EndsOf(id);
    if (surplus[{ends.lower.node, ends.upper.node}] > 0) faults.NoteMiswired(id);
  }
}

}  // namespace railcheck
