#include "sim/host_facts.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace railcheck::sim {
namespace {

using Kind = Fault::Kind;

constexpr int kLanes = 4;
constexpr uint32_t kAllPriorities = 0xff;
constexpr double kPacketBytes = 4096;

// Each rail has a bus of its own: a root port, a switch, and below that the NIC and the GPU.
enum Slot : uint8_t { kRootPort, kSwitchUp, kNicSlot, kGpuSlot, kNic, kGpu };

std::string PciAddress(int rail, Slot slot) {
  return absl::StrFormat("%04x:%02x:00.0", rail, slot);
}

int NumaNode(const Network& network, int rail) { return 2 * rail / network.fabric().rail_count(); }

void AddPcie(const Network& network, PortId id, const PortUse& use, v1::PciDevice& nic) {
  const Port& port = network.fabric().port(id);
  const auto describe = [&](Slot slot, v1::PciDevice& device) {
    device.set_address(PciAddress(port.rail, slot));
    device.set_speed_gts(PcieGts(port.link_bps));
    device.set_max_speed_gts(device.speed_gts());
    device.set_width(slot >= kNicSlot && network.Has(id, Kind::kNarrowPcie) ? 8 : 16);
    device.set_max_width(16);
    device.set_acs_redirect(slot == kRootPort || (slot == kNicSlot && network.Has(id, Kind::kAcs)));
    device.set_aer_correctable(0);
    device.set_aer_uncorrectable(
        slot == kNic && network.Has(id, Kind::kPcieErrors) ? std::ceil(use.seconds) : 0);
  };
  describe(kNic, nic);
  for (const Slot slot : {kNicSlot, kSwitchUp, kRootPort}) describe(slot, *nic.add_bridges());
}

void AddQos(const Network& network, PortId id, v1::QosFacts& facts) {
  const v1::Qos& qos = network.fabric().spec().qos();
  facts.set_pfc_priorities(network.Has(id, Kind::kNoPfc) || !qos.lossless() ? 0
                                                                            : 1U << qos.priority());
  facts.set_trusts_dscp(true);
  (*facts.mutable_priority_of_dscp())[qos.dscp()] =
      network.Has(id, Kind::kWrongDscp) ? (qos.priority() == 0 ? 1 : 0) : qos.priority();
  facts.set_ecn_priorities(network.Has(id, Kind::kNoEcn) ? 0 : kAllPriorities);
  facts.set_dcqcn_priorities(facts.ecn_priorities());
}

bool IsOverheated(const Network& network, WireId wire, const PortUse& use) {
  return std::any_of(network.episodes().begin(), network.episodes().end(),
                     [&](const Episode& episode) {
                       return episode.kind == Kind::kOverheat && episode.Covers(use.run_seconds) &&
                              episode.IsOn(wire);
                     });
}

uint32_t LinkDowns(const Network& network, PortId id, int member, const PortUse& use) {
  const WireId wire = network.SendingWire(id, member);
  uint32_t downs = network.Has(id, Kind::kFlap) ? std::ceil(use.seconds / 10) : 0;
  for (const Episode& episode : network.episodes()) {
    if (episode.kind == Kind::kOutage && !episode.of_a_switch && episode.begin < use.run_seconds &&
        (episode.IsOn(wire) || episode.IsOn(wire ^ 1)))
      ++downs;
  }
  return downs;
}

void AddCounter(const std::string& name, double value, v1::Counter& counter) {
  counter.set_name(name);
  counter.set_value(value);
  counter.set_bits(64);
}

void AddDeviceCounters(const PortCounters& counters, v1::PortFacts& facts) {
  for (const auto& [name, value] : {std::pair("sent_bytes", counters.sent_bytes),
                                    {"received_bytes", counters.received_bytes},
                                    {"sequence_naks", counters.sequence_errors},
                                    {"timeouts", counters.timeouts},
                                    {"out_of_sequence", counters.out_of_sequence},
                                    {"ecn_marked", counters.ecn_marked},
                                    {"cnp_sent", counters.cnp_sent},
                                    {"cnp_handled", counters.cnp_handled}})
    AddCounter(name, value, *facts.add_counters());
}

void AddModule(const Network& network, PortId id, int member, const PortUse& use,
               v1::Module& module) {
  const WireId wire = network.SendingWire(id, member);
  const bool up = !network.wire(wire).down;
  DescribeOptic(module);
  module.set_serial(absl::StrFormat("SIM%06d", id + 1'000'000 * member));
  module.set_temperature_c(network.Has(id, Kind::kHotOptic)   ? 82
                           : IsOverheated(network, wire, use) ? 73
                                                              : 48);
  for (int number = 1; number <= kLanes; ++number) {
    v1::Module::Lane& lane = *module.add_lanes();
    lane.set_lane(number);
    lane.set_tx_dbm(1.5);
    lane.set_rx_dbm(!up ? -40 : number == 2 && network.Has(id, Kind::kDimOptic) ? -11.5 : 0.5);
  }
}

void AddCounters(const Network& network, PortId id, const PortUse& use, v1::WireFacts& wire) {
  const Port& port = network.fabric().port(id);
  const auto add = [&](const std::string& name, double value) {
    AddCounter(name, value, *wire.add_counters());
  };
  const double bits = use.seconds * port.link_bps / port.members;
  const bool noisy = network.Has(id, Kind::kHighBer) || network.Has(id, Kind::kDimOptic);
  // An idle link goes on making symbol errors.
  const double damaged =
      network.Has(id, Kind::kCrcErrors)
          ? kDamagedShare * use.counters.received_bytes / port.members / kPacketBytes
          : 0;
  add("received_bits", bits);
  add("corrected_bits", bits * (noisy ? 8e-5 : 1e-9));
  add("crc_errors", damaged);
  add("symbol_errors",
      network.Has(id, Kind::kCrcErrors) ? kDamagedShare * bits / 8 / kPacketBytes : 0);
  add("discards", use.counters.discards / port.members);
  add("pause_received", use.counters.pause_received / port.members);
  const double storming = network.Has(id, Kind::kPauseStorm) ? use.seconds : 0;
  add("pause_sent", 1e4 * storming);
  add("pause_storms", std::floor(storming));
  add("link_downs", wire.link_downs());
  const uint32_t used = wire.qos().priority_of_dscp().begin()->second;
  for (const uint32_t priority : std::set{used, network.fabric().spec().qos().priority()})
    add(absl::StrCat("sent_bytes_priority_", priority),
        priority == used ? use.counters.sent_bytes / port.members : 0);
}

void AddWire(const Network& network, PortId id, int member, const PortUse& use,
             v1::PortFacts& facts) {
  const Port& port = network.fabric().port(id);
  v1::WireFacts& wire = *facts.add_wires();
  wire.set_netdev(port.members > 1 ? facts.members(member).netdev()
                                   : absl::StrCat("rail", port.rail));
  wire.set_up(!network.wire(network.SendingWire(id, member)).down);
  wire.set_link_downs(LinkDowns(network, id, member, use));
  AddQos(network, id, *wire.mutable_qos());
  AddModule(network, id, member, use, *wire.mutable_module());
  AddCounters(network, id, use, wire);
  wire.set_lldp_listened_seconds(3600);
  if (!wire.up() || port.peer != kNone) return;
  v1::Neighbour& neighbour = *wire.mutable_neighbour();
  const bool cabled = member < std::ssize(port.cables);
  const v1::CableSpec::End& end = (cabled ? network.fabric().spec().cables(port.cables[member])
                                          : v1::CableSpec::default_instance())
                                      .z();
  neighbour.set_system_name(cabled ? end.node() : "switch");
  neighbour.set_port_id(cabled ? end.port() : absl::StrCat("swp", id + 1));
  neighbour.set_port_id_is_name(true);
}

void AddIp(const Network& network, PortId id, v1::PortFacts& facts) {
  const bool shared = network.Has(id, Kind::kSharedSubnet);
  v1::IpFacts& ip = *facts.mutable_ip();
  ip.set_netdev(absl::StrCat("rail", network.fabric().port(id).rail));
  ip.set_mtu(9000);
  ip.add_addresses(absl::StrFormat("10.%d.%d.%d/8", id >> 16, id >> 8 & 0xff, id & 0xff));
  ip.set_arp_ignore(shared ? 0 : 1);
  ip.set_arp_announce(shared ? 0 : 2);
  ip.set_arp_filter(0);
  ip.set_source_routed(!shared);
  ip.set_reaches_controller(false);
}

}  // namespace

void DescribeOptic(v1::Module& module) {
  const auto limits = [](v1::Module::Thresholds& to, const std::array<double, 4>& values) {
    to.set_low_alarm(values[0]);
    to.set_low_warning(values[1]);
    to.set_high_warning(values[2]);
    to.set_high_alarm(values[3]);
  };
  module.set_standard("CMIS");
  module.set_vendor("simulated");
  module.set_part("DR4");
  limits(*module.mutable_temperature_limits(), {-5, 0, 70, 75});
  limits(*module.mutable_rx_limits(), {-9, -6, 4, 6});
  limits(*module.mutable_tx_limits(), {-6, -3, 4, 6});
}

std::string NicAddress(int rail) { return PciAddress(rail, kNic); }

std::string GpuMemoryObstacle(const Network& network, PortId id) {
  if (network.Has(id, Kind::kNoGpuDirect))
    return "the NIC cannot register GPU memory, by dma-buf or by nvidia-peermem";
  const bool last = id == network.fabric().host(network.fabric().port(id).host).ports.back();
  return last && network.Has(id, Kind::kMissingGpu) ? "there is no GPU beside this NIC" : "";
}

v1::HostFacts HostFactsOf(const Network& network, HostId host) {
  const std::vector<PortId>& ports = network.fabric().host(host).ports;
  const auto has = [&](Kind kind) { return network.Has(ports.front(), kind); };
  v1::HostFacts facts;
  facts.set_model("simulated");
  facts.set_kernel("6.8.0");
  facts.set_rdma_core("50.0");
  facts.set_memlock_unlimited(!has(Kind::kLowMemlock));
  if (has(Kind::kLowMemlock)) facts.set_memlock_bytes(64 << 20);
  for (const char* name : {"net.core.rmem_max", "net.core.wmem_max"})
    (*facts.mutable_sysctls())[name] = 1 << 28;
  if (!has(Kind::kNoGpuDirect)) facts.add_gpu_direct("dma-buf");
  for (const PortId id : ports) {
    if (id == ports.back() && has(Kind::kMissingGpu)) continue;
    const int rail = network.fabric().port(id).rail;
    v1::Gpu& gpu = *facts.add_gpus();
    gpu.set_pci_address(PciAddress(rail, kGpu));
    gpu.set_vendor("NVIDIA");
    gpu.set_numa_node(NumaNode(network, rail));
    for (const Slot slot : {kGpuSlot, kSwitchUp, kRootPort})
      gpu.add_bridges(PciAddress(rail, slot));
  }
  return facts;
}

void AddAuditFacts(const Network& network, PortId id, const PortUse& use, v1::PortFacts& facts) {
  const Port& port = network.fabric().port(id);
  facts.set_firmware(network.Has(id, Kind::kOldFirmware) ? "28.36.1010" : "28.39.1002");
  facts.set_board_id("SIM_0001");
  facts.set_driver_version("24.10");
  facts.set_numa_node(NumaNode(network, port.rail));
  AddPcie(network, id, use, *facts.mutable_pcie());
  AddIp(network, id, facts);
  AddDeviceCounters(use.counters, facts);
  for (int member = 0; member < port.members; ++member) AddWire(network, id, member, use, facts);
}

}  // namespace railcheck::sim
