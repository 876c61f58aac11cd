#include "controller/diagnosis/counted_losses.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "controller/diagnosis/evidence.h"
#include "controller/topology/part_names.h"

namespace railcheck {

namespace {

constexpr int kWindowsToDecide = 2;
constexpr double kHarmlessNoise = 12;  // Half of what a loss of one in a million shows.
// A link is still proved where noise lets only ten times that loss show.
constexpr double kLeastCleanShare = 0.1;

// Acknowledgements arrive, and no payload does. Heavy loss also stalls the payload, but most of
// what it then takes is small.
bool LosesOnlyPayload(const UplinkWindow::Way& way) {
  constexpr double kSmallPacketOctets = 256;
  constexpr double kSmallestMtu = 1500;
  constexpr double kFramingOctets = 24;  // That one vendor counts and another does not.
  return way.sent_octets && way.received_octets &&
         *way.received_octets < kSmallPacketOctets * way.received &&
         *way.sent_octets - *way.received_octets + kFramingOctets * way.received >=
             kSmallestMtu * (way.sent - way.received - way.skew);
}

// `window` is a lossy one.
Symptom SymptomIn(const UplinkWindow& window) {
  Symptom worst = Symptom::kLoss;
  for (const UplinkWindow::Way& way : window.ways) {
    if (way.sent - way.received <= way.skew + way.background) continue;
    if (way.received <= way.background) return Symptom::kUnreachable;
    if (LosesOnlyPayload(way)) worst = Symptom::kBlackHole;
  }
  return worst;
}

// `window` is a lossy one.
Fault CountedFault(const Fabric& fabric, UplinkId uplink, const UplinkWindow& window) {
  Fault fault = CableFault(Part::Uplink(uplink), SymptomIn(window));
  std::string fact =
      absl::StrCat("by the switches' counters it lost ", Count(window.lost, "packet"),
                   ", where up to ", Thousands(window.noise), " is noise");
  for (const int way : {0, 1}) {
    const UplinkWindow::Way& counts = window.ways[way];
    const LinkId link = fabric.Upward(uplink) + way;
    (way == 0 ? fault.upward : fault.downward) = counts.sent - counts.received > counts.skew;
    if (fault.symptom == Symptom::kLoss && counts.sent - counts.received > counts.skew)
      KeepWorst({{Quantity::kLossShare, 1 - counts.received / std::max<double>(1, counts.sent)}},
                fault.measures);
    absl::StrAppend(&fact, "; ", fabric.node(fabric.From(link)).name, " sent ",
                    Thousands(counts.sent), " and ", fabric.node(fabric.To(link)).name,
                    " received ", Thousands(counts.received));
  }
  fault.facts.push_back(std::move(fact));
  return fault;
}

}  // namespace

void CountedLosses::Record::Add(const Balance& balance, bool long_enough) {
  obstacle = balance.obstacle;
  if (obstacle != nullptr) return;
  if (balance.lost <= balance.noise) {
    clean += long_enough ? 1 : 0;
    return;
  }
  ++lossy;
  clean = 0;
  lost += balance.lost;
  noise += balance.noise;
}

bool CountedLosses::Record::IsSuspect() const { return lossy > 0 && clean < kWindowsToDecide; }

bool CountedLosses::Record::IsGuilty() const {
  return lossy >= kWindowsToDecide && clean == 0 && lost > 2 * noise;
}

void CountedLosses::TakeUplink(UplinkId uplink, const UplinkWindow& window, bool long_enough) {
  Record& record = records_[Part::Uplink(uplink)];
  // A window that hardly used the link does not speak for it.
  record.Add(window,
             long_enough && std::min(window.ways[0].sent, window.ways[1].sent) >= enough_ / 4);
  if (window.obstacle != nullptr) return;
  if (window.lost <= window.noise) {
    for (const int way : {0, 1}) record.packets[way] += window.ways[way].sent;
    record.clean_packets += std::min(window.ways[0].sent, window.ways[1].sent) *
                            std::min(1.0, kHarmlessNoise / window.noise);
    return;
  }
  Fault fault = CountedFault(fabric_, uplink, window);
  record.facts.push_back(fault.facts.front());
  if (!record.IsGuilty()) return;
  fault.facts = record.facts;
  if (fault.symptom == Symptom::kLoss)
    fault.packets_to_clear =
        std::min(enough_, kExpectedLosses * std::max(window.ways[0].sent, window.ways[1].sent) /
                              window.lost);
  faults_.Add(std::move(fault));
}

void CountedLosses::TakeSwitch(SwitchId node, const Balance& balance, bool long_enough) {
  const std::vector<Part> members = MembersOf(fabric_, Part::Switch(node));
  // It drops what a faulty link of its own cannot take.
  if (std::ranges::any_of(members, [&](const Part& part) {
        return part.kind != Part::Kind::kUplinkGroup && faults_.IsConvicted(fabric_.LinkOf(part));
      })) {
    records_.erase(Part::Switch(node));
    return;
  }
  Record& record = records_[Part::Switch(node)];
  record.Add(balance, long_enough);
  if (balance.obstacle != nullptr || balance.lost <= balance.noise) return;
  record.facts.push_back(absl::StrCat("by its counters it received ", Count(balance.lost, "packet"),
                                      " more than it sent on, where up to ",
                                      Thousands(balance.noise), " is noise"));
  if (record.IsGuilty())
    faults_.Add({.suspects = {Part::Switch(node)},
                 .members = members,
                 .symptom = Symptom::kLoss,
                 .facts = record.facts});
}

void CountedLosses::Take(const CounterWindow& window, const std::set<UplinkId>& uplinks,
                         bool long_enough) {
  std::set<SwitchId> nodes;
  for (const UplinkId uplink : uplinks) {
    TakeUplink(uplink, window.Of(uplink), long_enough);
    nodes.insert({fabric_.uplinks()[uplink].lower, fabric_.uplinks()[uplink].upper});
  }
  for (const SwitchId node : nodes) TakeSwitch(node, window.Inside(node), long_enough);
}

void CountedLosses::ExplainFaults(const CounterWindow& window) {
  for (UplinkId uplink = 0; uplink < std::ssize(fabric_.uplinks()); ++uplink) {
    const UplinkWindow& counts = window.Of(uplink);
    if (!faults_.MayBeLoss(Part::Uplink(uplink)) || counts.obstacle != nullptr ||
        counts.lost <= 2 * counts.noise)
      continue;
    const Fault fault = CountedFault(fabric_, uplink, counts);
    if (fault.symptom == Symptom::kLoss) faults_.RestateAsLoss(Part::Uplink(uplink), fault);
  }
}

bool CountedLosses::IsSuspect(UplinkId uplink) const {
  const Uplink& ends = fabric_.uplinks()[uplink];
  const std::array parts = {Part::Uplink(uplink), Part::Switch(ends.lower),
                            Part::Switch(ends.upper)};
  return std::ranges::any_of(parts, [&](const Part& part) {
    return records_.contains(part) && records_.at(part).IsSuspect();
  });
}

const char* CountedLosses::WhyUnproved(UplinkId uplink) const {
  const auto found = records_.find(Part::Uplink(uplink));
  if (found == records_.end()) return "it was not loaded";
  if (IsSuspect(uplink))
    return "it or its switch lost too few packets to convict, and too many to pass";
  const Record& record = found->second;
  if (std::min(record.packets[0], record.packets[1]) < enough_)
    return record.obstacle != nullptr ? record.obstacle : "it carried too little";
  return record.clean_packets < kLeastCleanShare * enough_
             ? "uneven traffic of others would hide its losses"
             : nullptr;
}

double CountedLosses::LossFreePackets(UplinkId uplink) const {
  const auto found = records_.find(Part::Uplink(uplink));
  return found == records_.end() ? 0 : found->second.clean_packets;
}

std::vector<Finding> CountedLosses::Transients(bool strict) const {
  std::vector<Finding> findings;
  for (const auto& [part, record] : records_) {
    if (record.lost <= 2 * record.noise || record.IsGuilty() ||
        (part.kind == Part::Kind::kUplink && faults_.IsConvicted(fabric_.LinkOf(part))))
      continue;
    findings.push_back(
        {.fails = strict,
         .kind = "transient",
         .suspects = {part},
         .summary = absl::StrCat(PartPhrase(fabric_, part),
                                 " lost packets, and no retest brought that back"),
         .evidence = record.facts,
         .action = "Soak it. If it loses packets again, clean and reseat both ends of the cable."});
  }
  return findings;
}

}  // namespace railcheck
