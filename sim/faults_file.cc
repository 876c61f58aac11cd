#include "sim/faults_file.h"

#include <optional>

#include "absl/strings/str_cat.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "controller/fabric/part_names.h"
#include "controller/fabric/yaml_reader.h"

namespace railcheck::sim {

namespace {

struct KindInfo {
  const char* name;
  const char* key = "";  // Of its one figure, or "".
  const char* example = "";
};

// In the order of Fault::Kind.
constexpr KindInfo kKinds[] = {{"slow", "factor", "0.5"},
                               {"loss", "rate", "0.001"},
                               {"blackhole"},
                               {"mtu", "bytes", "1500"},
                               {"down"},
                               {"delay", "time", "50us"},
                               {"old_firmware"},
                               {"narrow_pcie"},
                               {"pcie_errors"},
                               {"acs"},
                               {"no_pfc"},
                               {"wrong_dscp"},
                               {"no_ecn"},
                               {"flap"},
                               {"crc_errors"},
                               {"high_ber"},
                               {"dim_optic"},
                               {"hot_optic"},
                               {"swap", "with", "\"port:gpu018/3\""},
                               {"missing_gpu"},
                               {"no_gpudirect"},
                               {"shared_subnet"},
                               {"low_memlock"}};

std::vector<std::string> PartNames(const Fabric& fabric) {
  std::vector<std::string> names;
  const auto add = [&](Part::Kind kind, size_t count) {
    for (size_t i = 0; i < count; ++i)
      names.push_back(PartName(fabric, {kind, static_cast<int>(i)}));
  };
  add(Part::Kind::kPort, fabric.ports().size());
  add(Part::Kind::kUplink, fabric.uplinks().size());
  add(Part::Kind::kHost, fabric.hosts().size());
  add(Part::Kind::kSwitch, fabric.switches().size());
  add(Part::Kind::kRail, fabric.rail_count());
  return names;
}

std::optional<Part> ReadPart(const YamlValue& value, const Fabric& fabric) {
  const std::optional<std::string> name = value.Text();
  if (!name.has_value()) return std::nullopt;
  const std::optional<Part> part = FindPart(fabric, *name);
  if (part.has_value()) return part;
  std::string fix = DidYouMean(*name, PartNames(fabric));
  if (fabric.switches().empty() && (name->starts_with("uplink:") || name->starts_with("switch:"))) {
    fix = "; switches and uplinks need a cabling file";
  }
  if (fix.empty())
    fix = "; write port:HOST/RAIL, uplink:SWITCH/PORT, host:HOST, switch:SWITCH or rail:N";
  value.Complain(absl::StrCat("the fabric has no part ", Quoted(*name), fix));
  return std::nullopt;
}

// Returns what is wrong with the parts of a fault that shows in facts, or "".
std::string Misfit(const Fabric& fabric, const Fault& fault) {
  if (fault.is_of_a_host())
    return fault.part.kind == Part::Kind::kHost ? "" : "this fault is a host's; write host:HOST";
  if (fault.kind != Fault::Kind::kSwap) {
    const bool of_ports =
        fault.part.kind != Part::Kind::kUplink && fault.part.kind != Part::Kind::kSwitch;
    return of_ports && fault.part.member == kNone
               ? ""
               : "this fault is a NIC's; write port:HOST/RAIL, host:HOST or rail:N";
  }
  for (const Part& part : {fault.part, fault.with}) {
    if (part.index == kNone) return "";  // That has been reported.
    if (part.kind != Part::Kind::kPort || fabric.port(part.index).peer != kNone ||
        std::ssize(fabric.port(part.index).cables) <= std::max(part.member, 0))
      return "a swap takes two ports that the cabling file joins to switches";
  }
  return fault.part == fault.with ? "a swap takes two different ports" : "";
}

void ReadFigure(const YamlMap& map, const Fabric& fabric, Fault& fault) {
  const KindInfo& info = kKinds[static_cast<int>(fault.kind)];
  for (const KindInfo& other : kKinds) {
    if (&other != &info && map[other.key].present()) {
      map[other.key].Complain(absl::StrCat("this belongs to a '", other.name,
                                           "' fault; remove it, or write a second fault"));
    }
  }
  if (*info.key == '\0') return;
  const YamlValue figure = map.Required(info.key, info.example);
  if (fault.kind == Fault::Kind::kSwap) fault.with = ReadPart(figure, fabric).value_or(Part());
  if (fault.kind == Fault::Kind::kSlow) fault.factor = figure.Number(0.001, 1).value_or(1);
  if (fault.kind == Fault::Kind::kLoss) fault.rate = figure.Number(0, 1).value_or(0);
  if (fault.kind == Fault::Kind::kMtu) fault.bytes = figure.Integer(68, 65535).value_or(0);
  if (fault.kind == Fault::Kind::kDelay)
    fault.delay =
        figure.Duration(absl::Nanoseconds(1), absl::Seconds(10)).value_or(absl::ZeroDuration());
}

std::optional<Fault> ReadFault(const YamlValue& entry, const Fabric& fabric) {
  const YamlMap map =
      entry.Map({"part", "fault", "direction", "factor", "rate", "bytes", "time", "with"});
  if (!entry.is_map() && !entry.is_null()) return std::nullopt;
  std::vector<std::string> kinds;
  for (const KindInfo& info : kKinds) kinds.emplace_back(info.name);
  const std::optional<Part> part = ReadPart(map.Required("part", "\"port:gpu017/3\""), fabric);
  const std::optional<int> kind = map.Required("fault", "slow").Choice(kinds);
  if (!part.has_value() || !kind.has_value()) return std::nullopt;
  Fault fault{.part = *part, .kind = static_cast<Fault::Kind>(*kind)};
  fault.direction =
      static_cast<Fault::Direction>(map["direction"].Choice({"both", "up", "down"}).value_or(0));
  if (fault.kind == Fault::Kind::kDown && fault.direction != Fault::Direction::kBoth) {
    map["direction"].Complain(
        "a link is down in both directions; remove this, or use a 'blackhole' fault");
  }
  if (part->kind == Part::Kind::kSwitch && fault.direction != Fault::Direction::kBoth) {
    map["direction"].Complain(
        "a switch's fault acts on all that it sends; remove this, or name its links");
  }
  ReadFigure(map, fabric, fault);
  if (!fault.shows_in_facts()) return fault;
  if (fault.direction != Fault::Direction::kBoth)
    map["direction"].Complain("this fault has no direction; remove the key");
  if (const std::string misfit = Misfit(fabric, fault); !misfit.empty())
    map["part"].Complain(misfit);
  return fault;
}

}  // namespace

const char* FaultName(Fault::Kind kind) { return kKinds[static_cast<int>(kind)].name; }

absl::StatusOr<std::vector<Fault>> LoadFaultsFile(const std::string& path, const Fabric& fabric) {
  ASSIGN_OR_RETURN(const YamlNode root, LoadYamlFile(path));
  Problems problems;
  std::vector<Fault> faults;
  for (const YamlValue& entry : YamlValue(root, path, problems).List()) {
    if (problems.full()) break;
    if (const std::optional<Fault> fault = ReadFault(entry, fabric)) faults.push_back(*fault);
  }
  RETURN_IF_ERROR(problems.ToStatus());
  return faults;
}

}  // namespace railcheck::sim
