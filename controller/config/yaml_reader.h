#ifndef RAILCHECK_CONTROLLER_CONFIG_YAML_READER_H_
#define RAILCHECK_CONTROLLER_CONFIG_YAML_READER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "common/problems.h"
#include "controller/config/yaml_tree.h"

namespace railcheck {

class YamlMap;

// A strict view of one value in a YAML file, or of a key that the file lacks. A getter gives
// nothing for an absent value. For a wrong one it also records a problem, so reading simply goes
// on:
//
//   ASSIGN_OR_RETURN(const YamlNode root, LoadYamlFile(path));
//   Problems problems;
//   const YamlMap map = YamlValue(root, path, problems).Map({"name", "count"});
//   const uint64_t count = map["count"].Integer(1, 100).value_or(4);
//   RETURN_IF_ERROR(problems.ToStatus());
class YamlValue {
 public:
  // All three arguments must outlive this value and those that come from it.
  YamlValue(const YamlNode& root, const std::string& file, Problems& problems)
      : node_(&root), line_(root.line), file_(&file), problems_(&problems) {}

  bool present() const { return node_ != nullptr; }
  bool is_null() const { return Is(YamlNode::Kind::kNull); }
  bool is_list() const { return Is(YamlNode::Kind::kList); }
  bool is_map() const { return Is(YamlNode::Kind::kMap); }
  bool IsWord(absl::string_view word) const;  // In any letter case.
  int line() const { return line_; }
  Problems& problems() const { return *problems_; }

  // Records "FILE:LINE: path.of.keys: message".
  void Complain(absl::string_view message) const;

  // Bounds are inclusive.
  std::optional<std::string> Text() const;  // Printable, and not empty.
  std::optional<bool> Bool() const;
  std::optional<uint64_t> Integer(uint64_t min, uint64_t max) const;  // Always decimal.
  std::optional<double> Number(double min, double max) const;
  std::optional<double> Rate() const;      // Bits a second.
  std::optional<double> ByteRate() const;  // The same, mostly written in bytes.
  std::optional<double> Percent() const;   // As a share: above 0, and at most 1.
  std::optional<uint64_t> Size(uint64_t min, uint64_t max) const;
  std::optional<absl::Duration> Duration(absl::Duration min, absl::Duration max) const;
  std::optional<int> Choice(const std::vector<std::string>& words) const;  // The word's index.

  // Shell patterns: one, or a list of at least one.
  std::vector<std::string> Patterns() const;

  // A path that is written relative to the YAML file, made absolute.
  std::optional<std::string> Path() const;

  // The file that the value names, relative to the YAML file.
  struct NamedFile {
    std::string path;
    std::string content;
  };
  std::optional<NamedFile> File(absl::StatusOr<std::string> (*read)(const std::string& path)) const;

  // In these four, a null value is an empty collection.
  std::vector<YamlValue> List() const;  // A lone scalar is a list of one.
  std::vector<YamlValue> NonEmptyList(absl::string_view fix) const;  // Refuses an empty one.
  YamlMap Map(const std::vector<std::string>& keys) const;
  std::vector<std::pair<std::string, YamlValue>> Entries() const;  // A map with any keys.

 private:
  friend class YamlMap;

  bool Is(YamlNode::Kind kind) const { return present() && node_->kind == kind; }
  YamlValue Child(const YamlNode* node, int line, absl::string_view key) const;
  void ComplainOfKind(absl::string_view wanted, absl::string_view fix) const;
  void ComplainOfRange(absl::string_view min, absl::string_view max) const;

  template <typename T>
  std::optional<T> Parse(absl::StatusOr<T> (*parser)(absl::string_view)) const;
  template <typename T, typename Formatter>
  std::optional<T> InRange(std::optional<T> value, T min, T max, Formatter format) const;

  const YamlNode* node_;
  int line_;
  std::string path_;
  const std::string* file_;
  Problems* problems_;
};

// A map whose unknown and duplicate keys have been reported and dropped.
class YamlMap {
 public:
  YamlValue operator[](absl::string_view key) const;

  // Records a problem, showing `example` as a value, if the key is missing or has no value.
  YamlValue Required(absl::string_view key, absl::string_view example) const;

 private:
  friend class YamlValue;

  explicit YamlMap(YamlValue map) : map_(std::move(map)) {}

  YamlValue map_;
  std::vector<std::pair<std::string, YamlValue>> entries_;
};

// How a message about a wrong word ends: with the nearest choice, or else with all of them.
std::string Suggest(absl::string_view word, const std::vector<std::string>& choices);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CONFIG_YAML_READER_H_
