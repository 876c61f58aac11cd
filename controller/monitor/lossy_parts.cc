#include "controller/monitor/lossy_parts.h"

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
constexpr int kLossesToStopWaiting = 16;  // For probe paths that would tell the suspects apart.
constexpr int kLossesOfALossyPath = 2;
constexpr double kMuchLikelier = 6;  // The natural logarithm of 400.
constexpr double kGapsToClear = 10;  // Of the usual time between losses.

using ProbeList = std::vector<const ProbePath*>;

std::vector<const ProbePath::Loss*> InOrder(const ProbeList& probes) {
  std::vector<const ProbePath::Loss*> all;
  for (const ProbePath* probe : probes) {
    for (const ProbePath::Loss& loss : probe->losses) all.push_back(&loss);
  }
  std::sort(all.begin(), all.end(), [](const auto* a, const auto* b) { return a->time < b->time; });
  return all;
}

// All the packets of a burst count as one between them, against every part.
class Bursts {
 public:
  void FindOn(const ProbeList& probes) {
    const std::vector<const ProbePath::Loss*> all = InOrder(probes);
    std::vector<uint64_t> lost_before = {0};
    lost_before.reserve(all.size() + 1);
    for (const ProbePath::Loss* loss : all)
      lost_before.push_back(lost_before.back() + loss->packets);
    const auto lost_until = [&](absl::Time time) {
      return lost_before[std::partition_point(all.begin(), all.end(),
                                              [&](const auto* loss) { return loss->time < time; }) -
                         all.begin()];
    };
    for (const ProbePath::Loss* loss : all) {
      const auto lost_within = [&](absl::Duration time) {
        return lost_until(loss->time + time) - lost_until(loss->time - time);
      };
      const uint64_t burst = lost_within(kMoment);
      if (burst >= kSmallestBurst && burst > 2 * (lost_within(kAroundABurst) - burst))
        sizes_[loss] = std::max(sizes_[loss], burst);
    }
  }

  double Counted(const ProbePath::Loss& loss) const {
    const auto size = sizes_.find(&loss);
    return 1.0 * loss.packets / (size == sizes_.end() ? 1 : size->second);
  }

 private:
  absl::flat_hash_map<const ProbePath::Loss*, uint64_t> sizes_;
};

struct Losses {
  Losses() = default;
  Losses(const ProbeList& probes, const Bursts& bursts) {
    const std::vector<const ProbePath::Loss*> all = InOrder(probes);
    absl::Time moment_ends = absl::InfinitePast();
    for (const ProbePath::Loss* loss : all) {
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

// That a part loses packets on these probe paths at one rate.
struct Account {
  ProbeList probes;  // Those that lost some.
  Losses losses;
  double packets = 0;  // Also on those that lost none.
  double weight = 0;   // The logarithm of how much likelier it makes the losses than strays do.
};

class LossScan {
 public:
  LossScan(const ProbeEvidence& evidence, const ProbeList& probes)
      : evidence_(evidence), fabric_(evidence.fabric), links_(fabric_.link_count()) {
    double packets = 1;
    for (const ProbePath* probe : probes) {
      const double own = PacketsOf(*probe);
      packets += own;
      for (const LinkId link : probe->path) {
        links_[link].packets += own;
        ++links_[link].probes;
        if (!probe->losses.empty()) links_[link].lossy.push_back(probe);
      }
    }
    bursts_.FindOn(probes);
    for (const Link& link : links_) {
      if (!link.lossy.empty()) bursts_.FindOn(link.lossy);
    }
    const double lost = LostOn(probes);
    double most = 0;
    const std::set<Part> parts = PartsOn(probes);
    for (const Part& part : parts) most = std::max(most, LostOn(Whole(WaysOf(part)).probes));
    stray_rate_ = std::min((lost - most + 1) / packets, fabric_.spec().upkeep().watch().loss() / 4);
    stray_rate_ = std::max(stray_rate_, 1e-9);
    Weigh(parts);
  }

  // Takes out the likeliest part and its probe paths. Gives its account, and the suspects.
  std::optional<std::pair<Account, std::vector<Part>>> TakeLikeliest() {
    if (accounts_.empty()) return std::nullopt;
    const auto [part, best] = *std::max_element(
        accounts_.begin(), accounts_.end(),
        [](const auto& a, const auto& b) { return a.second.weight < b.second.weight; });

    const std::set<const ProbePath*> taken(best.probes.begin(), best.probes.end());
    const std::set<Part> touched = PartsOn(best.probes);
    std::vector<Part> suspects;
    for (const Part& other : touched) {
      Account rival = BestAccount(other);
      std::erase_if(rival.probes, [&](const ProbePath* probe) { return !taken.contains(probe); });
      if (other == part || (2 * LostOn(rival.probes) > best.losses.counted &&
                            rival.weight > best.weight - kMuchLikelier))
        suspects.push_back(other);
    }
    for (const ProbePath* probe : best.probes) {
      for (const LinkId link : probe->path) {
        links_[link].packets -= PacketsOf(*probe);
        std::erase(links_[link].lossy, probe);
      }
    }
    Weigh(touched);
    return std::pair(best, std::move(suspects));
  }

 private:
  struct Link {
    ProbeList lossy;
    int probes = 0;
    double packets = 0;
  };

  double LostOn(const ProbeList& probes) const { return Losses(probes, bursts_).counted; }

  double PacketsOf(const ProbePath& probe) const {
    if (!probe.running && probe.losses.empty()) return 0;
    return absl::FDivDuration(std::min(kLossWindow, evidence_.now - probe.since),
                              evidence_.interval);
  }

  // Only cables: two lossy ones on a switch must not be taken for the switch.
  std::set<Part> PartsOn(const ProbeList& probes) const {
    std::set<Part> parts;
    for (const ProbePath* probe : probes) {
      if (probe->losses.empty()) continue;
      for (const LinkId link : probe->path) {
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
      account.probes.insert(account.probes.end(), links_[link].lossy.begin(),
                            links_[link].lossy.end());
      account.packets += links_[link].packets;
    }
    return account;
  }

  // One link of a group carries some of its probe paths. Being free to choose them counts against
  // it.
  Account LossyProbes(const std::vector<LinkId>& ways) const {
    Account account;
    for (const LinkId link : ways) {
      for (const ProbePath* probe : links_[link].lossy) {
        if (LostOn({probe}) < kLossesOfALossyPath) continue;
        account.probes.push_back(probe);
        account.packets += PacketsOf(*probe);
        account.weight -= std::log(links_[link].probes);
      }
    }
    return account;
  }

  Account BestAccount(const Part& part) const {
    const std::vector<LinkId> ways = WaysOf(part);
    std::vector<Account> accounts = {Whole({ways[0]}), Whole({ways[1]}), Whole(ways)};
    if (part.kind == Part::Kind::kUplinkGroup) accounts.push_back(LossyProbes(ways));
    Account best;
    for (Account& account : accounts) {
      // Losses are a Poisson process.
      account.losses = Losses(account.probes, bursts_);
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

  const ProbeEvidence& evidence_;
  const Fabric& fabric_;
  std::vector<Link> links_;
  Bursts bursts_;
  double stray_rate_ = 0;
  std::map<Part, Account> accounts_;  // Of the parts that have lost enough.
};

Suspicion SuspicionOf(const ProbeEvidence& evidence, const Account& account,
                      std::vector<Part> suspects) {
  const Losses& losses = account.losses;
  // Bit errors also pick on large packets, but let most of them through.
  const bool is_mtu = losses.full_size == losses.lost &&
                      losses.lost >= 0.4 * account.probes.size() *
                                         absl::FDivDuration(losses.span, evidence.interval);
  return {.suspects = std::move(suspects),
          .symptom = is_mtu ? Symptom::kBlackHole : Symptom::kLoss,
          .fact = absl::StrCat(losses.lost, " of about ", Thousands(std::llround(account.packets)),
                               " packets were lost within ",
                               FormatDuration(absl::Ceil(losses.span, absl::Seconds(1))), ", on ",
                               Count(account.probes.size(), "watched path"),
                               SuchAs(evidence.fabric, *account.probes[0])),
          .fails = is_mtu || evidence.fabric.spec().qos().lossless(),
          .to_clear = std::clamp(kGapsToClear * losses.span / (losses.lost - 1), absl::Seconds(20),
                                 2 * kLossWindow)};
}

}  // namespace

std::vector<LossSuspicion> LossyParts(const ProbeEvidence& evidence, const ProbeList& probes) {
  if (std::all_of(probes.begin(), probes.end(),
                  [](const ProbePath* probe) { return probe->losses.empty(); }))
    return {};
  std::vector<LossSuspicion> suspicions;
  LossScan scan(evidence, probes);
  while (auto likeliest = scan.TakeLikeliest()) {
    auto& [account, suspects] = *likeliest;
    const Losses& losses = account.losses;
    if (losses.span < kShortestLossSpan ||
        losses.counted / account.packets < evidence.fabric.spec().upkeep().watch().loss() ||
        (suspects.size() > 1 && losses.counted < kLossesToStopWaiting))
      continue;
    suspicions.push_back({SuspicionOf(evidence, account, std::move(suspects)), account.probes});
  }
  return suspicions;
}

}  // namespace railcheck
