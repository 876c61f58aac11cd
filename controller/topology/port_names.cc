#include "controller/topology/port_names.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace railcheck {
namespace {

size_t FirstDigitOf(absl::string_view name) {
  return std::min(name.size(), name.find_first_of("0123456789"));
}

}  // namespace

absl::string_view PortWord(absl::string_view name) {
  return absl::StripAsciiWhitespace(name.substr(0, FirstDigitOf(name)));
}

bool IsSamePortName(absl::string_view a, absl::string_view b) {
  const absl::string_view a_number = a.substr(FirstDigitOf(a));
  const absl::string_view b_number = b.substr(FirstDigitOf(b));
  if (a_number.empty() || b_number.empty()) return !a.empty() && absl::EqualsIgnoreCase(a, b);
  return absl::EqualsIgnoreCase(a_number, b_number) &&
         (absl::StartsWithIgnoreCase(PortWord(a), PortWord(b)) ||
          absl::StartsWithIgnoreCase(PortWord(b), PortWord(a)));
}

bool IsIdOfPort(absl::string_view id, absl::string_view name) {
  const bool is_bare = std::all_of(id.begin(), id.end(), absl::ascii_isdigit);
  return IsSamePortName(id, name) && !(is_bare && absl::StartsWithIgnoreCase(name, "et"));
}

bool IsDescriptionOfPort(absl::string_view description, absl::string_view name) {
  return IsSamePortName(description, name) && PortWord(description).size() >= PortWord(name).size();
}

const v1::SwitchPort* AnnouncedPort(const v1::SwitchFacts& facts, const v1::Neighbour& announced) {
  const std::string id = announced.port_id_is_name() ? announced.port_id() : "";
  for (const std::string& text : {id, announced.port_description()}) {
    if (text.empty()) continue;
    for (const auto field :
         {&v1::SwitchPort::index, &v1::SwitchPort::name, &v1::SwitchPort::alias}) {
      for (const v1::SwitchPort& port : facts.ports()) {
        if (absl::EqualsIgnoreCase((port.*field)(), text)) return &port;
      }
    }
  }
  return nullptr;
}

}  // namespace railcheck
