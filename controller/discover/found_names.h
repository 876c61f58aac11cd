#ifndef RAILCHECK_CONTROLLER_DISCOVER_FOUND_NAMES_H_
#define RAILCHECK_CONTROLLER_DISCOVER_FOUND_NAMES_H_

#include <set>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "controller/discover/layout.h"

namespace railcheck {

// Puts mlx5_2 before mlx5_10.
struct NaturalOrder {
  bool operator()(absl::string_view a, absl::string_view b) const;
};

// What an agent or a switch said, cut short and reduced to characters that mean nothing to a
// terminal, a spreadsheet or a CSV reader. It is empty, or starts with a letter or a digit.
std::string PlainText(absl::string_view text);

// Whether a fabric file can hold this as one host.
bool IsHostName(absl::string_view name);

// Names for a sentence: as a host list, cut short if that is long.
std::string ShortList(const std::vector<std::string>& names);

// Adds a sentence around the names to the layout's notes, unless there are none.
void NoteNames(Layout& layout, absl::string_view before, const std::vector<std::string>& names,
               absl::string_view after = ".");

// Hands out names for switches and their ports that are unique, and that the reader of cabling
// files will not take for a host's.
class SwitchNames {
 public:
  // The layout's leaves and their ports are taken.
  explicit SwitchNames(const Layout& layout);

  std::string NewSwitch(std::string wanted);
  std::string NewPort(const std::string& node, std::string wanted);

 private:
  std::set<std::string> host_series_;
  std::set<std::string> taken_;  // In lower case.
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DISCOVER_FOUND_NAMES_H_
