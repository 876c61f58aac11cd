#include "controller/diagnosis/faults.h"

#include <algorithm>
#include <array>
#include <utility>

namespace railcheck {

namespace {

bool LossCanCause(Symptom symptom) {
  return symptom == Symptom::kSlow || symptom == Symptom::kDelay || symptom == Symptom::kBlackHole;
}

}  // namespace

void Faults::Add(Fault fault) {
  const bool dead = fault.symptom == Symptom::kUnreachable || fault.symptom == Symptom::kNeighbour;
  for (const Part& member : fault.members) {
    if (dead && member.kind == Part::Kind::kPort) dead_.insert(member.index);
    holds_up_ |= dead ? member.kind != Part::Kind::kPort
                      : fault.symptom == Symptom::kLoss || fault.symptom == Symptom::kDelay;
    const LinkId upward = fabric_.LinkOf(member);
    for (const LinkId link : {upward, Fabric::Opposite(upward)}) {
      symptoms_[link] = std::max(symptoms_[link], fault.symptom);
      if (member.kind != Part::Kind::kUplink) continue;
      tainted_.insert(fabric_.Enclosing(link));
      if (fault.symptom >= Symptom::kLoss) lossy_.insert(fabric_.Enclosing(link));
    }
  }
  all_.push_back(std::move(fault));
}

void Faults::NoteMiswired(UplinkId uplink) {
  for (const LinkId link : {fabric_.Upward(uplink), Fabric::Opposite(fabric_.Upward(uplink))}) {
    unbalanced_.insert(fabric_.Enclosing(link));
    tainted_.insert(fabric_.Enclosing(link));
  }
}

void Faults::Reindex() {
  std::ranges::fill(symptoms_, Symptom::kNone);
  holds_up_ = false;
  dead_.clear();
  lossy_.clear();
  tainted_ = unbalanced_;
  for (Fault& fault : std::exchange(all_, {})) Add(std::move(fault));
}

void Faults::Acquit(const Part& node) {
  acquitted_.insert(node);
  std::erase_if(all_, [&](const Fault& fault) {
    return !fault.suspects.empty() && fault.suspects.front() == node;
  });
  Reindex();
}

void Faults::Withdraw(const std::set<Part>& groups, Symptom symptom) {
  std::erase_if(all_, [&](const Fault& fault) {
    return fault.symptom == symptom && !fault.suspects.empty() &&
           std::ranges::all_of(fault.suspects,
                               [&](const Part& part) { return groups.contains(part); });
  });
  Reindex();
}

std::vector<Observation> Faults::WithdrawPair(PortId a, PortId b) {
  const auto found = std::ranges::find_if(all_, [&](const Fault& fault) {
    return fault.elsewhere && fault.symptom == Symptom::kSlow &&
           fault.suspects == std::vector{Part::Port(a), Part::Port(b)};
  });
  if (found == all_.end()) return {};
  std::vector<Observation> retests = std::move(found->retests);
  all_.erase(found);  // It has no members, and so is in no index.
  return retests;
}

bool Faults::Reaches(const Uplink& uplink, SwitchId partner) const {
  // A leaf of another pod is reached through every spine.
  return fabric_.Distance(uplink.lower, partner) > 2 ||
         std::ranges::any_of(fabric_.node(partner).links_out, [&](LinkId link) {
           return fabric_.To(link) == uplink.upper && !IsConvicted(link);
         });
}

bool Faults::IsUntimed(const Uplink& uplink) const {
  const auto partners = prompt_partners_.find(uplink.lower);
  return partners != prompt_partners_.end() &&
         std::ranges::none_of(partners->second,
                              [&](SwitchId leaf) { return Reaches(uplink, leaf); });
}

bool Faults::MayBeLoss(const Part& cable) const {
  return LossCanCause(symptoms_[fabric_.LinkOf(cable)]);
}

void Faults::RestateAsLoss(const Part& cable, const Fault& loss) {
  for (Fault& fault : all_) {
    if (!LossCanCause(fault.symptom) || std::ranges::count(fault.members, cable) == 0) continue;
    fault.symptom = Symptom::kLoss;
    fault.upward = loss.upward;
    fault.downward = loss.downward;
    fault.other_way_passed = false;
    fault.facts.insert(fault.facts.begin(), loss.facts.begin(), loss.facts.end());
    fault.packets_to_clear = loss.packets_to_clear;
    fault.measures = loss.measures;
  }
  Reindex();
}

// The share of its retests that faults which were convicted since, among `others`, account for.
double Faults::ShareAccountedFor(const Fault& fault, const std::vector<Fault>& others) const {
  const auto is_group = [](const Part& part) { return part.kind == Part::Kind::kUplinkGroup; };
  if (!fault.elsewhere && !std::ranges::all_of(fault.suspects, is_group)) return 0;
  // One bad link spoils only some of its group's flows, so a partner may have been blamed first.
  const auto crosses_another_group = [&](const Route& route) {
    return fabric_.KindOf(route.out[1]) == LinkKind::kGroup &&
           std::ranges::any_of(others, [&](const Fault& other) {
             const auto holds = [&](LinkId link) {
               return std::ranges::count(other.members, fabric_.PartOf(link)) > 0;
             };
             return &other != &fault && !IsAboveGroups(other) &&
                    (holds(route.out[1]) || holds(route.back[1]));
           });
  };
  // A link that is slow or drops packets delays none.
  const auto crosses_another_late_part = [&](const Route& route) {
    const auto is_crossed = [&](const Part& part) {
      const LinkId link = fabric_.LinkOf(part);
      const LinkId group = part.kind == Part::Kind::kUplink ? fabric_.Enclosing(link) : link;
      return std::ranges::count(route.out, group) + std::ranges::count(route.back, group) > 0;
    };
    return std::ranges::any_of(others, [&](const Fault& other) {
      return &other != &fault && other.symptom == Symptom::kDelay && !IsAboveGroups(other) &&
             std::ranges::any_of(other.members, is_crossed);
    });
  };
  const bool is_late = fault.symptom == Symptom::kDelay && !fault.elsewhere;
  double accounted = 0;
  double retests = 0;
  for (const Observation& retest : fault.retests) {
    if (is_late && retest.grade.symptom != Symptom::kDelay) continue;  // It shows another fault.
    ++retests;
    if (is_late ? crosses_another_late_part(retest.route)
                : MayExplain(retest.route) ||
                      (fault.elsewhere && Explain(retest.route, retest.flow.probe)) ||
                      crosses_another_group(retest.route))
      ++accounted;
  }
  const double share = accounted / std::max(1.0, retests);
  // The failing paths of a rail may have several causes.
  return fault.elsewhere && share < 1 ? 0 : share;
}

std::vector<Fault> Faults::Current() const {
  constexpr double kMostOfThem = 0.75;  // The rest may be strays.
  std::vector<Fault> current = all_;
  while (!current.empty()) {
    std::vector<double> shares;
    shares.reserve(current.size());
    for (const Fault& fault : current) shares.push_back(ShareAccountedFor(fault, current));
    const auto most = std::ranges::max_element(shares);
    if (*most < kMostOfThem) break;
    const Fault dropped = std::move(current[most - shares.begin()]);
    current.erase(current.begin() + (most - shares.begin()));
    shares.erase(most);
    // Two groups that account for each other cannot be told apart.
    for (size_t i = 0; i < current.size(); ++i) {
      if (current[i].elsewhere || shares[i] < kMostOfThem ||
          ShareAccountedFor(current[i], current) >= kMostOfThem)
        continue;
      current[i].suspects.insert(current[i].suspects.end(), dropped.suspects.begin(),
                                 dropped.suspects.end());
      current[i].members.insert(current[i].members.end(), dropped.members.begin(),
                                dropped.members.end());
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
  return std::ranges::any_of(route.back, hurts_small_packets) ||
         std::ranges::any_of(route.out, [&](LinkId link) {
           return IsBandwidth(probe) ? IsConvicted(link) : hurts_small_packets(link);
         });
}

bool Faults::IsLate(const Part& part) const {
  return std::ranges::any_of(all_, [&](const Fault& fault) {
    return fault.symptom == Symptom::kDelay && std::ranges::count(fault.members, part) > 0;
  });
}

bool Faults::MayExplain(const Route& route) const {
  const auto tainted = [&](LinkId link) { return tainted_.contains(link); };
  return std::ranges::any_of(route.out, tainted) || std::ranges::any_of(route.back, tainted);
}

bool Faults::MayStop(const Route& route) const {
  const auto lossy = [&](LinkId link) { return lossy_.contains(link); };
  return std::ranges::any_of(route.out, lossy) || std::ranges::any_of(route.back, lossy);
}

double SeverityOf(const Grade& grade) {
  if (grade.symptom == Symptom::kDelay) return grade.figure;
  if (grade.symptom == Symptom::kSlow) return grade.expected / std::max(1.0, grade.figure);
  return grade.symptom == Symptom::kLoss && grade.packets > 0 ? grade.losses / grade.packets : 0;
}

double SeverityOf(const Fault& fault) {
  // A port's retests may be of both its directions, and only one of them bad.
  const bool is_port = !fault.suspects.empty() && fault.suspects.front().kind == Part::Kind::kPort;
  std::array<std::vector<double>, 2> by_direction;
  for (const Observation& retest : fault.retests) {
    if (retest.grade.symptom == fault.symptom && SeverityOf(retest.grade) > 0)
      by_direction[is_port && retest.route.connection.src == fault.suspects.front().index]
          .push_back(SeverityOf(retest.grade));
  }
  double worst = 0;
  for (std::vector<double>& all : by_direction) {
    std::ranges::sort(all);
    // One result may be a stray.
    if (all.size() > 1) worst = std::max(worst, all[(all.size() - 1) / 2]);
  }
  return worst;
}

Measures MeasuresOf(const Fault& fault) {
  // Only one direction of a port may be bad, so each has its own median.
  const Part first = fault.suspects.empty() ? Part::Rail(0) : fault.suspects.front();
  std::map<std::pair<Quantity, bool>, std::vector<double>> figures;
  for (const Observation& retest : fault.retests) {
    const Grade& grade = retest.grade;
    if (grade.symptom != fault.symptom) continue;
    const bool sends =
        first.kind == Part::Kind::kPort && retest.route.connection.src == first.index;
    const auto add = [&](Quantity quantity, double figure) {
      figures[{quantity, sends}].push_back(figure);
    };
    if (grade.symptom == Symptom::kDelay) {
      add(IsRead(retest.flow.probe) ? Quantity::kReadLatency : Quantity::kWriteLatency,
          grade.figure / 1e3);
    } else if (grade.symptom == Symptom::kSlow && grade.expected > 0) {
      add(Quantity::kRateShare, grade.figure / grade.expected);
    } else if (grade.symptom == Symptom::kLoss) {
      if (grade.packets > 0) add(Quantity::kLossShare, std::min(1.0, SeverityOf(grade)));
      if (grade.expected > 0) add(Quantity::kRateUnderLoss, grade.figure / grade.expected);
    }
  }
  Measures measures = fault.measures;
  for (auto& [key, all] : figures) {
    std::ranges::sort(all);
    // Of two, the milder: one result may be a stray.
    const size_t middle = (all.size() - (InfoOf(key.first).more_is_worse ? 1 : 0)) / 2;
    KeepWorst({{key.first, all[middle]}}, measures);
  }
  return measures;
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
