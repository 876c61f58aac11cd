#include "controller/config/fabric_file.h"

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "common/text_file.h"
#include "controller/config/cabling.h"
#include "controller/config/cabling_file.h"
#include "controller/config/host_specs.h"
#include "controller/config/ip_address.h"
#include "controller/config/keys.h"
#include "controller/config/planes.h"
#include "controller/config/settings.h"
#include "controller/config/sheet_header.h"
#include "controller/config/switch_access.h"
#include "controller/config/upkeep_keys.h"
#include "controller/config/yaml_reader.h"

namespace railcheck {
namespace {

CablingOptions ReadCablingOptions(const YamlMap& file) {
  CablingOptions options{.ignored = file["ignore_cables"].Patterns()};
  const std::vector<std::string> keys = CablingColumnKeys();
  const YamlMap columns = file["cabling_columns"].Map(keys);
  for (int column = 0; column < std::ssize(keys); ++column) {
    const YamlValue heading = columns[keys[column]];
    if (heading.is_null() && column >= SheetHeader::kRequiredColumns) {
      options.columns[keys[column]] = "";
    } else if (const std::optional<std::string> text = heading.Text()) {
      options.columns[keys[column]] = *text;
    }
  }
  return options;
}

// Returns the topology that the cabling shows, if there is a cabling file and it is sound.
std::optional<v1::Topology> ReadCabling(const YamlMap& file, bool hosts_whole,
                                        v1::FabricSpec& spec) {
  const YamlValue value = file["cabling"];
  const CablingOptions options = ReadCablingOptions(file);
  const std::optional<YamlValue::NamedFile> cabling = value.File(ReadUsersFile);
  if (!cabling) return std::nullopt;
  CablingRows rows = ParseCablingFile(cabling->path, cabling->content, value.problems(), options);
  if (!hosts_whole) return std::nullopt;
  const bool was_all_read = rows.unconnected == 0 && !rows.may_have_more;
  const std::optional<v1::Topology> topology =
      AddCables(cabling->path, std::move(rows), spec, value.problems());
  // Many sheets list only the hosts' cables, and planes would hide the spines that they leave out.
  const bool is_whole =
      was_all_read && (topology == v1::TOPOLOGY_CLOS || file["topology"].present());
  if (topology && topology != v1::TOPOLOGY_DIRECT &&
      (!file["planes"].present() || file["planes"].is_null()))
    InferPlanes(is_whole, spec);
  return topology;
}

void ReadTopology(const YamlValue& value, std::optional<v1::Topology> cabled,
                  v1::FabricSpec& spec) {
  // In the order of the enum, from 1.
  const std::vector<std::string> names = {"clos", "single_switch", "direct"};
  constexpr const char* kEvidence[] = {"joins switches to each other", "joins no switch to another",
                                       "has no switch"};
  spec.set_topology(cabled.value_or(v1::TOPOLOGY_UNKNOWN));
  const std::optional<int> stated = value.Choice(names);
  if (!stated) return;
  spec.set_topology(static_cast<v1::Topology>(*stated + 1));
  if (cabled && *cabled != spec.topology()) {
    value.Complain(absl::StrCat("the cabling ", kEvidence[*cabled - 1], ", so the fabric is ",
                                names[*cabled - 1], ", not ", names[*stated],
                                "; correct the cabling, or remove this key"));
  }
}

// A whole number, bare or after its usual prefix: "x16", "Gen5".
std::optional<uint32_t> ReadPrefixed(const YamlValue& value, absl::string_view prefix,
                                     uint32_t max) {
  const std::optional<std::string> text = value.Text();
  if (!text) return std::nullopt;
  const std::string lower = absl::AsciiStrToLower(*text);
  uint32_t number = 0;
  if (absl::SimpleAtoi(absl::StripPrefix(lower, prefix), &number) && number >= 1 && number <= max) {
    return number;
  }
  value.Complain(absl::StrCat(Quoted(*text), " is not a whole number from 1 to ", max,
                              "; write it as 4 or ", prefix, "4"));
  return std::nullopt;
}

std::optional<double> ReadRatio(const YamlValue& value) {
  const std::optional<std::string> text = value.Text();
  if (!text) return std::nullopt;
  std::vector<absl::string_view> sides = absl::StrSplit(*text, ':');
  const bool has_colon = sides.size() > 1;
  if (!has_colon) sides.emplace_back("1");
  double down = 0;
  double up = 0;
  if (sides.size() != 2 || !absl::SimpleAtod(sides[0], &down) || !absl::SimpleAtod(sides[1], &up) ||
      !(up > 0 && down / up >= 0.01 && down / up <= 1000)) {
    value.Complain(Quoted(*text) + " is not a ratio from 0.01 to 1,000; write it as 2 or 1.5:1");
    return std::nullopt;
  }
  // Some write a thin fabric as 1:2.
  if (has_colon && down < up && up != 1) {
    value.Complain(absl::StrCat(Quoted(*text), " can be read both ways; write ", up / down,
                                ":1 if hosts have more capacity than uplinks, or else ",
                                down / up));
    return std::nullopt;
  }
  return down / up;
}

void ReadSharedPcie(const YamlValue& entry, v1::Expectations::SharedPcie& shared) {
  const YamlMap map = entry.Map(KeyNames("shared_pcie"));
  if (!entry.is_map() && !entry.is_null()) return;
  std::set<uint32_t> rails;
  for (const YamlValue& item : map["rails"].List()) {
    if (auto rail = item.Integer(0, 255)) rails.insert(static_cast<uint32_t>(*rail));
  }
  shared.mutable_rails()->Add(rails.begin(), rails.end());
  if (rails.size() < 2) entry.Complain("needs two or more rails, as `rails: [0, 1]`");
  if (auto number = ReadPrefixed(map["generation"], "gen", 7)) shared.set_generation(*number);
  if (auto width = ReadPrefixed(map["width"], "x", 32)) shared.set_width(*width);
  if (map["generation"].present() != map["width"].present())
    entry.Complain("needs both `generation` and `width`, or neither");
  if (auto memory = map["memory"].Choice({"host", "all"}))
    shared.set_limits_gpu_memory(*memory == 1);
}

// What the section leaves out stays unset.
void ReadExpectations(const YamlValue& section, v1::FabricSpec& spec) {
  if (!section.present() || section.is_null()) return;
  const YamlMap map = section.Map(KeyNames("expect"));
  v1::Expectations& expect = *spec.mutable_expect();
  for (const auto& [key, patterns] : {std::pair("firmware", expect.mutable_firmware()),
                                      {"board_id", expect.mutable_board_id()},
                                      {"driver_version", expect.mutable_driver_version()},
                                      {"kernel", expect.mutable_kernel()},
                                      {"rdma_core", expect.mutable_rdma_core()},
                                      {"switch_version", expect.mutable_switch_version()}}) {
    for (std::string& text : map[key].Patterns()) patterns->Add(std::move(text));
  }
  if (auto mtu = map["netdev_mtu"].Integer(68, 65'535)) expect.set_netdev_mtu(*mtu);
  if (auto width = ReadPrefixed(map["pcie_width"], "x", 32)) expect.set_pcie_width(*width);
  if (auto number = ReadPrefixed(map["pcie_generation"], "gen", 7)) {
    expect.set_pcie_generation(*number);
  }
  if (auto gpus = map["gpus"].Integer(0, 256)) expect.set_gpus(*gpus);
  if (auto ratio = ReadRatio(map["oversubscription"])) expect.set_oversubscription(*ratio);
  if (auto rate = map["raw_ber"].Number(0, 1)) expect.set_raw_ber(*rate);
  if (auto rate = map["effective_ber"].Number(0, 1)) expect.set_effective_ber(*rate);
  for (const YamlValue& entry : map["shared_pcie"].List())
    ReadSharedPcie(entry, *expect.add_shared_pcie());
}

void ReadFrontend(const YamlValue& value, v1::FabricSpec& spec) {
  if (!value.present()) return;
  const YamlMap map = value.Map(KeyNames("frontend"));
  if (!value.is_map() && !value.is_null()) return;
  v1::Frontend& frontend = *spec.mutable_frontend();
  frontend.set_netdev(map.Required("netdev", "bond0").Text().value_or(""));
  frontend.set_link_bps(map.Required("link_speed", "25G").Rate().value_or(0));
  frontend.set_streams(map["streams"].Integer(1, 128).value_or(4));
}

// The nodes and addresses that the hosts and cables have brought in.
struct KnownNodes {
  explicit KnownNodes(const v1::FabricSpec& spec) {
    for (const v1::CableSpec& cable : spec.cables()) {
      for (const v1::CableSpec::End* end : {&cable.a(), &cable.z()}) {
        switches.emplace(FoldCase(end->node()), end->node());
        address_users.emplace(end->ip(), LineOf(cable).Text() + " of the cabling");
      }
    }
    for (const v1::HostSpec& host : spec.hosts()) switches.erase(FoldCase(host.name()));
  }

  std::map<std::string, std::string> switches;  // Lower case to the cabling's spelling.
  std::map<std::string, std::string> address_users;
};

void ReadSwitchAddresses(const YamlValue& switches, bool cabling_whole, v1::FabricSpec& spec) {
  if (!switches.present()) return;
  KnownNodes known(spec);
  for (const auto& [written, value] : switches.Entries()) {
    const auto cabled = known.switches.find(FoldCase(written));
    if (cabling_whole && cabled == known.switches.end()) {
      value.Complain("the cabling has no such switch; spell it as the cabling does, or remove it");
    }
    const std::optional<std::string> text = value.Text();
    if (!text) continue;
    const absl::StatusOr<std::string> ip = CanonicalIpAddress(*text);
    if (!ip.ok()) {
      value.Complain(ip.status().message());
      continue;
    }
    if (const auto [user, is_new] = known.address_users.emplace(*ip, Quoted(written)); !is_new) {
      value.Complain(absl::StrCat("the address ", *ip, " is already used by ", user->second,
                                  "; keep it in one place"));
    }
    v1::SwitchAddress& address = *spec.add_switch_addresses();
    address.set_name(cabled == known.switches.end() ? written : cabled->second);
    address.set_ip(*ip);
  }
}

}  // namespace

absl::StatusOr<v1::FabricSpec> LoadFabricFile(const std::string& path) {
  ASSIGN_OR_RETURN(const YamlNode root, LoadYamlFile(path));
  Problems problems;
  const YamlMap file = YamlValue(root, path, problems).Map(KeyNames(""));

  v1::FabricSpec spec;
  spec.set_name(
      file["name"].Text().value_or(Printable(std::filesystem::path(path).stem().string())));
  const auto balancing = file["load_balancing"].Choice({"ecmp", "adaptive"});
  spec.set_says_ecmp(balancing == 0);
  spec.set_adaptive_routing(balancing == 1);
  spec.set_allow_default_route(file["allow_default_route"].Bool().value_or(false));
  spec.set_icmp_replies_per_second(
      file["icmp_replies_per_second"].Integer(1, 1'000'000).value_or(100));
  ReadSettings(file, spec);
  ReadExpectations(file["expect"], spec);
  ReadFrontend(file["frontend"], spec);
  ReadUpkeep(file, spec);
  const bool hosts_whole = ReadHostSpecs(file, spec);
  const std::optional<v1::Topology> cabled = ReadCabling(file, hosts_whole, spec);
  ReadTopology(file["topology"], cabled, spec);

  ReadSwitchAddresses(file["switches"], cabled.has_value(), spec);
  ReadSwitchAccess(file["switch_access"], spec);
  RETURN_IF_ERROR(problems.ToStatus());
  return spec;
}

}  // namespace railcheck
