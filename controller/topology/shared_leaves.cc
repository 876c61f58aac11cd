#include "controller/topology/shared_leaves.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"

namespace railcheck {

namespace {

constexpr int kWithinPod = 2;  // Uplinks from leaf to leaf.

std::string HeardLeaf(const Fabric& fabric, const Surveys& surveys, PortId id) {
  const auto survey = surveys.find(fabric.host(fabric.port(id).host).name);
  if (survey == surveys.end()) return "";
  for (const v1::Surveyed::Rail& rail : survey->second.rails()) {
    if (static_cast<int>(rail.rail()) != fabric.port(id).rail) continue;
    std::string leaf;  // A bond may have two.
    for (const v1::WireFacts& wire : rail.facts().wires())
      absl::StrAppend(&leaf, wire.neighbour().system_name(), wire.neighbour().chassis_id());
    return leaf;
  }
  return "";
}

}  // namespace

bool MayHaveUplinks(const v1::FabricSpec& spec) {
  return spec.topology() != v1::TOPOLOGY_DIRECT && spec.topology() != v1::TOPOLOGY_SINGLE_SWITCH;
}

void SharedLeaves::AddJob(HostId host) {
  any_job_ = true;
  const std::vector<SwitchId>& leaves = fabric_.host(host).leaves;
  for (const SwitchId leaf : leaves) shared_[leaf] = true;
  if (leaves.empty()) shared_.assign(shared_.size(), true);  // It could be anywhere.
}

void SharedLeaves::AddHeldUplinkOf(absl::string_view node) {
  any_job_ = true;
  if (const SwitchId id = fabric_.FindSwitch(node); id != kNone) shared_[id] = true;
}

bool SharedLeaves::IsClear(PortId src, PortId dst) const {
  if (!any_job_ || !MayHaveUplinks(fabric_.spec())) return true;
  const int hops = fabric_.UplinkHops(src, dst);
  if (hops == 0) return true;
  const Port& from = fabric_.port(src);
  const Port& to = fabric_.port(dst);
  if (hops == kNone) return from.plane < 0 && from.plane == to.plane;
  return IsClearBetweenLeaves(from.leaf, to.leaf);
}

bool SharedLeaves::IsClearBetweenLeaves(SwitchId from, SwitchId to) const {
  if (!any_job_ || from == to) return true;
  const int hops = fabric_.Distance(from, to);
  return hops != kNone && hops <= kWithinPod && !shared_[from] && !shared_[to];
}

void SharedLeaves::MarkIslands(const Surveys& surveys, v1::FabricSpec& spec) const {
  if (!any_job_ || !MayHaveUplinks(fabric_.spec())) return;
  const auto place_of = [&](PortId id) {
    const SwitchId leaf = fabric_.port(id).leaf;
    if (leaf == kNone) {
      const std::string heard = HeardLeaf(fabric_, surveys, id);
      return heard.empty() ? absl::StrCat("port ", id) : absl::StrCat("heard ", heard);
    }
    if (shared_[leaf]) return absl::StrCat("leaf ", leaf);
    SwitchId first = 0;
    while (shared_[first] || fabric_.node(first).tier != 0 ||
           fabric_.Distance(first, leaf) == kNone || fabric_.Distance(first, leaf) > kWithinPod)
      ++first;
    return absl::StrCat("pod ", first);
  };
  std::map<std::pair<int, std::string>, uint32_t> islands;
  PortId id = 0;
  for (v1::HostSpec& host : *spec.mutable_hosts()) {
    for (v1::PortSpec& port : *host.mutable_ports()) {
      port.set_island(
          islands.emplace(std::pair(fabric_.port(id).plane, place_of(id)), islands.size() + 1)
              .first->second);
      ++id;
    }
  }
}

Cables SharedLeaves::Exposed(const Scope& scope) const {
  Cables exposed;
  if (!any_job_) return exposed;
  for (UplinkId id = 0; id < std::ssize(fabric_.uplinks()); ++id) {
    const SwitchId lower = fabric_.uplinks()[id].lower;
    if (shared_[lower] || fabric_.node(lower).tier > 0) exposed.uplinks.insert(id);
  }
  const std::vector<PortId> ports = scope.AllPorts();
  for (const PortId port : ports) {
    const SwitchId leaf = fabric_.port(port).leaf;
    const std::vector<PortId>& near = leaf == kNone ? ports : fabric_.node(leaf).ports;
    const bool has_mate = std::ranges::any_of(near, [&](PortId other) {
      return scope.Includes(other) && fabric_.CanReach(port, other) && IsClear(port, other);
    });
    // On an island it was tested with nothing but clear partners, or not at all.
    if (!has_mate && fabric_.port(port).plane >= 0) exposed.ports.insert(port);
  }
  return exposed;
}

}  // namespace railcheck
