#include "agent/frontend/facts.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "agent/host/ip_setup.h"
#include "agent/verbs/problem.h"
#include "common/text.h"

namespace railcheck::agent {
namespace {

std::vector<std::string> Netdevs(const Sysfs& sysfs) {
  std::vector<std::string> names = sysfs.NamesIn(sysfs.NetdevFolder(""));
  std::erase(names, "bonding_masters");  // A file among them.
  return names;
}

// The netdev, and then all below it, level by level.
std::vector<std::string> WithAllBelow(const Sysfs& sysfs, const std::string& netdev) {
  std::vector<std::string> names = {netdev};
  std::set<std::string> seen = {netdev};
  for (size_t i = 0; i < names.size(); ++i) {
    for (const std::string& entry : sysfs.NamesIn(sysfs.NetdevFolder(names[i]))) {
      std::string lower{absl::StripPrefix(entry, "lower_")};
      if (lower != entry && seen.insert(lower).second) names.push_back(std::move(lower));
    }
  }
  return names;
}

// The device of a subfunction or of virtio is not a PCI function, but lies in one.
std::optional<std::string> PhysicalFunction(const Sysfs& sysfs, const std::string& netdev) {
  for (std::filesystem::path device = sysfs.Resolved(sysfs.NetdevFolder(netdev) + "/device");
       device.has_relative_path(); device = device.parent_path()) {
    const std::string name = device.filename();
    if (IsPciAddress(name)) return sysfs.LinkName(device / "physfn").value_or(name);
  }
  return std::nullopt;
}

// Some drivers keep no operational state, but have a carrier.
std::optional<bool> IsUp(const Sysfs& sysfs, const std::string& netdev) {
  if (const std::optional<bool> up = sysfs.IsUp(netdev)) return up;
  const std::optional<int64_t> carrier = sysfs.ReadNumber(sysfs.NetdevFolder(netdev) + "/carrier");
  if (!carrier) return std::nullopt;
  return *carrier != 0;
}

}  // namespace

absl::StatusOr<v1::PortFacts> ReadFrontend(const FrontendSources& sources,
                                           const std::string& netdev) {
  const Sysfs& sysfs = sources.sysfs;
  const std::vector<std::string> netdevs = Netdevs(sysfs);
  if (std::find(netdevs.begin(), netdevs.end(), netdev) == netdevs.end()) {
    return Failure(v1::OUTCOME_NO_DEVICE,
                   absl::StrCat("there is no netdev ", Quoted(netdev), ": the agent sees ",
                                netdevs.empty() ? "none" : absl::StrJoin(netdevs, ", "),
                                "; check the NIC's driver, and `frontend` in the fabric file"));
  }
  v1::PortFacts facts;
  facts.set_netdev(netdev);
  if (const auto up = IsUp(sysfs, netdev)) facts.set_state(*up ? "active" : "down");
  if (const auto speed = sysfs.SpeedGbps(netdev)) facts.set_speed_gbps(*speed);
  IpSetup(sysfs, *sources.kernel, /*controller=*/"").AddTo(facts);
  const std::optional<uint32_t> ifindex = sysfs.Ifindex(netdev);
  const std::optional<InterfaceSet> default_routes = sources.default_routes();
  if (ifindex && default_routes) facts.set_default_route(default_routes->contains(*ifindex));
  for (const std::string& name : WithAllBelow(sysfs, netdev)) {
    v1::PortFacts::Nic& nic = *facts.add_nics();
    nic.set_netdev(name);
    if (const auto address = PhysicalFunction(sysfs, name)) nic.set_pci_address(*address);
  }
  return facts;
}

absl::Status CheckFrontend(const v1::PortFacts& facts) {
  if (facts.state() == "down") {
    return Failure(v1::OUTCOME_PORT_DOWN,
                   absl::StrCat(facts.netdev(), " is down; check its cable and its switch port, ",
                                "or run: ip link set ", facts.netdev(), " up"));
  }
  if (!facts.ip().addresses().empty()) return absl::OkStatus();
  for (const v1::Unknown& unknown : facts.unknowns()) {
    if (unknown.fact() != "addresses") continue;
    return absl::UnavailableError(
        absl::StrCat("the addresses of ", facts.netdev(), " are unknown: ", unknown.reason()));
  }
  return Failure(
      v1::OUTCOME_NO_GID,
      absl::StrCat(facts.netdev(), " has no routable IP address; give it one, or name ",
                   "the bond, VLAN or bridge that has it in the fabric file's `frontend`"));
}

}  // namespace railcheck::agent
