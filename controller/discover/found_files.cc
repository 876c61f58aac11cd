// Every name in a layout is a host name, a selector or PlainText, so none holds a quotation mark, a
// backslash, a delimiter or the start of a formula.
#include "controller/discover/found_files.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/host_list.h"
#include "common/text.h"
#include "controller/model/switch_access.h"

namespace railcheck {
namespace {

constexpr size_t kLineWidth = 100;

std::string InQuotes(const std::string& text) { return absl::StrCat("\"", text, "\""); }

std::string Bullet(const std::string& note) {
  std::string lines;
  std::string line = "# -";
  for (const absl::string_view word : absl::StrSplit(note, ' ', absl::SkipEmpty())) {
    if (line.size() + 1 + word.size() > kLineWidth) {
      absl::StrAppend(&lines, line, "\n");
      line = "#  ";
    }
    absl::StrAppend(&line, " ", word);
  }
  return absl::StrCat(lines, line, "\n");
}

std::string HostsOf(const Layout& layout, const FoundModel& model) {
  return CompressHostList(layout.NamesOf(model.hosts));
}

std::string RailsOf(const FoundModel& model) {
  const auto item = [](std::string* text, const std::string& selector) {
    text->append(selector.empty() ? "~" : InQuotes(selector));
  };
  return absl::StrCat("[", absl::StrJoin(model.selectors, ", ", item), "]");
}

std::string SpeedOf(const FoundModel& model) { return absl::StrFormat("%gG", model.gbps); }

std::string HostKeys(const Layout& layout) {
  std::vector<std::string> hosts;
  hosts.reserve(layout.hosts.size());
  for (const FoundHost& host : layout.hosts) hosts.push_back(host.name);
  for (const auto& [reason, names] : layout.excluded)
    hosts.insert(hosts.end(), names.begin(), names.end());
  const auto remark = [](const FoundModel& model) {
    return model.server.empty() ? "" : absl::StrCat("  # ", model.server);
  };
  const FoundModel& usual = layout.models.front();
  std::string text =
      absl::StrCat("hosts: ", InQuotes(CompressHostList(hosts)), "\nrails: ", RailsOf(usual),
                   remark(usual), "\nlink_speed: ", SpeedOf(usual), "\n");
  if (layout.models.size() > 1) text += "groups:\n";
  for (size_t i = 1; i < layout.models.size(); ++i) {
    const FoundModel& model = layout.models[i];
    absl::StrAppend(&text, "  - hosts: ", InQuotes(HostsOf(layout, model)), remark(model),
                    "\n    rails: ", RailsOf(model), "\n    link_speed: ", SpeedOf(model), "\n");
  }
  if (!layout.excluded.empty()) text += "exclude:\n";
  for (const auto& [reason, names] : layout.excluded) {
    absl::StrAppend(&text, "  - {hosts: ", InQuotes(CompressHostList(names)),
                    ", reason: ", InQuotes(reason), "}\n");
  }
  return text;
}

std::string PlanesKey(const Layout& layout, bool needs_key) {
  std::map<int, std::vector<int>> planes;
  for (int rail = 0; rail < std::ssize(layout.plane_of_rail); ++rail)
    planes[layout.plane_of_rail[rail]].push_back(rail);
  // Without the key, leaves whose uplinks were not found would be taken for planes.
  if (layout.plane_of_rail.size() < 2 || (planes.size() < 2 && !needs_key)) return "";
  const auto item = [](std::string* text, const auto& plane) {
    absl::StrAppend(text, "[", absl::StrJoin(plane.second, ", "), "]");
  };
  return absl::StrCat("planes: [", absl::StrJoin(planes, ", ", item), "]\n");
}

std::string ExpectKey(const Layout& layout) {
  if (layout.firmware.empty()) return "";
  return absl::StrCat("expect:\n  firmware: [\"", absl::StrJoin(layout.firmware, "\", \""),
                      "\"]  # As found. Write what was agreed.\n");
}

std::string FabricFile(const Layout& layout, const FoundUplinks& uplinks) {
  std::string text =
      "# Written by `railcheck discover`. This is the fabric as it was found, not as it was "
      "designed.\n";
  for (const std::string& note : layout.notes) text += Bullet(note);
  absl::StrAppend(&text, "\n", HostKeys(layout), PlanesKey(layout, layout.leaves.size() > 1),
                  ExpectKey(layout));
  if (layout.direct) return text + "topology: direct\n";
  absl::StrAppend(&text, layout.cabled ? "" : "# ", "cabling: ", kFoundCablingFile, "\n");
  if (uplinks.gbps > 0) absl::StrAppendFormat(&text, "uplink_speed: %gG\n", uplinks.gbps);
  if (uplinks.adaptive) text += "load_balancing: adaptive\n";
  if (!uplinks.loopbacks.empty()) text += "switches:\n";
  for (const v1::SwitchAddress& node : uplinks.loopbacks)
    absl::StrAppend(&text, "  ", InQuotes(node.name()), ": ", InQuotes(node.ip()), "\n");
  return text;
}

// Its comments hold no delimiter, so that a spreadsheet keeps each in one cell.
std::string CablingFile(const Layout& layout, const FoundUplinks& uplinks) {
  std::string text = absl::StrCat(
      "# Written by `railcheck discover`. The notes in ", kFoundFabricFile, " apply.\n",
      "# Rows without a type are as LLDP gave them.\n"
      "# guessed: LLDP was silent. The leaf is a guess and its port is unknown.\n"
      "# traced: inferred from traced paths. Port names and names that start with traced- are made "
      "up.\n"
      "a_node,a_port,a_ip,z_node,z_port,z_ip,type\n");
  for (const FoundPort& port : layout.ports) {
    for (size_t i = 0; i < port.cables.size(); ++i) {
      const FoundCable& cable = port.cables[i];
      if (cable.leaf == kNone) continue;
      absl::StrAppend(
          &text, layout.hosts[port.host].name, ",",
          port.cables.size() > 1 ? absl::StrCat("rail", port.rail, ".", i) : port.selector, ",,",
          layout.leaves[cable.leaf], ",", cable.port, ",,", cable.guessed ? "guessed" : "", "\n");
    }
  }
  for (const v1::CableSpec& cable : uplinks.cables) {
    for (const v1::CableSpec::End* end : {&cable.a(), &cable.z()})
      absl::StrAppend(&text, end->node(), ",", end->port(), ",", end->ip(), ",");
    absl::StrAppend(&text, cable.type(), "\n");
  }
  return text;
}

std::string CablesSummary(const Layout& layout) {
  if (layout.direct) return "The two hosts are cabled back to back.";
  int heard = 0;
  int all = 0;
  std::set<int> leaves;
  for (const FoundPort& port : layout.ports) {
    for (const FoundCable& cable : port.cables) {
      ++all;
      if (cable.leaf == kNone || cable.guessed) continue;
      ++heard;
      leaves.insert(cable.leaf);
    }
  }
  return absl::StrCat("LLDP gave ", Thousands(heard), " of ", Count(all, "host cable"), ", to ",
                      Count(std::ssize(leaves), "leaf", "leaves"), ".");
}

}  // namespace

v1::Discovered WriteFoundFiles(const Layout& layout, const FoundUplinks& uplinks) {
  v1::Discovered found;
  found.set_fabric_file(FabricFile(layout, uplinks));
  found.set_cabling_file(CablingFile(layout, uplinks));
  for (const FoundModel& model : layout.models) {
    found.add_summary(absl::StrCat(HostsOf(layout, model), ": ", Count(model.RailCount(), "rail"),
                                   " of ", SpeedOf(model), model.server.empty() ? "" : ", ",
                                   model.server));
  }
  found.add_summary(CablesSummary(layout));
  if (!uplinks.cables.empty()) {
    found.add_summary(
        absl::StrCat(uplinks.by_lldp ? "The switches' LLDP gave " : "Traced paths gave ",
                     Count(std::ssize(uplinks.cables), "uplink"), ", and ",
                     Count(uplinks.switches, "switch", "switches"), " above the leaves."));
  }
  for (const std::string& note : layout.notes) found.add_notes(note);
  return found;
}

std::string SwitchAccessKey(const v1::FabricSpec& spec) {
  std::string text = spec.switch_access().empty() ? "" : "switch_access:\n";
  const auto add = [&](const char* key, const std::string& value) {
    if (!value.empty())
      absl::StrAppend(&text, "    ", key, ": '", absl::StrReplaceAll(value, {{"'", "''"}}), "'\n");
  };
  for (const v1::SwitchAccess& access : spec.switch_access()) {
    const bool is_snmp = access.platform() == kSnmp;
    absl::StrAppend(&text, "  - protocol: ", is_snmp ? kSnmp : "gnmi", "\n");
    add("switches", absl::StrJoin(access.switches(), ","));
    add("platform", is_snmp ? "" : access.platform());
    add("address", access.address());
    add("credentials", access.credentials());
    add("ca", access.ca());
    add("server_name", access.server_name());
    add("verify", access.unverified() ? "false" : "");
    add("counter_lag", access.lag_seconds() > 0 ? absl::StrCat(access.lag_seconds(), "s") : "");
  }
  return text;
}

}  // namespace railcheck
