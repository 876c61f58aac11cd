#include "agent/control/watch_ports.h"

#include <fnmatch.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "agent/host/nic_drivers.h"
#include "agent/host/port_basics.h"
#include "agent/host/socket_direct.h"
#include "agent/verbs/problem.h"
#include "common/log.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

// False if the device no longer answers.
bool ReadRailState(WatchRail& rail) {
  const LocalPort& port = rail.port->local();
  const absl::StatusOr<ibv_port_attr> attributes = port.device.QueryPort(port.number);
  rail.status =
      attributes.ok() ? port.device.CheckUsable(port.number, *attributes) : attributes.status();
  return attributes.ok();
}

}  // namespace

WatchPort::WatchPort(std::unique_ptr<Device> device, int number, const Sysfs& sysfs)
    : device_(std::move(device)),
      sysfs_(sysfs),
      buffers_(*device_),
      local_{*device_,
             number,
             buffers_,
             [this](const GidEntry& gid) {
               const auto netdev = sysfs_.NetdevOfGid(device_->name(), local_.number, gid.index);
               return netdev && sysfs_.IsVlan(*netdev);
             },
             /*on_setup_thread=*/nullptr,
             NicDriverOfDevice(sysfs_, sysfs_.DeviceFolder(device_->name())).uc_works} {}

absl::StatusOr<std::vector<GidEntry>> WatchPort::ReadGids() const {
  ASSIGN_OR_RETURN(std::vector<GidEntry> gids, device_->QueryGids(local_.number));
  MarkVlans(sysfs_, device_->name(), local_.number, gids);
  return gids;
}

WatchRails WatchPorts::Refresh(const RailList& rails) {
  WatchRails before = rails_;  // No other thread changes it.
  WatchRails now;
  for (const v1::Survey::Rail& wanted : rails) {
    const WatchRail& old = before[wanted.rail()];
    WatchRail& rail = now[wanted.rail()] = old;
    const bool keep = rail.port != nullptr && rail.selector == wanted.selector() &&
                      !rail.port->device().fatal().raised() && ReadRailState(rail);
    if (!keep) rail = Open(wanted);
    if (rail.status.ok() || rail.status == old.status) continue;
    LogWarning(absl::StrCat("watch, rail ", wanted.rail(), ": ", rail.status.message()));
  }
  const std::lock_guard lock(mutex_);
  return rails_ = now;
}

// A rail that is missing comes here before every report, so the search opens no device.
WatchRail WatchPorts::Open(const v1::Survey::Rail& rail) const {
  std::vector<std::string> names = verbs_.DeviceNames();
  std::sort(names.begin(), names.end());
  std::vector<v1::PortFacts> ports;
  for (const std::string& name : names) {
    if (fnmatch(device_glob_.c_str(), name.c_str(), /*flags=*/0) != 0) continue;
    for (const int port : sysfs_.Ports(name)) ports.push_back(IdentifyPort(sysfs_, name, port));
  }
  ports = JoinSocketDirect(sysfs_, std::move(ports));
  WatchRail opened{rail.selector()};
  const v1::PortFacts* const port = SelectPort(rail.selector(), ports);
  absl::StatusOr<std::unique_ptr<Device>> device =
      port != nullptr ? Device::Open(verbs_, port->device()) : NoSuchPort(rail.selector(), ports);
  opened.status = device.status();
  if (!device.ok()) return opened;
  opened.port = std::make_shared<WatchPort>(*std::move(device), port->port(), sysfs_);
  if (!ReadRailState(opened)) opened.port = nullptr;
  return opened;
}

absl::StatusOr<std::shared_ptr<WatchPort>> WatchPorts::Find(uint32_t rail) const {
  const std::lock_guard lock(mutex_);
  const auto found = rails_.find(rail);
  if (found == rails_.end()) {
    return Failure(v1::OUTCOME_NO_DEVICE, absl::StrCat("rail ", rail, " is not being watched"));
  }
  if (found->second.port == nullptr) return found->second.status;
  return found->second.port;
}

}  // namespace railcheck::agent
