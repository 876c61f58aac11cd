#include "agent/host/eeprom.h"

#include <algorithm>
#include <bit>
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
  static absl::StatusOr<Bytes> Read(EepromReader read, int page, int first, int last,
                                    int i2c_address = kModuleI2cAddress) {
    const int length = last - first + 1;
    ASSIGN_OR_RETURN(std::string bytes, read({page, first, length, i2c_address}));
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
void SetLimits(const Bytes& page, int offset, absl::FunctionRef<double(uint16_t)> convert,
               v1::Module& module, v1::Module::Thresholds* (v1::Module::*field)()) {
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

// Some modules mark every lane as absent, and still use them.
unsigned WithoutAbsent(unsigned lanes, unsigned absent) {
  return (lanes & ~absent) == 0 ? lanes : lanes & ~absent;
}

// Turns the words of an SFP that leaves its calibration to the host into the standard's units.
class SfpCalibration {
 public:
  // `constants` is null for a module that calibrates itself.
  explicit SfpCalibration(const Bytes* constants) : constants_(constants) {}

  double Temperature(uint16_t word) const {
    return std::clamp(Linear(static_cast<int16_t>(word), 84) / 256, -128.0, 128.0);
  }
  double Bias(uint16_t word) const { return Steps(Linear(word, 76)) * kMilliampsPerStep; }
  double Sent(uint16_t word) const { return Dbm(Steps(Linear(word, 80))); }
  // By a polynomial of the fourth order, whose coefficients are floats, the highest first.
  double Received(uint16_t word) const {
    if (constants_ == nullptr) return Dbm(word);
    double sum = 0;
    for (int offset = 56; offset <= 72; offset += 4) {
      const uint32_t bits = uint32_t{constants_->Word(offset)} << 16 | constants_->Word(offset + 2);
      sum = sum * word + std::bit_cast<float>(bits);
    }
    return Dbm(Steps(sum));
  }

 private:
  static uint16_t Steps(double value) {
    return value > 0 ? static_cast<uint16_t>(std::lround(std::min(value, 65535.0))) : 0;
  }
  // A slope in 256ths, and then a signed offset.
  double Linear(int value, int offset) const {
    if (constants_ == nullptr) return value;
    return value * (constants_->Word(offset) / 256.0) +
           static_cast<int16_t>(constants_->Word(offset + 2));
  }

  const Bytes* constants_;
};

absl::Status AddSfpMonitors(EepromReader read, bool calibrated_by_host, v1::Module& module) {
  ASSIGN_OR_RETURN(const Bytes monitors, Bytes::Read(read, 0, 96, 110, kSfpMonitorsI2cAddress));
  if (monitors.Bit(110, 0)) return absl::UnavailableError("the module has no readings yet");
  ASSIGN_OR_RETURN(const Bytes fixed,
                   Bytes::Read(read, 0, 0, calibrated_by_host ? 87 : 39, kSfpMonitorsI2cAddress));
  const SfpCalibration units(calibrated_by_host ? &fixed : nullptr);
  module.set_temperature_c(units.Temperature(monitors.Word(96)));
  v1::Module::Lane& lane = *module.add_lanes();
  lane.set_lane(1);
  lane.set_bias_ma(units.Bias(monitors.Word(100)));
  lane.set_tx_dbm(units.Sent(monitors.Word(102)));
  lane.set_rx_dbm(units.Received(monitors.Word(104)));
  SetLimits(
      fixed, 0, [&](uint16_t word) { return units.Temperature(word); }, module,
      &v1::Module::mutable_temperature_limits);
  SetLimits(
      fixed, 24, [&](uint16_t word) { return units.Sent(word); }, module,
      &v1::Module::mutable_tx_limits);
  SetLimits(
      fixed, 32, [&](uint16_t word) { return units.Received(word); }, module,
      &v1::Module::mutable_rx_limits);
  return absl::OkStatus();
}

absl::Status DecodeSff8472(EepromReader read, const Bytes& head, v1::Module& module) {
  constexpr int kCopperPigtail = 0x21;
  constexpr int kRj45 = 0x22;
  module.set_standard("SFF-8472");
  ASSIGN_OR_RETURN(const Bytes identity, Bytes::Read(read, 0, 8, 92));
  module.set_vendor(identity.Text(20));
  module.set_part(identity.Text(40));
  module.set_serial(identity.Text(68));
  // Bit 2 asks for a change of address, which drivers do not make.
  const bool monitored = identity.Bit(92, 6) && !identity.Bit(92, 2);
  const bool passive = identity.Bit(8, 2);
  // Active optical cables may claim a pigtail too.
  module.set_copper(passive || head.Byte(2) == kRj45 ||
                    (head.Byte(2) == kCopperPigtail && !monitored));
  if (module.copper() || !monitored) return absl::OkStatus();
  return AddSfpMonitors(read, identity.Bit(92, 4), module);
}

// One set at a time: ice takes the third byte of its own reply for the module's flat-memory bit,
// and may then give zeros for all but the first eight.
absl::Status AddSffLimits(EepromReader read, bool monitors_tx, v1::Module& module) {
  ASSIGN_OR_RETURN(const Bytes temperature, Bytes::Read(read, 3, 128, 135));
  SetLimits(temperature, 128, &Celsius, module, &v1::Module::mutable_temperature_limits);
  ASSIGN_OR_RETURN(const Bytes received, Bytes::Read(read, 3, 176, 183));
  SetLimits(received, 176, &Dbm, module, &v1::Module::mutable_rx_limits);
  if (!monitors_tx) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Bytes sent, Bytes::Read(read, 3, 192, 199));
  SetLimits(sent, 192, &Dbm, module, &v1::Module::mutable_tx_limits);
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
  const unsigned lanes = WithoutAbsent(0x0f, absent_lanes.Byte(113));
  for (int i = 0; i < 4; ++i) {
    if ((lanes >> i & 1) == 0) continue;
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
  return lanes & 0xff;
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

// A data path's state is given for each host lane, and `counts` has those of an application's host
// lanes and media lanes.
absl::Status MarkLanesThatAreOff(EepromReader read, unsigned counts, v1::Module& module) {
  constexpr int kDeactivated = 1;
  if (module.lanes().empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Bytes states, Bytes::Read(read, 0x11, 128, 131));
  const unsigned host_lanes = counts >> 4;
  const unsigned media_lanes = counts & 0x0f;
  for (v1::Module::Lane& lane : *module.mutable_lanes()) {
    unsigned host = lane.lane() - 1;
    if (host_lanes != 0 && media_lanes != 0) host = host * host_lanes / media_lanes;
    if (host >= 8) continue;
    lane.set_off((states.Byte(128 + static_cast<int>(host / 2)) >> (host % 2 * 4) & 0x0f) ==
                 kDeactivated);
  }
  return absl::OkStatus();
}

absl::Status AddCmisState(EepromReader read, v1::Module& module) {
  constexpr const char* kStates[] = {
      "", "low-power", "powering-up", "ready", "powering-down", "fault", "", ""};
  ASSIGN_OR_RETURN(const Bytes state, Bytes::Read(read, 0, 3, 3));
  module.set_state(kStates[state.Byte(3) >> 1 & 7]);
  return absl::OkStatus();
}

absl::Status AddCmisLimits(EepromReader read, const Bytes& abilities, v1::Module& module) {
  ASSIGN_OR_RETURN(const Bytes limits, Bytes::Read(read, 2, 128, 199));
  if (module.has_temperature_c()) {
    SetLimits(limits, 128, &Celsius, module, &v1::Module::mutable_temperature_limits);
  }
  if (module.copper()) return absl::OkStatus();
  if (abilities.Bit(160, 1)) SetLimits(limits, 176, &Dbm, module, &v1::Module::mutable_tx_limits);
  if (abilities.Bit(160, 2)) SetLimits(limits, 192, &Dbm, module, &v1::Module::mutable_rx_limits);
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
  RETURN_IF_ERROR(AddCmisState(read, module));

  ASSIGN_OR_RETURN(const Bytes abilities, Bytes::Read(read, 1, 159, 176));
  if (abilities.Bit(159, 0)) {
    ASSIGN_OR_RETURN(const Bytes temperature, Bytes::Read(read, 0, 14, 15));
    module.set_temperature_c(Celsius(temperature.Word(14)));
  }
  absl::Status status = AddCmisLimits(read, abilities, module);
  if (module.copper()) return status;
  ASSIGN_OR_RETURN(const Bytes application, Bytes::Read(read, 0, 88, 88));
  const unsigned lanes = WithoutAbsent(MediaLanes(application.Byte(88) & 0x0f, abilities.Byte(176)),
                                       identity.Byte(210));
  status.Update(AddCmisLanes(read, abilities, lanes, module));
  status.Update(MarkLanesThatAreOff(read, application.Byte(88), module));
  return status;
}

}  // namespace

DecodedModule DecodeModule(EepromReader read) {
  const absl::StatusOr<Bytes> head = Bytes::Read(read, 0, 0, 2);
  if (!head.ok()) return {std::nullopt, head.status()};
  const uint8_t id = head->Byte(0);
  const bool sff8472 = id == 0x03;
  const bool sff8636 = id == 0x0c || id == 0x0d || id == 0x11;
  const bool cmis = id == 0x18 || id == 0x19 || id == 0x1b || (id >= 0x1e && id <= 0x20);
  if (!sff8472 && !sff8636 && !cmis) {
    return {std::nullopt,
            absl::UnimplementedError(absl::StrFormat(
                "the module's identifier is 0x%02X, which is not SFF-8472, SFF-8636 or CMIS", id))};
  }
  v1::Module module;
  absl::Status status = cmis      ? DecodeCmis(read, *head, module)
                        : sff8636 ? DecodeSff8636(read, *head, module)
                                  : DecodeSff8472(read, *head, module);
  return {std::move(module), std::move(status)};
}

}  // namespace railcheck::agent
