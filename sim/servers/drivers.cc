#include "sim/servers/drivers.h"

namespace railcheck::sim {
namespace {

constexpr DriverCounter kMlx5Files[] = {
    {"hw_counters/packet_seq_err", Counted::kSequenceErrors, 32},
    {"hw_counters/implied_nak_seq_err"},
    {"hw_counters/local_ack_timeout_err", Counted::kTimeouts, 32},
    {"hw_counters/roce_adp_retrans"},
    {"hw_counters/out_of_sequence", Counted::kOutOfSequence, 32},
    {"hw_counters/duplicate_request"},
    {"hw_counters/req_transport_retries_exceeded"},
    {"hw_counters/rx_icrc_encapsulated"},
    {"hw_counters/np_ecn_marked_roce_packets", Counted::kEcnMarks},
    {"hw_counters/np_cnp_sent", Counted::kCnpsSent},
    {"hw_counters/rp_cnp_handled", Counted::kCnpsHandled},
    {"hw_counters/rp_cnp_ignored"},
    {"counters/port_xmit_data", Counted::kSentWords},
    {"counters/port_rcv_data", Counted::kReceivedWords},
    {"counters/port_rcv_errors"},
    {"counters/port_xmit_discards"},
    {"counters/symbol_error"},
    {"counters/link_downed"},
};
// RDMA passes the first two by.
constexpr DriverCounter kMlx5OfFunction[] = {
    {"rx_bytes"},
    {"tx_bytes"},
    {"rx_vport_unicast_bytes"},
    {"rx_vport_rdma_unicast_bytes", Counted::kReceivedBytes},
    {"tx_vport_rdma_unicast_bytes", Counted::kSentBytes},
};
constexpr DriverCounter kMlx5OfPort[] = {
    {"rx_bytes_phy", Counted::kReceivedBytes},
    {"tx_bytes_phy", Counted::kSentBytes},
    {"rx_crc_errors_phy", Counted::kDamagedFrames},
    {"rx_symbol_err_phy", Counted::kDamagedFrames},
    {"rx_pcs_symbol_err_phy", Counted::kUncorrectedBlocks},
    {"rx_corrected_bits_phy", Counted::kCorrectedBits},
    {"rx_discards_phy", Counted::kDiscards},
    {"rx_oversize_pkts_phy"},
    {"link_down_events_phy", Counted::kLinkDowns, 32},
    {"rx_prio#_bytes", Counted::kReceivedBytes},
    {"tx_prio#_bytes", Counted::kSentBytes},
    {"rx_prio#_pause", Counted::kPausesReceived, 64, DriverCounter::Listed::kForPfcPriority},
    {"tx_prio#_pause", Counted::kPausesSent, 64, DriverCounter::Listed::kForPfcPriority},
    {"rx_global_pause", Counted::kPausesReceived, 64, DriverCounter::Listed::kWithoutPfc},
    {"tx_global_pause", Counted::kPausesSent, 64, DriverCounter::Listed::kWithoutPfc},
    {"tx_pause_storm_error_events", Counted::kPauseStorms},
};

// Broadcom's own bnxt_re, which lists two of mlx5's names and never fills them.
constexpr DriverCounter kBnxtFiles[] = {
    {"hw_counters/packet_seq_err", Counted::kSequenceErrors},
    {"hw_counters/local_ack_timeout_err", Counted::kTimeouts},
    {"hw_counters/roce_adp_retrans"},
    {"hw_counters/out_of_sequence", Counted::kOutOfSequence},
    {"hw_counters/req_transport_retries_exceeded"},
    {"hw_counters/rx_icrc_encapsulated"},
    {"hw_counters/rx_roce_discards"},
    {"hw_counters/tx_roce_discards"},
    {"hw_counters/np_ecn_marked_roce_packets", Counted::kEcnMarks},
    {"hw_counters/np_cnp_pkts", Counted::kCnpsSent},
    {"hw_counters/rp_cnp_handled", Counted::kCnpsHandled},
    {"hw_counters/tx_bytes", Counted::kSentBytes},
    {"hw_counters/rx_bytes", Counted::kReceivedBytes},
};
constexpr DriverCounter kBnxtOfFunction[] = {
    {"rx_total_ring_discards"},
};
// Its bytes by priority stay at 0.
constexpr DriverCounter kBnxtOfPort[] = {
    {"rx_bytes", Counted::kReceivedBytes},
    {"tx_bytes", Counted::kSentBytes},
    {"rx_bits", Counted::kReceivedFrameBits},
    {"rx_fcs_err_frames", Counted::kDamagedFrames},
    {"rx_pcs_symbol_err", Counted::kUncorrectedBlocks},
    {"rx_fec_uncorrectable_blocks", Counted::kUncorrectedBlocks},
    {"rx_corrected_bits", Counted::kCorrectedBits},
    {"rx_stat_discard", Counted::kDiscards},
    {"rx_discard_packets_cos#"},
    {"rx_ovrsz_frames"},
    {"link_down_events", Counted::kLinkDowns},
    {"rx_pause_frames"},
    {"tx_pause_frames"},
    {"rx_pfc_ena_frames_pri#", Counted::kPausesReceived},
    {"tx_pfc_ena_frames_pri#", Counted::kPausesSent},
    {"rx_bytes_pri#"},
    {"tx_bytes_pri#"},
};

constexpr DriverCounter kIonicFiles[] = {
    {"hw_counters/req_rx_pkt_seq_err", Counted::kSequenceErrors},
    {"hw_counters/req_rx_impl_nak_seq_err"},
    {"hw_counters/tx_rdma_ack_timeout", Counted::kTimeouts},
    {"hw_counters/tx_rdma_retx_pkts", Counted::kSequenceErrors},
    {"hw_counters/resp_rx_outouf_seq", Counted::kOutOfSequence},
    {"hw_counters/req_tx_retry_excd_err"},
    {"hw_counters/rx_rdma_mtu_discard_pkts"},
    {"hw_counters/rx_rdma_ecn_pkts", Counted::kEcnMarks},
    {"hw_counters/tx_rdma_cnp_pkts", Counted::kCnpsSent},
    {"hw_counters/rx_rdma_cnp_pkts", Counted::kCnpsHandled},
    {"hw_counters/tx_rdma_ucast_bytes", Counted::kSentBytes},
    {"hw_counters/rx_rdma_ucast_bytes", Counted::kReceivedBytes},
};
constexpr DriverCounter kIonicOfFunction[] = {
    {"hw_rx_dropped"},
};
constexpr DriverCounter kIonicOfPort[] = {
    {"octets_rx_ok", Counted::kReceivedBytes},
    {"octets_tx_ok", Counted::kSentBytes},
    {"frames_rx_bad_fcs", Counted::kDamagedFrames},
    {"frames_rx_dropped", Counted::kDiscards},
    {"frames_rx_oversized"},
    {"frames_rx_pause"},
    {"frames_tx_pause"},
    {"frames_rx_pripause", Counted::kPausesReceived},
    {"frames_tx_pripause", Counted::kPausesSent},
    {"frames_tx_pri_#", Counted::kSentFrames},
};

// RetransSegs is TCP's.
constexpr DriverCounter kIrdmaFiles[] = {
    {"hw_counters/ip4InOctets", Counted::kReceivedBytes},
    {"hw_counters/ip4OutOctets", Counted::kSentBytes},
    {"hw_counters/ip6InOctets"},
    {"hw_counters/ip6OutOctets"},
    {"hw_counters/ip4InDiscards"},
    {"hw_counters/InProtoErrors"},
    {"hw_counters/RetransSegs"},
    {"hw_counters/RxECNMrkd", Counted::kEcnMarks},
    {"hw_counters/cnpSent", Counted::kCnpsSent},
    {"hw_counters/cnpHandled", Counted::kCnpsHandled},
    {"hw_counters/cnpIgnored"},
};
constexpr DriverCounter kIceOfFunction[] = {
    {"rx_bytes"},
    {"tx_bytes"},
    {"rx_dropped"},
};
constexpr DriverCounter kIceOfPort[] = {
    {"rx_bytes.nic", Counted::kReceivedBytes},
    {"tx_bytes.nic", Counted::kSentBytes},
    {"rx_crc_errors.nic", Counted::kDamagedFrames},
    {"illegal_bytes.nic"},
    {"rx_dropped.nic", Counted::kDiscards},
    {"rx_oversize.nic"},
    {"link_xoff_rx.nic"},
    {"link_xoff_tx.nic"},
    {"rx_priority_#_xoff.nic", Counted::kPausesReceived},
    {"tx_priority_#_xoff.nic", Counted::kPausesSent},
};

constexpr DriverModel Mlx5Model(bool ofed) {
  return {.module = "mlx5_core",
          .pci_vendor = 0x15b3,
          .version = ofed ? "24.10" : nullptr,
          .board_id = "SIM_0001",
          .has_roce_v1 = true,
          .files = kMlx5Files,
          .function_statistics = kMlx5OfFunction,
          .port_statistics = kMlx5OfPort,
          .has_fec_statistics = true,
          .has_dcb = true,
          .has_ofed_files = ofed};
}

// In the order of ServerKind::Driver.
constexpr DriverModel kDriverModels[] = {
    Mlx5Model(/*ofed=*/true),
    Mlx5Model(/*ofed=*/false),
    {.module = "bnxt_en",
     .pci_vendor = 0x14e4,
     .version = "1.10.3",
     .has_roce_v1 = true,
     .files = kBnxtFiles,
     .function_statistics = kBnxtOfFunction,
     .port_statistics = kBnxtOfPort,
     .has_fec_statistics = true,
     .has_dcb = true,
     .firmware_sends_lldp = true,
     .refresh_ms = 1000},
    {.module = "ionic",
     .pci_vendor = 0x1dd8,
     .files = kIonicFiles,
     .function_statistics = kIonicOfFunction,
     .port_statistics = kIonicOfPort},
    {.module = "ice",
     .pci_vendor = 0x8086,
     .files = kIrdmaFiles,
     .function_statistics = kIceOfFunction,
     .port_statistics = kIceOfPort,
     .has_fec_statistics = true,
     .has_dcb = true,
     .has_qsfp28 = true,
     .lldp_agent_bars_dscp = true},
};

}  // namespace

const DriverModel& ModelOf(ServerKind::Driver driver) {
  return kDriverModels[static_cast<int>(driver)];
}

}  // namespace railcheck::sim
