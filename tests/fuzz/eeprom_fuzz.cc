// A module's memory: its lower half, and then the upper halves of pages 00h to 03h and 11h. An
// SFP has its monitors where those pages begin.

#include <algorithm>
#include <cmath>

#include "agent/host/eeprom.h"
#include "common/text.h"
#include "tests/fuzz/fuzz.h"

namespace railcheck::agent {
namespace {

void CheckModule(absl::string_view memory) {
  const DecodedModule decoded = DecodeModule([&](EepromRange range) -> absl::StatusOr<std::string> {
    const int end = range.offset + range.length;
    Require(range.length > 0 && (range.offset < 128 ? range.page == 0 && end <= 128 : end <= 256),
            "a read stays within one half of a page");
    const int half = range.i2c_address == kSfpMonitorsI2cAddress ? 2 : std::min(range.page, 4);
    const size_t start = 128 * half + range.offset;
    if (start >= memory.size()) return absl::InvalidArgumentError("no such page");
    return std::string{memory.substr(start, range.length)};
  });
  if (!decoded.module) return Require(!decoded.status.ok(), "no module comes with a reason");
  const v1::Module& module = *decoded.module;
  Require(module.lanes_size() <= (module.copper() ? 0 : 8), "an optic has up to 8 lanes");
  for (const v1::Module::Lane& lane : module.lanes()) {
    Require(std::abs(lane.rx_dbm()) <= 40 && std::abs(lane.tx_dbm()) <= 40, "power is in range");
  }
  for (const std::string& text : {module.vendor(), module.part(), module.serial()}) {
    Require(Printable(text) == text, "all text is printable");
  }
}

}  // namespace
}  // namespace railcheck::agent

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  railcheck::agent::CheckModule(railcheck::AsText(data, size));
  return 0;
}
