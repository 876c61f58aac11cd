// What the collectives between hosts have come to.

#include <algorithm>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "common/units.h"
#include "controller/stages/nccl_groups.h"
#include "controller/topology/part_names.h"

namespace railcheck {
const NcclRun& NcclGroups::LastBadRun(const Hosts& hosts) const {
  return *std::find_if(judged_.rbegin(), judged_.rend(), [&](const NcclRun& run) {
    return !run.passed() &&
           (hosts.size() == 1 ? run.hosts.front() == hosts.front() : run.hosts == hosts);
  });
}

// A few hosts; or the leaves of one or two leaf groups; or else the network as a whole.
std::vector<Part> NcclGroups::PartsOf(const Hosts& hosts) const {
  constexpr size_t kFewHosts = 4;
  std::set<int> blocks;
  for (const HostId host : hosts) blocks.insert(blocks_.at(host));
  std::set<Part> parts;
  for (const HostId host : hosts) {
    for (const PortId id : RailsOf(context_, host)) {
      const Port& port = context_.fabric.port(id);
      parts.insert(hosts.size() <= kFewHosts ? Part::Host(host)
                   : blocks.size() <= 2 && port.leaf != kNone &&
                           hosts.size() < sets_[set_of_.at(host)].size()
                       ? Part::Switch(port.leaf)
                       : Part::Rail(port.rail));
    }
  }
  return {parts.begin(), parts.end()};
}

void NcclGroups::AddGroupDefects(HostTestOutcome& outcome) const {
  // Groups that go wrong in the same way, and that no host explains, most likely have one cause.
  std::map<std::pair<int, std::string>, std::pair<HostDefect, std::set<HostId>>> alike;
  for (const Hosts& hosts : search_.Unexplained(/*passed_later=*/false)) {
    if (LastBadRun(hosts).ending != v1::HostTestResult::ENDING_CORRUPT && IsExplained(hosts)) {
      outcome.spoiled = true;
      continue;
    }
    const HostDefect defect = DefectOfRun(LastBadRun(hosts));
    alike.try_emplace({set_of_.at(hosts.front()), defect.kind}, defect, std::set<HostId>())
        .first->second.second.insert(hosts.begin(), hosts.end());
  }
  for (auto& [key, found] : alike) {
    const Hosts hosts(found.second.begin(), found.second.end());
    Observation& seen = found.first.seen;
    seen.parts = PartsOf(hosts);
    absl::StrAppend(&seen.problem, " among ", HostList(context_.fabric, hosts),
                    ", and no one host explains it");
    outcome.defects.push_back(found.first);
  }
  for (const Hosts& hosts : search_.Unexplained(/*passed_later=*/true)) {
    const NcclRun& run = LastBadRun(hosts);
    outcome.defects.push_back(run.ending == v1::HostTestResult::ENDING_CORRUPT
                                  ? DefectOfRun(run)
                                  : TransientDefect(context_, {}, run.evidence.front()));
    Observation& seen = outcome.defects.back().seen;
    seen.parts = PartsOf(hosts);
    // As with probes, one low rate proves nothing.
    if (run.ending == v1::HostTestResult::ENDING_DONE) seen.fails = false;
  }
}

void NcclGroups::AddTo(HostTestOutcome& outcome) const {
  const v1::Limits& limits = context_.stage.limits();
  outcome.spoiled |= spoiled_;
  for (const auto& [host, fails] : without_gpudirect_) {
    outcome.defects.push_back(
        {"nccl_no_gpudirect",
         {{Part::Host(host)},
          "NCCL copies through host memory, without GPUDirect",
          "Check nvidia-peermem or dma-buf, NCCL_NET_GDR_LEVEL in /etc/nccl.conf, and that each "
          "GPU has a NIC on its own PCIe switch.",
          {"no channel in NCCL's log has GDRDMA"},
          fails}});
  }
  // Until the cables have been tried, one of them may be the cause.
  const bool has_ended = phase_ == Phase::kCables && cable_checks_.empty();
  if (!has_ended) return;
  for (const HostId culprit : search_.culprits()) {
    const NcclRun& run = LastBadRun({culprit});
    if (run.ending != v1::HostTestResult::ENDING_CORRUPT && IsExplained(run.hosts)) {
      outcome.spoiled = true;
      continue;
    }
    outcome.defects.emplace_back(DefectOfRun(run)).seen.parts = {Part::Host(culprit)};
  }
  AddGroupDefects(outcome);

  std::set<HostId> passed;
  for (const NcclRun& run : judged_) {
    if (run.passed()) passed.insert(run.hosts.begin(), run.hosts.end());
    const double bps = run.timings.BusBps(v1::COLLECTIVE_ALL_REDUCE);
    if (!run.passed() || !run.is_repeat || bps >= limits.min_bus_bps()) continue;
    outcome.defects.push_back({"nccl_below_contract",
                               {PartsOf(run.hosts),
                                "all-reduce across the hosts is below the agreed figure",
                                "No host stands out. Compare the rows of the leaf groups with the "
                                "whole, and tune NCCL in /etc/nccl.conf.",
                                {RateFloor{limits.min_bus_bps(), "`min_bus`"}.Against(bps)},
                                true,
                                "",
                                {{Quantity::kWorkloadShare, bps / run.ceiling_bps}}}});
  }
  for (const auto& [host, member] : members_) {
    if (!passed.contains(host)) outcome.tested.erase(host);
    const bool has_run = std::ranges::any_of(judged_, [own = host](const NcclRun& run) {
      return std::ranges::count(run.hosts, own) > 0;
    });
    if (!has_run && TakesPart(host))
      outcome.gaps["no other host with the same GPUs and rails could run collectives with it"]
          .insert(host);
  }
}

const NcclRun* NcclGroups::LargestSweep() const {
  const NcclRun* largest = nullptr;
  for (const NcclRun& run : judged_) {
    if (!run.criterion && run.ending == v1::HostTestResult::ENDING_DONE &&
        (largest == nullptr || run.hosts.size() >= largest->hosts.size()))
      largest = &run;
  }
  return largest;
}

void NcclGroups::AddRows(v1::WorkloadResult& result) const {
  for (const NcclRun& run : std::views::reverse(judged_)) {
    if (!run.criterion)
      run.timings.AddRows(HostList(context_.fabric, run.hosts), run.is_whole, run.ceiling_bps,
                          result);
  }
}

}  // namespace railcheck
