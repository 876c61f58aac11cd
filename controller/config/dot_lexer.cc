#include "controller/config/dot_lexer.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/text.h"

namespace railcheck {
namespace {

using TokenKind = DotToken::Kind;

bool StartsWithEdge(absl::string_view text) {
  return absl::StartsWith(text, "--") || absl::StartsWith(text, "->");
}

bool StartsWithLineComment(absl::string_view text) {
  return absl::StartsWith(text, "#") || absl::StartsWith(text, "//");
}

// The dashes and curly quotation marks that word processors put in: U+2000 to U+203F.
bool StartsWithTypography(absl::string_view text) { return absl::StartsWith(text, "\xe2\x80"); }

size_t WordLength(absl::string_view text) {
  size_t length = 0;
  for (; length < text.size(); ++length) {
    const absl::string_view rest = text.substr(length);
    const bool fits = absl::ascii_isalnum(rest[0]) || !absl::ascii_isascii(rest[0]) ||
                      absl::StrContains("_.-/", rest[0]);
    if (!fits || StartsWithEdge(rest) || StartsWithLineComment(rest) ||
        absl::StartsWith(rest, "/*") || StartsWithTypography(rest)) {
      break;
    }
  }
  return length;
}

}  // namespace

bool DotToken::IsKeyword(absl::string_view keyword) const {
  return kind == TokenKind::kWord && absl::EqualsIgnoreCase(text, keyword);
}

DotToken DotLexer::Next() {
  if (!SkipBlanks()) return Fail(line_, "a comment is never closed; end it with */");
  const int line = line_;
  if (rest_.empty()) return {TokenKind::kEnd, "", line};
  if (rest_[0] == '"') return TakeString();
  if (rest_[0] == '<') return TakeHtml();
  if (StartsWithEdge(rest_)) return {TokenKind::kEdge, std::string{Take(2)}, line};
  if (absl::StrContains("{}[]=:;,", rest_[0]))
    return {TokenKind::kMark, std::string{Take(1)}, line};
  if (const size_t length = WordLength(rest_); length > 0) {
    return {TokenKind::kWord, std::string{Take(length)}, line};
  }
  if (absl::ascii_iscntrl(rest_[0])) {
    return Fail(line, "the line has a control code, such as a terminal's colour; remove it");
  }
  const size_t length = std::max<size_t>(Utf8CharacterLength(rest_), 1);
  return Fail(line, absl::StrCat(Quoted(rest_.substr(0, length)), " has no meaning here; ",
                                 R"(type plain " around a name, and -- between two ports)"));
}

absl::string_view DotLexer::Take(size_t length) {
  const absl::string_view taken = rest_.substr(0, length);
  rest_.remove_prefix(taken.size());
  line_ += std::ranges::count(taken, '\n');
  return taken;
}

bool DotLexer::SkipBlanks() {
  while (!rest_.empty()) {
    if (absl::ascii_isspace(rest_[0])) {
      Take(1);
    } else if (StartsWithLineComment(rest_)) {
      Take(rest_.find('\n'));
    } else if (absl::StartsWith(rest_, "/*")) {
      const size_t close = rest_.find("*/", 2);
      if (close == rest_.npos) return false;
      Take(close + 2);
    } else {
      break;
    }
  }
  return true;
}

DotToken DotLexer::TakeString() {
  DotToken token{TokenKind::kString, "", line_};
  Take(1);
  while (!rest_.empty()) {
    const char c = Take(1)[0];
    if (c == '\\' && !rest_.empty()) {
      const char escaped = Take(1)[0];
      if (escaped != '"' && escaped != '\\' && escaped != '\n') token.text += '\\';
      if (escaped != '\n') token.text += escaped;
    } else if (c != '"') {
      token.text += c;
    } else {
      // "a" + "b" is one string.
      if (!SkipBlanks() || !absl::StartsWith(rest_, "+")) return token;
      Take(1);
      if (!SkipBlanks() || Take(1) != "\"") {
        return Fail(token.line, "a '+' joins nothing; put quoted text after it, or remove it");
      }
    }
  }
  return Fail(token.line, "a quotation mark is never closed; close it, or remove it");
}

DotToken DotLexer::TakeHtml() {
  const int line = line_;
  int depth = 0;
  for (size_t at = 0; at < rest_.size(); ++at) {
    depth += (rest_[at] == '<') - (rest_[at] == '>');
    if (depth == 0) return {TokenKind::kString, std::string{Take(at + 1).substr(1, at - 1)}, line};
  }
  return Fail(line, "a '<' is never closed; close it, or remove it");
}

DotToken DotLexer::Fail(int line, std::string problem) {
  rest_ = "";
  return {TokenKind::kError, std::move(problem), line};
}

}  // namespace railcheck
