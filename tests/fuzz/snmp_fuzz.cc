// What an SNMP agent holds, with a line OID|TYPE|VALUE for each value.

#include "controller/switches/snmp_tables.h"
#include "tests/fuzz/switch_invariants.h"
#include "tests/support/snmp_records.h"

namespace railcheck {

namespace {

void CheckAnswer(absl::string_view records) {
  FactsBuilder builder;
  Require(ReadSnmpTables(WalkOfRecords(std::string(records)), {.queues = true, .inventory = true},
                         builder)
              .ok(),
          "only a walk can fail");
  CheckSwitchFacts(builder);
}

}  // namespace

}  // namespace railcheck

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  railcheck::CheckAnswer(railcheck::AsText(data, size));
  return 0;
}
