#include "controller/config/cabling.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/host_finder.h"
#include "common/host_list.h"
#include "common/text.h"
#include "controller/config/port_numbers.h"
#include "controller/config/rail_name.h"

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

// Tells the hosts among the cabling's nodes.
class HostIndex {
 public:
  explicit HostIndex(const v1::FabricSpec& spec) : spec_(spec) {
    for (int id = 0; id < spec.hosts_size(); ++id) {
      const v1::HostSpec& host = spec.hosts(id);
      finder_.Add(host.name(), id);
      const std::string series = Series(host.name());
      if (series != "#") series_.insert(series);
      for (const v1::PortSpec& port : host.ports()) {
        // Switches have ports named eth0 too, but none named mlx5_0.
        if (absl::StartsWith(port.selector(), "mlx")) devices_.insert(port.selector());
      }
    }
  }

  const v1::HostSpec* Find(absl::string_view written) const {
    const std::optional<int> id = finder_.Find(written);
    return id ? &spec_.hosts(*id) : nullptr;
  }

  // Any other name is a switch, so a host that `hosts` lacks would become a spine.
  bool LooksLikeHost(const End& end) const {
    return series_.contains(Series(end.node())) || devices_.contains(end.port()) ||
           ParseRailName(absl::AsciiStrToLower(end.port()));
  }

 private:
  const v1::FabricSpec& spec_;
  HostFinder finder_;
  absl::flat_hash_set<std::string> series_;
  absl::flat_hash_set<std::string> devices_;
};

// Gives each switch one spelling: the first that the cabling uses, in any letter case and with or
// without its domain.
class SwitchNames {
 public:
  // Every name must be noted before the first is spelled.
  void Note(absl::string_view written) {
    const std::string name = FoldCase(written);
    const size_t dot = name.find('.');
    // The 2 of leaf1.2 is no domain.
    if (dot != name.npos && absl::ascii_isalpha(name[dot + 1])) {
      full_names_[name.substr(0, dot)].insert(name);
    }
  }

  bool IsAmbiguous(absl::string_view written) const {
    const auto found = full_names_.find(FoldCase(written));
    return found != full_names_.end() && found->second.size() > 1;
  }

  std::string Spell(const std::string& written) {
    std::string name = FoldCase(written);
    if (const auto found = full_names_.find(name);
        found != full_names_.end() && found->second.size() == 1) {
      name = *found->second.begin();
    }
    return spellings_.emplace(name, written).first->second;
  }

 private:
  absl::flat_hash_map<std::string, std::set<std::string>> full_names_;  // By first label.
  absl::flat_hash_map<std::string, std::string> spellings_;
};

std::string PlaceOfEnd(const End& end) {
  return absl::AsciiStrToLower(absl::StrCat(end.node(), "\n", end.port(), "\n"));
}

bool AddressesAgree(const End& one, const End& other) {
  return one.ip().empty() || other.ip().empty() || one.ip() == other.ip();
}

class CablingChecker {
 public:
  CablingChecker(const std::string& path, const v1::FabricSpec& spec, const CablingRows& rows,
                 Problems& problems)
      : path_(path), spec_(spec), rows_(rows), problems_(problems), hosts_(spec) {
    for (const v1::CableSpec& cable : rows.cables) {
      switch_names_.Note(cable.a().node());
      switch_names_.Note(cable.z().node());
    }
    // Growing them would copy every name several times.
    listed_.reserve(rows.cables.size());
    port_line_.reserve(2 * rows.cables.size());
    addresses_.reserve(2 * rows.cables.size());
  }

  // Returns false for a cable that has been added from its other end, or from another sheet.
  bool Add(v1::CableSpec& cable) {
    const CableLine line = LineOf(cable);
    const v1::HostSpec* a_host = NameNode(*cable.mutable_a(), line);
    const v1::HostSpec* z_host = NameNode(*cable.mutable_z(), line);
    if (IsRepeated(cable)) return false;
    AddPort(cable.a(), a_host, line);
    AddPort(cable.z(), z_host, line);
    if (a_host == nullptr && z_host != nullptr) {
      cable.mutable_a()->Swap(cable.mutable_z());
      std::swap(a_host, z_host);
    }
    if (cable.a().node() == cable.z().node()) {
      Complain(line, absl::StrCat("the cable goes from ", Quoted(cable.a().node()),
                                  " to itself; correct one end, or add it to `ignore_cables`"));
      in_doubt_.insert(cable.a().node());
    } else if (strays_.contains(cable.a().node()) || strays_.contains(cable.z().node())) {
      return true;
    } else if (z_host != nullptr) {
      if (!first_direct_line_) first_direct_line_ = line;
    } else if (a_host != nullptr) {
      if (!a_host->excluded()) leaf_line_.emplace(cable.z().node(), line);
    } else {
      uplinked_.insert(cable.a().node());
      uplinked_.insert(cable.z().node());
    }
    return true;
  }

  // The checks that need every cable. They spare the nodes whose cables were refused.
  std::optional<v1::Topology> Finish() {
    for (const std::string& node : rows_.lost_nodes) {
      const v1::HostSpec* host = hosts_.Find(node);
      in_doubt_.insert(host != nullptr ? host->name() : switch_names_.Spell(node));
    }
    CheckHostsAreCabled();
    for (const auto& [leaf, line] : leaf_line_) {
      if (uplinked_.empty() || uplinked_.contains(leaf) || in_doubt_.contains(leaf)) continue;
      ComplainOfLack(line, absl::StrCat("the leaf ", Quoted(leaf), " has no uplink; ",
                                        "add its cables to the spines, or correct its name"));
    }
    if (first_direct_line_ && switches_.size() > strays_.size()) {
      Complain(*first_direct_line_,
               "this cable joins two hosts, but others go to switches; describe back-to-back "
               "hosts in a fabric file of their own");
      return std::nullopt;
    }
    if (!in_doubt_.empty() || !strays_.empty()) return std::nullopt;
    if (switches_.empty()) return v1::TOPOLOGY_DIRECT;
    return uplinked_.empty() ? v1::TOPOLOGY_SINGLE_SWITCH : v1::TOPOLOGY_CLOS;
  }

 private:
  struct HostCables {
    CableLine first_line;
    std::set<std::string> nics;
  };
  struct Listing {
    v1::CableSpec* cable;
    bool ascends;  // Which of its ends was written first.
  };
  struct AddressUse {
    CableLine line;
    std::string nic;  // With its node.
  };

  void Complain(const CableLine& line, absl::string_view message) {
    problems_.Add(line.File(path_), line.number, message);
  }

  void ComplainOfLack(const CableLine& line, absl::string_view message) {
    if (rows_.unconnected == 0) return Complain(line, message);
    Complain(line, absl::StrCat(message, " (", UnconnectedCables(rows_.unconnected), ")"));
  }

  // The first listing takes the addresses that only the second has.
  bool IsRepeated(v1::CableSpec& cable) {
    const std::string a = PlaceOfEnd(cable.a());
    const std::string z = PlaceOfEnd(cable.z());
    const auto [entry, is_new] = listed_.try_emplace(a < z ? a + z : z + a, Listing{&cable, a < z});
    v1::CableSpec& first = *entry->second.cable;
    if (is_new || (entry->second.ascends == (a < z) && first.sheet() == cable.sheet()))
      return false;
    const bool same_way = PlaceOfEnd(first.a()) == a;
    const std::pair<End*, const End*> ends[] = {
        {first.mutable_a(), same_way ? &cable.a() : &cable.z()},
        {first.mutable_z(), same_way ? &cable.z() : &cable.a()}};
    if (!std::ranges::all_of(ends,
                             [](auto& end) { return AddressesAgree(*end.first, *end.second); }))
      return false;
    for (const auto& [kept, again] : ends) {
      if (!kept->ip().empty() || again->ip().empty()) continue;
      kept->set_ip(again->ip());
      const v1::HostSpec* host = hosts_.Find(kept->node());
      const std::optional<RailName> rail =
          host == nullptr ? std::nullopt : RailNamed(*host, kept->port());
      AddAddress(*kept,
                 rail ? absl::StrCat("rail ", rail->rail) : absl::AsciiStrToLower(kept->port()),
                 LineOf(cable));
    }
    return true;
  }

  // Returns the end's host, or null for a switch.
  const v1::HostSpec* NameNode(End& end, const CableLine& line) {
    if (const v1::HostSpec* host = hosts_.Find(end.node())) {
      end.set_node(host->name());
      return host;
    }
    const bool is_host = hosts_.LooksLikeHost(end) || rows_.stated_hosts.contains(end.node());
    end.set_node(switch_names_.Spell(end.node()));
    if (!switches_.insert(end.node()).second) return nullptr;
    if (switch_names_.IsAmbiguous(end.node())) {
      Complain(line, Quoted(end.node()) + " is short for several nodes; write it with its domain");
    } else if (is_host) {
      Complain(line, absl::StrCat(Quoted(end.node()), " looks like a host, but is not in `hosts`; ",
                                  "correct the name, or add it there (and to `exclude`)"));
    } else {
      return nullptr;
    }
    strays_.insert(end.node());
    return nullptr;
  }

  void AddPort(const End& end, const v1::HostSpec* host, const CableLine& line) {
    std::string port = absl::AsciiStrToLower(end.port());
    std::string nic = port;  // The members of a bond are two ports, but one NIC with one address.
    if (host != nullptr) {
      if (const std::optional<RailName> name = FindRail(*host, port, line)) {
        nic = absl::StrCat("rail ", name->rail);
        port = name->member ? absl::StrCat(nic, ".", *name->member) : nic;
      }
      cabled_.try_emplace(host, HostCables{line}).first->second.nics.insert(nic);
    }
    if (const auto [first, is_new] = port_line_.try_emplace({end.node(), port}, line); !is_new) {
      Complain(line,
               absl::StrCat("port ", Quoted(end.port()), " of ", Quoted(end.node()),
                            " already has the cable on ", first->second.Text(), "; correct one",
                            host == nullptr ? "" : " (a bond's are railN.0 and railN.1)"));
    }
    if (!end.ip().empty()) AddAddress(end, nic, line);
  }

  void AddAddress(const End& end, const std::string& nic, const CableLine& line) {
    const std::string& ip = end.ip();
    const AddressUse use{line, absl::StrCat(end.node(), "\n", nic)};
    const AddressUse& first = addresses_.try_emplace(ip, use).first->second;
    if (first.nic == use.nic) return;
    Complain(use.line, absl::StrCat("the address ", ip, " is already used on ", first.line.Text(),
                                    "; correct one, or leave a shared address out"));
  }

  std::optional<RailName> FindRail(const v1::HostSpec& host, const std::string& written,
                                   const CableLine& line) {
    const std::optional<RailName> name = RailNamed(host, written);
    if (name && std::ranges::none_of(host.ports(), [&](const v1::PortSpec& port) {
          return port.rail() == name->rail;
        })) {
      Complain(line, absl::StrCat(host.name(), " has no rail ", name->rail,
                                  "; rails count from 0, in the order of the host's `rails`"));
    }
    return name;
  }

  void CheckHostsAreCabled() {
    std::vector<std::string> uncabled;
    for (const v1::HostSpec& host : spec_.hosts()) {
      if (host.excluded() || in_doubt_.contains(host.name())) continue;
      const auto found = cabled_.find(&host);
      if (found == cabled_.end()) {
        uncabled.push_back(host.name());
      } else if (const int count = found->second.nics.size(); count < host.ports_size()) {
        ComplainOfLack(found->second.first_line,
                       absl::StrCat(host.name(), " has ", Count(host.ports_size(), "rail"),
                                    ", but cables for only ", count,
                                    "; add the rest, or put the host in a group with fewer rails"));
      }
    }
    if (uncabled.empty()) return;
    ComplainOfLack({}, absl::StrCat("no cable goes to ", Quoted(CompressHostList(uncabled)),
                                    "; add the cables, or list the host under `exclude`"));
  }

  const std::string& path_;
  const v1::FabricSpec& spec_;
  const CablingRows& rows_;
  Problems& problems_;
  const HostIndex hosts_;
  SwitchNames switch_names_;
  absl::flat_hash_set<std::string> switches_;
  absl::flat_hash_set<std::string> strays_;    // Among them, those that are no switch after all.
  absl::flat_hash_set<std::string> in_doubt_;  // Nodes with a cable that was refused.
  absl::flat_hash_map<std::string, Listing> listed_;  // By both ends.
  absl::flat_hash_map<std::pair<std::string, std::string>, CableLine> port_line_;
  absl::flat_hash_map<std::string, AddressUse> addresses_;
  absl::flat_hash_map<const v1::HostSpec*, HostCables> cabled_;
  std::map<std::string, CableLine> leaf_line_;
  absl::flat_hash_set<std::string> uplinked_;
  std::optional<CableLine> first_direct_line_;
};

}  // namespace

std::optional<v1::Topology> AddCables(const std::string& path, CablingRows rows,
                                      v1::FabricSpec& spec, Problems& problems) {
  RenumberHostPorts(spec, rows);
  spec.mutable_cabling_notes()->Add(rows.notes.begin(), rows.notes.end());
  CablingChecker checker(path, spec, rows, problems);
  std::vector<v1::CableSpec*> kept;
  for (v1::CableSpec& cable : rows.cables) {
    if (problems.full()) return std::nullopt;
    if (checker.Add(cable)) kept.push_back(&cable);
  }
  for (v1::CableSpec* cable : kept) *spec.add_cables() = std::move(*cable);
  return rows.read_to_end ? checker.Finish() : std::nullopt;
}

}  // namespace railcheck
