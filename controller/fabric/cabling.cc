#include "controller/fabric/cabling.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/host_list.h"
#include "common/text.h"

namespace railcheck {
namespace {

using End = v1::CableSpec::End;

// "gpu007.dc1" gives "gpu#": what the names of one series share.
std::string Series(absl::string_view name) {
  std::string series;
  for (const char c : name.substr(0, name.find('.'))) {
    const char shape = absl::ascii_isdigit(c) ? '#' : absl::ascii_tolower(c);
    if (shape != '#' || !absl::EndsWith(series, "#")) series += shape;
  }
  return series;
}

// A port written railN, or railN.M for a member of a bond.
struct RailName {
  uint32_t rail = 0;
  std::optional<uint32_t> member;
};

std::optional<RailName> ParseRailName(absl::string_view port) {
  if (!absl::ConsumePrefix(&port, "rail") || port.find_first_not_of("0123456789.") != port.npos) {
    return std::nullopt;
  }
  const size_t dot = port.find('.');
  RailName name;
  if (!absl::SimpleAtoi(port.substr(0, dot), &name.rail)) return std::nullopt;
  if (dot != port.npos && !absl::SimpleAtoi(port.substr(dot + 1), &name.member.emplace())) {
    return std::nullopt;
  }
  return name;
}

// Finds a host by its name in any case, with or without its domain.
class HostFinder {
 public:
  explicit HostFinder(const v1::FabricSpec& spec) {
    for (const v1::HostSpec& host : spec.hosts()) {
      const std::string name = absl::AsciiStrToLower(host.name());
      by_name_[name] = &host;
      const auto [entry, is_new] = by_first_label_.emplace(name.substr(0, name.find('.')), &host);
      if (!is_new) entry->second = nullptr;
      if (const std::string series = Series(name); series != "#") series_.insert(series);
      for (const v1::PortSpec& port : host.ports()) {
        // Switches have ports named eth0 too, but none named mlx5_0.
        if (absl::StartsWith(port.selector(), "mlx")) devices_.insert(port.selector());
      }
    }
  }

  const v1::HostSpec* Find(absl::string_view written) const {
    std::string name = absl::AsciiStrToLower(written);
    if (const auto found = by_first_label_.find(name);
        found != by_first_label_.end() && found->second != nullptr) {
      return found->second;
    }
    while (true) {
      if (const auto found = by_name_.find(name); found != by_name_.end()) return found->second;
      const size_t dot = name.rfind('.', 253);
      if (dot == name.npos) return nullptr;
      name.resize(dot);
    }
  }

  // Any other name is a switch, so a host that `hosts` lacks would become a spine.
  bool LooksLikeHost(const End& end) const {
    return series_.contains(Series(end.node())) || devices_.contains(end.port()) ||
           ParseRailName(absl::AsciiStrToLower(end.port()));
  }

 private:
  absl::flat_hash_map<std::string, const v1::HostSpec*> by_name_;
  absl::flat_hash_map<std::string, const v1::HostSpec*> by_first_label_;  // Null if shared.
  absl::flat_hash_set<std::string> series_;
  absl::flat_hash_set<std::string> devices_;
};

class CablingChecker {
 public:
  CablingChecker(const std::string& path, const v1::FabricSpec& spec, Problems& problems)
      : path_(path), spec_(spec), problems_(problems), hosts_(spec) {}

  void Add(v1::CableSpec& cable) {
    const int line = cable.line();
    const v1::HostSpec* a_host = AddEnd(*cable.mutable_a(), line);
    const v1::HostSpec* z_host = AddEnd(*cable.mutable_z(), line);
    if (a_host == nullptr && z_host != nullptr) {
      cable.mutable_a()->Swap(cable.mutable_z());
      std::swap(a_host, z_host);
    }
    if (cable.a().node() == cable.z().node()) {
      Complain(line, absl::StrCat("the cable goes from ", Quoted(cable.a().node()),
                                  " to itself; correct one end"));
      ends_known_ = false;
    } else if (z_host != nullptr) {
      if (first_direct_line_ == 0) first_direct_line_ = line;
    } else if (a_host != nullptr) {
      if (!a_host->excluded()) leaf_line_.emplace(cable.z().node(), line);
    } else {
      uplinked_.insert(cable.a().node());
      uplinked_.insert(cable.z().node());
    }
  }

  // The checks that need every cable.
  std::optional<v1::Topology> Finish() {
    CheckHostsAreCabled();
    if (!ends_known_) return std::nullopt;
    if (switch_names_.empty()) return v1::TOPOLOGY_DIRECT;
    if (first_direct_line_ != 0) {
      Complain(first_direct_line_,
               "this cable joins two hosts, but others go to switches; describe back-to-back "
               "hosts in a fabric file of their own");
      return std::nullopt;
    }
    if (uplinked_.empty()) return v1::TOPOLOGY_SINGLE_SWITCH;
    for (const auto& [leaf, line] : leaf_line_) {
      if (uplinked_.contains(leaf)) continue;
      Complain(line, absl::StrCat("the leaf ", Quoted(leaf), " has no uplink; ",
                                  "add its cables to the spines, or correct its name"));
    }
    return v1::TOPOLOGY_CLOS;
  }

 private:
  struct HostCables {
    int first_line = 0;
    std::set<std::string> nics;
  };
  struct AddressUse {
    int line;
    std::string nic;  // With its node.
  };

  void Complain(int line, absl::string_view message) { problems_.Add(path_, line, message); }

  // Returns the end's host, or null for a switch.
  const v1::HostSpec* AddEnd(End& end, int line) {
    const v1::HostSpec* host = hosts_.Find(end.node());
    std::string port = absl::AsciiStrToLower(end.port());
    std::string nic = port;  // The members of a bond are two ports, but one NIC with one address.
    if (host == nullptr) {
      NameSwitch(end, line);
    } else {
      end.set_node(host->name());
      if (const std::optional<RailName> name = FindRail(*host, port, line)) {
        nic = absl::StrCat("rail ", name->rail);
        port = name->member ? absl::StrCat(nic, ".", *name->member) : nic;
      }
      cabled_.try_emplace(host, HostCables{line}).first->second.nics.insert(nic);
    }
    if (const auto [first, is_new] = port_line_.try_emplace({end.node(), port}, line); !is_new) {
      Complain(line, absl::StrCat("port ", Quoted(end.port()), " of ", Quoted(end.node()),
                                  " already has the cable on line ", first->second, "; correct one",
                                  host == nullptr ? "" : " (a bond's are railN.0 and railN.1)"));
    }
    if (!end.ip().empty()) AddAddress(end.ip(), {line, absl::StrCat(end.node(), "\n", nic)});
    return host;
  }

  void AddAddress(const std::string& ip, const AddressUse& use) {
    const AddressUse& first = addresses_.try_emplace(ip, use).first->second;
    if (first.nic == use.nic) return;
    Complain(use.line, absl::StrCat("the address ", ip, " is already used on line ", first.line,
                                    "; correct one, or leave a shared address out"));
  }

  void NameSwitch(End& end, int line) {
    const auto [name, is_new] =
        switch_names_.emplace(absl::AsciiStrToLower(end.node()), end.node());
    end.set_node(name->second);
    if (!is_new || !hosts_.LooksLikeHost(end)) return;
    Complain(line, absl::StrCat(Quoted(end.node()), " looks like a host, but is not in `hosts`; ",
                                "correct the name, or add it there (and to `exclude`)"));
    ends_known_ = false;
  }

  // A selector goes first, since some sites name their netdevs rail1 to rail8.
  std::optional<RailName> FindRail(const v1::HostSpec& host, const std::string& written, int line) {
    for (const v1::PortSpec& port : host.ports()) {
      if (absl::EqualsIgnoreCase(port.selector(), written)) return RailName{port.rail()};
    }
    const std::optional<RailName> name = ParseRailName(written);
    if (name && std::none_of(host.ports().begin(), host.ports().end(),
                             [&](const v1::PortSpec& port) { return port.rail() == name->rail; })) {
      Complain(line, absl::StrCat(host.name(), " has no rail ", name->rail,
                                  "; rails count from 0, in the order of the host's `rails`"));
    }
    return name;
  }

  void CheckHostsAreCabled() {
    std::vector<std::string> uncabled;
    for (const v1::HostSpec& host : spec_.hosts()) {
      if (host.excluded()) continue;
      const auto found = cabled_.find(&host);
      if (found == cabled_.end()) {
        uncabled.push_back(host.name());
      } else if (const int count = found->second.nics.size(); count < host.ports_size()) {
        Complain(found->second.first_line,
                 absl::StrCat(host.name(), " has ", Count(host.ports_size(), "rail"),
                              ", but cables for only ", count,
                              "; add the rest, or put the host in a group with fewer rails"));
      }
    }
    if (uncabled.empty()) return;
    Complain(1, absl::StrCat("no cable goes to ", Quoted(CompressHostList(uncabled)),
                             "; add the cables, or list the host under `exclude`"));
  }

  const std::string& path_;
  const v1::FabricSpec& spec_;
  Problems& problems_;
  const HostFinder hosts_;
  absl::flat_hash_map<std::string, std::string> switch_names_;  // Lower case to first spelling.
  absl::flat_hash_map<std::pair<std::string, std::string>, int> port_line_;
  absl::flat_hash_map<std::string, AddressUse> addresses_;
  absl::flat_hash_map<const v1::HostSpec*, HostCables> cabled_;
  std::map<std::string, int> leaf_line_;
  absl::flat_hash_set<std::string> uplinked_;
  int first_direct_line_ = 0;
  bool ends_known_ = true;
};

}  // namespace

std::optional<v1::Topology> AddCables(const std::string& path, CablingRows rows,
                                      v1::FabricSpec& spec, Problems& problems) {
  CablingChecker checker(path, spec, problems);
  for (v1::CableSpec& cable : rows.cables) {
    checker.Add(cable);
    *spec.add_cables() = std::move(cable);
  }
  return rows.whole ? checker.Finish() : std::nullopt;
}

}  // namespace railcheck
