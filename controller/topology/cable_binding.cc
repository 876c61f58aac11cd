#include "controller/topology/cable_binding.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "controller/config/cable_line.h"
#include "controller/config/rail_name.h"

namespace railcheck {
namespace {

struct HostEnd {
  std::string name;  // In lower case.
  const v1::CableSpec* cable = nullptr;
  int* rail = nullptr;
};

bool HasName(const v1::PortFacts& facts, absl::string_view name) {
  const auto is_named = [&](const v1::WireFacts& wire) {
    return absl::EqualsIgnoreCase(wire.netdev(), name);
  };
  return std::ranges::any_of(facts.wires(), is_named) ||
         absl::EqualsIgnoreCase(facts.device(), name) ||
         absl::EqualsIgnoreCase(facts.netdev(), name) ||
         absl::EqualsIgnoreCase(facts.pci_address(), name) ||
         std::ranges::any_of(facts.other_functions(), [&](const v1::PortFacts& other) {
           return absl::EqualsIgnoreCase(other.device(), name) ||
                  absl::EqualsIgnoreCase(other.netdev(), name) ||
                  absl::EqualsIgnoreCase(other.pci_address(), name);
         });
}

int NamedRail(const v1::HostSpec& host, const v1::Surveyed* survey, absl::string_view name) {
  if (const std::optional<RailName> named = RailNamed(host, name))
    return static_cast<int>(named->rail);
  if (survey == nullptr) return kNone;
  for (const v1::Surveyed::Rail& rail : survey->rails()) {
    if (HasName(rail.facts(), name)) return rail.rail();
  }
  return kNone;
}

bool HasCable(const std::vector<HostEnd>& ends, int rail) {
  return std::ranges::any_of(ends, [&](const HostEnd& end) { return *end.rail == rail; });
}

// Gives the unmatched ends the rails that have no cable yet and that the host could not describe.
void Guess(const v1::HostSpec& host, const v1::Surveyed* survey, const std::vector<HostEnd>& ends) {
  std::vector<const v1::PortSpec*> open;
  for (const v1::PortSpec& port : host.ports()) {
    const auto described = [&](const v1::Surveyed::Rail& rail) {
      return rail.rail() == port.rail() && rail.facts().has_netdev();
    };
    if (HasCable(ends, port.rail())) continue;
    if (survey && std::ranges::any_of(survey->rails(), described)) continue;
    open.push_back(&port);
  }
  for (const bool by_likeness : {true, false}) {
    for (const HostEnd& end : ends) {
      if (*end.rail != kNone) continue;
      const auto match = std::ranges::find_if(open, [&](const v1::PortSpec* port) {
        return !by_likeness || absl::EndsWithIgnoreCase(port->selector(), end.name);
      });
      if (match == open.end()) continue;
      *end.rail = (*match)->rail();
      open.erase(match);
    }
  }
}

void NoteUncabledRails(const v1::HostSpec& host, const std::vector<HostEnd>& ends,
                       std::vector<std::string>& notes) {
  const auto stray =
      std::ranges::find_if(ends, [](const HostEnd& end) { return *end.rail == kNone; });
  if (stray == ends.end()) return;
  for (const v1::PortSpec& port : host.ports()) {
    const int rail = port.rail();
    if (HasCable(ends, rail)) continue;
    notes.push_back(absl::StrFormat(
        "%s/%d has no cable, and %s of the cabling file names '%s', which is none of that "
        "host's rails; write the port's RDMA device, its netdev, or rail%d",
        host.name(), rail, LineOf(*stray->cable).Text(), stray->name, rail));
  }
}

}  // namespace

CableBinding BindCables(const v1::FabricSpec& spec, const Surveys& surveys) {
  CableBinding binding;
  binding.rails.assign(spec.cables_size(), {kNone, kNone});
  absl::flat_hash_map<std::string, std::vector<HostEnd>> ends;
  for (int i = 0; i < spec.cables_size(); ++i) {
    const v1::CableSpec& cable = spec.cables(i);
    ends[cable.a().node()].push_back(
        {absl::AsciiStrToLower(cable.a().port()), &cable, &binding.rails[i].first});
    ends[cable.z().node()].push_back(
        {absl::AsciiStrToLower(cable.z().port()), &cable, &binding.rails[i].second});
  }
  for (const v1::HostSpec& host : spec.hosts()) {
    const auto found = surveys.find(host.name());
    const v1::Surveyed* survey = found == surveys.end() ? nullptr : &found->second;
    const std::vector<HostEnd>& host_ends = ends[host.name()];
    for (const HostEnd& end : host_ends) *end.rail = NamedRail(host, survey, end.name);
    Guess(host, survey, host_ends);
    NoteUncabledRails(host, host_ends, binding.notes);
  }
  return binding;
}

}  // namespace railcheck
