#include "sim/servers/cable_end.h"

#include <chrono>
#include <cmath>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/host/lldp_frame.h"

namespace railcheck::sim {
namespace {

// In steps of 0.1 uW.
std::vector<int> PowerWords(const std::vector<double>& dbms) {
  std::vector<int> words;
  words.reserve(dbms.size());
  for (const double dbm : dbms)
    words.push_back(static_cast<int>(std::lround(1e4 * std::pow(10, dbm / 10))));
  return words;
}

std::string LldpField(int type, const std::string& value) {
  return std::string{static_cast<char>(type << 1), static_cast<char>(value.size())} + value;
}

// The chassis and the port are a subtype and an id. `more` has the optional fields.
std::string LldpFrameFrom(const std::string& mac, const std::string& port,
                          const std::string& more) {
  const std::string two_minutes = {0, 120};
  return absl::StrCat(agent::kNearestBridge, mac, "\x88\xcc", LldpField(1, "\4" + mac),
                      LldpField(2, port), LldpField(3, two_minutes), more, LldpField(0, ""));
}

}  // namespace

FakeEeprom ModuleMemoryOf(const CableState& cable, bool dim, bool qsfp28) {
  const std::vector<int> sent = PowerWords({1.5, 1.5, 1.5, 1.5});
  const std::vector<int> received =
      cable.up ? PowerWords({0.5, dim ? -11.5 : 0.5, 0.5, 0.5}) : std::vector<int>(4, 0);
  // The high and the low alarm, and then the warnings.
  const std::vector<int> sent_limits = PowerWords({6, -6, 4, -3});
  const std::vector<int> received_limits = PowerWords({6, -9, 4, -6});
  const std::string vendor = absl::StrFormat("%-16s", "simulated");
  const std::string part = absl::StrFormat("%-16s", qsfp28 ? "PSM4" : "DR4");
  FakeEeprom module = qsfp28 ? FakeEeprom::Sff8636() : FakeEeprom::Cmis();
  if (qsfp28) {
    module.PutWords(0, 22, {256 * cable.temperature_c});
    module.PutWords(0, 34, received);
    module.PutWords(0, 50, sent);
    module.Put(0, 148, vendor);
    module.Put(0, 168, part);
    module.PutWords(3, 128, {75 * 256, -10 * 256, 70 * 256, 0});
    module.PutWords(3, 176, received_limits);
    module.PutWords(3, 192, sent_limits);
    return module;
  }
  module.PutByte(0, 3, 3 << 1);  // It is ready.
  module.PutWords(0, 14, {256 * cable.temperature_c});
  module.Put(0, 129, vendor);
  module.Put(0, 148, part);
  module.PutByte(0, 210, 0xf0);  // It lacks lanes 5 to 8.
  module.PutWords(2, 128, {75 * 256, -5 * 256, 70 * 256, 0});
  module.PutWords(2, 176, sent_limits);
  module.PutWords(2, 192, received_limits);
  module.PutWords(0x11, 128, {0x4444, 0x4444});  // Its data paths are active.
  module.PutWords(0x11, 154, sent);
  module.PutWords(0x11, 186, received);
  return module;
}

agent::LldpHearing LldpHearingOf(bool from_switch, bool from_firmware) {
  const agent::LldpMemory::Time start = {};
  const agent::LldpMemory::Time now = start + std::chrono::hours(1);
  agent::LldpMemory memory({.mac = "02:00:00:00:00:01"}, start);
  const std::string switch_mac = {2, 0, 0, 0, 0, 2};
  const std::string firmware_mac = {2, 0, 0, 0, 0, 3};
  const std::string routes = {0, 0x14, 0, 0x14};
  if (from_switch)
    memory.Hear(
        LldpFrameFrom(switch_mac, "\5swp1", LldpField(5, kAnySwitch) + LldpField(7, routes)), now);
  if (from_firmware) memory.Hear(LldpFrameFrom(firmware_mac, "\3" + firmware_mac, ""), now);
  return memory.Recall(now);
}

}  // namespace railcheck::sim
