#include "agent/host/counter_names.h"

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/types/span.h"

namespace railcheck::agent {
namespace {

// Of a row's aliases, which count the same events, the first that exists is used. Rows with one
// name count different events. A `#` stands for each priority in turn.
struct Row {
  const char* name;
  std::array<const char*, 6> aliases;
  uint32_t bits = 64;
  uint32_t unit = 1;
};

// In the order mlx5, bnxt_re, irdma, ionic, rxe. Newer bnxt_re uses most of mlx5's names.
constexpr Row kHardwareCounters[] = {
    {"sequence_naks",
     {"packet_seq_err", "seq_err_naks_rcvd", "Nak Sequence Error", "req_rx_pkt_seq_err",
      "rcvd_seq_err"},
     32},
    {"sequence_naks",
     {"implied_nak_seq_err", "Nak Sequence Error Implied", "req_rx_impl_nak_seq_err"},
     32},
    {"timeouts", {"local_ack_timeout_err", "to_retransmits", "RTO", "completer_retry_err"}, 32},
    {"timeouts", {"roce_adp_retrans"}, 32},
    {"out_of_sequence",
     {"out_of_sequence", "oos_drop_count", "Rcvd Out of order packets", "resp_rx_outouf_seq",
      "out_of_seq_request"},
     32},
    {"retries_exhausted",
     {"req_transport_retries_exceeded", "max_retry_exceeded", "req_tx_retry_excd_err",
      "retry_exceeded_err"},
     32},
    {"icrc_errors", {"rx_icrc_encapsulated"}},
    {"ecn_marked",
     {"np_ecn_marked_roce_packets", "rx_ecn_marked_pkts", "RxECNMrkd", "rx_rdma_ecn_pkts"}},
    {"cnp_sent", {"np_cnp_sent", "np_cnp_pkts", "tx_cnp_pkts", "cnpSent", "tx_rdma_cnp_pkts"}},
    {"cnp_handled", {"rp_cnp_handled", "rx_cnp_pkts", "cnpHandled", "rx_rdma_cnp_pkts"}},
    {"link_downs", {"link_downed"}},
    {"sent_bytes", {"tx_bytes", "ip4OutOctets", "tx_rdma_ucast_bytes", "sent_bytes"}},
    {"sent_bytes", {"ip6OutOctets"}},
    {"received_bytes", {"rx_bytes", "ip4InOctets", "rx_rdma_ucast_bytes", "rcvd_bytes"}},
    {"received_bytes", {"ip6InOctets"}},
};

// InfiniBand's own, which many RoCE drivers fill in too.
constexpr Row kStandardCounters[] = {
    {"crc_errors", {"port_rcv_errors"}, 16},   {"symbol_errors", {"symbol_error"}, 16},
    {"link_downs", {"link_downed"}, 8},        {"discards", {"port_xmit_discards"}, 16},
    {"sent_bytes", {"port_xmit_data"}, 64, 4}, {"received_bytes", {"port_rcv_data"}, 64, 4},
};

// In the order mlx5, bnxt_en, ice, ionic.
constexpr Row kDriverCounters[] = {
    {"crc_errors",
     {"rx_crc_errors_phy", "rx_fcs_err_frames", "rx_crc_errors.nic", "frames_rx_bad_fcs"}},
    {"symbol_errors",
     {"rx_pcs_symbol_err_phy", "rx_symbol_err_phy", "rx_pcs_symbol_err", "illegal_bytes.nic"}},
    {"uncorrected_blocks", {"rx_fec_uncorrectable_blocks", "fec_uncorrectable_blocks"}},
    {"corrected_bits", {"rx_corrected_bits_phy", "rx_corrected_bits", "fec_corrected_bits"}},
    {"received_bits", {"rx_bits_phy", "rx_bits"}},
    {"link_downs", {"link_down_events_phy"}, 32},
    {"link_downs", {"link_down_events"}},
    {"discards", {"rx_discards_phy", "rx_prio#_discards"}},
    {"discards", {"rx_stat_discard", "rx_total_discard_pkts"}},
    {"discards", {"rx_dropped.nic", "frames_rx_dropped", "hw_rx_dropped"}},
    {"oversize_packets",
     {"rx_oversize_pkts_phy", "rx_ovrsz_frames", "rx_oversize.nic", "frames_rx_oversized"}},
    {"pause_sent",
     {"tx_prio#_pause", "tx_pfc_ena_frames_pri#", "tx_priority_#_xoff.nic", "frames_tx_pripause"}},
    {"pause_sent", {"tx_global_pause", "tx_pause_frames", "link_xoff_tx.nic", "frames_tx_pause"}},
    {"pause_received",
     {"rx_prio#_pause", "rx_pfc_ena_frames_pri#", "rx_priority_#_xoff.nic", "frames_rx_pripause"}},
    {"pause_received",
     {"rx_global_pause", "rx_pause_frames", "link_xoff_rx.nic", "frames_rx_pause"}},
    {"pause_storms", {"tx_pause_storm_error_events"}},
    // The plain names are bnxt_en's for the wire. The others use them for the kernel's traffic.
    {"sent_bytes", {"tx_bytes_phy", "tx_bytes.nic", "octets_tx_ok", "tx_bytes"}},
    {"received_bytes", {"rx_bytes_phy", "rx_bytes.nic", "octets_rx_ok", "rx_bytes"}},
    {"sent_bytes_priority_#", {"tx_prio#_bytes", "tx_bytes_pri#"}},
};

std::vector<CounterSource> Find(absl::Span<const Row> rows, absl::string_view folder,
                                CounterExists exists) {
  std::vector<CounterSource> found;
  for (const Row& row : rows) {
    const size_t before = found.size();
    for (const char* alias : row.aliases) {
      if (alias == nullptr || found.size() > before) break;
      for (int priority = 0; priority < (absl::StrContains(alias, '#') ? 8 : 1); ++priority) {
        const auto expand = [&](const char* pattern) {
          return absl::StrReplaceAll(pattern, {{"#", absl::StrCat(priority)}});
        };
        const std::string source = absl::StrCat(folder, expand(alias));
        if (exists(source)) found.push_back({expand(row.name), source, row.bits, row.unit});
      }
    }
  }
  return found;
}

}  // namespace

std::vector<CounterSource> FindPortCounters(CounterExists exists) {
  std::vector<CounterSource> found = Find(kHardwareCounters, "hw_counters/", exists);
  for (const CounterSource& standard : Find(kStandardCounters, "counters/", exists)) {
    const auto same = [&](const CounterSource& other) { return other.name == standard.name; };
    if (std::none_of(found.begin(), found.end(), same)) found.push_back(standard);
  }
  return found;
}

std::vector<CounterSource> FindDriverCounters(CounterExists exists) {
  return Find(kDriverCounters, "", exists);
}

}  // namespace railcheck::agent
