#include "controller/config/yaml_tree.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <sstream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/problems.h"
#include "common/status_macros.h"
#include "common/text_file.h"

namespace railcheck {
namespace {

constexpr size_t kMaxDepth = 32;
constexpr size_t kMaxWeight = 500'000;
constexpr char kTooDeep[] = "lists and maps are nested too deeply; check the brackets";
constexpr char kTooLarge[] = "the file has too many values; write ranges of hosts as gpu[001-512]";
constexpr char kTooManyCopies[] = "aliases expand to too many values; write the values out";
constexpr char kSecondDocument[] = "a second document starts here; keep one, without this '---'";

// Stands for memory: a node counts one, and long text more.
size_t Weight(const YamlNode& node) {
  size_t weight = 1 + node.text.size() / 256;
  for (const YamlNode& child : node.children) weight += Weight(child);
  return weight;
}

size_t Depth(const YamlNode& node) {
  size_t depth = 0;
  for (const YamlNode& child : node.children) depth = std::max(depth, 1 + Depth(child));
  return depth;
}

// yaml-cpp's parser can only be stopped by throwing through it.
class Refusal : public YAML::Exception {
 public:
  using YAML::Exception::Exception;
};

// Builds the tree from events, since YAML::Node hides duplicate keys and allows cycles.
class TreeBuilder : public YAML::EventHandler {
 public:
  YamlNode TakeRoot() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // A bare "---" at the end is harmless, but on a stray comma the parser starts them for ever.
    document_start_ = mark;
    if (++documents_ > 2) throw Refusal(mark, "this does not belong to the document; remove it");
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    Finish(Start(YamlNode::Kind::kNull, mark), anchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& value) override {
    YamlNode node = Start(YamlNode::Kind::kScalar, mark);
    node.text = value;
    Finish(std::move(node), anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw Refusal(mark, "an alias contains itself; write it out");
    mark_ = mark;
    Spend(Weight(found->second), kTooManyCopies);
    if (open_.size() + Depth(found->second) > kMaxDepth) throw Refusal(mark, kTooDeep);
    YamlNode copy = found->second;
    copy.line = mark.line + 1;
    Finish(std::move(copy), YAML::NullAnchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open_.emplace_back(Start(YamlNode::Kind::kList, mark), anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open_.emplace_back(Start(YamlNode::Kind::kMap, mark), anchor);
  }
  void OnSequenceEnd() override { Close(); }
  void OnMapEnd() override { Close(); }

 private:
  void Spend(size_t weight, const char* complaint) {
    weight_ += weight;
    if (weight_ > kMaxWeight) throw Refusal(mark_, complaint);
  }

  YamlNode Start(YamlNode::Kind kind, const YAML::Mark& mark) {
    if (documents_ > 1 && kind != YamlNode::Kind::kNull) {
      throw Refusal(document_start_, kSecondDocument);
    }
    if (open_.size() > kMaxDepth) throw Refusal(mark, kTooDeep);
    // An empty value carries the position of whatever follows it.
    const bool is_value = !open_.empty() && open_.back().first.kind == YamlNode::Kind::kMap &&
                          open_.back().first.children.size() % 2 == 1;
    if (kind != YamlNode::Kind::kNull || !is_value) mark_ = mark;
    Spend(1, kTooLarge);
    return {.kind = kind, .line = std::max(mark_.line + 1, 1)};
  }

  void Close() {
    std::pair<YamlNode, YAML::anchor_t> closed = std::move(open_.back());
    open_.pop_back();
    Finish(std::move(closed.first), closed.second);
  }

  void Finish(YamlNode node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) {
      Spend(Weight(node), kTooManyCopies);
      anchors_[anchor] = node;
    }
    if (!open_.empty()) {
      open_.back().first.children.push_back(std::move(node));
    } else if (documents_ == 1) {
      root_ = std::move(node);
    }
  }

  YamlNode root_;
  std::vector<std::pair<YamlNode, YAML::anchor_t>> open_;
  std::map<YAML::anchor_t, YamlNode> anchors_;
  YAML::Mark mark_;
  YAML::Mark document_start_;
  size_t weight_ = 0;
  int documents_ = 0;
};

// yaml-cpp holds every token of a bracketed value in memory before it reports the first. This rough
// count, which cannot tell brackets from text, refuses the absurd ones beforehand.
void CheckBrackets(absl::string_view text) {
  YAML::Mark mark;
  size_t depth = 0;
  size_t tokens = 0;
  for (const char c : text) {
    if (c == '\n') ++mark.line;
    if (c == '[' || c == '{') ++depth;
    if ((c == ']' || c == '}') && depth > 0) --depth;
    if (c == '[' || c == '{' || c == ',') ++tokens;
    if (depth > 100 * kMaxDepth) throw Refusal(mark, kTooDeep);
    if (tokens > kMaxWeight) throw Refusal(mark, kTooLarge);
  }
}

bool IsIndentedWithTab(absl::string_view text, int line) {
  for (const absl::string_view content : absl::StrSplit(text, '\n')) {
    if (--line > 0) continue;
    return absl::StrContains(content.substr(0, content.find_first_not_of(" \t")), '\t');
  }
  return false;
}

const char* SyntaxAdvice(absl::string_view message) {
  if (absl::StrContains(message, "flow")) {
    return R"(close each bracket, and inside [ ] or { } quote values such as "gpu[1-4]" and "{host}")";
  }
  if (absl::StrContains(message, "in scalar")) return "close the quotation marks";
  return "write 'key: value', indent with spaces, and quote a value that has ': ' in it";
}

}  // namespace

absl::StatusOr<YamlNode> LoadYamlFile(const std::string& path) {
  ASSIGN_OR_RETURN(std::string text, ReadTextFile(path));
  Problems problems;
  YamlNode root = ParseYaml(path, std::move(text), problems);
  RETURN_IF_ERROR(problems.ToStatus());
  return root;
}

YamlNode ParseYaml(const std::string& path, std::string text, Problems& problems) {
  // With a newline at the end of the file, yaml-cpp accepts a quotation that is never closed.
  absl::StripTrailingAsciiWhitespace(&text);
  try {
    CheckBrackets(text);
    std::istringstream stream(text);
    TreeBuilder builder;
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
    return builder.TakeRoot();
  } catch (const Refusal& refusal) {
    problems.Add(path, std::max(refusal.mark.line + 1, 1), refusal.msg);
  } catch (const YAML::Exception& error) {
    const int line = std::max(error.mark.line + 1, 1);
    problems.Add(path, line,
                 IsIndentedWithTab(text, line)
                     ? "not valid YAML: the line is indented with a tab; use spaces"
                     : absl::StrCat("not valid YAML (", error.msg, "); ", SyntaxAdvice(error.msg)));
  }
  return {};
}

}  // namespace railcheck
