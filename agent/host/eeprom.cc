#include "agent/host/eeprom.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace railcheck::agent {
namespace {

constexpr int kTextBytes = 16;
constexpr int kThresholdBytes = 8;
constexpr double kMilliampsPerStep = 0.002;

// Some of a page, addressed by the standard's own byte numbers.
class Bytes {
 public:
  static absl::StatusOr<Bytes> Read(EepromReader read, int page, int first, int last) {
    const int length = last - first + 1;
    ASSIGN_OR_RETURN(std::string bytes, read({page, first, length}));
    if (std::ssize(bytes) != length) {
      return absl::DataLossError(absl::StrFormat("the module gave %d of %d bytes of page %02Xh",
                                                 bytes.size(), length, page));
    }
    return Bytes(first, std::move(bytes));
  }

  uint8_t Byte(int offset) const { return bytes_.at(offset - first_); }
  bool Bit(int offset, int bit) const { return (Byte(offset) >> bit & 1) != 0; }
  uint16_t Word(int offset) const { return Byte(offset) << 8 | Byte(offset + 1); }
  bool AllZero(int offset, int length) const {
    return bytes_.substr(offset - first_, length).find_first_not_of('\0') == std::string::npos;
  }
  std::string Text(int offset) const {
    const std::string text = bytes_.substr(offset - first_, kTextBytes);
    return Printable(absl::StripAsciiWhitespace(text.substr(0, text.find('\0'))));
  }

 private:
  Bytes(int first, std::string bytes) : first_(first), bytes_(std::move(bytes)) {}

  int first_;
  std::string bytes_;
};

double Celsius(uint16_t word) { return static_cast<int16_t>(word) / 256.0; }

// A step is 0.1 uW, which is -40 dBm.
double Dbm(uint16_t word) { return 10 * std::log10(std::max<int>(word, 1) / 10'000.0); }

// Thresholds that are all zero were never programmed.
void SetLimits(const Bytes& page, int offset, double (*convert)(uint16_t), v1::Module& module,
               v1::Module::Thresholds* (v1::Module::*field)()) {
  if (page.AllZero(offset, kThresholdBytes)) return;
  v1::Module::Thresholds& limits = *(module.*field)();
  limits.set_high_alarm(convert(page.Word(offset)));
  limits.set_low_alarm(convert(page.Word(offset + 2)));
  limits.set_high_warning(convert(page.Word(offset + 4)));
  limits.set_low_warning(convert(page.Word(offset + 6)));
}

// Both standards give the transmitter's technology by the same codes. CMIS adds the last three.
bool IsCopper(int technology) {
  return (technology >= 0x0a && technology <= 0x0f) || (technology >= 0x12 && technology <= 0x14);
}

absl::Status AddSffLimits(EepromReader read, bool monitors_tx, v1::Module& module) {
  ASSIGN_OR_RETURN(const Bytes limits, Bytes::Read(read, 3, 128, 199));
  SetLimits(limits, 128, Celsius, module, &v1::Module::mutable_temperature_limits);
  SetLimits(limits, 176, Dbm, module, &v1::Module::mutable_rx_limits);
  if (monitors_tx) SetLimits(limits, 192, Dbm, module, &v1::Module::mutable_tx_limits);
  return absl::OkStatus();
}

absl::Status DecodeSff8636(EepromReader read, const Bytes& head, v1::Module& module) {
  module.set_standard("SFF-8636");
  ASSIGN_OR_RETURN(const Bytes identity, Bytes::Read(read, 0, 147, 220));
  module.set_vendor(identity.Text(148));
  module.set_part(identity.Text(168));
  module.set_serial(identity.Text(196));
  module.set_copper(IsCopper(identity.Byte(147) >> 4));
  if (module.copper()) return absl::OkStatus();
  if (head.Bit(2, 0)) return absl::UnavailableError("the module has no readings yet");

  ASSIGN_OR_RETURN(const Bytes monitors, Bytes::Read(read, 0, 22, 57));
  const bool flat = head.Bit(2, 2);
  const bool silent = monitors.AllZero(34, 24);
  // Here an optic may have flat memory too. It then lacks only its thresholds.
  module.set_copper(flat && silent);
  if (module.copper()) return absl::OkStatus();
  const bool monitors_tx = identity.Bit(220, 2);
  absl::Status limits = flat ? absl::OkStatus() : AddSffLimits(read, monitors_tx, module);
  if (monitors.Word(22) != 0 || !silent) module.set_temperature_c(Celsius(monitors.Word(22)));
  // No bit says whether received power is monitored, and many active cables leave it at zero.
  if (silent && !module.has_rx_limits()) return limits;

  ASSIGN_OR_RETURN(const Bytes absent_lanes, Bytes::Read(read, 0, 113, 113));
  for (int i = 0; i < 4; ++i) {
    if (absent_lanes.Bit(113, i)) continue;
    v1::Module::Lane& lane = *module.add_lanes();
    lane.set_lane(i + 1);
    lane.set_rx_dbm(Dbm(monitors.Word(34 + 2 * i)));
    lane.set_bias_ma(monitors.Word(42 + 2 * i) * kMilliampsPerStep);
    if (monitors_tx) lane.set_tx_dbm(Dbm(monitors.Word(50 + 2 * i)));
  }
  return limits;
}

// The mask of lanes that the module's first application can use: `count` from each of `starts`.
unsigned MediaLanes(unsigned count, unsigned starts) {
  if (count == 0 || count > 8) return 0xff;
  unsigned lanes = 0;
  for (int i = 0; i < 8; ++i) {
    if ((std::max(starts, 1U) >> i & 1) != 0) lanes |= ((1U << count) - 1) << i;
  }
  return lanes;
}

absl::Status AddCmisLanes(EepromReader read, const Bytes& abilities, unsigned lanes,
                          v1::Module& module) {
  if ((abilities.Byte(160) & 0x07) == 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Bytes monitors, Bytes::Read(read, 0x11, 154, 201));
  const int bias_scale = 1 << (abilities.Byte(160) >> 3 & 3);
  for (int i = 0; i < 8; ++i) {
    if ((lanes >> i & 1) == 0) continue;
    v1::Module::Lane& lane = *module.add_lanes();
    lane.set_lane(i + 1);
    if (abilities.Bit(160, 0)) {
      lane.set_bias_ma(monitors.Word(170 + 2 * i) * bias_scale * kMilliampsPerStep);
    }
    if (abilities.Bit(160, 1)) lane.set_tx_dbm(Dbm(monitors.Word(154 + 2 * i)));
    if (abilities.Bit(160, 2)) lane.set_rx_dbm(Dbm(monitors.Word(186 + 2 * i)));
  }
  return absl::OkStatus();
}

absl::Status AddCmisLimits(EepromReader read, const Bytes& abilities, v1::Module& module) {
  ASSIGN_OR_RETURN(const Bytes limits, Bytes::Read(read, 2, 128, 199));
  if (module.has_temperature_c()) {
    SetLimits(limits, 128, Celsius, module, &v1::Module::mutable_temperature_limits);
  }
  if (module.copper()) return absl::OkStatus();
  if (abilities.Bit(160, 1)) SetLimits(limits, 176, Dbm, module, &v1::Module::mutable_tx_limits);
  if (abilities.Bit(160, 2)) SetLimits(limits, 192, Dbm, module, &v1::Module::mutable_rx_limits);
  return absl::OkStatus();
}

absl::Status DecodeCmis(EepromReader read, const Bytes& head, v1::Module& module) {
  module.set_standard("CMIS");
  const bool flat = head.Bit(2, 7);
  module.set_copper(flat);
  ASSIGN_OR_RETURN(const Bytes identity, Bytes::Read(read, 0, 129, 212));
  module.set_vendor(identity.Text(129));
  module.set_part(identity.Text(148));
  module.set_serial(identity.Text(166));
  if (flat) return absl::OkStatus();
  module.set_copper(IsCopper(identity.Byte(212)));

  ASSIGN_OR_RETURN(const Bytes abilities, Bytes::Read(read, 1, 159, 176));
  if (abilities.Bit(159, 0)) {
    ASSIGN_OR_RETURN(const Bytes temperature, Bytes::Read(read, 0, 14, 15));
    module.set_temperature_c(Celsius(temperature.Word(14)));
  }
  absl::Status status = AddCmisLimits(read, abilities, module);
  if (module.copper()) return status;
  ASSIGN_OR_RETURN(const Bytes application, Bytes::Read(read, 0, 88, 88));
  const unsigned lanes =
      MediaLanes(application.Byte(88) & 0x0f, abilities.Byte(176)) & ~unsigned{identity.Byte(210)};
  status.Update(AddCmisLanes(read, abilities, lanes, module));
  return status;
}

}  // namespace

DecodedModule DecodeModule(EepromReader read) {
  const absl::StatusOr<Bytes> head = Bytes::Read(read, 0, 0, 2);
  if (!head.ok()) return {std::nullopt, head.status()};
  const uint8_t id = head->Byte(0);
  const bool sff8636 = id == 0x0c || id == 0x0d || id == 0x11;
  const bool cmis = id == 0x18 || id == 0x19 || id == 0x1b || (id >= 0x1e && id <= 0x20);
  if (!sff8636 && !cmis) {
    return {std::nullopt,
            absl::UnimplementedError(absl::StrFormat(
                "the module's identifier is 0x%02X, which is neither SFF-8636 nor CMIS", id))};
  }
  v1::Module module;
  absl::Status status = cmis ? DecodeCmis(read, *head, module) : DecodeSff8636(read, *head, module);
  return {std::move(module), std::move(status)};
}

}  // namespace railcheck::agent
