#include "controller/stages/loss_test.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "controller/diagnosis/evidence.h"
#include "controller/diagnosis/fault_isolator.h"
#include "controller/diagnosis/grade.h"
#include "controller/model/finding.h"
#include "controller/model/nic_traits.h"
#include "controller/paths/round_builder.h"

namespace railcheck {
namespace {

// A target's queue then lasts 50 ms. The rate comes from many queue pairs, and is 5 Gb/s.
constexpr uint32_t kNumberedIntervalUs = 100;
constexpr int kNumberedConnections = 16;
constexpr uint64_t kNumberedRoundUs = 10'000'000;
// For ports that have failed already. Loss that costs them their rate shows this soon.
constexpr uint64_t kNamingRoundUs = 1'000'000;
constexpr double kEnoughNumbered = kExpectedLosses / 1e-5;
constexpr int kMostNumberedTries = 6;
constexpr int kMostNumberedRounds = 16;
constexpr double kNumberedStrayRate = 1e-13;

bool LeavesItsLeaf(const Fabric& fabric, PortId src, PortId dst) {
  return fabric.port(src).leaf != fabric.port(dst).leaf;
}

}  // namespace

void CountLossIn(Round& round) {
  if (!round.workload) round.workload.emplace();
  round.workload->set_heartbeat_us(kNumberedIntervalUs);
  round.workload->set_counts_loss(true);
}

Connection NumberedConnection(const Fabric& fabric, PortId src, PortId dst, uint64_t seed) {
  Connection connection = Connect(fabric, src, dst, seed);
  connection.spread = false;
  connection.queue_pairs = 1;
  return connection;
}

std::string RarestLossShown(double packets) {
  const double each = std::max(1.0, packets / kExpectedLosses);
  const double unit = std::pow(10, std::floor(std::log10(each)));
  return absl::StrCat("1 in ", Thousands(std::floor(each / unit) * unit));
}

LossTest::LossTest(const Fabric& fabric, const Scope& scope, Faults& faults,
                   std::function<bool(PortId)> usable, uint64_t seed)
    : fabric_(fabric), scope_(scope), faults_(faults), usable_(std::move(usable)), seed_(seed) {}

void LossTest::NoteSurvey(HostId host, const v1::Surveyed& survey) {
  for (const PortId port : fabric_.host(host).ports) {
    if (railcheck::CountsNoLoss(survey, fabric_.port(port).rail)) uncounted_.insert(port);
  }
}

bool LossTest::IsSubject(PortId port) const {
  return CountsNoLoss(port) && scope_.Includes(port) && scope_.IsSubject(port) &&
         scope_.IsDue(port);
}

double LossTest::CleanPackets(PortId port) const {
  const auto of = [&](LinkId link) { return clean_.contains(link) ? clean_.at(link) : 0.0; };
  return std::min(of(Fabric::Sending(port)), of(Fabric::Receiving(port)));
}

// On a lossy fabric, loss matters only as the cause of a low rate.
bool LossTest::IsUnproved(PortId port) const {
  return IsSubject(port) && fabric_.spec().qos().lossless() &&
         !faults_.IsConvicted(Fabric::Sending(port)) && CleanPackets(port) < kEnoughNumbered;
}

void LossTest::Begin(bool across) {
  begun_ = true;
  for (const PortId port : uncounted_) {
    const bool unproved = IsUnproved(port);
    if (unproved || (IsSubject(port) && faults_.MayBeLoss(Part::Port(port)))) {
      tries_[{Fabric::Sending(port), false}] = 0;
      tries_[{Fabric::Receiving(port), false}] = 0;
    }
    if (across && scope_.Includes(port) && fabric_.spec().qos().lossless() &&
        !faults_.IsConvicted(Fabric::Sending(port)))
      tries_[{Fabric::Sending(port), true}] = 0;
  }
}

// The port, and those that it may be paired with. One leaf-mate alone cannot tell whose a loss is.
Group LossTest::PoolOf(const Group& ring, PortId port, bool across) const {
  Group sound = ring;
  std::erase_if(sound, [&](PortId other) {
    return other != port && faults_.IsConvicted(Fabric::Sending(other));
  });
  if (across) return sound;
  Group mates = sound;
  std::erase_if(mates, [&](PortId other) { return LeavesItsLeaf(fabric_, port, other); });
  if (mates.size() > 2 || (mates.size() == 2 && rounds_ % 2 == 0)) return mates;
  return sound.size() > 1 || !faults_.IsConvicted(Fabric::Sending(port)) ? sound : ring;
}

bool LossTest::IsClearWay(PortId src, PortId dst, PortId subject) const {
  if (faults_.IsConvicted(Fabric::Sending(subject)) && !LeavesItsLeaf(fabric_, src, dst))
    return true;
  const Path path = fabric_.UntracedPath(src, dst);
  return !faults_.MayExplain({.out = path}) && std::ranges::none_of(path, [&](LinkId link) {
    return fabric_.KindOf(link) != LinkKind::kPort && faults_.IsConvicted(link);
  });
}

PortId LossTest::PartnerFor(const Group& ring, const Want& want,
                            const std::set<LinkId>& busy) const {
  const PortId port = fabric_.PartOf(want.first).index;
  const bool sends = want.first == Fabric::Sending(port);
  const bool across = want.second;
  const Group pool = PoolOf(ring, port, across);
  const size_t place = std::ranges::find(pool, port) - pool.begin();
  const size_t others = pool.size() - 1;
  const uint64_t shift = across ? Mix(seed_, rounds_) >> 32 : static_cast<uint64_t>(rounds_);
  for (size_t i = 0; i < others; ++i) {
    const size_t step = 1 + (shift + i) % others;
    const PortId other = pool[(place + (sends ? step : pool.size() - step)) % pool.size()];
    if (busy.contains(sends ? Fabric::Receiving(other) : Fabric::Sending(other)) ||
        (across && !LeavesItsLeaf(fabric_, port, other)))
      continue;
    if (IsClearWay(sends ? port : other, sends ? other : port, port)) return other;
  }
  return kNone;
}

// Each port sends to one other at most, and receives from one.
Pairs LossTest::NextPairs() {
  std::vector<PortId> ports = scope_.AllPorts();
  std::erase_if(ports, [&](PortId port) { return !usable_(port); });
  Pairs pairs;
  std::set<LinkId> busy;
  const auto serve = [&](const Group& ring, PortId port, bool sends, bool across) {
    const Want want(sends ? Fabric::Sending(port) : Fabric::Receiving(port), across);
    const auto tries = tries_.find(want);
    if (tries == tries_.end() || tries->second >= kMostNumberedTries || busy.contains(want.first))
      return;
    const PortId other = PartnerFor(ring, want, busy);
    if (other == kNone) return;
    ++tries->second;
    const PortId src = sends ? port : other;
    const PortId dst = sends ? other : port;
    pairs.emplace_back(src, dst);
    busy.insert({Fabric::Sending(src), Fabric::Receiving(dst)});
  };
  const std::vector<Group> rings = Rings(fabric_, ports);
  // The cables first, so that their loss is not put down to uplinks.
  for (const bool across : {false, true}) {
    if (!pairs.empty()) break;
    for (const Group& ring : rings) {
      for (const bool sends : {true, false}) {
        for (const PortId port : ring) serve(ring, port, sends, across);
      }
    }
  }
  return pairs;
}

Step LossTest::Next(bool across) {
  if (!begun_) Begin(across);
  const Pairs pairs = tries_.empty() || rounds_ == kMostNumberedRounds ? Pairs() : NextPairs();
  running_ = !pairs.empty();
  if (!running_) {
    Convict(/*at_end=*/true);
    tries_.clear();
    probes_.clear();
    return {};
  }
  Round round;
  CountLossIn(round);
  const auto may_pass = [&](PortId port) {
    return IsSubject(port) && !faults_.IsConvicted(Fabric::Sending(port));
  };
  const bool proves = std::ranges::any_of(pairs, [&](const auto& pair) {
    return may_pass(pair.first) || may_pass(pair.second) ||
           LeavesItsLeaf(fabric_, pair.first, pair.second);
  });
  round.workload->set_duration_us(proves ? kNumberedRoundUs : kNamingRoundUs);
  round.workload->set_host_memory(true);
  for (const auto& [src, dst] : pairs) {
    for (int i = 0; i < kNumberedConnections; ++i) {
      round.flows.push_back({.connection = static_cast<int>(round.connections.size()),
                             .probe = v1::PROBE_HEARTBEAT,
                             .test = 0});
      round.connections.push_back(
          NumberedConnection(fabric_, src, dst, Mix(Mix(seed_, rounds_), i)));
    }
  }
  ++rounds_;
  return {.round = std::move(round)};
}

void LossTest::Fold(const std::vector<Observation>& observations) {
  running_ = false;
  std::map<std::pair<PortId, PortId>, Observation> sums;
  for (const Observation& one : observations) {
    if (one.grade.packets == 0) continue;
    const auto [sum, is_new] =
        sums.try_emplace({one.route.connection.src, one.route.connection.dst}, one);
    if (is_new) continue;
    sum->second.grade.packets += one.grade.packets;
    sum->second.grade.gaps += one.grade.gaps;
  }
  for (const auto& [ends, sum] : sums) {
    probes_.push_back(sum);
    const bool across = LeavesItsLeaf(fabric_, ends.first, ends.second);
    for (const LinkId link : {Fabric::Sending(ends.first), Fabric::Receiving(ends.second)}) {
      if (sum.grade.gaps > 0) {
        if (!named_.contains(fabric_.PartOf(link))) tries_.try_emplace({link, across}, 0);
        continue;
      }
      clean_[link] += sum.grade.packets;
      if (clean_[link] >= kEnoughNumbered) tries_.erase({link, false});
      if (across) tries_.erase({link, true});
    }
  }
  Convict(/*at_end=*/false);
}

Fault LossTest::FaultOf(const LossCulprit& culprit) const {
  Fault fault{.suspects = culprit.suspects, .members = culprit.suspects, .symptom = Symptom::kLoss};
  fault.packets_to_clear =
      std::min(kEnoughNumbered, kExpectedLosses * culprit.packets / culprit.lost);
  const LinkId upward = fabric_.LinkOf(culprit.suspects.front());
  for (const int index : culprit.cases) {
    const Observation& probe = probes_[index];
    (std::ranges::count(probe.route.out, upward) > 0 ? fault.upward : fault.downward) = true;
    if (fault.facts.size() < kEvidenceLines) fault.facts.push_back(Describe(fabric_, probe));
  }
  return fault;
}

// Parts that cannot be told apart are named together, once no test is left that might do so.
void LossTest::Convict(bool at_end) {
  if (std::ranges::none_of(probes_, [](const Observation& probe) { return probe.grade.gaps > 0; }))
    return;
  std::vector<PathLoss> paths;
  paths.reserve(probes_.size());
  for (const Observation& probe : probes_)
    paths.push_back({probe.route.out, probe.grade.packets, static_cast<double>(probe.grade.gaps)});
  const auto enough = [](const std::vector<int>& cases) {
    return std::ssize(cases) >= kRetestsToConvict;
  };
  for (const LossCulprit& culprit : LocaliseLoss(fabric_, paths, kNumberedStrayRate, enough)) {
    if (culprit.suspects.size() > 1 && !at_end) continue;
    Fault fault = FaultOf(culprit);
    bool is_known = false;
    for (const Part& part : culprit.suspects) {
      is_known |= faults_.IsConvicted(fabric_.LinkOf(part));
      if (faults_.MayBeLoss(part)) faults_.RestateAsLoss(part, fault);
      named_.insert(part);
    }
    if (!is_known && fabric_.spec().qos().lossless()) faults_.Add(std::move(fault));
  }
  std::erase_if(tries_, [&](const auto& entry) {
    return named_.contains(fabric_.PartOf(entry.first.first));
  });
  std::erase_if(probes_, [&](const Observation& probe) {
    return std::ranges::any_of(probe.route.out, [&](LinkId link) {
      return fabric_.KindOf(link) != LinkKind::kOpaque && named_.contains(fabric_.PartOf(link));
    });
  });
}

std::string LossTest::Note() const {
  int ports = 0;
  double least = 0;
  bool any_bond = false;
  for (const PortId port : uncounted_) {
    if (!IsSubject(port) || CleanPackets(port) < kEnoughNumbered) continue;
    least = ports++ == 0 ? CleanPackets(port) : std::min(least, CleanPackets(port));
    any_bond |= fabric_.port(port).members > 1;
  }
  if (ports == 0) return "";
  return absl::StrCat(
      "Numbered packets tested ", Count(ports, "port"), " whose NICs count no loss: at least ",
      Thousands(least), " each way, which show a loss of ", RarestLossShown(least),
      ". Rarer loss, and loss that only full load causes, can pass there, in a soak too.",
      any_bond ? " They may have crossed only one member of a bond." : "");
}

}  // namespace railcheck
