#ifndef RAILCHECK_AGENT_HOST_EEPROM_H_
#define RAILCHECK_AGENT_HOST_EEPROM_H_

#include <compare>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "railcheck/v1/host.pb.h"

namespace railcheck::agent {

inline constexpr int kModuleI2cAddress = 0x50;
inline constexpr int kSfpMonitorsI2cAddress = 0x51;

// Bytes 0 to 127 are on page 0. Bytes 128 to 255 differ from page to page.
struct EepromRange {
  int page = 0;
  int offset = 0;
  int length = 0;
  int i2c_address = kModuleI2cAddress;

  auto operator<=>(const EepromRange&) const = default;
};

using EepromReader = absl::FunctionRef<absl::StatusOr<std::string>(EepromRange)>;

struct DecodedModule {
  std::optional<v1::Module> module;  // As much of it as could be read.
  absl::Status status;               // The first error.
};

// Decodes an SFF-8472, SFF-8636 or CMIS module. It reads only the bytes that it needs, since the
// bus is slow, and never the latched flags, which reading would clear.
DecodedModule DecodeModule(EepromReader read);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_EEPROM_H_
