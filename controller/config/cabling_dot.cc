#include "controller/config/cabling_dot.h"

#include <map>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "controller/config/dot_lexer.h"
#include "controller/config/ip_address.h"

namespace railcheck {
namespace {

using End = v1::CableSpec::End;
using TokenKind = DotToken::Kind;
using Attributes = std::map<std::string, std::string>;

constexpr char kCableForm[] = R"(write a cable as "gpu001":"rail0" -- "leaf01":"swp1")";

// Takes "[strict] graph [NAME] {", or stops at the token that does not fit.
bool TakeOpening(DotLexer& lexer, DotToken& token) {
  token = lexer.Next();
  if (token.IsKeyword("strict")) token = lexer.Next();
  if (!token.IsKeyword("graph") && !token.IsKeyword("digraph")) return false;
  token = lexer.Next();
  if (token.IsName()) token = lexer.Next();
  return token.IsMark('{');
}

std::string Plain(absl::string_view name) { return Printable(absl::StripAsciiWhitespace(name)); }

// Subgraphs only group statements, so a count of open braces stands in for recursion.
class DotParser {
 public:
  DotParser(absl::string_view text, CableCollector& cables) : lexer_(text), cables_(cables) {}

  void Parse() {
    if (!TakeOpening(lexer_, token_)) return Unexpected("start the file with 'graph G {'");
    int depth = 0;
    do {
      if (TakeMark('{')) {
        ++depth;
      } else if (TakeMark('}')) {
        --depth;
      } else if (token_.IsKeyword("subgraph")) {
        Advance();
        if (token_.IsName()) Advance();
      } else if (token_.IsName()) {
        TakeStatement();
      } else if (!TakeMark(';') && !TakeMark(',')) {
        Unexpected(token_.kind == TokenKind::kEnd ? "close each '{' with a '}'" : kCableForm);
      }
    } while (depth > 0 && !cables_.stopped());
    TakeMark(';');
    if (token_.kind != TokenKind::kEnd) Unexpected("put every cable inside the one graph's braces");
  }

 private:
  void Advance() {
    previous_line_ = token_.line;
    token_ = lexer_.Next();
  }

  bool TakeMark(char mark) {
    if (!token_.IsMark(mark)) return false;
    Advance();
    return true;
  }

  void Unexpected(absl::string_view fix) {
    if (cables_.stopped()) return;
    if (token_.kind == TokenKind::kError) {
      cables_.Stop(token_.line, token_.text);
    } else if (token_.kind == TokenKind::kEnd) {
      cables_.Stop(previous_line_, absl::StrCat("the file ends too soon; ", fix));
    } else {
      cables_.Stop(token_.line, absl::StrCat(Quoted(token_.text), " is out of place; ", fix));
    }
  }

  std::string TakeValue(absl::string_view fix) {
    if (!token_.IsName()) {
      Unexpected(fix);
      return "";
    }
    std::string value = Plain(token_.text);
    Advance();
    return value;
  }

  // Where a quotation mark is missing, the name runs on to the next line's first one.
  std::string TakeName() {
    if (token_.IsName() && absl::StrContains(token_.text, '\n')) {
      cables_.Stop(token_.line,
                   "a name runs on to the next line; pair this line's quotation marks");
    }
    return TakeValue(kCableForm);
  }

  End TakeEnd() {
    End end;
    end.set_node(TakeName());
    if (TakeMark(':')) {
      end.set_port(TakeName());
      if (TakeMark(':')) TakeCompassPoint();
    } else if (const size_t colon = end.node().find(':'); colon != std::string::npos) {
      end.set_port(Plain(end.node().substr(colon + 1)));
      end.set_node(Plain(end.node().substr(0, colon)));
    }
    return end;
  }

  // Anything else is the rest of a port's name, such as a breakout's et-0/0/1:2.
  void TakeCompassPoint() {
    for (const char* point : {"n", "ne", "e", "se", "s", "sw", "w", "nw", "c", "_"}) {
      if (token_.IsName() && token_.text == point) return Advance();
    }
    Unexpected("put a port whose name has a colon in quotation marks");
  }

  Attributes TakeAttributes() {
    constexpr char kFix[] = R"(write attributes as [name="value"])";
    Attributes attributes;
    while (!cables_.stopped() && TakeMark('[')) {
      while (!cables_.stopped() && !TakeMark(']')) {
        if (TakeMark(',') || TakeMark(';')) continue;
        const std::string name = absl::AsciiStrToLower(TakeValue(kFix));
        if (!TakeMark('=')) Unexpected(kFix);
        std::string value = TakeValue(kFix);
        attributes[name] = std::move(value);
      }
    }
    return attributes;
  }

  void TakeStatement() {
    v1::CableSpec cable;
    cable.set_line(token_.line);
    *cable.mutable_a() = TakeEnd();
    if (TakeMark('=')) {
      TakeValue(R"(write a setting as name="value")");
      return;
    }
    if (token_.kind != TokenKind::kEdge) {
      // Two ports without a "--" between them would be a cable lost in silence.
      if (!cable.a().port().empty() && token_.kind != TokenKind::kError) {
        cables_.Stop(cable.line(), absl::StrCat("no '--' follows the port; ", kCableForm));
      }
      if (TakeAttributes()["function"] == "host") cables_.StateHost(cable.a().node());
      return;
    }
    Advance();
    *cable.mutable_z() = TakeEnd();
    Attributes attributes = TakeAttributes();
    if (token_.kind == TokenKind::kEdge || token_.kind == TokenKind::kError) Unexpected(kCableForm);
    if (!cables_.stopped() && !cables_.Ignores(cable)) AddCable(std::move(cable), attributes);
  }

  void AddCable(v1::CableSpec cable, Attributes& attributes) {
    for (const End* end : {&cable.a(), &cable.z()}) {
      if (end->node().empty() || end->port().empty()) {
        return cables_.Refuse(
            cable, absl::StrCat(end->node().empty() ? "an end has no node"
                                                    : Quoted(end->node()) + " has no port",
                                "; ", kCableForm));
      }
    }
    cable.mutable_a()->set_ip(Address(attributes["a_ip"], cable.line()));
    cable.mutable_z()->set_ip(Address(attributes["z_ip"], cable.line()));
    cable.set_type(attributes["type"]);
    cable.set_label(attributes["label"]);
    cable.set_length(attributes["length"]);
    cables_.Add(std::move(cable));
  }

  std::string Address(const std::string& written, int line) {
    if (written.empty()) return "";
    const absl::StatusOr<std::string> address = CanonicalIpAddress(written);
    if (!address.ok()) cables_.Complain(line, address.status().message());
    return address.value_or("");
  }

  DotLexer lexer_;
  CableCollector& cables_;
  DotToken token_;
  int previous_line_ = 1;
};

}  // namespace

bool StartsAsDotGraph(absl::string_view text) {
  DotLexer lexer(text);
  DotToken token;
  return TakeOpening(lexer, token);
}

CablingRows ParseCablingDot(absl::string_view text, CableCollector cables) {
  DotParser(text, cables).Parse();
  return std::move(cables).Finish(1, absl::StrCat("the graph has no cable; ", kCableForm));
}

}  // namespace railcheck
