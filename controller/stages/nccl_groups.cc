#include "controller/stages/nccl_groups.h"

#include <algorithm>
#include <bit>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/collectives.h"
#include "common/units.h"
#include "controller/checks/gpu_hardware.h"
#include "controller/model/skipped_checks.h"
#include "controller/topology/part_names.h"

namespace railcheck {
namespace {

using NcclResult = v1::HostTestResult;

constexpr size_t kLargestLeafGroup = 32;
constexpr size_t kLargestTrial = 4;  // A host and the partners that it borrows.

}  // namespace

NcclGroups::NcclGroups(const WorkloadContext& context, HostRoster& roster,
                       std::map<HostId, Member> members)
    : context_(context),
      roster_(roster),
      members_(std::move(members)),
      blocks_(SortHosts()),
      search_(blocks_, [this](HostId a, HostId b) {
        return set_of_.at(a) == set_of_.at(b) && !IsExplained({a, b});
      }) {
  PlanLeafSweeps();
  owes_reading_ = !planned_.empty();
}

std::map<HostId, int> NcclGroups::SortHosts() {
  const Fabric& fabric = context_.fabric;
  std::map<std::pair<std::vector<SwitchId>, int>, Hosts> by_leaves;
  std::vector<HostId> firsts;
  for (const auto& [host, member] : members_) {
    const std::vector<PortId> rails = RailsOf(context_, host);
    const auto can_join = [&, own = host](HostId first) {
      return GpusOf(first) == GpusOf(own) &&
             roster_.GpusOf(first)[0]->vendor() == roster_.GpusOf(own)[0]->vendor() &&
             std::ranges::equal(rails, RailsOf(context_, first), [&](PortId a, PortId b) {
               return fabric.port(a).rail == fabric.port(b).rail &&
                      fabric.port(a).rate_bps == fabric.port(b).rate_bps && fabric.CanReach(a, b);
             });
    };
    const int set = set_of_[host] =
        static_cast<int>(std::ranges::find_if(firsts, can_join) - firsts.begin());
    if (set == std::ssize(firsts)) firsts.push_back(host);
    std::vector<SwitchId> leaves;
    leaves.reserve(rails.size());
    for (const PortId port : rails) leaves.push_back(fabric.port(port).leaf);
    by_leaves[{leaves, set}].push_back(host);
  }
  sets_.resize(firsts.size());
  std::map<HostId, int> blocks;
  for (int block = 0; const auto& [key, hosts] : by_leaves) {
    for (const HostId host : hosts) {
      blocks[host] = block;
      sets_[key.second].push_back(host);
    }
    ++block;
  }
  return blocks;
}

// A set that has one leaf group is halved, so that each half has a like.
void NcclGroups::PlanLeafSweeps() {
  for (const Hosts& set : sets_) {
    // The partners of one host run without it first, to be its likes.
    Hosts partners = set;
    std::erase_if(partners, [&](HostId host) {
      return context_.scope.IsSubject(RailsOf(context_, host).front());
    });
    if (set.size() <= kLargestTrial && partners.size() > 1 && partners != set) {
      planned_.push_back({.hosts = partners});
      continue;
    }
    for (auto first = set.begin(); first != set.end();) {
      const auto end = std::find_if(
          first, set.end(), [&](HostId host) { return blocks_.at(host) != blocks_.at(*first); });
      const size_t size = end - first;
      const size_t groups = std::max<size_t>((size + kLargestLeafGroup - 1) / kLargestLeafGroup,
                                             size == set.size() && size >= 4 ? 2 : 1);
      for (size_t i = 0; i < groups && size > 1; ++i) {
        planned_.push_back({.hosts = {first + static_cast<std::ptrdiff_t>(i * size / groups),
                                      first + static_cast<std::ptrdiff_t>((i + 1) * size / groups)},
                            .is_whole = groups == 1 && size == set.size()});
      }
      first = end;
    }
  }
}

void NcclGroups::PlanClusterSweeps() {
  std::set<HostId> bad = search_.culprits();
  for (const Hosts& hosts : search_.Unexplained(/*passed_later=*/false))
    bad.insert(hosts.begin(), hosts.end());
  for (Hosts hosts : sets_) {
    std::erase_if(hosts, [&](HostId host) { return bad.contains(host) || !TakesPart(host); });
    const bool has_run = std::ranges::any_of(
        judged_, [&](const NcclRun& run) { return run.is_whole && run.hosts == hosts; });
    if (!has_run) planned_.push_back({.hosts = hosts, .is_whole = true});
  }
}

void NcclGroups::PlanSearchRound() {
  for (const Hosts& hosts : search_.NextRound()) {
    // Only a sweep can undo a bad sweep.
    const auto sweep = std::ranges::find_if(judged_, [&](const NcclRun& run) {
      return !run.criterion && !run.passed() && run.hosts == hosts && hosts.size() > 2;
    });
    planned_.push_back(sweep == judged_.end()
                           ? NcclRun{.hosts = hosts, .criterion = criteria_.at(hosts.front())}
                           : NcclRun{.hosts = hosts, .is_whole = sweep->is_whole});
  }
}

void NcclGroups::PlanCableChecks() {
  std::vector<Hosts> groups = search_.Unexplained(/*passed_later=*/false);
  for (const HostId culprit : search_.culprits()) groups.push_back(LastBadRun({culprit}).hosts);
  std::vector<Connection> connections;
  for (const Hosts& hosts : groups) {
    for (const Connection& hop : RingConnections(context_, hosts)) connections.push_back(hop);
  }
  for (Round& round : context_.PairChecks(connections)) cable_checks_.push_back(std::move(round));
}

TestGroup NcclGroups::OrdersOf(NcclRun& run) const {
  constexpr double kOperationSeconds = 0.025;
  const Fabric& fabric = context_.fabric;
  const int gpus = GpusOf(run.hosts.front());
  run.timings = CollectiveTimings(gpus * run.hosts.size());
  run.ceiling_bps = RailCeilingBps(context_, run.hosts, gpus);
  uint64_t largest = std::clamp<uint64_t>(
      std::bit_floor(static_cast<uint64_t>(run.ceiling_bps / 8 * kOperationSeconds)), 1 << 20,
      kLargestCollectiveSize);
  std::vector<double> within;
  for (const HostId host : run.hosts) {
    largest = std::min(largest, members_.at(host).largest_size);
    within.push_back(members_.at(host).bus_bps);
  }
  if (gpus > 1)
    run.ceiling_bps = std::min(run.ceiling_bps, Median(within));  // A ring crosses each host too.

  std::vector<v1::Collective> collectives(std::begin(kRingCollectives), std::end(kRingCollectives));
  // It goes from rail to rail, over any uplink.
  const bool rails_meet = fabric.CanReach(RailsOf(context_, run.hosts[0]).front(),
                                          RailsOf(context_, run.hosts[1]).back());
  if (rails_meet && !context_.faults.AnyUplink()) collectives.push_back(v1::COLLECTIVE_ALL_TO_ALL);
  if (run.criterion) collectives = {run.criterion->collective};
  // A host that hangs may have hidden a slow one.
  if (run.criterion && !run.seeks_slow_host() && collectives.back() != v1::COLLECTIVE_ALL_GATHER)
    collectives.push_back(v1::COLLECTIVE_ALL_GATHER);

  TestGroup group;
  for (const HostId host : run.hosts) {
    NcclVariables variables = NcclVariablesOf(context_, roster_, host);
    variables["NCCL_MNNVL_ENABLE"] = "0";  // NVLink between hosts would bypass the rails.
    if (run.seeks_slow_host()) variables["NCCL_ALGO"] = "Ring";
    v1::HostTest test = roster_.BlankTest(host);
    OrderCollectives(collectives, largest, run.timings.ranks(), variables, test);
    test.mutable_collectives()->set_first_rank(gpus * group.size());
    group.push_back({host, std::move(test)});
  }
  return group;
}

Step NcclGroups::Next() {
  if (std::exchange(owes_reading_, false)) return {.reads_hosts = true};
  if (!running_.empty()) Settle();
  while (phase_ != Phase::kCables) {
    if (!planned_.empty()) roster_.DropAbsent();
    for (const auto& [host, block] : blocks_) {
      if (!TakesPart(host)) search_.Drop(host);
    }
    Step step;
    for (NcclRun& run : std::exchange(planned_, {})) {
      std::erase_if(run.hosts, [&](HostId host) { return !TakesPart(host); });
      if (run.hosts.size() > 1)
        step.host_tests.push_back(OrdersOf(running_.emplace_back(std::move(run))));
    }
    owes_reading_ = !step.finished();
    if (owes_reading_) return step;
    // Only now that none has to run again, since groups are held to each other's rates.
    for (; concluded_ < judged_.size(); ++concluded_) Conclude(judged_[concluded_]);
    if (!planned_.empty()) continue;
    PlanSearchRound();
    if (!planned_.empty()) continue;
    if (phase_ == Phase::kLeaves) {
      phase_ = Phase::kCluster;
      PlanClusterSweeps();
    } else {
      phase_ = Phase::kCables;
      PlanCableChecks();
    }
  }
  return cable_checks_.empty() ? Step() : TakeRound(cable_checks_);
}

void NcclGroups::NoteReadings(const v1::Readings& readings) {
  sent_bytes_.clear();
  for (const v1::Readings::Port& port : readings.ports()) {
    if (port.rises().contains("sent_bytes"))
      sent_bytes_[static_cast<PortId>(port.port())] = port.rises().at("sent_bytes");
  }
}

void NcclGroups::Settle() {
  for (NcclRun& run : std::exchange(running_, {})) {
    if (ReadResults(run)) {
      judged_.push_back(std::move(run));
    } else {
      planned_.push_back(
          {.hosts = run.hosts, .criterion = run.criterion, .is_whole = run.is_whole});
    }
  }
}

bool NcclGroups::ReadResults(NcclRun& run) {
  const Fabric& fabric = context_.fabric;
  bool is_whole = true;
  std::vector<HostId> in_trouble;
  for (const HostId host : run.hosts) {
    const NcclResult& result = results_.by_host().at(host);
    if (result.ending() == NcclResult::ENDING_STOPPED) continue;
    if (roster_.Excuses(host, result)) {
      is_whole = false;
      continue;
    }
    run.timings.Add(result.nccl());
    run.uses_gpudirect |= result.nccl().gpudirect_channels() > 0;
    if (result.ending() == NcclResult::ENDING_DONE) continue;
    if (result.ending() > run.ending) in_trouble.clear();
    if (result.ending() < run.ending) continue;
    in_trouble.push_back(host);
    run.ending = result.ending();
    if (result.nccl().latest() != v1::COLLECTIVE_UNSPECIFIED) run.latest = result.nccl().latest();
  }
  if (!is_whole && run.ending != NcclResult::ENDING_CORRUPT) return false;
  if (!in_trouble.empty()) {
    run.evidence.push_back(absl::StrCat(HostList(fabric, run.hosts), ": on ",
                                        fabric.host(in_trouble.front()).name, ", ",
                                        TroubleText(results_.by_host().at(in_trouble.front()))));
    return true;
  }
  for (const HostId host : run.hosts) {
    const auto unused =
        UnusedRails(context_, host, GpusOf(host), sent_bytes_, run.timings.LargestSize());
    if (!unused) uncounted_.insert(host);
    if (!unused || unused->empty()) continue;
    run.unused_rails[host] = *unused;
    run.evidence.push_back(absl::StrCat(fabric.host(host).name, " sent nothing on rail ",
                                        absl::StrJoin(*unused, ", ")));
  }
  return !DropHostsWithoutGpuDirect(run);
}

// Where no host uses it and the rate is good, the servers may be built that way.
bool NcclGroups::DropHostsWithoutGpuDirect(const NcclRun& run) {
  if (IsSkipped(context_.fabric.spec(), "gpu.direct")) return false;
  const bool is_used = std::ranges::any_of(results_.by_host(), [&](const auto& other) {
    return other.second.nccl().gpudirect_channels() > 0 &&
           roster_.ModelOf(static_cast<HostId>(other.first)) == roster_.ModelOf(run.hosts.front());
  });
  const bool fails =
      is_used || run.timings.BusBps(run.timed()) < context_.stage.limits().nccl() * run.ceiling_bps;
  bool dropped = false;
  for (const HostId host : run.hosts) {
    const NcclResult::Nccl& facts = results_.by_host().at(host).nccl();
    if (facts.network_channels() == 0 || facts.gpudirect_channels() > 0 ||
        LacksGpuDirectByDesign(roster_.SurveyOf(host).host()))
      continue;
    without_gpudirect_[host] = fails;
    if (fails) left_out_.insert(host);
    dropped |= fails;
  }
  return dropped;
}

// All-reduce has algorithms that favour small groups, and on bonds each group has its own luck.
double NcclGroups::LeastShare(const NcclRun& run, v1::Collective collective) const {
  if (run.seeks_slow_host()) return run.criterion->share;
  const v1::Limits& limits = context_.stage.limits();
  const HostId first = run.hosts.front();
  double best = 0;
  double best_of_its_size = 0;
  for (const NcclRun& other : judged_) {
    if (other.criterion || set_of_.at(other.hosts.front()) != set_of_.at(first) ||
        roster_.ModelOf(other.hosts.front()) != roster_.ModelOf(first))
      continue;
    const double share = std::min(1.0, other.timings.BusBps(collective) / other.ceiling_bps);
    best = std::max(best, share);
    if (2 * other.hosts.size() >= run.hosts.size())
      best_of_its_size = std::max(best_of_its_size, share);
  }
  const bool crosses_no_uplink =
      phase_ == Phase::kLeaves ||
      (run.hosts.size() <= kLargestTrial && blocks_.at(first) == blocks_.at(run.hosts.back()));
  const bool has_likes = crosses_no_uplink && collective != v1::COLLECTIVE_ALL_REDUCE &&
                         context_.fabric.port(RailsOf(context_, first).front()).members == 1;
  // Without GPUDirect the host's memory sets the rate, and not the rails.
  const bool goes_without =
      !run.uses_gpudirect && (IsSkipped(context_.fabric.spec(), "gpu.direct") ||
                              LacksGpuDirectByDesign(roster_.SurveyOf(first).host()));
  return std::max(limits.nccl() * (goes_without ? best : 1),
                  has_likes ? limits.like_gpus() * best_of_its_size : 0);
}

// Sets `criterion` to the limit that the run missed by most.
void NcclGroups::JudgeRates(NcclRun& run, NcclCriterion& criterion) const {
  double worst = 1;
  for (const v1::Collective collective : kRingCollectives) {
    if (run.criterion && collective != run.timed()) continue;
    const double share = run.timings.BusBps(collective) / run.ceiling_bps;
    const double least = LeastShare(run, collective);
    if (share >= least) continue;
    run.evidence.push_back(absl::StrCat(
        HostList(context_.fabric, run.hosts), ", ", CollectiveName(collective), ": ",
        FormatByteRate(share * run.ceiling_bps), " (limit ",
        FormatByteRate(least * run.ceiling_bps), ": ", Percent(least), " of the ceiling)"));
    if (share / least >= worst) continue;
    worst = share / least;
    run.slow_share = share;
    criterion = {collective, least, /*as_ring=*/true};
  }
}

void NcclGroups::Conclude(NcclRun& run) {
  const v1::Limits& limits = context_.stage.limits();
  NcclCriterion criterion = {run.latest};
  if (run.ending == NcclResult::ENDING_DONE) JudgeRates(run, criterion);
  if (!run.passed() && run.ending != NcclResult::ENDING_CORRUPT && IsExplained(run.hosts)) {
    spoiled_ = true;
    left_out_.insert(run.hosts.begin(), run.hosts.end());
    return;
  }
  if (!run.passed() && (!run.criterion || (!run.seeks_slow_host() && criterion.as_ring))) {
    for (const HostId host : run.hosts) criteria_[host] = criterion;
  }
  search_.Note(run.hosts, run.passed());
  const HostId first = run.hosts.front();
  const bool has_all_rails = RailsOf(context_, first) == context_.fabric.host(first).ports;
  if (run.passed() && run.is_whole && has_all_rails && !run.is_repeat &&
      run.timings.BusBps(v1::COLLECTIVE_ALL_REDUCE) < limits.min_bus_bps())
    planned_.push_back({.hosts = run.hosts, .is_whole = true, .is_repeat = true});
}

bool NcclGroups::IsExplained(const Hosts& hosts) const {
  return !context_.faults.all().empty() &&
         std::ranges::any_of(RingConnections(context_, hosts),
                             [&](const Connection& hop) { return context_.Explains(hop); });
}

}  // namespace railcheck
