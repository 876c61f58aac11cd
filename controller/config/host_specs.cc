#include "controller/config/host_specs.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/host_list.h"
#include "common/hostfile.h"
#include "common/text.h"
#include "common/text_file.h"
#include "common/units.h"
#include "controller/config/keys.h"
#include "controller/config/planes.h"

namespace railcheck {
namespace {

using Names = std::vector<std::string>;

// What the hosts of the fabric, or of one group, have in common.
struct ServerModel {
  Names selectors;  // By rail; empty where the hosts lack that rail.
  double link_bps = 0;
  std::optional<double> rate_limit_bps;
};

// Calls `visit` with each item of a host list, or of a list of them, and the item's names.
template <typename Visitor>
void ForEachHostList(const YamlValue& value, Visitor visit) {
  for (const YamlValue& item : value.NonEmptyList("name the hosts, as gpu[001-512]")) {
    const std::optional<std::string> text = item.Text();
    if (!text || value.problems().full()) continue;
    if (const absl::StatusOr<Names> names = ExpandGivenHosts(*text); names.ok()) {
      visit(item, *names);
    } else {
      item.Complain(names.status().message());
    }
  }
}

std::string QuotedHosts(const Names& names) { return Quoted(CompressHostList(names)); }

bool IsSelector(const std::string& selector) {
  const std::string name = absl::StrReplaceAll(selector, {{"{host}", "host"}});
  return name.size() <= 64 && !std::ranges::all_of(name, absl::ascii_isdigit) &&
         std::ranges::all_of(name, [](char c) {
           return absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '.' || c == ':';
         });
}

class HostReader {
 public:
  explicit HostReader(v1::FabricSpec& spec) : spec_(spec) {}

  bool Read(const YamlMap& file) {
    const bool from_file = file["hostfile"].present();
    const YamlValue hosts = from_file ? file["hostfile"] : file.Required("hosts", "gpu[001-512]");
    const int problems_before = hosts.problems().count();
    if (!from_file) {
      ForEachHostList(hosts,
                      [this](const auto& item, const auto& names) { AddNames(item, names); });
    } else if (file["hosts"].present()) {
      hosts.Complain("`hosts` names the hosts too; keep one of the two keys");
    } else if (const std::optional<YamlValue::NamedFile> hostfile = hosts.File(ReadTextFile)) {
      const Names names = ParseHostfile(hostfile->path, hostfile->content, hosts.problems());
      if (hosts.problems().count() == problems_before) AddNames(hosts, names);
    }
    names_whole_ = hosts.present() && hosts.problems().count() == problems_before;

    ServerModel model;
    model.selectors = ReadRails(file.Required("rails", "[mlx5_0, mlx5_1]"));
    ReadSpeeds(file.Required("link_speed", "400G"), file["rate_limit"], model);
    spec_.set_uplink_bps(file["uplink_speed"].Rate().value_or(model.link_bps));

    group_line_.resize(index_.size());
    for (const YamlValue& group : file["groups"].List()) ReadGroup(group, model, file["rails"]);
    std::vector<int> ungrouped;
    for (size_t host = 0; host < index_.size(); ++host) {
      if (group_line_[host] == 0) ungrouped.push_back(host);
    }
    AddPorts(model, ungrouped, file["rails"]);
    ReadExclusions(file["exclude"]);
    ReadTenants(file["tenants"]);
    return names_whole_ && rails_whole_;
  }

 private:
  void AddNames(const YamlValue& item, const Names& names) {
    if (index_.size() + names.size() > kMaxHosts) {
      return item.Complain(absl::StrCat("over ", Count(kMaxHosts, "host"), "; check the ranges"));
    }
    Names repeated;
    for (const std::string& name : names) {
      if (index_.emplace(absl::AsciiStrToLower(name), spec_.hosts_size()).second) {
        spec_.add_hosts()->set_name(name);
      } else {
        repeated.push_back(name);
      }
    }
    if (!repeated.empty()) item.Complain(QuotedHosts(repeated) + " is listed twice; keep one");
  }

  // Finds the hosts that a group or an exclusion names, and marks them in `claimed_on_line`.
  std::vector<int> Claim(const YamlValue& value, std::vector<int>& claimed_on_line) {
    std::vector<int> hosts;
    ForEachHostList(value, [&](const YamlValue& item, const Names& names) {
      Names unknown;
      std::map<int, Names> taken_by_line;
      for (const std::string& name : names) {
        const auto found = index_.find(absl::AsciiStrToLower(name));
        if (found == index_.end()) {
          unknown.push_back(name);
        } else if (int& line = claimed_on_line[found->second]; line != 0) {
          taken_by_line[line].push_back(name);
        } else {
          line = item.line();
          hosts.push_back(found->second);
        }
      }
      if (!unknown.empty() && names_whole_) {
        item.Complain(absl::StrCat(QuotedHosts(unknown), " is not among the fabric's hosts; ",
                                   "spell it as `hosts` does, or add it there"));
      }
      for (const auto& [line, taken] : taken_by_line) {
        item.Complain(absl::StrCat(QuotedHosts(taken), " is already named on line ", line,
                                   "; name a host in one entry only"));
      }
    });
    return hosts;
  }

  Names ReadRails(const YamlValue& value) {
    const int problems_before = value.problems().count();
    const std::vector<YamlValue> items = value.List();
    Names selectors;
    if (items.size() > kMaxRails) {
      value.Complain(absl::StrCat("over ", kMaxRails, " rails; list the NICs of one host"));
    } else if (value.present() && !value.is_map() &&
               std::ranges::all_of(items, [](auto& item) { return item.is_null(); })) {
      value.Complain("no rail is named; list each rail's NIC, as [mlx5_0, mlx5_1]");
    } else {
      for (const YamlValue& item : items) {
        selectors.push_back(item.is_null() ? "" : item.Text().value_or(""));
        if (selectors.back().empty() || IsSelector(selectors.back())) continue;
        item.Complain(absl::StrCat(Quoted(selectors.back()), " is not an RDMA device, a netdev or ",
                                   "a PCI address; list one for each rail, as [mlx5_0, mlx5_1]"));
        selectors.back().clear();
      }
    }
    if (!value.present() || value.problems().count() > problems_before) rails_whole_ = false;
    return selectors;
  }

  static void ReadSpeeds(const YamlValue& link_speed, const YamlValue& rate_limit,
                         ServerModel& model) {
    if (link_speed.present()) model.link_bps = link_speed.Rate().value_or(0);
    const std::optional<double> limit = rate_limit.Rate();
    if (!limit) return;
    model.rate_limit_bps = limit;
    if (model.link_bps > 0 && *limit > model.link_bps) {
      rate_limit.Complain(absl::StrCat(FormatRate(*limit), " is above the link speed of ",
                                       FormatRate(model.link_bps), "; lower it, or remove it"));
    }
  }

  void ReadGroup(const YamlValue& value, ServerModel model, const YamlValue& fabric_rails) {
    const YamlMap group = value.Map(KeyNames("groups"));
    const YamlValue rails = group["rails"];
    if (rails.present()) model.selectors = ReadRails(rails);
    ReadSpeeds(group["link_speed"], group["rate_limit"], model);
    const int problems_before = value.problems().count();
    const std::vector<int> hosts = Claim(group.Required("hosts", "\"gpu[449-512]\""), group_line_);
    if (hosts.empty() || value.problems().count() > problems_before) rails_whole_ = false;
    AddPorts(model, hosts, rails.present() ? rails : fabric_rails);
  }

  void AddPorts(const ServerModel& model, const std::vector<int>& hosts, const YamlValue& rails) {
    for (const int index : hosts) {
      v1::HostSpec& host = *spec_.mutable_hosts(index);
      std::set<std::string> seen;
      for (size_t rail = 0; rail < model.selectors.size(); ++rail) {
        if (model.selectors[rail].empty()) continue;
        v1::PortSpec& port = *host.add_ports();
        port.set_rail(rail);
        port.set_selector(absl::StrReplaceAll(model.selectors[rail], {{"{host}", host.name()}}));
        port.set_link_bps(model.link_bps);
        port.set_rate_bps(std::min(model.link_bps, model.rate_limit_bps.value_or(model.link_bps)));
        if (!seen.insert(absl::AsciiStrToLower(port.selector())).second &&
            repeats_reported_.emplace(rails.line(), rail).second) {
          rails.Complain(Quoted(port.selector()) + " is listed twice; give each rail its own NIC");
          rails_whole_ = false;
        }
      }
    }
  }

  void ReadExclusions(const YamlValue& list) {
    std::vector<int> excluded_on_line(index_.size());
    for (const YamlValue& item : list.List()) {
      YamlValue hosts = item;
      std::string reason;
      if (item.is_map() || item.is_null()) {
        const YamlMap entry = item.Map(KeyNames("exclude"));
        hosts = entry.Required("hosts", "gpu077");
        reason = entry["reason"].Text().value_or("");
      }
      if (reason.size() > 200) {
        item.Complain("the reason is too long for a report; keep it to 200 characters");
        reason.clear();
      }
      for (const int host : Claim(hosts, excluded_on_line)) {
        spec_.mutable_hosts(host)->set_excluded(true);
        spec_.mutable_hosts(host)->set_exclusion_reason(reason);
      }
    }
    if (names_whole_ && std::ranges::count(excluded_on_line, 0) == 0) {
      list.Complain("every host is excluded; leave some to test");
    }
  }

  void ReadTenants(const YamlValue& tenants) {
    constexpr int kMostTenants = 1024;
    std::vector<int> claimed_on_line(index_.size());
    for (const auto& [name, hosts] : tenants.Entries()) {
      if (spec_.tenants_size() == kMostTenants) {
        return hosts.Complain(
            absl::StrCat("there are too many tenants; the most is ", kMostTenants));
      }
      spec_.add_tenants(Printable(name));
      for (const int host : Claim(hosts, claimed_on_line)) {
        for (v1::PortSpec& port : *spec_.mutable_hosts(host)->mutable_ports()) {
          port.set_tenant(spec_.tenants_size());
        }
      }
    }
  }

  v1::FabricSpec& spec_;
  std::map<std::string, int> index_;  // By lower-case name, as host names have no case.
  std::vector<int> group_line_;       // By host; 0 for none.
  std::set<std::pair<int, size_t>> repeats_reported_;  // Line and rail.
  bool names_whole_ = false;
  bool rails_whole_ = true;
};

}  // namespace

bool ReadHostSpecs(const YamlMap& file, v1::FabricSpec& spec) {
  if (!HostReader(spec).Read(file)) return false;
  ReadPlanes(file["planes"], spec);
  return true;
}

}  // namespace railcheck
