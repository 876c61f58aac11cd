#include "controller/stages/incast_cnps.h"

#include <algorithm>
#include <limits>
#include <tuple>

#include "controller/checks/inventory.h"
#include "controller/model/skipped_checks.h"
#include "controller/paths/round_builder.h"
#include "controller/stages/design_rates.h"

namespace railcheck {
namespace {

constexpr int kMostCnpRounds = 32;
constexpr int kMostCnpTries = 5;
constexpr int kSoleMissesToFail = 2;
constexpr int kSoleLossesToFail = 3;
constexpr double kFewestMarksToAnswer = 100;  // Fewer may have come just as the counters were read.

}  // namespace

CnpTest::CnpTest(const WorkloadContext& context)
    : context_(context), records_(context.fabric.ports().size()) {
  const v1::FabricSpec& spec = context.fabric.spec();
  if (IsSkipped(spec, "qos.ecn")) return;
  const bool needs_pfc = spec.qos().lossless() && !IsSkipped(spec, "qos.pfc");
  for (const PortId id : context.scope.AllPorts()) {
    const Port& port = context.fabric.port(id);
    const v1::Surveyed* survey = context.survey(port.host);
    const v1::PortFacts* facts = survey == nullptr ? nullptr : FactsOfRail(*survey, port.rail);
    if (facts == nullptr || std::ranges::none_of(facts->counters(), [](const v1::Counter& counter) {
          return counter.name() == "cnp_sent";
        }))
      continue;
    const bool hides_ecn = HidesQosFact(*facts, "ecn_priorities");
    if (context.faults.IsConvicted(Fabric::Sending(id)) || context.fails_qos(id)) {
      if (hides_ecn) left_out_.insert(id);
      continue;
    }
    if (!context.sound(Fabric::Sending(id))) continue;
    ports_.push_back(id);
    by_leaf_[port.leaf].push_back(id);
    if (!hides_ecn) continue;
    subjects_.insert(id);
    if (needs_pfc && HidesQosFact(*facts, "pfc_priorities")) losses_[id] = Losses();
  }
}

bool CnpTest::IgnoresMarks(PortId port) const {
  return records_[port][kTarget].ignored_marks && !records_[port][kTarget].works;
}

bool CnpTest::Needs(PortId port, Role role) const {
  const Record& record = records_[port][role];
  return subjects_.contains(port) && !IgnoresMarks(port) && !record.works &&
         record.tries < kMostCnpTries && record.sole_misses < kSoleMissesToFail;
}

int CnpTest::Doubt(PortId partner, Role role, bool wants_proved) const {
  const std::array<Record, 2>& records = records_[partner];
  if (records[role].works) return 0;
  if (role == kTarget && IgnoresMarks(partner)) return 2 * kMostCnpRounds;  // The last choice.
  const bool works_otherwise = records[kTarget].works || records[kSender].works;
  return (wants_proved ? 1 : 0) + (works_otherwise
                                       ? records[role].sole_misses
                                       : records[kTarget].misses + records[kSender].misses);
}

// The best port beside `subject` that reaches `reaching`. It may be busy, if a free one is worse.
PortId CnpTest::Partner(PortId subject, PortId reaching, Role role, bool wants_proved,
                        const std::set<PortId>& busy) const {
  const Fabric& fabric = context_.fabric;
  const SwitchId leaf = fabric.port(reaching).leaf;
  auto best = std::make_tuple(std::numeric_limits<int>::max(), true, true, true, kNone);
  const auto look_at = [&](const std::vector<PortId>& ports) {
    for (const PortId port : ports) {
      if (port == subject || port == reaching || !fabric.CanReach(port, reaching)) continue;
      const auto drawbacks =
          std::make_tuple(Doubt(port, role, wants_proved), fabric.port(port).leaf != leaf,
                          busy.contains(port), !Needs(port, role), port);
      best = std::min(best, drawbacks);
    }
  };
  look_at(by_leaf_.at(leaf));
  if (std::get<0>(best) > 0) look_at(ports_);
  return std::get<4>(best);
}

std::optional<CnpTest::Trio> CnpTest::TrioFor(PortId subject, Role role,
                                              const std::set<PortId>& busy) const {
  const bool wants_proved = records_[subject][role].misses > 0;
  const PortId other =
      Partner(subject, subject, role == kTarget ? kSender : kTarget, wants_proved, busy);
  if (other == kNone || busy.contains(other)) return std::nullopt;
  Trio trio = {role == kTarget ? subject : other, role == kTarget ? other : subject, kNone};
  trio[2] = Partner(trio[1], trio[0], kSender, wants_proved, busy);
  if (trio[2] == kNone || busy.contains(trio[2])) return std::nullopt;
  return trio;
}

std::optional<CnpTest::Trio> CnpTest::TrioForLosses(PortId subject,
                                                    const std::set<PortId>& busy) const {
  const Fabric& fabric = context_.fabric;
  PortId target = kNone;
  for (const PortId port : by_leaf_.at(fabric.port(subject).leaf)) {
    if (busy.contains(port) || !losses_.contains(port) || !losses_.at(port).clean) continue;
    if (target == kNone) {
      if (fabric.CanReach(subject, port)) target = port;
    } else if (fabric.CanReach(port, target)) {
      return Trio{target, subject, port};
    }
  }
  return std::nullopt;
}

// For a leaf that has lost packets, and has too few clean ports to try the others with. Its senders
// have lost the least.
std::optional<CnpTest::Trio> CnpTest::TrioForPartners(SwitchId leaf,
                                                      const std::set<PortId>& busy) const {
  std::vector<PortId> ports = by_leaf_.at(leaf);
  std::erase_if(ports, [&](PortId port) { return !losses_.contains(port); });
  const auto lossy = [&](PortId port) { return losses_.at(port).lossy; };
  if (std::ranges::none_of(ports, lossy) ||
      std::ranges::count_if(ports, [&](PortId port) { return losses_.at(port).clean; }) >= 2)
    return std::nullopt;
  std::erase_if(ports, [&](PortId port) { return busy.contains(port); });
  std::ranges::stable_sort(ports, {}, lossy);
  if (ports.size() < 3 || !context_.fabric.CanReach(ports[0], ports[2]) ||
      !context_.fabric.CanReach(ports[1], ports[2]))
    return std::nullopt;
  return Trio{ports[2], ports[0], ports[1]};
}

Round CnpTest::RoundOfTrios() const {
  Round round{.workload = v1::WorkloadRound()};
  round.workload->set_duration_us(LoadMicros(context_.stage));
  const uint64_t seed = Mix(~context_.seed, rounds_);
  for (int i = 0; i < std::ssize(trios_); ++i) {
    const Pairs pairs = {{trios_[i][1], trios_[i][0]}, {trios_[i][2], trios_[i][0]}};
    const std::vector<double> rates = EvenlySpreadRates(context_.fabric, pairs);
    for (size_t j = 0; j < pairs.size(); ++j) {
      round.flows.push_back({.connection = static_cast<int>(round.connections.size()),
                             .probe = v1::PROBE_WRITE_BW,
                             .offered_bps = rates[j],
                             .shared = true,
                             .test = i});
      round.connections.push_back(Connect(context_.fabric, pairs[j].first, pairs[j].second, seed));
    }
  }
  return round;
}

Step CnpTest::Next() {
  if (subjects_.empty()) return {};
  if (!freshly_read_) return {.reads_hosts = true};
  if (rounds_ == kMostCnpRounds) return {};
  std::set<PortId> busy;
  const auto take = [&](const Trio& trio) {
    busy.insert(trio.begin(), trio.end());
    // A full PCIe link would keep the target's port from filling, and so from being marked.
    for (const PortId member : trio) busy.merge(context_.fabric.PcieSiblings(member));
    trios_.push_back(trio);
  };
  for (const Role role : {kTarget, kSender}) {
    for (const PortId port : subjects_) {
      if (busy.contains(port) || !Needs(port, role)) continue;
      const std::optional<Trio> trio = TrioFor(port, role, busy);
      if (!trio) continue;
      ++records_[port][role].tries;
      take(*trio);
    }
  }
  for (auto& [port, losses] : losses_) {
    if (busy.contains(port) || losses.clean || losses.lossy == 0 ||
        losses.sole >= kSoleLossesToFail || losses.tries == kMostCnpTries)
      continue;
    const std::optional<Trio> trio = TrioForLosses(port, busy);
    if (!trio) continue;
    ++losses.tries;
    take(*trio);
  }
  for (const auto& [leaf, ports] : by_leaf_) {
    const std::optional<Trio> trio = TrioForPartners(leaf, busy);
    if (trio && ++partner_tries_[leaf] <= kMostCnpTries) take(*trio);
  }
  if (trios_.empty()) return {};
  ++rounds_;
  return {.round = RoundOfTrios()};
}

// An incast that did not run says nothing.
void CnpTest::Fold(const RoundResult& result) {
  freshly_read_ = false;
  if (!result.round.workload) return;
  std::set<PortId> spoiled;
  for (size_t i = 0; i < result.round.flows.size(); ++i) {
    if (result.measurements[i].outcome != v1::OUTCOME_OK)
      spoiled.insert(result.round.ConnectionOf(result.round.flows[i]).dst);
  }
  std::erase_if(trios_, [&](const Trio& trio) { return spoiled.contains(trio[0]); });
  ScoreLosses(result);
}

// Only within a leaf, so that clean partners show that every switch on the way is lossless.
void CnpTest::ScoreLosses(const RoundResult& result) {
  std::set<PortId> unclear;  // Both are of targets.
  std::set<PortId> lossy;
  for (size_t i = 0; i < result.round.flows.size(); ++i) {
    const Connection& ends = result.round.ConnectionOf(result.round.flows[i]);
    if (!result.measurements[i].loss_known || context_.fabric.UplinkHops(ends.src, ends.dst) != 0)
      unclear.insert(ends.dst);
    if (result.grades[i].gaps > 0) lossy.insert(ends.dst);
  }
  const auto is_clean = [&](PortId port) {
    return losses_.contains(port) && losses_.at(port).clean;
  };
  for (const Trio& trio : trios_) {
    if (unclear.contains(trio[0])) continue;
    const bool sole = std::ranges::count_if(trio, is_clean) == 2;
    for (const PortId sender : {trio[1], trio[2]}) {
      if (!losses_.contains(sender)) continue;
      Losses& losses = losses_.at(sender);
      if (lossy.contains(trio[0])) {
        ++losses.lossy;
        losses.sole += sole ? 1 : 0;
      } else {
        losses.clean = true;
      }
    }
  }
}

void CnpTest::NoteReadings(const v1::Readings& readings) {
  freshly_read_ = true;
  std::map<PortId, const v1::Readings::Port*> by_port;
  for (const v1::Readings::Port& port : readings.ports()) by_port[port.port()] = &port;
  for (const Trio& trio : trios_) Score(trio, by_port);
  trios_.clear();
}

void CnpTest::Score(const Trio& trio, const std::map<PortId, const v1::Readings::Port*>& readings) {
  const auto rise = [&](PortId port, const std::string& name) -> std::optional<double> {
    if (!readings.contains(port) || !readings.at(port)->rises().contains(name)) return std::nullopt;
    return readings.at(port)->rises().at(name);
  };
  if (rise(trio[0], "ecn_marked") > 0 || rise(trio[0], "cnp_sent") > 0)
    marking_leaves_.insert(context_.fabric.port(trio[0]).leaf);
  std::array<Record*, 3> records = {};
  std::array<std::optional<double>, 3> cnps;
  for (size_t i = 0; i < trio.size(); ++i) {
    records[i] = &records_[trio[i]][i == 0 ? kTarget : kSender];
    cnps[i] = rise(trio[i], i == 0 ? "cnp_sent" : "cnp_handled");
    records[i]->works |= cnps[i] > 0;
  }
  // Such a target leaves its senders nothing to handle.
  if (cnps[0] == 0 && rise(trio[0], "ecn_marked") >= kFewestMarksToAnswer) {
    records[0]->ignored_marks = true;
    return;
  }
  const bool sole =
      std::ranges::count_if(records, [](const Record* record) { return record->works; }) == 2;
  for (size_t i = 0; i < trio.size(); ++i) {
    if (records[i]->works || !cnps[i]) continue;
    ++records[i]->misses;
    records[i]->sole_misses += sole ? 1 : 0;
  }
}

CnpBehaviours CnpTest::Behaviours() const {
  const auto shown = [](const Record& record, bool may_fail) {
    if (record.works) return CnpBehaviour::kWorks;
    return may_fail && record.sole_misses >= kSoleMissesToFail ? CnpBehaviour::kFails
                                                               : CnpBehaviour::kNothing;
  };
  CnpBehaviours behaviours;
  for (const PortId port : subjects_) {
    // A target has nothing to answer if its leaf marks no packet.
    const bool marked = marking_leaves_.contains(context_.fabric.port(port).leaf);
    behaviours[port] = {
        .sends = IgnoresMarks(port) ? CnpBehaviour::kFails : shown(records_[port][kTarget], marked),
        .handles = shown(records_[port][kSender], true),
        .ignores_marks = IgnoresMarks(port)};
  }
  for (const auto& [port, losses] : losses_) {
    if (losses.lossy > 0) behaviours[port].is_lossless = CnpBehaviour::kInDoubt;
    if (losses.sole >= kSoleLossesToFail) behaviours[port].is_lossless = CnpBehaviour::kFails;
    if (losses.clean) behaviours[port].is_lossless = CnpBehaviour::kWorks;
  }
  for (const PortId port : left_out_) behaviours[port].left_out = true;
  return behaviours;
}

}  // namespace railcheck
