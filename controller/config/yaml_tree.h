#ifndef RAILCHECK_CONTROLLER_CONFIG_YAML_TREE_H_
#define RAILCHECK_CONTROLLER_CONFIG_YAML_TREE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/problems.h"

namespace railcheck {

// Plain YAML data with its line numbers. Scalars stay text, whatever they look like.
struct YamlNode {
  enum class Kind { kNull, kScalar, kList, kMap };

  Kind kind = Kind::kNull;
  int line = 1;
  std::string text;
  std::vector<YamlNode> children;  // In a map, keys and values alternate; duplicates are kept.
};

// Reads the one document of a file, with aliases expanded. Nesting and size are bounded. Fails with
// InvalidArgument: "FILE:LINE: cause; fix".
absl::StatusOr<YamlNode> LoadYamlFile(const std::string& path);

// The same, given the file's text. JSON is YAML too. After a problem, the node is null.
YamlNode ParseYaml(const std::string& path, std::string text, Problems& problems);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CONFIG_YAML_TREE_H_
