#include "agent/verbs/device.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/verbs/problem.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

absl::Status OpenFailure(const std::string& name, int error) {
  const bool denied = error == EACCES || error == EPERM;
  return Failure(error == ENODEV ? v1::OUTCOME_NO_DEVICE : v1::OUTCOME_SETUP_ERROR,
                 absl::StrCat("cannot open ", name, ": ", ErrorText(error),
                              denied ? "; give the agent access to /dev/infiniband" : ""));
}

bool MakeNonBlocking(int fd) { return fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK) == 0; }

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> Device::Open(Verbs& verbs, const std::string& name) {
  std::unique_ptr<Device> device(new Device(verbs, name));
  device->context_ = Own(verbs, verbs.Open(name));
  ibv_context* const context = device->context();
  if (context == nullptr) return OpenFailure(name, errno);
  if (const int error = verbs.QueryDevice(context, &device->limits_); error != 0) {
    return OpenFailure(name, error);
  }
  device->domain_ = Own(verbs, verbs.CreateDomain(context));
  if (device->domain_ == nullptr) return OpenFailure(name, errno);
  device->channel_ = Own(verbs, verbs.CreateChannel(context));
  if (device->channel_ == nullptr || !MakeNonBlocking(device->channel_->fd) ||
      !MakeNonBlocking(context->async_fd)) {
    return OpenFailure(name, errno);
  }
  for (int port = 1; port <= device->limits_.phys_port_cnt; ++port) {
    ASSIGN_OR_RETURN(const ibv_port_attr attributes, device->QueryPort(port));
    device->gid_slots_ += attributes.gid_tbl_len;
  }
  return device;
}

absl::StatusOr<ibv_port_attr> Device::QueryPort(int port) const {
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the query fills it in.
  ibv_port_attr attributes{};
  if (const int error = verbs_.QueryPort(context(), port, &attributes); error != 0) {
    return Failure(v1::OUTCOME_NO_DEVICE,
                   absl::StrFormat("%s port %d does not answer: %s; see the kernel log", name_,
                                   port, ErrorText(error)));
  }
  return attributes;
}

absl::StatusOr<std::vector<GidEntry>> Device::QueryGids(int port) const {
  std::vector<ibv_gid_entry> entries(std::max<size_t>(gid_slots_, 1));
  const int count = verbs_.QueryGids(context(), absl::MakeSpan(entries));
  if (count < 0) {
    return absl::InternalError(
        absl::StrCat("cannot read the GID table of ", name_, ": ", ErrorText(-count)));
  }
  entries.resize(count);
  std::vector<GidEntry> table;
  for (const ibv_gid_entry& entry : entries) {
    if (static_cast<int>(entry.port_num) != port) continue;
    table.push_back({.index = entry.gid_index,
                     .address = std::string(std::begin(entry.gid.raw), std::end(entry.gid.raw)),
                     .roce_v2 = entry.gid_type == IBV_GID_TYPE_ROCE_V2,
                     .ifindex = entry.ndev_ifindex});
  }
  return table;
}

absl::Status Device::CheckUsable(int port, const ibv_port_attr& attributes) const {
  if (context_->device->transport_type == IBV_TRANSPORT_IWARP) {
    return absl::FailedPreconditionError(absl::StrCat(
        name_, " is in iWARP mode, which railcheck does not test; switch the NIC to RoCEv2"));
  }
  if (fatal_.raised()) {
    return Failure(v1::OUTCOME_NO_DEVICE,
                   absl::StrCat(name_, " had a fatal error during this run; see the kernel log"));
  }
  if (attributes.state == IBV_PORT_ACTIVE) return absl::OkStatus();
  const bool unmanaged = IsInfiniBand(attributes) && attributes.state != IBV_PORT_DOWN;
  return Failure(
      v1::OUTCOME_PORT_DOWN,
      absl::StrFormat("%s port %d is %s; %s", name_, port, PortStateName(attributes.state),
                      unmanaged ? "check that a subnet manager is running"
                                : "check its cable, its switch port and that it is enabled"));
}

const char* PortStateName(ibv_port_state state) {
  switch (state) {
    case IBV_PORT_ACTIVE:
      return "active";
    case IBV_PORT_INIT:
      return "init";
    case IBV_PORT_ARMED:
      return "armed";
    default:
      return "down";
  }
}

std::optional<double> LinkSpeedGbps(const ibv_port_attr& port) {
  constexpr std::pair<int, int> kLanes[] = {{1, 1}, {2, 4}, {4, 8}, {8, 12}, {16, 2}};
  constexpr std::pair<int, double> kLaneGbps[] = {{1, 2.5}, {2, 5},   {4, 10},  {8, 10},
                                                  {16, 14}, {32, 25}, {64, 50}, {128, 100}};
  for (const auto& [width, lanes] : kLanes) {
    for (const auto& [speed, gbps] : kLaneGbps) {
      if (width == port.active_width && speed == port.active_speed) return lanes * gbps;
    }
  }
  return std::nullopt;
}

}  // namespace railcheck::agent
