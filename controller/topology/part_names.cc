#include "controller/topology/part_names.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/host_list.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace railcheck {
namespace {

constexpr uint32_t kMostGpus = 256;

// Unlike a vector, which is empty for an empty view, a pair always has both.
using Halves = std::pair<absl::string_view, absl::string_view>;

std::string WithRack(absl::string_view place, absl::string_view rack) {
  return rack.empty() ? std::string{place} : absl::StrCat(place, " (rack ", rack, ")");
}

std::string CableEnd(const Fabric& fabric, const v1::CableSpec::End& end) {
  const HostId host = fabric.FindHost(end.node());
  return WithRack(
      absl::StrCat(end.node(), " ", end.port()),
      host != kNone ? fabric.host(host).rack : fabric.node(fabric.FindSwitch(end.node())).rack);
}

std::string CablePlace(const Fabric& fabric, int index) {
  const v1::CableSpec& cable = fabric.spec().cables(index);
  return absl::StrCat(CableEnd(fabric, cable.a()), " <-> ", CableEnd(fabric, cable.z()),
                      cable.type().empty() ? "" : ", ", cable.type(),
                      cable.label().empty() ? "" : ", label ", cable.label());
}

std::string FarEndByLldp(const Port& port, int member) {
  std::vector<std::string> ends = port.neighbours;
  if (member != kNone && member < std::ssize(ends)) ends = {port.neighbours[member]};
  std::erase(ends, "");
  return ends.empty() ? "a far end that neither a cabling file nor LLDP names"
                      : absl::StrCat(absl::StrJoin(ends, " and "), " (by LLDP)");
}

std::string BareName(const Fabric& fabric, const Part& part) {
  switch (part.kind) {
    case Part::Kind::kPort:
      return PortName(fabric, part.index) +
             (part.member == kNone ? "" : absl::StrCat(".", part.member));
    case Part::Kind::kUplink: {
      const Uplink& uplink = fabric.uplinks()[part.index];
      return absl::StrCat(fabric.node(uplink.lower).name, "/", uplink.lower_port);
    }
    case Part::Kind::kHost:
      return fabric.host(part.index).name;
    case Part::Kind::kGpu:
      return absl::StrCat(fabric.host(part.index).name, "/", part.member);
    case Part::Kind::kUplinkGroup:
    case Part::Kind::kSwitch:
      return fabric.node(part.index).name;
    case Part::Kind::kRail:
      break;
  }
  return absl::StrCat(part.index);
}

struct Wording {
  const char* name_prefix;
  const char* phrase_prefix;
};

Wording WordingOf(Part::Kind kind) {
  constexpr Wording kWordings[] = {
      {"port:", ""},      {"uplink:", "uplink "}, {"switch:", "the uplink group of "},
      {"host:", "host "}, {"switch:", "switch "}, {"rail:", "rail "},
      {"gpu:", "GPU "}};
  return kWordings[static_cast<int>(kind)];
}

// `rail` is "3", or "3.1" for a member of a bond.
std::optional<Part> FindPortPart(const Fabric& fabric, absl::string_view host_name,
                                 absl::string_view rail) {
  const Halves numbers = absl::StrSplit(rail, absl::MaxSplits('.', 1));
  const HostId host = fabric.FindHost(host_name);
  int number = 0;
  if (host == kNone || !absl::SimpleAtoi(numbers.first, &number)) return std::nullopt;
  Part part = Part::Port(fabric.FindPort(host, number));
  if (part.index == kNone) return std::nullopt;
  if (numbers.first == rail) return part;
  const int members = fabric.port(part.index).members;
  if (members == 1 || !absl::SimpleAtoi(numbers.second, &part.member) || part.member < 0 ||
      part.member >= members)
    return std::nullopt;
  return part;
}

std::optional<Part> FindUplink(const Fabric& fabric, absl::string_view node,
                               absl::string_view port) {
  const SwitchId id = fabric.FindSwitch(node);
  if (id == kNone) return std::nullopt;
  for (const LinkId link : fabric.node(id).links_out) {
    const Uplink& uplink = fabric.uplinks()[fabric.PartOf(link).index];
    if ((uplink.lower == id ? uplink.lower_port : uplink.upper_port) == port) {
      return fabric.PartOf(link);
    }
  }
  return std::nullopt;
}

}  // namespace

std::string PortName(const Fabric& fabric, PortId port) {
  return absl::StrCat(fabric.host(fabric.port(port).host).name, "/", fabric.port(port).rail);
}

std::string PartName(const Fabric& fabric, const Part& part) {
  return absl::StrCat(WordingOf(part.kind).name_prefix, BareName(fabric, part));
}

std::string PartPhrase(const Fabric& fabric, const Part& part) {
  return absl::StrCat(WordingOf(part.kind).phrase_prefix, BareName(fabric, part));
}

std::string PartPlace(const Fabric& fabric, const Part& part) {
  switch (part.kind) {
    case Part::Kind::kPort: {
      const Port& port = fabric.port(part.index);

      std::vector<std::string> cables;
      for (const int cable : port.cables) {
        if (fabric.spec().cables(cable).a().port() ==
            absl::StrCat("rail", port.rail, ".", part.member))
          return CablePlace(fabric, cable);
        cables.push_back(CablePlace(fabric, cable));
      }
      if (!cables.empty()) return absl::StrJoin(cables, "; ");
      return absl::StrCat(fabric.host(port.host).name, " ", port.selector, " <-> ",
                          FarEndByLldp(port, part.member));
    }
    case Part::Kind::kUplink:
      return CablePlace(fabric, fabric.uplinks()[part.index].cable);
    case Part::Kind::kGpu:
      return WithRack(absl::StrCat(fabric.host(part.index).name, " GPU ", part.member),
                      fabric.host(part.index).rack);
    case Part::Kind::kHost:
      return WithRack(BareName(fabric, part), fabric.host(part.index).rack);
    case Part::Kind::kUplinkGroup:
    case Part::Kind::kSwitch:
      return WithRack(BareName(fabric, part), fabric.node(part.index).rack);
    case Part::Kind::kRail:
      break;
  }
  return PartPhrase(fabric, part);
}

void Cables::Add(const Fabric& fabric, absl::string_view part) {
  if (const std::optional<Part> found = FindWholePart(fabric, part)) Add(fabric, *found);
}

bool Cables::Overlaps(const Cables& other) const {
  const auto meet = [](const std::set<int>& a, const std::set<int>& b) {
    return std::ranges::any_of(a, [&](int id) { return b.contains(id); });
  };
  return meet(ports, other.ports) || meet(uplinks, other.uplinks);
}

std::vector<Part> Cables::Parts() const {
  std::vector<Part> parts;
  parts.reserve(ports.size() + uplinks.size());
  for (const PortId port : ports) parts.push_back(Part::Port(port));
  for (const UplinkId uplink : uplinks) parts.push_back(Part::Uplink(uplink));
  return parts;
}

Cables CablesOf(const Fabric& fabric, const std::vector<Part>& parts) {
  Cables cables;
  for (const Part& part : parts) cables.Add(fabric, part);
  return cables;
}

void Cables::Add(const Fabric& fabric, const Part& part) {
  const int index = part.index;
  switch (part.kind) {
    case Part::Kind::kPort:
      ports.insert(index);
      break;
    case Part::Kind::kUplink:
      uplinks.insert(index);
      break;
    case Part::Kind::kHost:
    case Part::Kind::kGpu:
      ports.insert(fabric.host(index).ports.begin(), fabric.host(index).ports.end());
      break;
    case Part::Kind::kUplinkGroup:
    case Part::Kind::kSwitch:
      ports.insert(fabric.node(index).ports.begin(), fabric.node(index).ports.end());
      for (const LinkId link : fabric.node(index).links_out)
        uplinks.insert(fabric.PartOf(link).index);
      break;
    case Part::Kind::kRail:
      for (PortId port = 0; port < std::ssize(fabric.ports()); ++port) {
        if (fabric.port(port).rail == index) ports.insert(port);
      }
  }
}

std::optional<Part> FindWholePart(const Fabric& fabric, absl::string_view name) {
  const bool is_port = absl::StartsWith(name, "port:");
  return FindPart(fabric, is_port ? name.substr(0, name.find('.', name.find('/'))) : name);
}

absl::StatusOr<std::vector<std::string>> ExpandPartList(const Fabric& fabric,
                                                        absl::string_view list) {
  std::vector<std::string> names;
  for (const absl::string_view item : SplitOutsideBrackets(list, ", \t\r\n")) {
    Halves typed("host", item);
    if (const size_t colon = item.find(':'); colon != absl::string_view::npos)
      typed = Halves(item.substr(0, colon), item.substr(colon + 1));
    const size_t slash = std::min(typed.second.find('/'), typed.second.size());
    ASSIGN_OR_RETURN(const std::vector<std::string> nodes,
                     ExpandHostList(typed.second.substr(0, slash)));
    if (names.size() + nodes.size() > static_cast<size_t>(kMaxHosts))
      return absl::InvalidArgumentError("the list names too many parts; check its ranges");
    for (const std::string& node : nodes) {
      const HostId host = typed.first == "host" || typed.first == "port" || typed.first == "gpu"
                              ? fabric.MatchHost(node)
                              : kNone;
      const std::string name =
          absl::StrCat(typed.first, ":", host == kNone ? node : fabric.host(host).name,
                       typed.second.substr(slash));
      const std::optional<Part> part = FindWholePart(fabric, name);
      names.push_back(part ? PartName(fabric, *part) : name);
    }
  }
  if (names.empty())
    return absl::InvalidArgumentError("name some hosts or parts, as gpu[017-020],switch:leaf003");
  return names;
}

absl::Status NoSuchPart(const Fabric& fabric, absl::string_view name) {
  if (absl::ConsumePrefix(&name, "host:")) return NoSuchHost(fabric, name);
  return absl::InvalidArgumentError(
      absl::StrCat("the fabric has no part ", Quoted(name),
                   "; write it as port:gpu017/3, uplink:leaf005/swp40, switch:leaf003 or rail:3, "
                   "with the names of the cabling file"));
}

std::string PartListText(const std::set<std::string>& names) {
  constexpr size_t kListed = 6;
  std::vector<std::string> hosts;
  std::vector<std::string> items;
  for (const std::string& name : names) {
    if (absl::StartsWith(name, "host:")) {
      hosts.push_back(name.substr(name.find(':') + 1));
    } else {
      items.push_back(name);
    }
  }
  if (!hosts.empty()) items.insert(items.begin(), CompressHostList(hosts));
  const size_t more = items.size() - std::min(items.size(), kListed);
  items.resize(items.size() - more);
  return absl::StrCat(absl::StrJoin(items, ", "),
                      more == 0 ? "" : absl::StrCat(" and ", more, " more"));
}

std::vector<PortId> PortsAt(const Fabric& fabric, SwitchId node) {
  std::vector<PortId> ports;
  for (const Host& host : fabric.hosts()) {
    if (std::ranges::count(host.leaves, node) == 0) continue;
    for (const PortId port : host.ports) {
      const SwitchId leaf = fabric.port(port).leaf;
      if (leaf == node || leaf == kNone) ports.push_back(port);
    }
  }
  return ports;
}

bool IsLearnedName(absl::string_view part) {
  if (!absl::ConsumePrefix(&part, "uplink:") && !absl::ConsumePrefix(&part, "switch:"))
    return false;
  const absl::string_view last = part.substr(part.find('/') + 1);
  return absl::StartsWith(last, kAnswersAt) || absl::StartsWith(last, kUnanswered);
}

SwitchId SwitchBelow(const Fabric& fabric, absl::string_view learned) {
  if (!absl::ConsumePrefix(&learned, "uplink:")) return kNone;
  return fabric.FindSwitch(learned.substr(0, learned.find('/')));
}

std::vector<Part> UplinksNamedBy(const Fabric& fabric, absl::string_view learned) {
  const SwitchId below = SwitchBelow(fabric, learned);
  std::vector<Part> uplinks;
  for (UplinkId id = 0; id < std::ssize(fabric.uplinks()); ++id) {
    if (below == kNone || fabric.uplinks()[id].lower == below) uplinks.push_back(Part::Uplink(id));
  }
  return uplinks;
}

HostId HostOf(const Fabric& fabric, const Part& part) {
  if (part.kind == Part::Kind::kPort) return fabric.port(part.index).host;
  return part.kind == Part::Kind::kHost || part.kind == Part::Kind::kGpu ? part.index : kNone;
}

absl::Status NoSuchHost(const Fabric& fabric, absl::string_view name) {
  std::vector<std::string> names;
  names.reserve(fabric.hosts().size());
  for (const Host& known : fabric.hosts()) names.push_back(known.name);
  return absl::InvalidArgumentError(
      absl::StrCat("the fabric file has no host ", Quoted(name), DidYouMean(name, names)));
}

std::string HostList(const Fabric& fabric, const std::vector<HostId>& hosts) {
  std::vector<std::string> names;
  names.reserve(hosts.size());
  for (const HostId host : hosts) names.push_back(fabric.host(host).name);
  return CompressHostList(names);
}

std::optional<Part> FindPart(const Fabric& fabric, absl::string_view name) {
  const Halves typed = absl::StrSplit(name, absl::MaxSplits(':', 1));
  const Halves path = absl::StrSplit(typed.second, absl::MaxSplits('/', 1));
  if (typed.first == "uplink") return FindUplink(fabric, path.first, path.second);
  if (typed.first == "port") return FindPortPart(fabric, path.first, path.second);
  Part part;
  int rail = 0;
  if (typed.first == "host") {
    part = Part::Host(fabric.FindHost(typed.second));
  } else if (uint32_t gpu = 0;
             typed.first == "gpu" && absl::SimpleAtoi(path.second, &gpu) && gpu < kMostGpus) {
    part = Part::Gpu(fabric.FindHost(path.first), static_cast<int>(gpu));
  } else if (typed.first == "switch") {
    part = Part::Switch(fabric.FindSwitch(typed.second));
  } else if (typed.first == "rail" && absl::SimpleAtoi(typed.second, &rail)) {
    part = Part::Rail(rail >= 0 && rail < fabric.rail_count() ? rail : kNone);
  }
  return part.index == kNone ? std::nullopt : std::optional(part);
}

std::string Phrases(const Fabric& fabric, const std::vector<Part>& parts, const char* word) {
  constexpr size_t kNamed = 4;
  std::vector<std::string> names;
  for (const Part& part : parts) {
    if (names.size() < kNamed) names.push_back(PartPhrase(fabric, part));
  }
  if (parts.size() > kNamed) names.push_back(absl::StrCat(parts.size() - kNamed, " more"));
  return absl::StrJoin(names, absl::StrCat(" ", word, " "));
}

}  // namespace railcheck
