#include "tests/campaign/host_faults.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "controller/topology/part_names.h"
#include "sim/chance.h"
#include "sim/faults_file.h"
#include "sim/servers/server_kind.h"
#include "tests/campaign/oracle.h"

namespace railcheck {
namespace {

using HostFault = sim::Fault::Kind;

constexpr std::pair<HostFault, const char*> kFindingOfHostFault[] = {
    {HostFault::kSlowCopy, "slow_copy"},
    {HostFault::kSlowNvlink, "slow_nvlink"},
    {HostFault::kNvlinkDown, "nvlink_down"},
    {HostFault::kNvlinkErrors, "nvlink_errors"},
    {HostFault::kGpuEcc, "gpu_memory"},
    {HostFault::kNcclVersion, "nccl_version"},
    {HostFault::kNcclSockets, "nccl_sockets"},
    {HostFault::kNcclNoGpuDirect, "nccl_no_gpudirect"},
    {HostFault::kSlowNccl, "nccl_slow"},
    {HostFault::kNcclHang, "nccl_hung"},
    {HostFault::kNcclCorrupt, "nccl_corruption"},
    {HostFault::kNcclUnusedRail, "nccl_unused_rail"},
    {HostFault::kSlowStorage, "slow_storage"},
    {HostFault::kStorageHang, "storage_hung"},
    {HostFault::kStorageCorrupt, "storage_corruption"},
    {HostFault::kNotMounted, "storage_not_mounted"}};

// A collective cannot test a host whose rails are bad, or the last good host of all. The run fails
// for those rails, and the retest after their repair finds the rest.
bool IsBehindBadRails(const Fabric& fabric, const std::vector<sim::Fault>& faults,
                      const sim::Fault& fault) {
  const bool needs_rails =
      (fault.kind >= HostFault::kNcclSockets && fault.kind <= HostFault::kNcclCorrupt) ||
      fault.kind == HostFault::kNcclUnusedRail;
  std::set<HostId> bad;
  for (const sim::Fault& other : faults) {
    if (other.is_of_host_tests()) continue;
    for (const PortId port : CablesOf(fabric, {other.part}).ports)
      bad.insert(fabric.port(port).host);
  }
  return needs_rails && bad.contains(HostOf(fabric, fault.part));
}

}  // namespace

std::vector<Draw> HostDraws(uint64_t seed) {
  constexpr int kRuns = 480;
  const std::string storage = "storage: [/mnt/shared]\nexpect: {firmware: 28.39.1002}\n";
  const sim::Shape shapes[] = {
      {.hosts = 32, .rails = 4, .hosts_per_leaf = 8, .spines = 8, .more_keys = storage},
      {.hosts = 16, .rails = 8, .spines = 0, .more_keys = storage},
      {.hosts = 48, .rails = 4, .hosts_per_leaf = 16, .spines = 16, .more_keys = storage}};
  constexpr const char* kFamilies[] = {"healthy", "hosts", "hosts and cables", "hosts and cables"};
  const auto amd = std::ranges::find(sim::kServerNames, absl::string_view("thor2")) -
                   std::begin(sim::kServerNames);
  std::vector<Draw> draws;
  draws.reserve(kRuns);
  for (int i = 0; i < kRuns; ++i) {
    draws.push_back({.number = i,
                     .family = kFamilies[i % 4],
                     .shape = shapes[i % 3],
                     .profile = "handover",
                     .healthy = i % 4 < 2,
                     .seed = Mix(seed + 0x9e37, i) % 1'000'000'000,
                     .server = i % 5 == 0 ? static_cast<int>(amd) : 0,
                     .has_host_faults = i % 4 > 0});
    // Broadcom's NICs cannot choose an uplink.
    if (draws.back().server == amd)
      draws.back().shape.more_keys += "switch_access: [{protocol: gnmi, platform: cumulus}]\n";
  }
  return draws;
}

void DrawHostFaults(const Fabric& fabric, uint64_t seed, std::vector<sim::Fault>& faults) {
  sim::Chance chance(~seed);
  // The other campaigns have many faults at once. Here they would leave no host to test.
  faults.resize(std::min<size_t>(faults.size(), 1 + chance.Below(3)));
  std::erase_if(faults, [](const sim::Fault& fault) { return fault.shows_in_facts(); });
  const size_t count = 1 + chance.Below(fabric.hosts().size() / 4);
  for (std::set<HostId> taken; taken.size() < count;) {
    const auto host = static_cast<HostId>(chance.Below(fabric.hosts().size()));
    if (!taken.insert(host).second) continue;
    const int rail = chance.Below(fabric.rail_count());
    sim::Fault fault{
        .part = Part::Host(host),
        .kind = kFindingOfHostFault[chance.Below(std::size(kFindingOfHostFault))].first};
    if (fault.is_of_a_gpu()) fault.part = Part::Gpu(host, rail);
    if (fault.kind == HostFault::kNcclUnusedRail)
      fault.part = Part::Port(fabric.host(host).ports[rail]);
    // Up to a little under each one's limit.
    if (fault.kind == HostFault::kSlowStorage) fault.factor = chance.Between(0.1, 0.6);
    if (fault.kind == HostFault::kSlowCopy || fault.kind == HostFault::kSlowNvlink ||
        fault.kind == HostFault::kSlowNccl)
      fault.factor = chance.Between(0.2, 0.78);
    faults.push_back(fault);
  }
}

void ScoreHostTests(const Fabric& fabric, const std::vector<sim::Fault>& faults,
                    std::vector<const v1::ReportFinding*>& unmatched, Score& score) {
  for (const auto& entry : kFindingOfHostFault) {
    const auto claims = [&](const v1::ReportFinding* finding) {
      return finding->kind() == entry.second && finding->severity() == "fail";
    };
    for (const sim::Fault& fault : faults) {
      if (fault.kind != entry.first) continue;
      const std::string part = PartName(
          fabric, fault.is_of_a_gpu() ? fault.part : Part::Host(HostOf(fabric, fault.part)));
      const auto match = std::ranges::find_if(unmatched, [&](const v1::ReportFinding* finding) {
        return claims(finding) && absl::StrJoin(finding->suspects(), ",") == part;
      });
      Counts& counts = score.by_check[entry.second];
      if (match != unmatched.end()) {
        ++counts.found;
        unmatched.erase(match);
      } else if (IsBehindBadRails(fabric, faults, fault)) {
        ++counts.hidden;
      } else {
        ++counts.missed;
        score.mistakes.push_back("missed: " + FaultText(fabric, fault));
      }
    }
    std::erase_if(unmatched, [&](const v1::ReportFinding* finding) {
      if (!claims(finding)) return false;
      ++score.by_check[entry.second].false_findings;
      score.mistakes.push_back(
          absl::StrCat("false: ", finding->kind(), " ", absl::StrJoin(finding->suspects(), ",")));
      return true;
    });
  }
}

}  // namespace railcheck
