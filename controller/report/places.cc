#include "controller/report/places.h"

#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "controller/topology/part_names.h"

namespace railcheck {

namespace {

// From a list that has one item for each member of a bond, or else the whole list.
std::string OfMember(const std::string& list, const Port& port, int member) {
  const std::vector<std::string> items = absl::StrSplit(list, ", ");
  return member != kNone && std::ssize(items) == port.members ? items[member] : list;
}

}  // namespace

const v1::Hardware& Places::HardwareAt(PortId port) const {
  const auto found = hardware_.find(PartName(fabric_, Part::Port(port)));
  return found == hardware_.end() ? v1::Hardware::default_instance() : found->second;
}

v1::Repair Places::AtNode(const std::string& node, const std::string& end) const {
  v1::Repair place;
  place.set_a_end(end);
  const auto set = [&](const auto& found) {
    place.set_rack(found.rack);
    place.set_rack_unit(found.rack_unit);
  };
  if (const HostId host = fabric_.FindHost(node); host != kNone) {
    set(fabric_.host(host));
  } else {
    set(fabric_.node(fabric_.FindSwitch(node)));
  }
  return place;
}

std::string Places::SerialAt(const v1::CableSpec::End& end) const {
  const v1::SwitchPort* port = switches_.Find({fabric_.FindSwitch(end.node()), end.port()});
  return port == nullptr ? "" : port->module().serial();
}

// The end at `near` comes first.
void Places::SetCable(int index, const std::string& near, v1::Repair& place) const {
  const v1::CableSpec& cable = fabric_.spec().cables(index);
  const v1::CableSpec::End& a = cable.a().node() == near ? cable.a() : cable.z();
  const v1::CableSpec::End& z = cable.a().node() == near ? cable.z() : cable.a();
  place.MergeFrom(AtNode(a.node(), absl::StrCat(a.node(), " ", a.port())));
  const v1::Repair far = AtNode(z.node(), absl::StrCat(z.node(), " ", z.port()));
  place.set_z_end(far.a_end());
  place.set_z_rack(far.rack());
  place.set_z_rack_unit(far.rack_unit());
  place.set_cable(cable.type());
  place.set_label(cable.label());
  place.set_length(cable.length());
  if (place.serial().empty()) place.set_serial(SerialAt(a));
  place.set_z_serial(SerialAt(z));
}

std::vector<v1::Repair> Places::OfPort(const Part& part) const {
  const Port& port = fabric_.port(part.index);
  const std::string& host = fabric_.host(port.host).name;
  const v1::Hardware& hardware = HardwareAt(part.index);
  v1::Repair place = AtNode(host, absl::StrCat(host, " ", port.selector));
  place.set_z_end(OfMember(hardware.neighbour(), port, part.member));
  place.set_serial(OfMember(hardware.module_serial(), port, part.member));
  std::vector<v1::Repair> places;
  for (const int cable : port.cables) {
    SetCable(cable, host, places.emplace_back(place));
    if (part.member == kNone) continue;
    if (fabric_.spec().cables(cable).a().port() ==
            absl::StrCat("rail", port.rail, ".", part.member) ||
        places.back().z_end() == place.z_end())
      return {places.back()};
  }
  return places.empty() ? std::vector{place} : places;
}

std::vector<v1::Repair> Places::Of(const std::string& part) const {
  const std::optional<Part> found = FindPart(fabric_, part);
  return found ? Of(*found) : std::vector<v1::Repair>(1);
}

std::vector<v1::Repair> Places::Of(const Part& part) const {
  v1::Repair place;
  switch (part.kind) {
    case Part::Kind::kPort:
      return OfPort(part);
    case Part::Kind::kUplink: {
      const Uplink& uplink = fabric_.uplinks()[part.index];
      SetCable(uplink.cable, fabric_.node(uplink.lower).name, place);
      break;
    }
    case Part::Kind::kGpu: {
      const std::string& host = fabric_.host(part.index).name;
      return {AtNode(host, absl::StrCat(host, " GPU ", part.member))};
    }
    case Part::Kind::kHost:
      return {AtNode(fabric_.host(part.index).name, fabric_.host(part.index).name)};
    case Part::Kind::kUplinkGroup:
    case Part::Kind::kSwitch:
      return {AtNode(fabric_.node(part.index).name, fabric_.node(part.index).name)};
    case Part::Kind::kRail:
      place.set_a_end(PartPhrase(fabric_, part));
  }
  return {place};
}

}  // namespace railcheck
