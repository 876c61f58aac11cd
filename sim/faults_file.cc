#include "sim/faults_file.h"

#include <algorithm>
#include <array>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "controller/config/yaml_reader.h"
#include "controller/topology/part_names.h"

namespace railcheck::sim {

namespace {

using Kind = Fault::Kind;

struct Key {
  const char* name = "";
  const char* example = "";
};
constexpr Key kFactor = {"factor", "0.5"};
constexpr Key kAt = {"at", "90s"};
constexpr Key kLength = {"time", "2s"};

struct KindInfo {
  const char* name;
  std::array<Key, 3> keys;  // Of its figures, which are all required.

  bool Takes(absl::string_view key) const {
    return std::any_of(keys.begin(), keys.end(), [&](const Key& own) { return key == own.name; });
  }
};

// In the order of Fault::Kind.
constexpr KindInfo kKinds[] = {{"slow", {kFactor}},
                               {"loss", {Key{"rate", "0.001"}}},
                               {"blackhole"},
                               {"mtu", {Key{"bytes", "1500"}}},
                               {"down"},
                               {"delay", {Key{"time", "50us"}}},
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
                               {"swap", {Key{"with", "\"port:gpu018/3\""}}},
                               {"missing_gpu"},
                               {"no_gpudirect"},
                               {"shared_subnet"},
                               {"low_memlock"},
                               {"slow_frontend", {kFactor}},
                               {"shared_nic"},
                               {"outage", {kAt, kLength}},
                               {"dip", {kAt, kLength, kFactor}},
                               {"overheat", {kAt, kLength}},
                               {"late_ecn"},
                               {"polarised"},
                               {"leak"},
                               {"slow_gpu", {kFactor}},
                               {"slow_arp", {kLength}},
                               {"silent"},
                               {"slow_pair", {Key{"with", "\"port:gpu018/3\""}, kFactor}},
                               {"pause_storm"},
                               {"busy"},
                               {"unreadable"},
                               {"slow_copy", {kFactor}},
                               {"slow_nvlink", {kFactor}},
                               {"nvlink_down"},
                               {"nvlink_errors"},
                               {"gpu_ecc"},
                               {"gpu_in_use"},
                               {"no_nccl"},
                               {"nccl_version"},
                               {"nccl_sockets"},
                               {"nccl_no_gpudirect"},
                               {"slow_nccl", {kFactor}},
                               {"nccl_hang"},
                               {"nccl_corrupt"},
                               {"slow_storage", {kFactor}},
                               {"storage_hang"},
                               {"storage_corrupt"},
                               {"not_mounted"},
                               {"nccl_unused_rail"}};
static_assert(std::size(kKinds) == static_cast<size_t>(Kind::kNcclUnusedRail) + 1);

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
    fix =
        "; write port:HOST/RAIL, uplink:SWITCH/PORT, host:HOST, switch:SWITCH or rail:N, or "
        "gpu:HOST/N";
  value.Complain(absl::StrCat("the fabric has no part ", Quoted(*name), fix));
  return std::nullopt;
}

// Returns what a fault needs and the fabric file lacks, or "".
std::string Lack(const Fabric& fabric, Kind kind) {
  if ((kind == Kind::kSlowFrontend || kind == Kind::kSharedNic) && !fabric.spec().has_frontend())
    return "the fabric has no frontend; add 'frontend' to the fabric file";
  if (kind >= Kind::kSlowStorage && kind <= Kind::kNotMounted && fabric.spec().storage().empty())
    return "the fabric has no storage; add 'storage' to the fabric file";
  if (kind == Kind::kLeak && fabric.spec().tenants().empty())
    return "the fabric has no tenants; add 'tenants' to the fabric file";
  if (kind == Kind::kPolarised && fabric.spec().adaptive_routing())
    return "adaptive routing has no hash; set 'load_balancing: ecmp' in the fabric file";
  return "";
}

// Returns what is wrong with the part of a fault of NICs or leaves, or "".
std::string PartMisfit(const Fabric& fabric, const Fault& fault) {
  const Part& part = fault.part;
  const bool is_leaf = part.kind == Part::Kind::kSwitch && fabric.node(part.index).tier == 0;
  const bool is_nic =
      part.kind != Part::Kind::kUplink && part.kind != Part::Kind::kSwitch && part.member == kNone;
  if (fault.kind == Kind::kLateEcn || fault.kind == Kind::kPolarised)
    return is_leaf ? "" : "this fault is a leaf's; write switch:LEAF";
  const bool is_switch = part.kind == Part::Kind::kSwitch;
  if (fault.kind == Kind::kUnreadable)
    return is_switch ? "" : "this fault is a switch's; write switch:SWITCH";
  const bool is_of_cables = fault.kind == Kind::kFlap || fault.kind == Kind::kCrcErrors ||
                            fault.kind == Kind::kDimOptic || fault.kind == Kind::kHotOptic;
  if (is_nic || (is_switch && fault.kind == Kind::kOldFirmware) ||
      (part.kind == Part::Kind::kUplink && is_of_cables))
    return "";
  if (fault.kind == Kind::kNoPfc || fault.kind == Kind::kNoEcn || fault.kind == Kind::kLeak) {
    return is_leaf ? ""
                   : "this fault is a NIC's or a leaf's; write port:HOST/RAIL, host:HOST, rail:N "
                     "or switch:LEAF";
  }
  return "this fault is a NIC's; write port:HOST/RAIL, host:HOST or rail:N";
}

// Returns what is wrong with the parts of a fault that is not of links, or "".
std::string Misfit(const Fabric& fabric, const Fault& fault) {
  if (fault.is_of_a_gpu()) {
    return fault.part.kind == Part::Kind::kGpu &&
                   fault.part.member < std::ssize(fabric.host(fault.part.index).ports)
               ? ""
               : "this fault is a GPU's; write gpu:HOST/N, from 0. A simulated host has one for "
                 "each of its rails";
  }
  if (fault.part.kind == Part::Kind::kGpu)
    return "a GPU cannot have this fault; write host:HOST or port:HOST/RAIL";
  if (fault.kind == Kind::kNcclUnusedRail)
    return fault.part.kind == Part::Kind::kPort && fault.part.member == kNone
               ? ""
               : "this fault is a port's; write port:HOST/RAIL";
  if (fault.is_of_a_host())
    return fault.part.kind == Part::Kind::kHost ? "" : "this fault is a host's; write host:HOST";
  if (fault.kind == Kind::kSlowPair) {
    const auto is_port = [](const Part& part) {
      return part.kind == Part::Kind::kPort && part.member == kNone;
    };
    const bool fits = fault.with.index == kNone ||  // That has been reported.
                      (is_port(fault.part) && is_port(fault.with) &&
                       fabric.CanReach(fault.part.index, fault.with.index));
    return fits ? "" : "a slow pair is two ports of different hosts that reach each other";
  }
  if (fault.kind != Kind::kSwap) return PartMisfit(fabric, fault);
  for (const Part& part : {fault.part, fault.with}) {
    if (part.index == kNone) return "";  // That has been reported.
    if (fault.part.kind == Part::Kind::kUplink && fault.with.kind == Part::Kind::kUplink) continue;
    if (part.kind != Part::Kind::kPort || fabric.port(part.index).peer != kNone ||
        std::ssize(fabric.port(part.index).cables) <= std::max(part.member, 0))
      return "a swap takes two ports that the cabling file joins to switches, or two uplinks";
  }
  return fault.part == fault.with ? "a swap takes two different cables" : "";
}

void ReadFigure(const YamlValue& figure, absl::string_view key, const Fabric& fabric,
                Fault& fault) {
  constexpr absl::Duration kLongestRun = absl::Hours(30 * 24);
  const auto time = [&](absl::Duration least, absl::Duration most) {
    return figure.Duration(least, most).value_or(absl::ZeroDuration());
  };
  if (key == "with") fault.with = ReadPart(figure, fabric).value_or(Part());
  if (key == "factor") fault.factor = figure.Number(0.001, 1).value_or(1);
  if (key == "rate") fault.rate = figure.Number(0, 1).value_or(0);
  if (key == "bytes") fault.bytes = figure.Integer(68, 65535).value_or(0);
  if (key == "at") fault.at = time(absl::ZeroDuration(), kLongestRun);
  if (key != "time") return;
  if (fault.comes_and_goes()) {
    fault.length = time(absl::Milliseconds(1), kLongestRun);
  } else {
    fault.delay = time(absl::Nanoseconds(1), absl::Seconds(10));
  }
}

void ReadFigures(const YamlMap& map, const Fabric& fabric, Fault& fault) {
  const KindInfo& info = kKinds[static_cast<int>(fault.kind)];
  for (const char* key : {"factor", "rate", "bytes", "time", "with", "at"}) {
    if (info.Takes(key) || !map[key].present()) continue;
    std::vector<std::string> owners;
    for (const KindInfo& other : kKinds) {
      if (other.Takes(key)) owners.push_back(Quoted(other.name));
    }
    map[key].Complain(absl::StrCat("this belongs to ", owners[0] == "'outage'" ? "an " : "a ",
                                   absl::StrJoin(owners, " or "),
                                   " fault; remove it, or write a second fault"));
  }
  for (const Key& key : info.keys) {
    if (*key.name != '\0') ReadFigure(map.Required(key.name, key.example), key.name, fabric, fault);
  }
}

std::optional<Fault> ReadFault(const YamlValue& entry, const Fabric& fabric) {
  const YamlMap map =
      entry.Map({"part", "fault", "direction", "factor", "rate", "bytes", "time", "with", "at"});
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
  if (part->kind == Part::Kind::kSwitch && fault.is_of_links() &&
      fault.direction != Fault::Direction::kBoth) {
    map["direction"].Complain(
        "a switch's fault acts on all that it sends; remove this, or name its links");
  }
  ReadFigures(map, fabric, fault);
  if (fault.is_of_links() && part->kind != Part::Kind::kGpu) return fault;
  if (const std::string lack = Lack(fabric, fault.kind); !lack.empty()) map["fault"].Complain(lack);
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
