#include "controller/stages/rotation.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "controller/stages/estimate.h"
#include "controller/stages/patterns.h"

namespace railcheck {

namespace {

constexpr uint8_t kLongAgo = 255;

}  // namespace

bool IsSliced(const v1::Profile& profile) {
  return std::ranges::any_of(profile.stages(),
                             [](const v1::Stage& stage) { return stage.most_rounds() > 0; });
}

std::vector<HostId> FitBudget(const Fabric& fabric, const Scope& scope,
                              const std::vector<int64_t>& last_tested, double seconds,
                              v1::Profile& profile) {
  const auto excess = [&](const Scope& tried) {
    double total = 0;
    for (const StageEstimate& estimate : EstimateStages(fabric, tried, profile))
      total += estimate.seconds;
    return total - seconds;
  };
  for (v1::Stage& stage : *profile.mutable_stages()) {
    while (stage.most_rounds() > 1 && excess(scope) > 0)
      stage.set_most_rounds(stage.most_rounds() * 3 / 4);
  }
  if (excess(scope) <= 0) return {};

  std::vector<HostId> hosts = scope.subject_hosts();
  std::ranges::stable_sort(hosts, {}, [&](HostId host) { return last_tested[host]; });
  const auto fits = [&](int count) {
    std::vector<bool> left_out(fabric.hosts().size());
    for (size_t i = count; i < hosts.size(); ++i) left_out[hosts[i]] = true;
    Scope tried = scope;
    tried.Drop(fabric, [&](HostId host) { return left_out[host]; });
    return excess(tried) <= 0;
  };
  // Hosts are tested side by side, so if two take too long, nothing is gained by leaving any out.
  int most = 2;
  if (std::ssize(hosts) <= most || !fits(most)) return {};
  for (int too_many = hosts.size(); too_many - most > 1;) {
    const int middle = (most + too_many) / 2;
    (fits(middle) ? most : too_many) = middle;
  }
  return {hosts.begin() + most, hosts.end()};
}

PairAges::PairAges(const Fabric& fabric, const v1::PairAges& stored)
    : fabric_(fabric), ages_(fabric.hosts().size() * fabric.hosts().size(), kLongAgo) {
  const size_t count = stored.hosts_size();
  if (stored.ages().size() != count * count) return;
  std::vector<HostId> today;
  today.reserve(count);
  for (const std::string& name : stored.hosts()) today.push_back(fabric.FindHost(name));
  for (size_t i = 0; i < stored.ages().size(); ++i) {
    const HostId src = today[i / count];
    const HostId dst = today[i % count];
    if (src != kNone && dst != kNone) ages_[src * fabric.hosts().size() + dst] = stored.ages()[i];
  }
}

size_t PairAges::IndexOf(const PortPair& pair) const {
  return fabric_.port(pair.first).host * fabric_.hosts().size() + fabric_.port(pair.second).host;
}

void PairAges::ChooseSlices(const Scope& scope, v1::Profile& profile) const {
  for (v1::Stage& stage : *profile.mutable_stages()) {
    const size_t most = stage.most_rounds();
    if (most == 0) continue;
    v1::Stage whole = stage;
    whole.clear_most_rounds();
    const Schedule schedule = ScheduleStage(fabric_, scope, whole);
    std::vector<std::tuple<int, int64_t, int>> ranked;
    for (int round = 0; round < schedule.rounds; ++round) {
      int oldest = kNone;
      int64_t sum = 0;
      for (const PortPair& pair : schedule.pairs(round)) {
        oldest = std::max<int>(oldest, ages_[IndexOf(pair)]);
        sum += ages_[IndexOf(pair)];
      }
      if (oldest != kNone) ranked.emplace_back(-oldest, -sum, round);
    }
    std::ranges::sort(ranked);
    for (size_t i = 0; i < std::min(most, ranked.size()); ++i)
      stage.add_slice(std::get<2>(ranked[i]));
  }
}

void PairAges::NoteRun(const Scope& scope, const v1::Profile& profile,
                       const std::function<bool(PortId, PortId)>& tested) {
  for (uint8_t& age : ages_) age += age < kLongAgo ? 1 : 0;
  for (const v1::Stage& stage : profile.stages()) {
    if (stage.most_rounds() == 0) continue;
    const Schedule schedule = ScheduleStage(fabric_, scope, stage);
    for (int round = 0; round < schedule.rounds; ++round) {
      for (const PortPair& pair : schedule.pairs(round)) {
        if (tested(pair.first, pair.second)) ages_[IndexOf(pair)] = 0;
      }
    }
  }
}

v1::PairAges PairAges::Stored() const {
  v1::PairAges stored;
  for (const Host& host : fabric_.hosts()) stored.add_hosts(host.name);
  stored.set_ages(ages_.data(), ages_.size());
  return stored;
}

}  // namespace railcheck
