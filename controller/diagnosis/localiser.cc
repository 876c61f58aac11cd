#include "controller/diagnosis/localiser.h"

#include <algorithm>
#include <map>

namespace railcheck {
namespace {

// Cables before groups of them, and those before whole hosts and switches.
int Breadth(const Part& part) {
  if (part.kind <= Part::Kind::kUplink) return 0;
  return part.kind == Part::Kind::kUplinkGroup ? 1 : 2;
}

using Covers = std::map<Part, std::set<int>>;

Covers CoversOf(const std::vector<Trail>& bad, const std::vector<Trail>& good) {
  std::set<std::pair<Part, bool>> cleared;
  for (const Trail& trail : good) {
    for (const auto& use : trail) {
      // A good flow took one link of a group, and says nothing of the others.
      if (use.first.kind != Part::Kind::kUplinkGroup) cleared.insert(use);
    }
  }
  Covers covers;
  for (int i = 0; i < std::ssize(bad); ++i) {
    const bool all_cleared = std::all_of(bad[i].begin(), bad[i].end(),
                                         [&](const auto& use) { return cleared.contains(use); });
    for (const auto& use : bad[i]) {
      if (all_cleared || !cleared.contains(use)) covers[use.first].insert(i);
    }
  }
  return covers;
}

}  // namespace

Trail TrailOf(const Fabric& fabric, const Path& path) {
  Trail trail;
  for (const LinkId link : path) {
    if (fabric.KindOf(link) == LinkKind::kOpaque) continue;
    const Part part = fabric.PartOf(link);
    const bool up = Fabric::LeadsUp(link);
    trail.emplace_back(part, up);
    if (part.kind == Part::Kind::kPort) {
      const Port& port = fabric.port(part.index);
      trail.emplace_back(Part::Host(port.host), up);
      if (port.leaf != kNone) trail.emplace_back(Part::Switch(port.leaf), up);
    } else if (part.kind == Part::Kind::kUplink) {
      trail.emplace_back(Part::Switch(fabric.uplinks()[part.index].upper), up);
    }
  }
  return trail;
}

std::vector<Culprit> Localise(const std::vector<Trail>& bad, const std::vector<Trail>& good) {
  std::vector<Culprit> culprits;
  for (Covers covers = CoversOf(bad, good); !covers.empty();) {
    const auto merit = [](const auto& cover) {
      return std::pair(cover.second.size(), -Breadth(cover.first));
    };
    const auto best =
        *std::max_element(covers.begin(), covers.end(),
                          [&](const auto& a, const auto& b) { return merit(a) < merit(b); });
    Culprit& culprit = culprits.emplace_back();
    culprit.cases.assign(best.second.begin(), best.second.end());
    for (auto& [part, cases] : covers) {
      if (Breadth(part) == Breadth(best.first) && cases == best.second)
        culprit.suspects.push_back(part);
      std::erase_if(cases, [&](int index) { return best.second.contains(index); });
    }
    std::erase_if(covers, [](const auto& cover) { return cover.second.empty(); });
  }
  return culprits;
}

std::vector<Part> AllSuspects(const std::vector<Culprit>& culprits) {
  std::vector<Part> all;
  for (const Culprit& culprit : culprits)
    all.insert(all.end(), culprit.suspects.begin(), culprit.suspects.end());
  return all;
}

std::vector<PortId> PortsAmong(const Fabric& fabric, const std::vector<Part>& parts) {
  std::vector<PortId> ports;
  for (const Part& part : parts) {
    if (part.kind == Part::Kind::kPort) ports.push_back(part.index);
    if (part.kind != Part::Kind::kHost) continue;
    const std::vector<PortId>& own = fabric.host(part.index).ports;
    ports.insert(ports.end(), own.begin(), own.end());
  }
  return ports;
}

}  // namespace railcheck
