#include "agent/inspect/redact.h"

#include <arpa/inet.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "agent/inspect/pseudonyms.h"
#include "agent/inspect/redact_netlink.h"

namespace railcheck::agent {
namespace {

// A file with one of these in its name holds an identity, or an operator's own words.
constexpr const char* kIdentityFiles[] = {"asset_tag",  "boot_id",   "cmdline", "domainname",
                                          "guid",       "hostname",  "ifalias", "ip_target",
                                          "machine-id", "node_desc", "port_id", "serial",
                                          "switch_id",  "unique_id", "uuid",    "vpd"};

// How the names of ports begin, in lower case.
constexpr const char* kPortNameStems[] = {
    "",   "enp", "ens", "et",          "eth", "ethernet", "etp", "fa", "fo", "fourhundredgige",
    "ge", "gi",  "hu",  "hundredgige", "swp", "te",       "xe"};

// In the order of their keys, so that the same host gets the same stand-ins.
template <typename Entry>
std::map<std::string, Entry*> SortedEntries(google::protobuf::Map<std::string, Entry>& table) {
  std::map<std::string, Entry*> entries;
  for (auto& entry : table) entries[entry.first] = &entry.second;
  return entries;
}

// Replaces a GID, a GUID or a hardware address, as sysfs prints them.
std::string RedactWord(const std::string& word, Pseudonyms& pseudonyms) {
  const std::vector<std::string> groups = absl::StrSplit(word, ':');
  const size_t width = groups[0].size();
  const auto is_hex = [&](const std::string& group) {
    return group.size() == width && std::all_of(group.begin(), group.end(), absl::ascii_isxdigit);
  };
  const bool shaped = (width == 2 && groups.size() >= 6) || (width == 4 && groups.size() >= 4);
  if (!shaped || !std::all_of(groups.begin(), groups.end(), is_hex) ||
      word.find_first_not_of("0:") == std::string::npos) {
    return word;
  }
  std::string digits = absl::StrJoin(groups, "");
  if (width == 4 && groups.size() == 8) {
    std::string address(sizeof(in6_addr), '\0');
    inet_pton(AF_INET6, word.c_str(), address.data());
    digits = absl::BytesToHexString(pseudonyms.Address(address));
  } else {
    const int number = pseudonyms.Number("hardware", digits);
    digits = absl::StrFormat("02%0*x", static_cast<int>(digits.size()) - 2, number);
  }
  const std::vector<std::string> replaced = absl::StrSplit(digits, absl::ByLength(width));
  return absl::StrJoin(replaced, ":");
}

std::string RedactContents(const std::string& path, const std::string& text,
                           Pseudonyms& pseudonyms) {
  // OFED's rules for single addresses follow the global class.
  if (path.ends_with("/traffic_class"))
    return text.starts_with("Global tclass=") ? text.substr(0, text.find('\n')) : "";
  std::string result;
  std::string word;
  for (const char letter : text) {
    if (absl::ascii_isalnum(letter) || letter == ':') {
      word += letter;
      continue;
    }
    result += RedactWord(word, pseudonyms);
    result += letter;
    word.clear();
  }
  const bool one_word = text.find_first_not_of("0123456789abcdef:\n") == std::string::npos &&
                        absl::StrContains(text, ':');
  result += RedactWord(word, pseudonyms);
  const std::string name = path.substr(path.rfind('/') + 1);
  const bool identity =
      std::any_of(std::begin(kIdentityFiles), std::end(kIdentityFiles),
                  [&](const char* part) { return absl::StrContains(name, part); });
  // A GUID keeps its form, and what is blank or zero still says that there is none.
  if (!identity || (one_word && result != text) ||
      text.find_first_not_of("0: \n") == std::string::npos)
    return result;
  return pseudonyms.Name("hidden", text);
}

// As "swp3s1" or "Ethernet1/7", and not an operator's text, which may name a host.
bool IsPlainPortName(const std::string& text) {
  const auto digits = std::find_if_not(text.begin(), text.end(), absl::ascii_isalpha);
  const std::string stem = absl::AsciiStrToLower(std::string(text.begin(), digits));
  const std::string rest(digits, text.end());
  return std::find(std::begin(kPortNameStems), std::end(kPortNameStems), stem) !=
             std::end(kPortNameStems) &&
         rest.size() <= 10 && rest.find_first_not_of("0123456789/:-abcdfnps") == std::string::npos;
}

// It is built anew, so that a field that is not named here is left out.
v1::Neighbour RedactNeighbour(const v1::Neighbour& heard, Pseudonyms& pseudonyms) {
  const auto port = [&](const std::string& text) {
    return IsPlainPortName(text) ? text : pseudonyms.Name("port", text);
  };
  v1::Neighbour neighbour;
  neighbour.set_system_name(pseudonyms.Name("switch", heard.system_name()));
  neighbour.set_chassis_id(pseudonyms.Name("chassis", heard.chassis_id()));
  neighbour.set_port_id(port(heard.port_id()));
  neighbour.set_port_id_is_name(heard.port_id_is_name());
  neighbour.set_port_description(port(heard.port_description()));
  return neighbour;
}

// udev can name a device after its MAC address or GUID, as "enx" or "rocex" and its digits. Such a
// name is in paths, files and netlink messages, so it is replaced in the bundle's text. Stand-ins
// keep the length, which netlink records, and the order, by which the readers choose a netdev.
void RedactDeviceNames(v1::Bundle& bundle) {
  constexpr size_t kMacDigits = 12;
  std::string text;
  google::protobuf::TextFormat::PrintToString(bundle, &text);
  std::map<std::string, std::vector<size_t>> places;
  for (size_t x = text.find('x', 1); x != std::string::npos; x = text.find('x', x + 1)) {
    const size_t start = x + 1;
    const size_t length = text.find_first_not_of("0123456789abcdef", start) - start;
    if (absl::ascii_islower(text[x - 1]) && length >= kMacDigits)
      places[text.substr(start, length)].push_back(start);
  }
  if (places.empty()) return;
  int number = 0;
  for (const auto& [digits, starts] : places) {
    const std::string stand_in = absl::StrFormat("%0*x", static_cast<int>(digits.size()), ++number);
    for (const size_t start : starts) text.replace(start, digits.size(), stand_in);
  }
  if (!google::protobuf::TextFormat::ParseFromString(text, &bundle)) bundle.Clear();
}

}  // namespace

void RedactBundle(v1::Bundle& bundle) {
  Pseudonyms pseudonyms;
  for (v1::PortFacts& port : *bundle.mutable_verbs()->mutable_ports()) {
    for (v1::Gid& gid : *port.mutable_gids()) gid.set_address(pseudonyms.Address(gid.address()));
  }
  for (auto* table : {bundle.mutable_files(), bundle.mutable_ranges(), bundle.mutable_sysctls()}) {
    for (const auto& [path, answer] : SortedEntries(*table)) {
      answer->set_value(RedactContents(path, answer->value(), pseudonyms));
    }
  }
  RedactNetlink(bundle, pseudonyms);
  for (const auto& entry : SortedEntries(*bundle.mutable_lldp())) {
    v1::Bundle::Hearing& heard = *entry.second;
    if (heard.has_neighbour())
      *heard.mutable_neighbour() = RedactNeighbour(heard.neighbour(), pseudonyms);
  }
  RedactDeviceNames(bundle);
}

}  // namespace railcheck::agent
