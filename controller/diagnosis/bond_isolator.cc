#include "controller/diagnosis/bond_isolator.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/diagnosis/fault_isolator.h"
#include "controller/diagnosis/isolation_test.h"
#include "controller/model/votes.h"
#include "controller/paths/round_builder.h"

namespace railcheck {

namespace {

// Beside a dead member, a sound one is missed in so many draws about once in a million times.
constexpr int kDrawsOfAMember = 24;
constexpr int kMostBondRounds = 512;
constexpr double kOneMembersShare = 0.8;  // Of the bytes. The rest are other traffic.

bool IsDown(const v1::PortFacts::Member& member) { return member.has_up() && !member.up(); }

int MemberThatCarried(const MemberLoad& load) {
  const auto most = std::ranges::max_element(load.bytes);
  const double all = std::accumulate(load.bytes.begin(), load.bytes.end(), 0.0);
  return all > 0 && *most >= kOneMembersShare * all ? most - load.bytes.begin() : kNone;
}

double MemberRate(const Port& port) { return port.rate_bps / port.members; }

}  // namespace

void BondIsolator::NoteSurvey(HostId host, const v1::Surveyed& survey) {
  for (const v1::Surveyed::Rail& rail : survey.rails()) {
    const PortId port = fabric_.FindPort(host, rail.rail());
    if (port != kNone && rail.facts().members_size() > 1)
      members_[port].assign(rail.facts().members().begin(), rail.facts().members().end());
  }
}

void BondIsolator::Ask(PortId port) {
  // One with a member down fails as a whole, and Narrow names the member.
  const auto members = members_.find(port);
  if (fabric_.port(port).members > 1 &&
      (members == members_.end() || std::ranges::none_of(members->second, IsDown)))
    bonds_[port].asked = true;
}

// Of every member, if it is not known which.
std::vector<BondIsolator::Duty> BondIsolator::DutiesOf(PortId port, int member, bool sends,
                                                       bool promptly) const {
  std::vector<Duty> duties;
  for (int i = 0; i < fabric_.port(port).members; ++i) {
    if (member == kNone || member == i) duties.push_back({port, i, sends, promptly});
  }
  return duties;
}

std::vector<BondIsolator::Duty> BondIsolator::Owed(PortId port) const {
  std::vector<Duty> owed;
  for (int kind = 0; kind < 4; ++kind) {
    for (const Duty& duty : DutiesOf(port, kNone, kind % 2 == 0, kind >= 2)) {
      if (!done_.contains(duty)) owed.push_back(duty);
    }
  }
  return owed;
}

// Those that no other member can have caused.
std::vector<Observation> BondIsolator::FailuresOf(const Duty& duty) const {
  std::vector<Observation> own;
  for (const Failure& failure : bonds_.at(duty.port).failures) {
    const auto is_rival = [&](const Duty& other) {
      return other.port != duty.port && !done_.contains(other);
    };
    if (std::ranges::count(failure.duties, duty) > 0 &&
        std::ranges::none_of(failure.duties, is_rival))
      own.push_back(failure.observation);
  }
  return own;
}

bool BondIsolator::IsBlind(PortId port) const {
  return bonds_.at(port).unseen_draws >= kRetestsToConvict &&
         std::ssize(Owed(port)) == 4 * int64_t{fabric_.port(port).members};
}

bool BondIsolator::IsUndecided(PortId port) const {
  return bonds_.contains(port) && bonds_.at(port).asked && !Owed(port).empty() && !IsBlind(port);
}

std::vector<Part> BondIsolator::BlindBonds() const {
  std::vector<Part> ports;
  for (const auto& [port, bond] : bonds_) {
    if (bond.asked && IsBlind(port)) ports.push_back(Part::Port(port));
  }
  return ports;
}

bool BondIsolator::WantsDraw(PortId port) const {
  return IsUndecided(port) && !faults_.IsConvicted(Fabric::Sending(port)) &&
         bonds_.at(port).draws < kDrawsOfAMember * fabric_.port(port).members;
}

std::optional<Round> BondIsolator::Next(const std::function<bool(PortId)>& usable) {
  const uint64_t seed = Mix(seed_, rounds_);
  std::vector<std::pair<uint64_t, PortId>> waiting;
  for (const auto& [port, bond] : bonds_) {
    if (WantsDraw(port) && usable(port)) waiting.emplace_back(Mix(seed, port), port);
  }
  if (waiting.empty() || rounds_ == kMostBondRounds) return std::nullopt;
  std::ranges::sort(waiting);

  Round round{.retest = true};
  std::vector<bool> busy(fabric_.ports().size());
  std::vector<PortId> all(busy.size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<Connection> draws;
  int remote = 0;
  for (const auto& [order, port] : waiting) {
    if (busy[port]) continue;
    // Another that waits halves the rounds, until the two might be in each other's way.
    const bool has_failed = !bonds_[port].failures.empty();
    const auto drawbacks = [&, own = port](PortId other) {
      const bool is_undecided = IsUndecided(other);
      return std::tuple(fabric_.UplinkHops(own, other) != 0,
                        is_undecided && !bonds_[other].failures.empty(), is_undecided == has_failed,
                        Mix(seed, other));
    };
    const auto best_among = [&, own = port, start = order](const std::vector<PortId>& ports) {
      PortId best = kNone;
      int looked_at = 0;
      for (size_t i = 0; i < ports.size() && looked_at < 64; ++i) {
        const PortId other = ports[(start + i) % ports.size()];
        if (busy[other] || !fabric_.CanReach(own, other) || !usable(other) ||
            faults_.IsConvicted(Fabric::Sending(other)) ||
            RouteRate(fabric_, {own, other}) < MemberRate(fabric_.port(own)))
          continue;
        ++looked_at;
        if (best == kNone || drawbacks(other) < drawbacks(best)) best = other;
      }
      return best;
    };
    const SwitchId leaf = fabric_.port(port).leaf;
    PortId partner = leaf == kNone ? kNone : best_among(fabric_.node(leaf).ports);
    if (partner == kNone) partner = best_among(all);
    if (partner == kNone) continue;
    // Flows that leave their leaves may collide, so one that has failed goes alone.
    const bool is_remote = fabric_.UplinkHops(port, partner) != 0;
    if (is_remote && remote > 0 && has_failed) continue;
    remote += is_remote ? 1 : 0;
    for (const PortId end : {port, partner}) {
      busy[end] = true;
      for (const PortId sibling : fabric_.PcieSiblings(end)) busy[sibling] = true;
    }
    const uint64_t hash = Mix(seed, PairKey(port, partner));
    draws.push_back({port, partner, FlowLabel(hash), FlowLabel(hash >> 32), false, 1});
  }
  for (int draw = 0; draw < std::ssize(draws); ++draw) {
    const Connection& connection = draws[draw];
    // The read goes back over the members that the write's acknowledgements took. Each probe has a
    // queue pair of its own, so that one that stalls does not skip the rest.
    for (const v1::Probe probe : {v1::PROBE_WRITE_LAT, v1::PROBE_WRITE_BW, v1::PROBE_READ_BW}) {
      round.flows.push_back({.connection = static_cast<int>(round.connections.size()),
                             .probe = probe,
                             .offered_bps = IsBandwidth(probe) ? RouteRate(fabric_, connection) : 0,
                             .shared = IsBandwidth(probe) && remote > 1 &&
                                       fabric_.UplinkHops(connection.src, connection.dst) != 0,
                             .test = draw});
      round.connections.push_back(connection);
    }
  }
  if (round.flows.empty()) return std::nullopt;
  ++rounds_;
  return round;
}

// `members` is by the link of a port.
void BondIsolator::FoldDraw(const std::vector<Observation>& draw,
                            const std::map<LinkId, int>& members, ProbeSet judged) {
  const auto member_of = [&](LinkId link) {
    if (fabric_.port(fabric_.PartOf(link).index).members == 1) return 0;
    return members.contains(link) ? members.at(link) : kNone;
  };
  const auto duties_of = [&](const Observation& observation, bool only_certain) {
    const Route& route = observation.route;
    const bool promptly = !IsBandwidth(observation.flow.probe);
    std::vector<LinkId> links = {route.out.front(), route.out.back()};
    if (promptly) links.insert(links.end(), {route.back.front(), route.back.back()});
    std::vector<Duty> duties;
    for (const LinkId link : links) {
      const PortId port = fabric_.PartOf(link).index;
      if (only_certain &&
          (member_of(link) == kNone ||
           (!promptly && observation.flow.offered_bps < MemberRate(fabric_.port(port)))))
        continue;
      for (const Duty& duty : DutiesOf(port, member_of(link), Fabric::LeadsUp(link), promptly))
        duties.push_back(duty);
    }
    return duties;
  };
  for (const Observation& observation : draw) {
    const Symptom symptom = observation.grade.symptom;
    if (symptom != Symptom::kNone &&
        (symptom != Symptom::kDelay || judged.Has(v1::PROBE_WRITE_LAT) ||
         judged.Has(v1::PROBE_READ_LAT)))
      continue;
    for (const Duty& duty : duties_of(observation, /*only_certain=*/true)) done_.insert(duty);
  }
  // The write and the read may take different members, so neither throws light on the other.
  std::vector<Failure> failures;
  for (const Observation& load : draw) {
    if (!IsBandwidth(load.flow.probe)) continue;
    std::vector<Observation> probes = {load};
    std::ranges::copy_if(draw, std::back_inserter(probes),
                         [](const Observation& one) { return IsLatency(one.flow.probe); });
    for (const Observation& bad : Diagnose(probes, {v1::PROBE_WRITE_LAT})) {
      if (!failures.empty() && failures.back().observation.flow.probe == bad.flow.probe) continue;
      const bool may_have_collided = bad.flow.shared && bad.grade.symptom == Symptom::kSlow;
      failures.push_back(
          {bad, may_have_collided ? std::vector<Duty>() : duties_of(bad, /*only_certain=*/false)});
    }
  }
  const Connection& ends = draw.front().route.connection;
  for (const PortId port : {ends.src, ends.dst}) {
    if (fabric_.port(port).members == 1) continue;
    Bond& bond = bonds_[port];
    ++bond.draws;
    if (failures.empty() && member_of(Fabric::Sending(port)) == kNone) ++bond.unseen_draws;
    bond.failures.insert(bond.failures.end(), failures.begin(), failures.end());
  }
}

void BondIsolator::Fold(const RoundResult& result, const std::vector<Observation>& observations,
                        ProbeSet judged) {
  std::map<LinkId, int> members;
  for (const MemberLoad& load : result.member_loads) {
    const bool sends =
        result.round.PayloadDirection(result.round.flows[load.flow]).src == load.port;
    if (std::ssize(load.bytes) == fabric_.port(load.port).members)
      members[sends ? Fabric::Sending(load.port) : Fabric::Receiving(load.port)] =
          MemberThatCarried(load);
  }
  std::map<int, std::vector<Observation>> draws;
  for (const Observation& observation : observations)
    draws[observation.flow.test].push_back(observation);
  for (const auto& [id, draw] : draws) FoldDraw(draw, members, judged);
  for (const auto& [port, bond] : bonds_) {
    if (!bond.failures.empty() && !faults_.IsConvicted(Fabric::Sending(port)))
      Convict(port, bond.draws >= kDrawsOfAMember * fabric_.port(port).members);
  }
}

void BondIsolator::Convict(PortId port, bool is_last_draw) {
  const std::vector<Duty> owed = Owed(port);
  std::map<int, Fault> by_member;
  for (const Duty& duty : owed) {
    const std::vector<Duty> alike = DutiesOf(port, kNone, duty.sends, duty.promptly);
    const std::vector<Observation> failures = FailuresOf(duty);
    if (std::ssize(failures) < kRetestsToConvict) continue;
    // If all fail alike, it is the port's fault, which the ordinary retests find.
    if (std::ranges::none_of(alike, [&](const Duty& other) { return done_.contains(other); }))
      return;
    Fault& fault = by_member[duty.member];
    fault.retests.insert(fault.retests.end(), failures.begin(), failures.end());
    (duty.sends ? fault.upward : fault.downward) = true;
  }
  // A flow that stalls shows no member, so each that is still owed something may have been it.
  const bool is_one = std::ranges::all_of(
      owed, [&](const Duty& duty) { return duty.member == owed.front().member; });
  if (!is_one && !is_last_draw) return;
  for (auto& [member, fault] : by_member) {
    Votes<Symptom> symptoms;
    for (const Observation& failure : fault.retests) symptoms.Add(failure.grade.symptom);
    fault.symptom = symptoms.winner();
    fault.suspects = {{Part::Kind::kPort, port, member}};
    fault.members = {Part::Port(port)};
    fault.facts = {"flows over this member failed, and those over another of the bond passed"};
    faults_.Add(std::move(fault));
  }
}

std::string BondIsolator::ProblemOf(PortId port, const v1::PortFacts::Member& member,
                                    Symptom symptom) const {
  if (IsDown(member)) return "is down";
  const double speed = member.speed_gbps() * 1e9;
  const bool is_slow = symptom == Symptom::kWrongSpeed && member.has_speed_gbps() &&
                       speed < 0.99 * fabric_.port(port).link_bps / members_.at(port).size();
  return is_slow ? absl::StrCat("reports ", FormatRate(speed)) : "";
}

void BondIsolator::Narrow(Fault& fault) const {
  if (fault.suspects.size() != 1 || fault.suspects[0].kind != Part::Kind::kPort) return;
  const auto bond = members_.find(fault.suspects[0].index);
  if (bond == members_.end() ||
      (fault.symptom != Symptom::kSlow && fault.symptom != Symptom::kWrongSpeed))
    return;
  std::vector<Part> lagging;
  std::vector<std::string> facts;
  bool all_down = true;
  for (int i = 0; i < std::ssize(bond->second); ++i) {
    const std::string problem = ProblemOf(bond->first, bond->second[i], fault.symptom);
    if (problem.empty()) continue;
    all_down &= IsDown(bond->second[i]);
    lagging.push_back({Part::Kind::kPort, bond->first, i});
    facts.push_back(absl::StrCat("member ", Printable(bond->second[i].netdev()), " ", problem));
  }
  if (lagging.empty() || lagging.size() == bond->second.size()) return;
  fault.suspects = lagging;
  if (all_down) fault.symptom = Symptom::kLinkDown;
  fault.facts.insert(fault.facts.begin(), facts.begin(), facts.end());
}

}  // namespace railcheck
