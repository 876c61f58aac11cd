#ifndef RAILCHECK_CONTROLLER_MODEL_PART_H_
#define RAILCHECK_CONTROLLER_MODEL_PART_H_

#include <compare>
#include <cstdint>

#include "controller/model/ids.h"

namespace railcheck {

// Something that a technician can repair.
struct Part {
  enum class Kind : uint8_t {
    kPort,  // A NIC, its cable and the leaf's port.
    kUplink,
    kUplinkGroup,  // All of a leaf's uplinks, where they cannot be told apart.
    kHost,
    kSwitch,
    kRail,
    kGpu,  // `index` is its host, and `member` its number there.
  };

  Kind kind = Kind::kPort;
  int index = kNone;
  int member = kNone;  // One cable of a port that is a bond.

  static Part Port(PortId port) { return {Kind::kPort, port}; }
  static Part Uplink(UplinkId uplink) { return {Kind::kUplink, uplink}; }
  static Part UplinkGroup(SwitchId leaf) { return {Kind::kUplinkGroup, leaf}; }
  static Part Host(HostId host) { return {Kind::kHost, host}; }
  static Part Switch(SwitchId id) { return {Kind::kSwitch, id}; }
  static Part Rail(int rail) { return {Kind::kRail, rail}; }
  static Part Gpu(HostId host, int gpu) { return {Kind::kGpu, host, gpu}; }

  // Anything but cables.
  bool IsWhole() const { return kind >= Kind::kHost; }

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the defaulted comparison.
  friend auto operator<=>(const Part&, const Part&) = default;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MODEL_PART_H_
