#ifndef RAILCHECK_SIM_NIC_KIND_H_
#define RAILCHECK_SIM_NIC_KIND_H_

#include <compare>
#include <optional>

namespace railcheck::sim {

// How the simulated NICs' queue pairs behave. The controller is not told.
struct NicKind {
  bool offers_ece = false;  // They always do where the switches spray by it.
  // Flows that meet on a full link fall to half their share, and take this long to regain it.
  double settle_seconds = 0;
  // For how long a queue pair tries when nothing is acknowledged. Unset: eight timeouts.
  std::optional<double> retry_seconds;
  bool counts_no_loss = false;      // It has no counter of NAKs, timeouts or gaps, as an E810.
  bool lacks_uc = false;            // Heartbeats go as datagrams, which ignore the flow label.
  bool ignores_flow_label = false;  // The source port follows from the queue pairs' numbers.
  // To create, connect and destroy one. A port's firmware does them one after another.
  double queue_pair_seconds = 0.002;

  double create_seconds() const { return 0.4 * queue_pair_seconds; }
  double connect_seconds() const { return 0.4 * queue_pair_seconds; }
  double destroy_seconds() const { return 0.2 * queue_pair_seconds; }

  auto operator<=>(const NicKind&) const = default;
};

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_NIC_KIND_H_
