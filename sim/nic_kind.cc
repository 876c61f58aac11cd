#include "sim/nic_kind.h"

#include <algorithm>

namespace railcheck::sim {

void HideUncounted(const NicKind& nics, v1::PortFacts& facts) {
  if (!nics.counts_no_loss) return;
  auto& counters = *facts.mutable_counters();
  counters.erase(std::remove_if(counters.begin(), counters.end(),
                                [](const v1::Counter& counter) {
                                  return counter.name() == "sequence_naks" ||
                                         counter.name() == "timeouts" ||
                                         counter.name() == "out_of_sequence";
                                }),
                 counters.end());
  if (!facts.has_traits()) facts.mutable_traits()->set_family(facts.driver());
  facts.mutable_traits()->set_counts_no_loss(true);
}

v1::TurnReport WithoutUncounted(const NicKind& nics, v1::TurnReport report) {
  if (!nics.counts_no_loss) return report;
  for (v1::CounterDeltas& deltas : *report.mutable_counters()) {
    deltas.clear_sequence_errors();
    deltas.clear_timeouts();
    deltas.clear_out_of_sequence();
  }
  return report;
}

}  // namespace railcheck::sim
