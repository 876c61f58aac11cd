#ifndef RAILCHECK_AGENT_INSPECT_PSEUDONYMS_H_
#define RAILCHECK_AGENT_INSPECT_PSEUDONYMS_H_

#include <map>
#include <string>

#include "absl/strings/string_view.h"

namespace railcheck::agent {

// Stand-ins for addresses and names. Equal values get equal ones, and different values different
// ones. They follow from the order of asking and are no hash, so no guess can be checked against
// them.
class Pseudonyms {
 public:
  Pseudonyms();

  // For 4 or 16 bytes. Two stand-ins share as long a prefix as their addresses do, so subnets and
  // rules hold. Loopback, link-local, multicast and IPv4-mapped addresses stay such.
  std::string Address(absl::string_view bytes);
  // 1, 2 and so on, for each kind.
  int Number(const std::string& kind, absl::string_view value);
  // As "switch1". What is empty stays so.
  std::string Name(const std::string& kind, absl::string_view value);

 private:
  // Where no earlier address has decided one of the first `bits`, it is taken from `model`.
  std::string Follow(absl::string_view bytes, absl::string_view model, size_t bits);

  std::map<std::string, bool> flips_;  // Whether the bit after a prefix is inverted.
  std::map<std::string, std::map<std::string, int>> numbers_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_INSPECT_PSEUDONYMS_H_
