#ifndef RAILCHECK_CONTROLLER_CONFIG_KEYS_H_
#define RAILCHECK_CONTROLLER_CONFIG_KEYS_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace railcheck {

// Every key of the fabric file. The readers accept these, and docs/reference/keys.md is made of
// them.
struct KeySection {
  struct Key {
    const char* name;
    const char* by_default;
    const char* meaning;
  };

  const char* name;  // Empty for the top level.
  const char* title;
  std::vector<Key> keys;
};

const std::vector<KeySection>& KeySections();

std::vector<std::string> KeyNames(absl::string_view section);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CONFIG_KEYS_H_
