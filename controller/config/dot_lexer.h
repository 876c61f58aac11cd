#ifndef RAILCHECK_CONTROLLER_CONFIG_DOT_LEXER_H_
#define RAILCHECK_CONTROLLER_CONFIG_DOT_LEXER_H_

#include <string>

#include "absl/strings/string_view.h"

namespace railcheck {

struct DotToken {
  enum class Kind { kWord, kString, kEdge, kMark, kEnd, kError };

  Kind kind = Kind::kEnd;
  std::string text;  // Without quotation marks; for an error, "cause; fix".
  int line = 1;

  bool IsName() const { return kind == Kind::kWord || kind == Kind::kString; }
  bool IsMark(char mark) const { return kind == Kind::kMark && text[0] == mark; }
  bool IsKeyword(absl::string_view keyword) const;
};

// Splits Graphviz's dot language into tokens, skipping comments. Unlike Graphviz, it takes leaf-1
// and Ethernet1/1 as words without quotation marks.
class DotLexer {
 public:
  // `text` has "\n" line ends, and must outlive the lexer.
  explicit DotLexer(absl::string_view text) : rest_(text) {}

  // After an error, only the end follows.
  DotToken Next();

 private:
  absl::string_view Take(size_t length);
  bool SkipBlanks();  // False at a comment that is never closed.
  DotToken TakeString();
  DotToken TakeHtml();
  DotToken Fail(int line, std::string problem);

  absl::string_view rest_;
  int line_ = 1;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CONFIG_DOT_LEXER_H_
