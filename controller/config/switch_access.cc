#include "controller/config/switch_access.h"

#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "common/host_list.h"
#include "controller/config/keys.h"
#include "controller/model/switch_access.h"

namespace railcheck {

namespace {

// "leaf[01-04]" is a host list, and "leaf0[1-4]*" a pattern.
void ReadSwitchNames(const YamlValue& list, v1::SwitchAccess& access) {
  for (const YamlValue& item : list.NonEmptyList("name some switches, or remove the key for all")) {
    const std::string text = item.Text().value_or("");
    for (const absl::string_view word : SplitOutsideBrackets(text, ", ")) {
      if (word.find_first_of("*?") != absl::string_view::npos) {
        access.add_switches(std::string(word));
      } else if (const auto names = ExpandHostList(word); names.ok()) {
        access.mutable_switches()->Add(names->begin(), names->end());
      } else {
        item.Complain(names.status().message());
      }
    }
  }
}

std::string ReadManagementAddress(const YamlValue& value) {
  if (value.is_map()) {
    value.Complain("YAML reads { as the start of a map; put the address in quotes");
    return "";
  }
  std::string address = value.Text().value_or("{switch}");
  for (const char c : absl::StrReplaceAll(address, {{"{switch}", ""}})) {
    if (absl::ascii_isalnum(c) || absl::StrContains(".-_:[]", c)) continue;
    // Not repeated, since it may be a URL with a password.
    value.Complain("this is no address; write HOST or HOST:PORT, as \"{switch}.mgmt:9339\"");
    break;
  }
  return address;
}

void ReadAccessEntry(const YamlMap& map, v1::SwitchAccess& access) {
  ReadSwitchNames(map["switches"], access);
  const bool is_snmp = map.Required("protocol", "gnmi").Choice({"gnmi", kSnmp}) == 1;
  const std::vector<std::string> platforms(kGnmiPlatformNames.begin(), kGnmiPlatformNames.end());
  access.set_platform(
      is_snmp ? kSnmp
              : platforms[map["platform"].Choice(platforms).value_or(platforms.size() - 1)]);
  for (const char* key : {"platform", "ca", "server_name", "verify"}) {
    if (is_snmp && map[key].present()) map[key].Complain("this is for `protocol: gnmi`; remove it");
  }
  access.set_address(ReadManagementAddress(map["address"]));
  if (map["credentials"].is_map()) {
    map["credentials"].Complain(
        "runs store the fabric file, so it holds no secret; move these to a file of their own, and "
        "name that");
  } else {
    access.set_credentials(map["credentials"].Path().value_or(""));
  }
  access.set_ca(map["ca"].Path().value_or(""));
  access.set_server_name(map["server_name"].Text().value_or(""));
  access.set_unverified(!map["verify"].Bool().value_or(true));
  if (const auto lag = map["counter_lag"].Duration(absl::Milliseconds(100), absl::Minutes(2)))
    access.set_lag_seconds(absl::ToDoubleSeconds(*lag));
}

}  // namespace

void ReadSwitchAccess(const YamlValue& list, v1::FabricSpec& spec) {
  for (const YamlValue& item : list.is_map() ? std::vector{list} : list.List()) {
    const YamlMap map = item.Map(KeyNames("switch_access"));
    if (item.is_map() || item.is_null()) ReadAccessEntry(map, *spec.add_switch_access());
  }
}

}  // namespace railcheck
