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
  const char* key;  // Of its one figure, or "".
  const char* example;
};

// In the order of Fault::Kind.
constexpr KindInfo kKinds[] = {{"slow", "factor", "0.5"}, {"loss", "rate", "0.001"},
                               {"blackhole", "", ""},     {"mtu", "bytes", "1500"},
                               {"down", "", ""},          {"delay", "time", "50us"}};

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

void ReadFigure(const YamlMap& map, Fault& fault) {
  const KindInfo& info = kKinds[static_cast<int>(fault.kind)];
  for (const KindInfo& other : kKinds) {
    if (&other != &info && map[other.key].present()) {
      map[other.key].Complain(absl::StrCat("this belongs to a '", other.name,
                                           "' fault; remove it, or write a second fault"));
    }
  }
  if (*info.key == '\0') return;
  const YamlValue figure = map.Required(info.key, info.example);
  if (fault.kind == Fault::Kind::kSlow) fault.factor = figure.Number(0.001, 1).value_or(1);
  if (fault.kind == Fault::Kind::kLoss) fault.rate = figure.Number(0, 1).value_or(0);
  if (fault.kind == Fault::Kind::kMtu) fault.bytes = figure.Integer(68, 65535).value_or(0);
  if (fault.kind == Fault::Kind::kDelay)
    fault.delay =
        figure.Duration(absl::Nanoseconds(1), absl::Seconds(10)).value_or(absl::ZeroDuration());
}

std::optional<Fault> ReadFault(const YamlValue& entry, const Fabric& fabric) {
  const YamlMap map = entry.Map({"part", "fault", "direction", "factor", "rate", "bytes", "time"});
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
  ReadFigure(map, fault);
  return fault;
}

}  // namespace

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
