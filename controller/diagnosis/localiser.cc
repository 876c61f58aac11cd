#include "controller/diagnosis/localiser.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

namespace railcheck {
namespace {

constexpr double kLossesOfALossyPath = 2;
constexpr double kMuchLikelier = 6;  // The natural logarithm of 400.

Candidates CandidatesOf(const std::vector<Trail>& bad, const std::vector<Trail>& good) {
  std::set<std::pair<Part, bool>> cleared;
  for (const Trail& trail : good) {
    for (const auto& use : trail) {
      // A good flow took one link of a group, and says nothing of the others.
      if (use.first.kind != Part::Kind::kUplinkGroup) cleared.insert(use);
    }
  }
  Candidates covers;
  for (int i = 0; i < std::ssize(bad); ++i) {
    const bool all_cleared =
        std::ranges::all_of(bad[i], [&](const auto& use) { return cleared.contains(use); });
    for (const auto& use : bad[i]) {
      if (all_cleared || !cleared.contains(use)) covers[use.first].insert(i);
    }
  }
  return covers;
}

class LossScan {
 public:
  using Enough = std::function<bool(const std::vector<int>&)>;

  LossScan(const Fabric& fabric, const std::vector<PathLoss>& paths, double stray_rate,
           const Enough& enough)
      : fabric_(fabric), paths_(paths), enough_(enough), links_(fabric.link_count()) {
    double packets = 1;
    std::vector<int> lossy;
    for (int i = 0; i < std::ssize(paths); ++i) {
      packets += paths[i].packets;
      if (paths[i].lost > 0) lossy.push_back(i);
      for (const LinkId link : paths[i].path) {
        links_[link].packets += paths[i].packets;
        links_[link].paths += paths[i].paths;
        if (paths[i].lost > 0) links_[link].lossy.push_back(i);
      }
    }
    double most = 0;
    const std::set<Part> parts = PartsOn(lossy);
    for (const Part& part : parts) most = std::max(most, LostOn(Whole(WaysOf(part)).cases));
    stray_rate_ = std::clamp((LostOn(lossy) - most + 1) / packets, std::min(1e-9, stray_rate),
                             std::max(1e-15, stray_rate));
    Weigh(parts);
  }

  // Takes out the likeliest part and its paths.
  std::optional<LossCulprit> TakeLikeliest() {
    if (accounts_.empty()) return std::nullopt;
    auto [part, best] = std::pair<Part, Account>(*std::ranges::max_element(
        accounts_, [](const auto& a, const auto& b) { return a.second.weight < b.second.weight; }));
    const std::set<int> taken(best.cases.begin(), best.cases.end());
    const std::set<Part> touched = PartsOn(best.cases);
    for (const Part& other : touched) {
      Account rival = BestAccount(other);
      std::erase_if(rival.cases, [&](int index) { return !taken.contains(index); });
      if (other == part ||
          (2 * LostOn(rival.cases) > best.lost && rival.weight > best.weight - kMuchLikelier))
        best.suspects.push_back(other);
    }
    for (const int index : taken) {
      for (const LinkId link : paths_[index].path) {
        links_[link].packets -= paths_[index].packets;
        std::erase(links_[link].lossy, index);
      }
    }
    Weigh(touched);
    return LossCulprit(best);
  }

 private:
  struct Link {
    std::vector<int> lossy;
    int paths = 0;
    double packets = 0;
  };
  // That a part loses packets on these paths at one rate.
  struct Account : LossCulprit {
    double weight = 0;  // The logarithm of how much likelier it makes the losses than strays do.
  };

  double LostOn(const std::vector<int>& cases) const {
    double lost = 0;
    for (const int index : cases) lost += paths_[index].lost;
    return lost;
  }

  // Only cables: two lossy ones on a switch must not be taken for the switch.
  std::set<Part> PartsOn(const std::vector<int>& cases) const {
    std::set<Part> parts;
    for (const int index : cases) {
      for (const LinkId link : paths_[index].path) {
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
      account.cases.insert(account.cases.end(), links_[link].lossy.begin(),
                           links_[link].lossy.end());
      account.packets += links_[link].packets;
    }
    return account;
  }

  // One link of a group carries some of its paths. Being free to choose them counts against it.
  Account LossyPaths(const std::vector<LinkId>& ways) const {
    Account account;
    for (const LinkId link : ways) {
      for (const int index : links_[link].lossy) {
        if (paths_[index].lost < kLossesOfALossyPath) continue;
        account.cases.push_back(index);
        account.packets += paths_[index].packets;
        account.weight -= std::log(links_[link].paths);
      }
    }
    return account;
  }

  Account BestAccount(const Part& part) const {
    const std::vector<LinkId> ways = WaysOf(part);
    std::vector<Account> accounts = {Whole({ways[0]}), Whole({ways[1]}), Whole(ways)};
    if (part.kind == Part::Kind::kUplinkGroup) accounts.push_back(LossyPaths(ways));
    Account best;
    for (Account& account : accounts) {
      // Losses are a Poisson process.
      account.lost = LostOn(account.cases);
      account.packets = std::max(account.packets, account.lost);
      const double strays = account.packets * stray_rate_;
      if (account.lost <= strays) continue;
      account.weight += account.lost * std::log(account.lost / strays) - account.lost + strays;
      if (account.weight > best.weight) best = std::move(account);
    }
    return best;
  }

  void Weigh(const std::set<Part>& parts) {
    for (const Part& part : parts) {
      Account account = BestAccount(part);
      accounts_.erase(part);
      if (!account.cases.empty() && enough_(account.cases)) accounts_[part] = std::move(account);
    }
  }

  const Fabric& fabric_;
  const std::vector<PathLoss>& paths_;
  const Enough& enough_;
  std::vector<Link> links_;
  double stray_rate_ = 0;
  std::map<Part, Account> accounts_;  // Of the parts that have lost enough.
};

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

Culprit Likeliest(const Candidates& candidates) {
  const auto merit = [](const auto& entry) {
    return std::pair(entry.second.size(), -static_cast<int>(entry.first.kind));
  };
  const auto& [best, cases] = *std::ranges::max_element(
      candidates, [&](const auto& a, const auto& b) { return merit(a) < merit(b); });
  Culprit culprit{.cases = {cases.begin(), cases.end()}};
  for (const auto& [part, own] : candidates) {
    if ((best.IsWhole() ? part.kind == best.kind : !part.IsWhole()) && own == cases)
      culprit.suspects.push_back(part);
  }
  return culprit;
}

std::vector<Culprit> Localise(const std::vector<Trail>& bad, const std::vector<Trail>& good) {
  std::vector<Culprit> culprits;
  for (Candidates left = CandidatesOf(bad, good); !left.empty();) {
    Culprit& culprit = culprits.emplace_back(Likeliest(left));
    // No trail can clear a group, so one is no rival to a cable.
    if (culprit.suspects.front().kind != Part::Kind::kUplinkGroup)
      std::erase_if(culprit.suspects,
                    [](const Part& part) { return part.kind == Part::Kind::kUplinkGroup; });
    for (auto& [part, cases] : left) {
      std::erase_if(cases,
                    [&](int index) { return std::ranges::binary_search(culprit.cases, index); });
    }
    std::erase_if(left, [](const auto& entry) { return entry.second.empty(); });
  }
  return culprits;
}

std::vector<Culprit> Localise(const Fabric& fabric, const std::vector<Observation>& observations) {
  const auto is_bad = [](const Observation& one) { return one.grade.symptom != Symptom::kNone; };
  if (std::ranges::none_of(observations, is_bad)) return {};
  std::vector<Trail> bad;
  std::vector<Trail> good;
  std::vector<int> sources;  // Of the bad trails.
  for (int i = 0; i < std::ssize(observations); ++i) {
    const Observation& one = observations[i];
    if (is_bad(one)) sources.push_back(i);
    Trail& trail = (is_bad(one) ? bad : good).emplace_back(TrailOf(fabric, one.route.out));
    std::ranges::copy(TrailOf(fabric, one.route.back), std::back_inserter(trail));
  }
  std::vector<Culprit> culprits = Localise(bad, good);
  for (Culprit& culprit : culprits) {
    for (int& index : culprit.cases) index = sources[index];
  }
  return culprits;
}

std::vector<LossCulprit> LocaliseLoss(
    const Fabric& fabric, const std::vector<PathLoss>& paths, double stray_rate,
    const std::function<bool(const std::vector<int>& cases)>& enough) {
  std::vector<LossCulprit> culprits;
  LossScan scan(fabric, paths, stray_rate, enough);
  while (std::optional<LossCulprit> culprit = scan.TakeLikeliest())
    culprits.push_back(*std::move(culprit));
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
