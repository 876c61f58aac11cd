#ifndef RAILCHECK_TESTS_FUZZ_SWITCH_INVARIANTS_H_
#define RAILCHECK_TESTS_FUZZ_SWITCH_INVARIANTS_H_

#include <cmath>
#include <string>

#include "common/text.h"
#include "controller/switches/facts_builder.h"
#include "tests/fuzz/fuzz.h"

namespace railcheck {

inline void CheckSwitchFacts(const FactsBuilder& builder) {
  const absl::StatusOr<v1::SwitchFacts> facts = builder.Build();
  if (!facts.ok()) return;
  Require(Printable(facts->version()) == facts->version(), "the version is printable");
  for (const v1::SwitchPort& port : facts->ports()) {
    for (const std::string& text : {port.name(), port.alias(), port.module().serial(),
                                    port.neighbour().system_name(), port.neighbour().port_id()})
      Require(Printable(text) == text, "all text is printable");
    Require(std::isfinite(port.speed_gbps() + port.module().temperature_c()), "figures are finite");
    for (const v1::Module::Lane& lane : port.module().lanes())
      Require(std::isfinite(lane.rx_dbm() + lane.tx_dbm()), "light is finite");
  }
}

}  // namespace railcheck

#endif  // RAILCHECK_TESTS_FUZZ_SWITCH_INVARIANTS_H_
