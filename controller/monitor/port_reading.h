#ifndef RAILCHECK_CONTROLLER_MONITOR_PORT_READING_H_
#define RAILCHECK_CONTROLLER_MONITOR_PORT_READING_H_

#include <array>
#include <memory>
#include <optional>

#include "absl/time/time.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck {

// The counters that the watch follows, by their common names.
inline constexpr std::array kWatchedCounters = {
    "sent_bytes",  "received_bytes", "link_downs",   "crc_errors", "discards",
    "pause_sent",  "pause_received", "pause_storms", "ecn_marked", "cnp_sent",
    "cnp_handled", "sequence_naks",  "timeouts"};

// What a port last said of itself. What it could not say is unset.
struct PortReading {
  // As the NIC counts, over all sources and wires, so a restart of the controller resets none.
  std::array<std::optional<double>, kWatchedCounters.size()> counters;
  std::optional<double> raw_ber;
  std::optional<double> effective_ber;
  std::optional<double> temperature_c;
  std::optional<double> receive_watts;
  std::optional<double> transmit_watts;
  std::shared_ptr<const v1::PortFacts> facts;  // Null if the port has not been read.
  absl::Time time;                             // Of the reading, by the time of day.
};

// `before` is the reading of `seconds` earlier, or null.
PortReading ReadingOf(const v1::PortFacts& facts, const v1::PortFacts* before, double seconds);

// A port may leave some of its module's lanes dark.
void KeepWeakestLit(double dbm, std::optional<double>& watts);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MONITOR_PORT_READING_H_
