#include "tests/campaign/oracle.h"

#include <algorithm>

namespace railcheck {

namespace {

using Kind = sim::Fault::Kind;

bool Masks(const sim::Fault& other, const sim::Fault& fault) {
  switch (other.kind) {
    case Kind::kDown:
    case Kind::kBlackHole:
      return true;
    case Kind::kMtu:
      return fault.kind == Kind::kMtu || fault.kind == Kind::kSlow || fault.kind == Kind::kLoss;
    case Kind::kLoss:
      return fault.kind == Kind::kLoss && other.rate >= fault.rate;
    case Kind::kSlow:
      return fault.kind == Kind::kSlow && other.factor <= fault.factor;
    case Kind::kDelay:
      return fault.kind == Kind::kDelay && other.delay >= fault.delay;
    default:
      return false;
  }
}

}  // namespace

Oracle::Cables Oracle::CablesOf(const Part& part) const {
  if (part.kind == Part::Kind::kPort || part.kind == Part::Kind::kUplink) return {part};
  Cables cables;
  for (PortId id = 0; id < std::ssize(fabric_.ports()); ++id) {
    const Port& port = fabric_.port(id);
    if (part == Part::Host(port.host) || part == Part::Switch(port.leaf) ||
        part == Part::Rail(port.rail))
      cables.insert(Part::Port(id));
  }
  if (part.kind != Part::Kind::kSwitch) return cables;
  for (const LinkId link : fabric_.node(part.index).links_out) cables.insert(fabric_.PartOf(link));
  return cables;
}

// Along shortest paths, and over `through` unless that is kNone.
bool Oracle::Connects(SwitchId at, SwitchId leaf, LinkId through, const Cables& avoided) const {
  if (at == leaf) return through == kNone;
  const std::vector<LinkId> links = fabric_.NextLinks(at, leaf);
  return std::any_of(links.begin(), links.end(), [&](LinkId link) {
    return !avoided.contains(fabric_.PartOf(link)) &&
           Connects(fabric_.To(link), leaf, link == through ? kNone : through, avoided);
  });
}

bool Oracle::HasEnds(SwitchId from, SwitchId to, const Cables& avoided) const {
  for (const PortId a : fabric_.node(from).ports) {
    for (const PortId b : fabric_.node(to).ports) {
      if (fabric_.CanReach(a, b) && !avoided.contains(Part::Port(a)) &&
          !avoided.contains(Part::Port(b)))
        return true;
    }
  }
  return false;
}

bool Oracle::HasPath(const Part& cable, const Cables& avoided) const {
  if (avoided.contains(cable)) return false;
  if (cable.kind == Part::Kind::kPort) {
    for (PortId other = 0; other < std::ssize(fabric_.ports()); ++other) {
      if (fabric_.CanReach(cable.index, other) && !avoided.contains(Part::Port(other)) &&
          Connects(fabric_.port(cable.index).leaf, fabric_.port(other).leaf, kNone, avoided))
        return true;
    }
    return false;
  }
  std::vector<SwitchId> leaves;
  for (SwitchId id = 0; id < std::ssize(fabric_.switches()); ++id) {
    if (!fabric_.node(id).ports.empty()) leaves.push_back(id);
  }
  bool found = false;
  const LinkId link = fabric_.LinkOf(cable);
  fabric_.ForEachLeafPairAcross(link, leaves, [&](SwitchId from, SwitchId to) {
    found = HasEnds(from, to, avoided) && Connects(from, to, link, avoided);
    return !found;
  });
  return found;
}

bool Oracle::IsHidden(const sim::Fault& fault) const {
  // A host sees for itself that its port is down, so only another cause of that can hide it.
  const bool seen_by_host = fault.kind == Kind::kDown && fault.part.kind == Part::Kind::kPort;
  Cables avoided;
  for (const sim::Fault& other : faults_) {
    if (&other != &fault && (seen_by_host ? other.kind == Kind::kDown : Masks(other, fault)))
      avoided.merge(CablesOf(other.part));
  }
  if (seen_by_host) return avoided.contains(fault.part);
  const Cables own = CablesOf(fault.part);
  return std::none_of(own.begin(), own.end(),
                      [&](const Part& cable) { return HasPath(cable, avoided); });
}

bool Oracle::CanBeCleared(const Part& other) const {
  Cables faulty;
  for (const sim::Fault& fault : faults_) faulty.merge(CablesOf(fault.part));
  const Cables own = CablesOf(other);
  return std::any_of(own.begin(), own.end(),
                     [&](const Part& cable) { return HasPath(cable, faulty); });
}

}  // namespace railcheck
