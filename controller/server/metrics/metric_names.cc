#include "controller/server/metrics/metric_names.h"

#include "absl/strings/match.h"

namespace railcheck {

// NOLINTNEXTLINE(readability-function-size): it is one table.
const std::vector<MetricGroup>& MetricGroups() {
  static const std::vector<MetricGroup> groups = {
      {"Ports: each has the labels `host` and `rail`",
       {
           {"port_info", "leaf device part", "1, with where the port is."},
           {"port_bandwidth_bytes_per_second", "op direction",
            "The best payload rate of its last run, for write or read, and send or receive."},
           {"port_gpu_bandwidth_bytes_per_second", "direction", "Its best rate from GPU memory."},
           {"port_latency_seconds", "op", "Its lowest median latency."},
           {"port_first_contact_seconds", "", "Its longest time to resolve a next hop."},
           {"port_verdict", "verdict",
            "1 for its verdict (pass, warn, fail or untested), and 0 for the others."},
           {"port_last_run_timestamp_seconds", "", "When its last run ended."},
           {"port_last_tested_timestamp_seconds", "", "When it was last tested, or 0."},
           {"port_held", "",
            "1 if it is held, or its host, leaf or rail. Other ports have no series."},
       }},
      {"Ports, from the watch: the same labels",
       {
           {"port_up", "", "1 if its link is up."},
           {"port_watch_packets_total", "", "Packets on the paths that begin or end at it."},
           {"port_watch_lost_packets_total", "", "Those of them that were lost."},
           {"port_watch_round_trip_seconds", "",
            "The shortest round trip of those paths in the last 30 s."},
           {"port_sent_bytes_total", "", "Bytes sent."},
           {"port_received_bytes_total", "", "Bytes received."},
           {"port_link_downs_total", "", "Losses of carrier."},
           {"port_crc_errors_total", "", "Damaged packets."},
           {"port_discards_total", "", "Dropped packets."},
           {"port_pause_sent_total", "", "PFC and global pause frames sent."},
           {"port_pause_received_total", "", "PFC and global pause frames received."},
           {"port_pause_storms_total", "", "Storms that the NIC's watchdog ended."},
           {"port_ecn_marked_total", "", "Marked packets received."},
           {"port_cnp_sent_total", "", "CNPs sent."},
           {"port_cnp_handled_total", "", "CNPs acted on."},
           {"port_sequence_naks_total", "", "Retransmissions after a NAK, of jobs too."},
           {"port_timeouts_total", "", "Retransmissions after a timeout, of jobs too."},
           {"port_raw_bit_error_ratio", "", "Before FEC, between the last two readings."},
           {"port_effective_bit_error_ratio", "", "After FEC, between the last two readings."},
           {"port_optic_temperature_celsius", "", "Of its hottest module."},
           {"port_optic_receive_watts", "", "Of its weakest lane that has light, or 0."},
           {"port_optic_transmit_watts", "", "Of its weakest lane that has light, or 0."},
       }},
      {"Uplinks: each has the labels `leaf` (its lower switch), `port` and `upper`",
       {
           {"uplink_bandwidth_bytes_per_second", "direction",
            "The most that it carried up or down in its last test."},
           {"uplink_failed", "", "1 while a failing finding names it."},
           {"uplink_last_tested_timestamp_seconds", "", "When it was last tested, or 0."},
           {"uplink_held", "", "1 if it is held, or one of its switches."},
           {"uplink_watch_packets_total", "", "Packets on the watch's paths that cross it."},
           {"uplink_watch_lost_packets_total", "",
            "Those of them that were lost, anywhere on the path."},
           {"uplink_up", "", "1 if the switches show it as up."},
           {"uplink_fcs_errors_total", "", "Damaged frames that its two switches received."},
           {"uplink_pause_sent_total", "", "PFC frames that they sent."},
           {"uplink_optic_receive_watts", "",
            "Of the weakest lane that has light at either end, or 0."},
       }},
      {"Switches, over the ports of the cabling file: each has the label `switch`",
       {
           {"switch_info", "version", "1, with its software."},
           {"switch_readable", "", "1 if it answered its last reading."},
           {"switch_held", "", "1 if it is held."},
           {"switch_ports_down", "", "How many ports are down."},
           {"switch_fcs_errors_total", "", "Damaged frames received."},
           {"switch_pause_sent_total", "", "PFC frames sent."},
           {"switch_discards_total", "", "Packets dropped on the way out."},
           {"switch_ecn_marked_total", "", "Packets marked."},
           {"switch_watchdog_events_total", "", "Queues that the PFC watchdog found stuck."},
           {"switch_optic_temperature_celsius", "", "Of its hottest module."},
       }},
      {"Leaves, rails, hosts and findings",
       {
           {"leaf_ports", "leaf state", "How many are pass, warn, fail or untested."},
           {"leaf_uplinks", "leaf state", "How many are in each of those states."},
           {"rail_ports", "rail state", "How many are in each of those states."},
           {"leaf_bandwidth_bytes_per_second", "leaf statistic",
            "The min and median of its ports' slower direction of writes."},
           {"rail_bandwidth_bytes_per_second", "rail statistic",
            "The min and median of its ports' slower direction of writes."},
           {"host_health", "host", "0 OK, 1 warning, 2 critical, 3 unknown."},
           {"host_held", "host", "1 if an operator holds it."},
           {"host_drained", "host", "1 if railcheck has drained it."},
           {"agent_connected", "host", "1 if its agent is connected."},
           {"finding_info", "part kind severity source run waived host rail leaf",
            "1 for each open finding that no hold silences, up to 2,000, the failing ones first."},
           {"findings", "severity source",
            "How many are open: fail or warn, from a run or the watch."},
       }},
      {"Runs and sweeps",
       {
           {"runs_total", "profile verdict", "Runs that have ended."},
           {"runs_active", "", "Runs that are running or queued."},
           {"run_info", "profile run", "1 for the profile's last run, even one on some hosts."},
           {"run_verdict", "profile verdict",
            "1 for that run's verdict: pass, fail or incomplete."},
           {"run_duration_seconds", "profile", "How long it took."},
           {"run_end_timestamp_seconds", "profile", "When it ended."},
           {"run_findings", "profile severity", "Its findings."},
           {"run_planned", "profile part",
            "The ports, pairs and uplinks that it set out to measure."},
           {"run_measured", "profile part", "Those that it measured."},
           {"run_last_pass_timestamp_seconds", "profile", "When the profile last passed."},
           {"sweep_info", "sweep profile run", "1, with its last run."},
           {"sweep_next_timestamp_seconds", "sweep", "When it is next due."},
           {"sweep_budget_seconds", "sweep", "How long it may take."},
           {"sweep_last_due_timestamp_seconds", "sweep", "When it was last due, or 0."},
           {"sweep_last_success_timestamp_seconds", "sweep",
            "When it last ran to an end, whatever its verdict, or 0."},
           {"sweep_skipped_hosts", "sweep", "Hosts that its last run skipped."},
           {"sweep_tested_ports", "sweep", "Ports that its last run measured."},
           {"workload_status", "pattern status", "1 for the status of the workload's last run."},
           {"workload_end_timestamp_seconds", "pattern", "When that run ended."},
           {"workload_FIGURE", "pattern",
            "A figure of that run, in base units: bus_gbps is bus_bytes_per_second, alpha_us is "
            "alpha_seconds, and share is share_ratio."},
       }},
      {"The controller",
       {
           {"build_info", "version fabric", "1, with its version and fabric."},
           {"store_healthy", "", "0 while the database cannot be written, or is damaged."},
           {"drains_blocked", "", "Hosts that should be drained or resumed, and are not."},
           {"certificate_expiry_timestamp_seconds", "holder host",
            "For the controller, the first authority to expire, and each connected agent."},
           {"watch_paused", "",
            "1 during a run. It is absent if the watch is off, as the next two are."},
           {"watch_paths", "", "One-way paths on which the watch sends."},
           {"watch_covered", "part", "The ports and uplinks that those paths cross."},
       }},
  };
  return groups;
}

const char* HelpOfMetric(absl::string_view name) {
  for (const MetricGroup& group : MetricGroups()) {
    for (const MetricGroup::Metric& metric : group.metrics) {
      if (name == metric.name) return metric.help;
    }
  }
  return absl::StartsWith(name, "workload_") ? HelpOfMetric("workload_FIGURE") : "";
}

}  // namespace railcheck
