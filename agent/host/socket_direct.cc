#include "agent/host/socket_direct.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "agent/host/counters.h"
#include "agent/host/pci.h"

namespace railcheck::agent {
namespace {

constexpr const char* kCountedByFunction[] = {
    "sent_bytes",        "received_bytes", "out_of_sequence", "sequence_naks", "timeouts",
    "retries_exhausted", "ecn_marked",     "cnp_sent",        "cnp_handled"};

// The card's GUID, and the number of the PCI function, by which mlx5 numbers a card's ports. Other
// drivers may give all of a host's cards one GUID.
std::optional<std::string> CardAndFunctionOf(const Sysfs& sysfs, const v1::PortFacts& port) {
  if (port.driver() != "mlx5_core" || port.pci_address().empty()) return std::nullopt;
  const std::string folder = sysfs.DeviceFolder(port.device());
  const std::string guid = sysfs.ReadLine(folder + "/sys_image_guid").value_or("");
  if (guid.find_first_not_of("0:") == std::string::npos || sysfs.Exists(folder + "/device/physfn"))
    return std::nullopt;
  return absl::StrCat(guid, "/", port.pci_address().substr(port.pci_address().size() - 1), "/",
                      port.port());
}

// A guest's PCI addresses are made up, and its VFs have their card's GUID. But only the netdev of a
// physical function names its port, as "p0". Under the kernel's multi-PF the second has no netdev.
bool NameOnePhysicalPort(const Sysfs& sysfs, const v1::PortFacts& first,
                         const v1::PortFacts& second) {
  const auto name_of = [&](const v1::PortFacts& port) {
    return sysfs.ReadLine(sysfs.NetdevFolder(port.netdev()) + "/phys_port_name").value_or("");
  };
  if (!first.has_netdev()) return false;
  const std::string name = name_of(first);
  const bool physical = name.size() > 1 && name[0] == 'p' &&
                        name.find_first_not_of("0123456789", 1) == std::string::npos;
  return physical && (!second.has_netdev() || name_of(second) == name);
}

void AddFunctionCounters(const Sysfs& sysfs, v1::PortFacts function, v1::PortFacts& port) {
  if (function.has_netdev()) AddPortCounters(sysfs, function);  // Or else it carries no RoCE.
  const auto is_own = [&](const std::string& name) {
    return std::count(std::begin(kCountedByFunction), std::end(kCountedByFunction), name) > 0 &&
           HasCounter(port.counters(), name);
  };
  for (v1::Counter& counter : *function.mutable_counters()) {
    if (!is_own(counter.name())) continue;
    counter.set_source(absl::StrCat(counter.source(), " of ", function.device()));
    *port.add_counters() = counter;
  }
  port.mutable_unknowns()->MergeFrom(function.unknowns());
}

}  // namespace

std::vector<v1::PortFacts> JoinSocketDirect(const Sysfs& sysfs, std::vector<v1::PortFacts> ports) {
  std::map<std::string, std::vector<v1::PortFacts*>> alike;
  for (v1::PortFacts& port : ports) {
    if (const auto key = CardAndFunctionOf(sysfs, port)) alike[*key].push_back(&port);
  }
  for (auto& [key, functions] : alike) {
    if (functions.size() != 2) continue;
    std::ranges::sort(functions, {}, [](const v1::PortFacts* port) {
      return std::make_tuple(!port->has_netdev(), port->pci_address());
    });
    v1::PortFacts& first = *functions[0];
    v1::PortFacts& second = *functions[1];
    if (!NameOnePhysicalPort(sysfs, first, second)) continue;
    if (second.default_route()) first.set_default_route(true);
    if (second.has_netdev() && second.has_active_mtu() && second.active_mtu() < first.active_mtu())
      first.set_active_mtu(second.active_mtu());
    first.add_other_functions()->Swap(&second);
  }
  std::erase_if(ports, [](const v1::PortFacts& port) { return port.device().empty(); });
  return ports;
}

void AddOtherFunctions(const Sysfs& sysfs, v1::PortFacts& port) {
  for (v1::PortFacts& function : *port.mutable_other_functions()) {
    AddPcie(sysfs, function);
    AddFunctionCounters(sysfs, function, port);
  }
}

}  // namespace railcheck::agent
