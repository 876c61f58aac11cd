#include "controller/discover/found_firmware.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "controller/discover/found_names.h"

namespace railcheck {

namespace {

// A fabric file's quotation marks and patterns give meaning to other characters.
std::string PatternFor(std::string version) {
  for (char& c : version) {
    if (!absl::ascii_isalnum(c) && !absl::StrContains("-_./:()+ ", c)) c = '?';
  }
  return version;
}

}  // namespace

std::vector<std::string> ChooseFirmware(Layout& layout) {
  using HostsByVersion = std::map<std::string, std::vector<int>, NaturalOrder>;
  std::map<std::pair<std::string, std::string>, HostsByVersion> boards;
  for (const FoundPort& port : layout.ports) {
    if (port.surveyed == nullptr || port.surveyed->facts().firmware().empty()) continue;
    const v1::PortFacts& facts = port.surveyed->facts();
    boards[{facts.driver(), facts.board_id()}][facts.firmware()].push_back(port.host);
  }
  std::set<std::string> chosen;
  for (const auto& [board, versions] : boards) {
    // Of two that are as common, the newer.
    chosen.insert(
        std::max_element(versions.rbegin(), versions.rend(), [](const auto& a, const auto& b) {
          return a.second.size() < b.second.size();
        })->first);
  }
  std::set<int> others;
  for (const auto& [board, versions] : boards) {
    for (const auto& [version, hosts] : versions) {
      if (!chosen.contains(version)) others.insert(hosts.begin(), hosts.end());
    }
  }
  NoteNames(layout, "`expect.firmware` is what most NICs run, so runs will fail the firmware of ",
            layout.NamesOf({others.begin(), others.end()}));
  std::vector<std::string> patterns(chosen.size());
  std::ranges::transform(chosen, patterns.begin(), PatternFor);
  return patterns;
}

}  // namespace railcheck
