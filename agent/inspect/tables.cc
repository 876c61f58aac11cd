#include "agent/inspect/tables.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "agent/verbs/gid.h"
#include "common/table.h"
#include "common/units.h"

namespace railcheck::agent {
namespace {

using Rows = std::vector<TableRow>;

// `text` if the fact is there, and otherwise whether `owner` says that it is unknown.
template <typename Owner>
std::string Cell(const Owner& owner, absl::string_view fact, bool there, const std::string& text) {
  if (there) return text;
  const auto names_it = [&](const v1::Unknown& unknown) { return unknown.fact() == fact; };
  return std::any_of(owner.unknowns().begin(), owner.unknowns().end(), names_it) ? "?" : "-";
}

std::string OrDash(const std::string& text) { return text.empty() ? "-" : text; }

std::string Figure(bool known, double value) { return known ? absl::StrFormat("%g", value) : "?"; }

std::string Name(const v1::PortFacts& port) {
  return port.port() == 1 ? port.device() : absl::StrCat(port.device(), ":", port.port());
}

// A section with nothing under its headings is left out.
std::string Section(const Rows& rows) { return rows.size() < 2 ? "" : "\n" + FormatTable(rows); }

std::string HostLines(const v1::HostFacts& host) {
  std::map<std::string, int64_t> sysctls(host.sysctls().begin(), host.sysctls().end());
  Rows rows = {{"Model", Cell(host, "model", host.has_model(), host.model())},
               {"Kernel", Cell(host, "kernel", host.has_kernel(), host.kernel())},
               {"rdma-core", Cell(host, "rdma_core", host.has_rdma_core(), host.rdma_core())},
               {"Locked memory",
                Cell(host, "memlock_bytes", host.has_memlock_unlimited(),
                     host.memlock_unlimited() ? "unlimited" : FormatSize(host.memlock_bytes()))},
               {"Sysctls", Cell(host, "sysctls", !sysctls.empty(),
                                absl::StrJoin(sysctls, ", ", absl::PairFormatter("=")))}};
  std::map<std::string, int> gpus;
  for (const v1::Gpu& gpu : host.gpus()) ++gpus[gpu.vendor()];
  rows.push_back({"GPUs", Cell(host, "gpus", !gpus.empty(),
                               absl::StrJoin(gpus, ", ", absl::PairFormatter(" x ")))});
  if (!gpus.empty()) {
    const std::string ways = Cell(host, "gpu_direct", !host.gpu_direct().empty(),
                                  absl::StrJoin(host.gpu_direct(), ", "));
    rows.push_back({"GPUDirect", ways == "-" ? "unavailable" : ways});
  }
  return FormatTable(rows);
}

void AddLinkRow(const v1::PortFacts& port, Rows& rows) {
  rows.push_back(
      {Name(port), Cell(port, "wires", port.has_netdev(), port.netdev()),
       Cell(port, "link_layer", port.has_link_layer(), port.link_layer()),
       Cell(port, "state", port.has_state(), port.state()),
       Cell(port, "speed_gbps", port.has_speed_gbps(), FormatRate(port.speed_gbps() * 1e9)),
       Cell(port, "active_mtu", port.has_active_mtu(), absl::StrCat(port.active_mtu())),
       Cell(port, "firmware", port.has_firmware(), port.firmware()),
       Cell(port, "board_id", port.has_board_id(), port.board_id()),
       Cell(port, "driver_version", port.has_driver() || port.has_driver_version(),
            absl::StrCat(port.has_driver() ? port.driver() : "?", " ",
                         port.has_driver_version() ? port.driver_version() : "?"))});
}

void AddIpRow(const v1::PortFacts& port, Rows& rows) {
  if (!port.has_ip()) return;
  const v1::IpFacts& ip = port.ip();
  rows.push_back(
      {Name(port), ip.netdev(), Figure(ip.has_mtu(), ip.mtu()),
       Cell(port, "addresses", !ip.addresses().empty(), absl::StrJoin(ip.addresses(), " ")),
       Cell(port, "gid_index", !port.gids().empty(),
            port.gids().empty()
                ? ""
                : absl::StrCat(port.gid_index(), ": ", FormatGid(port.gids(0).address()))),
       absl::StrCat(Figure(ip.has_arp_ignore(), ip.arp_ignore()), "/",
                    Figure(ip.has_arp_announce(), ip.arp_announce()), "/",
                    Figure(ip.has_arp_filter(), ip.arp_filter())),
       Cell(port, "source_routed", ip.has_source_routed(), ip.source_routed() ? "yes" : "no"),
       !port.has_default_route() ? "?" : (port.default_route() ? "yes" : "no")});
}

std::string PcieLink(const v1::PciDevice& device) {
  std::string text = absl::StrCat(Figure(device.has_speed_gts(), device.speed_gts()), " GT/s x",
                                  Figure(device.has_width(), device.width()));
  if (device.speed_gts() < device.max_speed_gts() || device.width() < device.max_width()) {
    absl::StrAppend(&text, " of ", Figure(device.has_max_speed_gts(), device.max_speed_gts()),
                    " GT/s x", Figure(device.has_max_width(), device.max_width()));
  }
  return text;
}

// A row for the NIC, and one for each bridge above it, with the GPUs that first meet it there.
void AddPcieRows(const v1::HostFacts& host, const v1::PortFacts& port, Rows& rows) {
  if (!port.has_pcie()) return;
  std::set<std::string> met;
  const auto add = [&](const std::string& name, const std::string& node,
                       const v1::PciDevice& device) {
    std::vector<std::string> gpus;
    for (const v1::Gpu& gpu : host.gpus()) {
      const bool below = std::count(gpu.bridges().begin(), gpu.bridges().end(), device.address());
      if (below && met.insert(gpu.pci_address()).second) gpus.push_back(gpu.pci_address());
    }
    const bool is_nic = &device == &port.pcie();
    rows.push_back(
        {name, node, device.address(), PcieLink(device),
         is_nic ? "-"
                : Cell(port, "acs_redirect", device.has_acs_redirect(),
                       device.acs_redirect() ? "on" : "off"),
         Cell(port, "aer_correctable", device.has_aer_correctable(),
              absl::StrCat(device.aer_correctable(), "/",
                           Figure(device.has_aer_uncorrectable(), device.aer_uncorrectable()))),
         OrDash(absl::StrJoin(gpus, " "))});
  };
  add(Name(port) + (port.has_physical_function() ? " (VF)" : ""),
      port.has_numa_node() ? absl::StrCat(port.numa_node()) : "-", port.pcie());
  for (const v1::PciDevice& bridge : port.pcie().bridges()) add("", "", bridge);
  for (const v1::PortFacts& other : port.other_functions()) AddPcieRows(host, other, rows);
}

std::string NeighbourText(const v1::WireFacts& wire) {
  if (!wire.has_neighbour()) {
    return Cell(wire, "neighbour", wire.has_lldp_listened_seconds(),
                absl::StrFormat("none heard in %.0f s", wire.lldp_listened_seconds()));
  }
  const v1::Neighbour& far = wire.neighbour();
  const bool described = !far.port_id_is_name() && !far.port_description().empty();
  return absl::StrCat(far.system_name().empty() ? far.chassis_id() : far.system_name(), " ",
                      described ? far.port_description() : far.port_id());
}

void AddCableRow(const v1::PortFacts& port, const v1::WireFacts& wire, Rows& rows) {
  const v1::Module& module = wire.module();
  const std::string name = wire.netdev() + (wire.has_up() && !wire.up() ? " (down)" : "");
  rows.push_back(
      {Name(port), name, Figure(wire.has_link_downs(), wire.link_downs()), NeighbourText(wire),
       Cell(wire, "module", wire.has_module(),
            absl::StrCat(
                module.vendor(), " ", module.part(), " ", module.serial(), " (", module.standard(),
                module.state().empty() || module.state() == "ready" ? "" : ", " + module.state(),
                module.copper() ? ", copper)" : ")"))});
}

std::string Range(bool known, const v1::Module::Thresholds& limits) {
  return known ? absl::StrFormat(" (%.1f to %.1f)", limits.low_warning(), limits.high_warning())
               : "";
}

void AddOpticsRow(const v1::WireFacts& wire, Rows& rows) {
  const v1::Module& module = wire.module();
  if (!module.has_temperature_c() && module.lanes().empty()) return;
  std::vector<std::string> rx;
  std::vector<std::string> tx;
  for (const v1::Module::Lane& lane : module.lanes()) {
    if (lane.has_rx_dbm()) rx.push_back(absl::StrFormat("%.1f", lane.rx_dbm()));
    if (lane.has_tx_dbm()) tx.push_back(absl::StrFormat("%.1f", lane.tx_dbm()));
  }
  rows.push_back({wire.netdev(),
                  Cell(wire, "module", module.has_temperature_c(),
                       absl::StrFormat("%.1f", module.temperature_c())) +
                      Range(module.has_temperature_limits(), module.temperature_limits()),
                  Cell(wire, "module", !rx.empty(), absl::StrJoin(rx, " ")) +
                      Range(module.has_rx_limits(), module.rx_limits()),
                  Cell(wire, "module", !tx.empty(), absl::StrJoin(tx, " ")) +
                      Range(module.has_tx_limits(), module.tx_limits())});
}

// "0-2,5" for those bits of a mask.
std::string Members(uint64_t mask) {
  std::vector<std::string> runs;
  const auto has = [&](int bit) { return bit < 64 && (mask >> bit & 1) != 0; };
  for (int bit = 0; bit < 64; ++bit) {
    if (!has(bit)) continue;
    const int first = bit;
    while (has(bit + 1)) ++bit;
    runs.push_back(first == bit ? absl::StrCat(bit) : absl::StrCat(first, "-", bit));
  }
  return runs.empty() ? "off" : absl::StrJoin(runs, ",");
}

void AddQosRow(const v1::WireFacts& wire, Rows& rows) {
  if (!wire.has_qos()) return;
  const v1::QosFacts& qos = wire.qos();
  std::map<uint32_t, uint64_t> dscps;
  for (const auto& entry : qos.priority_of_dscp()) dscps[entry.second] |= 1ULL << entry.first;
  const std::string map = absl::StrJoin(dscps, " ", [](std::string* out, const auto& entry) {
    absl::StrAppend(out, Members(entry.second), ":", entry.first);
  });
  rows.push_back(
      {wire.netdev(),
       Cell(wire, "pfc_priorities", qos.has_pfc_priorities(), Members(qos.pfc_priorities())),
       Cell(wire, "ecn_priorities", qos.has_ecn_priorities(), Members(qos.ecn_priorities())),
       Cell(wire, "dcqcn_priorities", qos.has_dcqcn_priorities(), Members(qos.dcqcn_priorities())),
       Cell(wire, "trusts_dscp", qos.has_trusts_dscp(), qos.trusts_dscp() ? "DSCP" : "PCP"),
       Cell(wire, "priority_of_dscp", !map.empty(), map)});
}

void AddCounterRow(const v1::PortFacts& port, Rows& rows) {
  std::map<std::string, uint64_t> sums;
  for (const v1::Counter& counter : port.counters()) sums[counter.name()] += counter.value();
  for (const v1::WireFacts& wire : port.wires()) {
    for (const v1::Counter& counter : wire.counters()) sums[counter.name()] += counter.value();
  }
  if (sums.empty()) return;
  const auto traffic = [&](const std::string& name) {
    return sums.contains(name) ? absl::StrFormat("%.1f GB", sums.at(name) / 1e9) : "?";
  };
  TableRow row = {Name(port), traffic("sent_bytes"), traffic("received_bytes")};
  std::erase_if(sums, [](const auto& sum) {
    return sum.second == 0 || sum.first.starts_with("sent_") || sum.first.starts_with("received_");
  });
  row.push_back(sums.empty() ? "none" : absl::StrJoin(sums, " ", absl::PairFormatter("=")));
  rows.push_back(std::move(row));
}

// Facts that are unknown for one reason share an entry, and so do the ports that share them.
std::string UnknownLines(const Inspection& inspection, bool by_design) {
  std::vector<std::pair<std::string, std::vector<std::string>>> entries;
  const auto add = [&](const std::string& owner, const auto& unknowns) {
    std::map<std::string, std::vector<std::string>> facts;
    for (const v1::Unknown& unknown : unknowns) {
      if (unknown.by_design() != by_design) continue;
      const std::string needs = unknown.privilege().empty() ? "" : "; needs " + unknown.privilege();
      facts[unknown.reason() + needs].push_back(unknown.fact());
    }
    for (const auto& [reason, names] : facts) {
      const std::string text = absl::StrCat(absl::StrJoin(names, ", "), ": ", reason);
      auto entry = std::find_if(entries.begin(), entries.end(),
                                [&](const auto& other) { return other.first == text; });
      if (entry == entries.end()) entry = entries.insert(entry, {text, {}});
      entry->second.push_back(owner);
    }
  };
  add("the host", inspection.host.unknowns());
  for (const v1::PortFacts& port : inspection.ports) {
    add(Name(port), port.unknowns());
    for (const v1::WireFacts& wire : port.wires()) add(wire.netdev(), wire.unknowns());
  }
  std::string text;
  if (!entries.empty()) text = by_design ? "\nTHE HARDWARE CANNOT SHOW\n" : "\nCOULD NOT BE READ\n";
  const std::vector<std::string>* last_owners = nullptr;
  for (const auto& [line, owners] : entries) {
    if (last_owners == nullptr || *last_owners != owners) {
      absl::StrAppend(&text, "Of ", absl::StrJoin(owners, ", "), ":\n");
    }
    absl::StrAppend(&text, "  ", line, "\n");
    last_owners = &owners;
  }
  return text;
}

}  // namespace

std::string FormatTables(const Inspection& inspection) {
  Rows links = {
      {"PORT", "NETDEV", "LAYER", "STATE", "SPEED", "MTU", "FIRMWARE", "BOARD", "DRIVER"}};
  Rows ip = {{"PORT", "NETDEV", "MTU", "ADDRESSES", "GID", "ARP IGNORE/ANNOUNCE/FILTER",
              "SOURCE-ROUTED", "DEFAULT ROUTE"}};
  Rows pcie = {
      {"PORT", "NUMA", "PCI PATH", "LINK", "ACS REDIRECT", "AER CORRECTED/NOT", "GPUS BELOW"}};
  Rows cables = {{"PORT", "CABLE", "LINK DOWNS", "NEIGHBOUR", "MODULE"}};
  Rows optics = {{"CABLE", "DEGREES C (NO WARNING)", "RX DBM BY LANE", "TX DBM BY LANE"}};
  Rows qos = {{"CABLE", "PFC", "ECN", "DCQCN", "TRUST", "DSCP:PRIORITY"}};
  Rows counters = {{"PORT", "SENT", "RECEIVED", "OTHER COUNTERS ABOVE ZERO"}};
  bool hurried = false;
  for (const v1::PortFacts& port : inspection.ports) {
    AddLinkRow(port, links);
    AddIpRow(port, ip);
    AddPcieRows(inspection.host, port, pcie);
    AddCounterRow(port, counters);
    for (const v1::WireFacts& wire : port.wires()) {
      AddCableRow(port, wire, cables);
      AddOpticsRow(wire, optics);
      AddQosRow(wire, qos);
      hurried |= port.state() != "down" && !wire.has_neighbour() &&
                 wire.has_lldp_listened_seconds() && wire.lldp_listened_seconds() < 30;
    }
  }
  return absl::StrCat(
      HostLines(inspection.host), inspection.ports.empty() ? "\nNo RDMA device was found.\n" : "",
      Section(links), Section(ip), Section(pcie), Section(cables),
      hurried ? "Most switches send LLDP every 30 s. To wait for it, add --lldp-wait 35s.\n" : "",
      Section(optics), Section(qos), Section(counters),
      UnknownLines(inspection, /*by_design=*/true) + UnknownLines(inspection, /*by_design=*/false));
}

}  // namespace railcheck::agent
