#include "controller/watch/lossy_parts.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "common/units.h"

namespace railcheck {

namespace {

// A burst, such as when routes change, is not a lossy link. Losses must come at several moments.
constexpr absl::Duration kMoment = absl::Seconds(2);
constexpr int kFewestMoments = 4;
constexpr int kSmallestBurst = 3;
constexpr absl::Duration kAroundABurst = absl::Seconds(12);
constexpr absl::Duration kShortestLossSpan = absl::Seconds(10);
constexpr int kLossesToStopWaiting = 16;  // For lanes that would tell the suspects apart.
constexpr int kLossesOfALossyLane = 2;
constexpr double kMuchLikelier = 6;  // The natural logarithm of 400.
constexpr double kGapsToClear = 10;  // Of the usual time between losses.

using LaneList = std::vector<const Lane*>;

std::vector<const Lane::Loss*> InOrder(const LaneList& lanes) {
  std::vector<const Lane::Loss*> all;
  for (const Lane* lane : lanes) {
    for (const Lane::Loss& loss : lane->losses) all.push_back(&loss);
  }
  std::sort(all.begin(), all.end(), [](const auto* a, const auto* b) { return a->time < b->time; });
  return all;
}

// All the packets of a burst count as one between them, against every part.
class Bursts {
 public:
  void FindOn(const LaneList& lanes) {
    const std::vector<const Lane::Loss*> all = InOrder(lanes);
    std::vector<uint64_t> lost_before = {0};
    lost_before.reserve(all.size() + 1);
    for (const Lane::Loss* loss : all) lost_before.push_back(lost_before.back() + loss->packets);
    const auto lost_until = [&](absl::Time time) {
      return lost_before[std::partition_point(all.begin(), all.end(),
                                              [&](const auto* loss) { return loss->time < time; }) -
                         all.begin()];
    };
    for (const Lane::Loss* loss : all) {
      const auto lost_within = [&](absl::Duration time) {
        return lost_until(loss->time + time) - lost_until(loss->time - time);
      };
      const uint64_t burst = lost_within(kMoment);
      if (burst >= kSmallestBurst && burst > 2 * (lost_within(kAroundABurst) - burst))
        sizes_[loss] = std::max(sizes_[loss], burst);
    }
  }

  double Counted(const Lane::Loss& loss) const {
    const auto size = sizes_.find(&loss);
    return 1.0 * loss.packets / (size == sizes_.end() ? 1 : size->second);
  }

 private:
  absl::flat_hash_map<const Lane::Loss*, uint64_t> sizes_;
};

struct Losses {
  Losses() = default;
  Losses(const LaneList& lanes, const Bursts& bursts) {
    const std::vector<const Lane::Loss*> all = InOrder(lanes);
    absl::Time moment_ends = absl::InfinitePast();
    for (const Lane::Loss* loss : all) {
      if (loss->time >= moment_ends) {
        moment_ends = loss->time + kMoment;
        ++moments;
      }
      lost += static_cast<int>(loss->packets);
      full_size += static_cast<int>(loss->full_size);
      counted += bursts.Counted(*loss);
      span = loss->time - all.front()->time;
    }
  }

  int lost = 0;
  int full_size = 0;
  int moments = 0;
  double counted = 0;
  absl::Duration span;
};

// That a part loses packets on these lanes at one rate.
struct Account {
  LaneList lanes;  // Those that lost some.
  Losses losses;
  double packets = 0;  // Also on those that lost none.
  double weight = 0;   // The logarithm of how much likelier it makes the losses than strays do.
};

class LossScan {
 public:
  LossScan(const LaneEvidence& evidence, const LaneList& lanes)
      : evidence_(evidence), fabric_(evidence.fabric), links_(fabric_.link_count()) {
    double packets = 1;
    for (const Lane* lane : lanes) {
      const double own = PacketsOf(*lane);
      packets += own;
      for (const LinkId link : lane->path) {
        links_[link].packets += own;
        ++links_[link].lanes;
        if (!lane->losses.empty()) links_[link].lossy.push_back(lane);
      }
    }
    bursts_.FindOn(lanes);
    for (const Link& link : links_) {
      if (!link.lossy.empty()) bursts_.FindOn(link.lossy);
    }
    const double lost = LostOn(lanes);
    double most = 0;
    const std::set<Part> parts = PartsOn(lanes);
    for (const Part& part : parts) most = std::max(most, LostOn(Whole(WaysOf(part)).lanes));
    stray_rate_ = std::min((lost - most + 1) / packets, fabric_.spec().upkeep().watch().loss() / 4);
    stray_rate_ = std::max(stray_rate_, 1e-9);
    Weigh(parts);
  }

  // Takes out the likeliest part and its lanes. Gives its account, and the suspects.
  std::optional<std::pair<Account, std::vector<Part>>> TakeLikeliest() {
    if (accounts_.empty()) return std::nullopt;
    const auto [part, best] = *std::max_element(
        accounts_.begin(), accounts_.end(),
        [](const auto& a, const auto& b) { return a.second.weight < b.second.weight; });

    const std::set<const Lane*> taken(best.lanes.begin(), best.lanes.end());
    const std::set<Part> touched = PartsOn(best.lanes);
    std::vector<Part> suspects;
    for (const Part& other : touched) {
      Account rival = BestAccount(other);
      std::erase_if(rival.lanes, [&](const Lane* lane) { return !taken.contains(lane); });
      if (other == part || (2 * LostOn(rival.lanes) > best.losses.counted &&
                            rival.weight > best.weight - kMuchLikelier))
        suspects.push_back(other);
    }
    for (const Lane* lane : best.lanes) {
      for (const LinkId link : lane->path) {
        links_[link].packets -= PacketsOf(*lane);
        std::erase(links_[link].lossy, lane);
      }
    }
    Weigh(touched);
    return std::pair(best, std::move(suspects));
  }

 private:
  struct Link {
    LaneList lossy;
    int lanes = 0;
    double packets = 0;
  };

  double LostOn(const LaneList& lanes) const { return Losses(lanes, bursts_).counted; }

  double PacketsOf(const Lane& lane) const {
    if (!lane.running && lane.losses.empty()) return 0;
    return absl::FDivDuration(std::min(kLossWindow, evidence_.now - lane.since), evidence_.beat);
  }

  // Only cables: two lossy ones on a switch must not be taken for the switch.
  std::set<Part> PartsOn(const LaneList& lanes) const {
    std::set<Part> parts;
    for (const Lane* lane : lanes) {
      if (lane->losses.empty()) continue;
      for (const LinkId link : lane->path) {
        if (fabric_.KindOf(link) != LinkKind::kOpaque) parts.insert(fabric_.PartOf(link));
      }
    }
    return parts;
  }

  std::vector<LinkId> WaysOf(const Part& part) const {
    return {fabric_.LinkOf(part), Fabric::Opposite(fabric_.LinkOf(part))};
  }

  Account Whole(const std::vector<LinkId>& ways) const {
    Account account;
    for (const LinkId link : ways) {
      account.lanes.insert(account.lanes.end(), links_[link].lossy.begin(),
                           links_[link].lossy.end());
      account.packets += links_[link].packets;
    }
    return account;
  }

  // One link of a group carries some of its lanes. Being free to choose them counts against it.
  Account LossyLanes(const std::vector<LinkId>& ways) const {
    Account account;
    for (const LinkId link : ways) {
      for (const Lane* lane : links_[link].lossy) {
        if (LostOn({lane}) < kLossesOfALossyLane) continue;
        account.lanes.push_back(lane);
        account.packets += PacketsOf(*lane);
        account.weight -= std::log(links_[link].lanes);
      }
    }
    return account;
  }

  Account BestAccount(const Part& part) const {
    const std::vector<LinkId> ways = WaysOf(part);
    std::vector<Account> accounts = {Whole({ways[0]}), Whole({ways[1]}), Whole(ways)};
    if (part.kind == Part::Kind::kUplinkGroup) accounts.push_back(LossyLanes(ways));
    Account best;
    for (Account& account : accounts) {
      // Losses are a Poisson process.
      account.losses = Losses(account.lanes, bursts_);
      const double lost = account.losses.counted;
      account.packets = std::max(account.packets, lost);
      const double strays = account.packets * stray_rate_;
      if (lost <= strays) continue;
      account.weight += lost * std::log(lost / strays) - lost + strays;
      if (account.weight > best.weight) best = std::move(account);
    }
    return best;
  }

  void Weigh(const std::set<Part>& parts) {
    for (const Part& part : parts) {
      Account account = BestAccount(part);
      accounts_.erase(part);
      if (account.losses.moments >= kFewestMoments && account.losses.counted >= kFewestMoments)
        accounts_[part] = std::move(account);
    }
  }

  const LaneEvidence& evidence_;
  const Fabric& fabric_;
  std::vector<Link> links_;
  Bursts bursts_;
  double stray_rate_ = 0;
  std::map<Part, Account> accounts_;  // Of the parts that have lost enough.
};

Suspicion SuspicionOf(const LaneEvidence& evidence, const Account& account,
                      std::vector<Part> suspects) {
  const Losses& losses = account.losses;
  // Bit errors also pick on large packets, but let most of them through.
  const bool is_mtu =
      losses.full_size == losses.lost &&
      losses.lost >= 0.4 * account.lanes.size() * absl::FDivDuration(losses.span, evidence.beat);
  return {.suspects = std::move(suspects),
          .symptom = is_mtu ? Symptom::kBlackHole : Symptom::kLoss,
          .fact = absl::StrCat(losses.lost, " of about ", Thousands(std::llround(account.packets)),
                               " packets were lost within ",
                               FormatDuration(absl::Ceil(losses.span, absl::Seconds(1))), ", on ",
                               Count(account.lanes.size(), "watched path"),
                               SuchAs(evidence.fabric, *account.lanes[0])),
          .fails = is_mtu || evidence.fabric.spec().qos().lossless(),
          .to_clear = std::clamp(kGapsToClear * losses.span / (losses.lost - 1), absl::Seconds(20),
                                 2 * kLossWindow)};
}

}  // namespace

std::vector<LossSuspicion> LossyParts(const LaneEvidence& evidence, const LaneList& lanes) {
  if (std::all_of(lanes.begin(), lanes.end(),
                  [](const Lane* lane) { return lane->losses.empty(); }))
    return {};
  std::vector<LossSuspicion> suspicions;
  LossScan scan(evidence, lanes);
  while (auto likeliest = scan.TakeLikeliest()) {
    auto& [account, suspects] = *likeliest;
    const Losses& losses = account.losses;
    if (losses.span < kShortestLossSpan ||
        losses.counted / account.packets < evidence.fabric.spec().upkeep().watch().loss() ||
        (suspects.size() > 1 && losses.counted < kLossesToStopWaiting))
      continue;
    suspicions.push_back({SuspicionOf(evidence, account, std::move(suspects)), account.lanes});
  }
  return suspicions;
}

}  // namespace railcheck
