#include "controller/diagnosis/bond_members.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "common/units.h"

namespace railcheck {

namespace {

// Counters include headers, so a healthy member that is kept busy shows nearly its whole rate.
constexpr double kBusyShare = 0.93;

bool IsDown(const v1::PortFacts::Member& member) { return member.has_up() && !member.up(); }

}  // namespace

void BondMembers::NoteSurvey(HostId host, const v1::Surveyed& survey) {
  for (const v1::Surveyed::Rail& rail : survey.rails()) {
    const PortId port = fabric_.FindPort(host, rail.rail());
    if (port == kNone || rail.facts().members_size() < 2) continue;
    std::vector<Member>& members = bonds_[port];
    members.resize(rail.facts().members_size());
    for (int i = 0; i < std::ssize(members); ++i) members[i].facts = rail.facts().members(i);
  }
}

void BondMembers::Fold(const RoundResult& result, double probe_seconds) {
  for (const MemberLoad& load : result.member_loads) {
    const auto bond = bonds_.find(load.port);
    if (bond == bonds_.end() || bond->second.size() != load.bytes.size()) continue;
    const bool sending =
        result.round.PayloadDirection(result.round.flows[load.flow]).src == load.port;
    for (size_t i = 0; i < load.bytes.size(); ++i) {
      double& best = bond->second[i].best_bps[sending ? 0 : 1];
      best = std::max(best, 8.0 * load.bytes[i] / probe_seconds);
    }
  }
}

std::string BondMembers::Problem(PortId id, const Member& member, const Fault& fault) const {
  const Port& port = fabric_.port(id);
  const double count = bonds_.at(id).size();
  if (IsDown(member.facts)) return "is down";
  if (fault.symptom == Symptom::kWrongSpeed) {
    const double speed = member.facts.speed_gbps() * 1e9;
    return member.facts.has_speed_gbps() && speed < 0.99 * port.link_bps / count
               ? absl::StrCat("reports ", FormatRate(speed))
               : "";
  }
  for (const int way : {0, 1}) {
    if (!(way == 0 ? fault.upward : fault.downward) ||
        member.best_bps[way] >= kBusyShare * port.rate_bps / count)
      continue;
    return absl::StrCat(way == 0 ? "sent" : "received", " at most ",
                        FormatRate(member.best_bps[way]), " of ",
                        FormatRate(port.rate_bps / count));
  }
  return "";
}

void BondMembers::Narrow(Fault& fault) const {
  if (fault.suspects.size() != 1 || fault.suspects[0].kind != Part::Kind::kPort) return;
  const auto bond = bonds_.find(fault.suspects[0].index);
  const Symptom symptom = fault.symptom;
  // The other symptoms leave no mark on a member's state or load.
  const bool shows = symptom == Symptom::kSlow || symptom == Symptom::kLoss ||
                     symptom == Symptom::kBlackHole || symptom == Symptom::kUnreachable ||
                     symptom == Symptom::kWrongSpeed;
  if (bond == bonds_.end() || !shows) return;
  std::vector<Part> lagging;
  std::vector<std::string> facts;
  bool all_down = true;
  for (int i = 0; i < std::ssize(bond->second); ++i) {
    const std::string problem = Problem(bond->first, bond->second[i], fault);
    if (problem.empty()) continue;
    all_down &= IsDown(bond->second[i].facts);
    lagging.push_back({Part::Kind::kPort, bond->first, i});
    facts.push_back(
        absl::StrCat("member ", Printable(bond->second[i].facts.netdev()), " ", problem));
  }
  if (lagging.empty() || lagging.size() == bond->second.size()) return;
  fault.suspects = lagging;
  if (all_down) fault.symptom = Symptom::kLinkDown;
  fault.facts.insert(fault.facts.begin(), facts.begin(), facts.end());
}

}  // namespace railcheck
