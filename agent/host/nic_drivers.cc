#include "agent/host/nic_drivers.h"

#include <algorithm>
#include <cstdlib>

namespace railcheck::agent {
namespace {

constexpr LackedCounter kLacksIcrc = {"icrc_errors", "the NIC counts no bad payload checksums"};
constexpr LackedCounter kLacksCorrectedBits = {"corrected_bits",
                                               "the NIC does not count the bits that FEC corrects"};

constexpr uint16_t kMlx5Guests[] = {0x1014, 0x1016, 0x1018, 0x101a, 0x101c, 0x101e, 0xa2d3};
constexpr uint16_t kBlueFields[] = {0xa2d2, 0xa2d6, 0xa2dc, 0xa2df};
constexpr CounterRow kMlx5Device[] = {
    {"sequence_naks", {"packet_seq_err"}, 32},
    {"sequence_naks", {"implied_nak_seq_err"}, 32},
    {"timeouts", {"local_ack_timeout_err"}, 32},
    {"timeouts", {"roce_adp_retrans"}, 32},
    {"out_of_sequence", {"out_of_sequence"}, 32},
    {"retries_exhausted", {"req_transport_retries_exceeded"}, 32},
    {"icrc_errors", {"rx_icrc_encapsulated"}},
    {"ecn_marked", {"np_ecn_marked_roce_packets"}},
    {"cnp_sent", {"np_cnp_sent"}},
    {"cnp_handled", {"rp_cnp_handled"}},
};
// It has no count of received bits, whatever its manual says.
constexpr CounterRow kMlx5Wire[] = {
    {"crc_errors", {"rx_crc_errors_phy"}},
    {"symbol_errors", {"rx_pcs_symbol_err_phy", "rx_symbol_err_phy"}},
    {"corrected_bits", {"rx_corrected_bits_phy"}},
    {"link_downs", {"link_down_events_phy"}, 32},
    {"discards", {"rx_discards_phy", "rx_prio#_discards"}},
    {"oversize_packets", {"rx_oversize_pkts_phy"}},
    {"pause_sent", {"tx_prio#_pause"}},
    {"pause_sent", {"tx_global_pause"}},
    {"pause_received", {"rx_prio#_pause"}},
    {"pause_received", {"rx_global_pause"}},
    {"pause_storms", {"tx_pause_storm_error_events"}},
    {"sent_bytes", {"tx_bytes_phy"}},
    {"received_bytes", {"rx_bytes_phy"}},
    {"sent_bytes_priority_#", {"tx_prio#_bytes"}},
};

constexpr uint16_t kIrdmaGuests[] = {0x1889};
// Only the generation after E810 has the first four. RetransSegs is TCP's.
constexpr CounterRow kIrdmaDevice[] = {
    {"sequence_naks", {"Nak Sequence Error"}},
    {"sequence_naks", {"Nak Sequence Error Implied"}},
    {"timeouts", {"RTO"}},
    {"out_of_sequence", {"Rcvd Out of order packets"}},
    {"ecn_marked", {"RxECNMrkd"}},
    {"cnp_sent", {"cnpSent"}},
    {"cnp_handled", {"cnpHandled"}},
    {"sent_bytes", {"ip4OutOctets"}},
    {"sent_bytes", {"ip6OutOctets"}},
    {"received_bytes", {"ip4InOctets"}},
    {"received_bytes", {"ip6InOctets"}},
};
constexpr CounterRow kIrdmaWire[] = {
    {"crc_errors", {"rx_crc_errors.nic"}},     {"symbol_errors", {"illegal_bytes.nic"}},
    {"link_downs", {"link_down_events.nic"}},  {"discards", {"rx_dropped.nic"}},
    {"oversize_packets", {"rx_oversize.nic"}}, {"pause_sent", {"tx_priority_#_xoff.nic"}},
    {"pause_sent", {"link_xoff_tx.nic"}},      {"pause_received", {"rx_priority_#_xoff.nic"}},
    {"pause_received", {"link_xoff_rx.nic"}},  {"sent_bytes", {"tx_bytes.nic"}},
    {"received_bytes", {"rx_bytes.nic"}},
};
constexpr LackedCounter kIrdmaLacks[] = {
    kLacksIcrc,
    kLacksCorrectedBits,
    {"sent_bytes_priority_0", "the NIC counts no traffic by priority"}};

constexpr uint16_t kIonicGuests[] = {0x1003};
// The names come from the firmware. tx_rdma_retx_pkts counts packets, and not what caused them.
constexpr CounterRow kIonicDevice[] = {
    {"sequence_naks", {"req_rx_pkt_seq_err"}},
    {"sequence_naks", {"req_rx_impl_nak_seq_err"}},
    {"timeouts", {"tx_rdma_ack_timeout"}},
    {"out_of_sequence", {"resp_rx_outouf_seq"}},
    {"retries_exhausted", {"req_tx_retry_excd_err"}},
    {"discards", {"rx_rdma_mtu_discard_pkts"}},
    {"ecn_marked", {"rx_rdma_ecn_pkts"}},
    {"cnp_sent", {"tx_rdma_cnp_pkts"}},
    {"cnp_handled", {"rx_rdma_cnp_pkts"}},
    {"sent_bytes", {"tx_rdma_ucast_bytes"}},
    {"received_bytes", {"rx_rdma_ucast_bytes"}},
};
constexpr CounterRow kIonicWire[] = {
    {"crc_errors", {"frames_rx_bad_fcs"}},
    {"received_bits", {"rx_bits_phy"}},
    {"discards", {"frames_rx_dropped", "hw_rx_dropped"}},
    {"oversize_packets", {"frames_rx_oversized"}},
    {"pause_sent", {"frames_tx_pripause"}},
    {"pause_sent", {"frames_tx_pause"}},
    {"pause_received", {"frames_rx_pripause"}},
    {"pause_received", {"frames_rx_pause"}},
    {"sent_bytes", {"octets_tx_ok"}},
    {"received_bytes", {"octets_rx_ok"}},
    {"sent_frames_priority_#", {"frames_tx_pri_#"}},
};
constexpr LackedCounter kIonicLacks[] = {kLacksIcrc, kLacksCorrectedBits};

constexpr uint16_t kBnxtGuests[] = {0x1806, 0x1807, 0x1808, 0x1809, 0x1819, 0x181b};
// Newer versions use most of mlx5's names. They list rx_icrc_encapsulated and roce_adp_retrans too,
// and never fill them. The bytes are 48 bits wide on Thor 1; Thor 2's show that they are wider.
constexpr CounterRow kBnxtDevice[] = {
    {"sequence_naks", {"packet_seq_err", "seq_err_naks_rcvd"}},
    {"sequence_naks", {"implied_nak_seq_err"}},
    {"timeouts", {"local_ack_timeout_err", "to_retransmits"}},
    {"out_of_sequence", {"out_of_sequence", "oos_drop_count"}},
    {"retries_exhausted", {"req_transport_retries_exceeded", "max_retry_exceeded"}},
    {"discards", {"rx_roce_discards"}},
    {"discards", {"tx_roce_discards"}},
    {"ecn_marked", {"np_ecn_marked_roce_packets", "rx_ecn_marked_pkts"}},
    {"cnp_sent", {"np_cnp_sent", "np_cnp_pkts", "tx_cnp_pkts"}},
    {"cnp_handled", {"rp_cnp_handled", "rx_cnp_pkts"}},
    {"link_downs", {"link_downed"}},
    {"sent_bytes", {"tx_bytes"}, 48},
    {"received_bytes", {"rx_bytes"}, 48},
};
// rx_bits counts only those of frames, so a bit error rate cannot be taken from it.
constexpr CounterRow kBnxtWire[] = {
    {"crc_errors", {"rx_fcs_err_frames"}},
    {"symbol_errors", {"rx_pcs_symbol_err"}},
    {"uncorrected_blocks", {"rx_fec_uncorrectable_blocks"}},
    {"corrected_bits", {"rx_corrected_bits"}},
    {"link_downs", {"link_down_events"}},
    {"discards", {"rx_stat_discard", "rx_total_discard_pkts"}},
    {"discards", {"rx_discard_packets_cos#"}},
    {"oversize_packets", {"rx_ovrsz_frames"}},
    {"pause_sent", {"tx_pfc_ena_frames_pri#"}},
    {"pause_sent", {"tx_pause_frames"}},
    {"pause_received", {"rx_pfc_ena_frames_pri#"}},
    {"pause_received", {"rx_pause_frames"}},
    {"sent_bytes", {"tx_bytes"}},
    {"received_bytes", {"rx_bytes"}},
    {"sent_bytes_priority_#", {"tx_bytes_pri#"}},
};
constexpr LackedCounter kBnxtLacks[] = {kLacksIcrc};

constexpr CounterRow kRxeDevice[] = {
    {"sequence_naks", {"rcvd_seq_err"}},
    {.name = "timeouts", .aliases = {"completer_retry_err"}, .counts_all_resends = true},
    {"out_of_sequence", {"out_of_seq_request"}},
    {"retries_exhausted", {"retry_exceeded_err"}},
    {"link_downs", {"link_downed"}},
    {"sent_bytes", {"sent_bytes"}},
    {"received_bytes", {"rcvd_bytes"}},
};
constexpr CounterRow kRxeWire[] = {{"sent_bytes", {"tx_bytes"}}, {"received_bytes", {"rx_bytes"}}};

// An unknown driver tries their names in this order, so those with plain names come last.
constexpr NicDriver kNicDrivers[] = {
    {.family = "mlx5",
     .modules = {"mlx5"},
     .virtual_functions = kMlx5Guests,
     .dpu_functions = kBlueFields,
     .device_counters = kMlx5Device,
     .wire_counters = kMlx5Wire,
     .port_bytes = "rx_bytes_phy",
     .function_bytes = {"rx_vport_rdma_unicast_bytes", "rx_vport_unicast_bytes"},
     .uc_works = true,
     .trusts_dscp_only_with_map = true,
     .has_default_dscp_map = true,
     .how_to_enable_ecn =
         "Set the priority's bit in ROCE_CC_PRIO_MASK_P1 (or _P2) with `mstconfig`, and reboot."},
    {.family = "irdma",
     .modules = {"ice", "iavf", "idpf", "i40e"},
     .virtual_functions = kIrdmaGuests,
     .device_counters = kIrdmaDevice,
     .wire_counters = kIrdmaWire,
     .lacked_counters = kIrdmaLacks,
     .may_count_no_loss = true,
     .refuses_cmis_modules = true,
     .ignores_service_level = true,
     .trusts_dscp_only_with_map = true,
     .how_to_enable_ecn = "DCQCN is off by default: load Intel's irdma with `dcqcn_enable=1`."},
    // It creates a UC queue pair, and then keeps no address for it.
    {.family = "ionic",
     .modules = {"ionic"},
     .virtual_functions = kIonicGuests,
     .device_counters = kIonicDevice,
     .wire_counters = kIonicWire,
     .lacked_counters = kIonicLacks,
     .may_lack_dcb = true,
     .how_to_enable_ecn = "Turn DCQCN on with `nicctl`; `nicctl show dcqcn` shows it."},
    {.family = "bnxt_re",
     .modules = {"bnxt"},
     .virtual_functions = kBnxtGuests,
     .device_counters = kBnxtDevice,
     .wire_counters = kBnxtWire,
     .lacked_counters = kBnxtLacks,
     .refresh = std::chrono::milliseconds(1000),
     .bytes_may_read_zero = true,
     .priority_bytes_may_stay_zero = true,
     .ignores_flow_label = true,
     .ecn_file = "kernel/config/bnxt_re/$0/ports/$1/cc/ecn_enable",
     .how_to_enable_ecn =
         "Turn congestion control on with Broadcom's driver and `bnxt_setupcc.sh`."},
    {.family = "rxe", .device_counters = kRxeDevice, .wire_counters = kRxeWire, .uc_works = true},
};

// Whether it keeps the flow label is found by experiment. A UC that fails silently could not be.
constexpr NicDriver kUnknownNicDriver = {};
// Where sysfs names no driver, only the device's own refusal can be gone by.
constexpr NicDriver kUnnamedNicDriver = {.uc_works = true};

// `folder` is that of a netdev or an RDMA device.
bool HasPciIdAmong(const Sysfs& sysfs, const std::string& folder, absl::Span<const uint16_t> ids) {
  const std::string text = sysfs.ReadLine(folder + "/device/device").value_or("");
  const uint64_t id = std::strtoul(text.c_str(), nullptr, 16);
  return std::count(ids.begin(), ids.end(), id) > 0;
}

}  // namespace

absl::Span<const NicDriver> KnownNicDrivers() { return kNicDrivers; }

const NicDriver& NicDriverNamed(const std::string& module) {
  for (const NicDriver& driver : kNicDrivers) {
    for (const char* start : driver.modules) {
      if (start != nullptr && module.starts_with(start)) return driver;
    }
  }
  return module.empty() ? kUnnamedNicDriver : kUnknownNicDriver;
}

const NicDriver& SoftwareNicDriver() { return KnownNicDrivers().back(); }

const NicDriver& NicDriverOfDevice(const FileReader& files, const std::string& device_folder) {
  if (files.Exists(device_folder + "/parent")) return SoftwareNicDriver();
  return NicDriverNamed(files.LinkName(device_folder + "/device/driver").value_or(""));
}

const NicDriver& NicDriverOfDevice(const Sysfs& sysfs, const v1::PortFacts& port) {
  return NicDriverOfDevice(sysfs, sysfs.DeviceFolder(port.device()));
}

const NicDriver& NicDriverOfNetdev(const Sysfs& sysfs, const std::string& netdev) {
  return NicDriverNamed(sysfs.LinkName(sysfs.NetdevFolder(netdev) + "/device/driver").value_or(""));
}

bool IsGuestFunction(const Sysfs& sysfs, const std::string& netdev) {
  const std::string folder = sysfs.NetdevFolder(netdev);
  const NicDriver& driver = NicDriverOfNetdev(sysfs, netdev);
  if (HasPciIdAmong(sysfs, folder, driver.virtual_functions)) return true;
  // Only the manager of the NIC's embedded switch has its id. In NIC mode, that is the host.
  return HasPciIdAmong(sysfs, folder, driver.dpu_functions) &&
         sysfs.ReadLine(folder + "/phys_switch_id").value_or("").empty();
}

bool HasPassedThroughVf(const Sysfs& sysfs) {
  for (const std::string& device : sysfs.Devices("*")) {
    const std::string folder = sysfs.DeviceFolder(device);
    if (HasPciIdAmong(sysfs, folder, NicDriverOfDevice(sysfs, folder).virtual_functions) &&
        !sysfs.Exists(folder + "/device/physfn"))
      return true;
  }
  return false;
}

}  // namespace railcheck::agent
