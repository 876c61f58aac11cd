#include "controller/diagnosis/faults.h"

#include <algorithm>
#include <cmath>

namespace railcheck {

void Faults::Add(Fault fault) {
  for (const Part& member : fault.members) {
    const bool dead =
        fault.symptom == Symptom::kUnreachable || fault.symptom == Symptom::kNeighbour;
    if (dead && member.kind == Part::Kind::kPort) dead_.insert(member.index);
    holds_up_ |= dead ? member.kind != Part::Kind::kPort
                      : fault.symptom == Symptom::kLoss || fault.symptom == Symptom::kDelay;
    const LinkId upward = fabric_.LinkOf(member);
    for (const LinkId link : {upward, Fabric::Opposite(upward)}) {
      symptoms_[link] = std::max(symptoms_[link], fault.symptom);
      if (member.kind == Part::Kind::kUplink) tainted_.insert(fabric_.Enclosing(link));
    }
  }
  all_.push_back(std::move(fault));
}

std::vector<Fault> Faults::Current() const {
  std::vector<Fault> current = all_;
  for (size_t i = 0; i < current.size();) {
    const Fault& fault = current[i];
    // One bad link spoils only some of its group's flows, so a partner may have been blamed first.
    const auto crosses_another_group = [&](const Route& route) {
      return std::any_of(current.begin(), current.end(), [&](const Fault& other) {
        const auto is_crossed = [&](LinkId link) {
          return std::count(other.members.begin(), other.members.end(), fabric_.PartOf(link)) > 0;
        };
        return &other != &fault && (is_crossed(route.out[1]) || is_crossed(route.back[1]));
      });
    };
    const auto accounted = [&](const Observation& retest) {
      return MayExplain(retest.route) ||
             (fault.elsewhere && Explain(retest.route, retest.flow.probe)) ||
             (fabric_.KindOf(retest.route.out[1]) == LinkKind::kGroup &&
              crosses_another_group(retest.route));
    };
    const auto is_group = [](const Part& part) { return part.kind == Part::Kind::kUplinkGroup; };
    if ((fault.elsewhere || std::all_of(fault.suspects.begin(), fault.suspects.end(), is_group)) &&
        std::all_of(fault.retests.begin(), fault.retests.end(), accounted)) {
      current.erase(current.begin() + i);
    } else {
      ++i;
    }
  }
  return current;
}

bool Faults::Explain(const Route& route, v1::Probe probe) const {
  if (IsConvicted(route.out.front()) || IsConvicted(route.out.back())) return true;
  const auto hurts_small_packets = [&](LinkId link) {
    return IsConvicted(link) && symptoms_[link] != Symptom::kSlow &&
           symptoms_[link] != Symptom::kBlackHole;
  };
  return std::any_of(route.back.begin(), route.back.end(), hurts_small_packets) ||
         std::any_of(route.out.begin(), route.out.end(), [&](LinkId link) {
           return IsBandwidth(probe) ? IsConvicted(link) : hurts_small_packets(link);
         });
}

bool Faults::MayExplain(const Route& route) const {
  const auto tainted = [&](LinkId link) { return tainted_.contains(link); };
  return std::any_of(route.out.begin(), route.out.end(), tainted) ||
         std::any_of(route.back.begin(), route.back.end(), tainted);
}

double SeverityOf(const Grade& grade) {
  if (grade.symptom == Symptom::kDelay) return grade.figure;
  if (grade.symptom == Symptom::kSlow) return grade.expected / std::max(1.0, grade.figure);
  return grade.symptom == Symptom::kLoss && grade.packets > 0 ? grade.losses / grade.packets : 0;
}

double SeverityOf(const Fault& fault) {
  std::vector<double> all;
  for (const Observation& retest : fault.retests) {
    if (retest.grade.symptom == fault.symptom && SeverityOf(retest.grade) > 0)
      all.push_back(SeverityOf(retest.grade));
  }
  std::sort(all.begin(), all.end());
  return all.empty() ? 0 : all[all.size() / 2];
}

bool IsMuchWorse(Symptom symptom, double severity, double other) {
  const double scatter = symptom == Symptom::kSlow ? 1.2 : symptom == Symptom::kDelay ? 1.3 : 2.5;
  return other > 0 && severity > scatter * other;
}

std::vector<Part> MembersOf(const Fabric& fabric, const Part& whole) {
  std::vector<Part> members;
  if (whole.kind == Part::Kind::kHost) {
    for (const PortId port : fabric.host(whole.index).ports) members.push_back(Part::Port(port));
  } else if (whole.kind == Part::Kind::kSwitch) {
    const Switch& node = fabric.node(whole.index);
    for (const PortId port : node.ports) members.push_back(Part::Port(port));
    for (const LinkId link : node.links_out) members.push_back(fabric.PartOf(link));
    if (node.tier == 0) members.push_back(Part::UplinkGroup(whole.index));
  } else if (whole.kind == Part::Kind::kRail) {
    for (PortId port = 0; port < std::ssize(fabric.ports()); ++port) {
      if (fabric.port(port).rail == whole.index) members.push_back(Part::Port(port));
    }
  }
  return members;
}

std::vector<Part> WholesOf(const Fabric& fabric, const Part& member) {
  if (member.kind == Part::Kind::kUplinkGroup) return {Part::Switch(member.index)};
  if (member.kind == Part::Kind::kUplink) {
    const Uplink& uplink = fabric.uplinks()[member.index];
    return {Part::Switch(uplink.lower), Part::Switch(uplink.upper)};
  }
  const Port& port = fabric.port(member.index);
  std::vector<Part> wholes = {Part::Host(port.host), Part::Rail(port.rail)};
  if (port.leaf != kNone) wholes.push_back(Part::Switch(port.leaf));
  return wholes;
}

}  // namespace railcheck
