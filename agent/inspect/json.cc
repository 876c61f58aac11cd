#include "agent/inspect/json.h"

#include <netinet/in.h>

#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "agent/verbs/gid.h"
#include "common/json.h"

namespace railcheck::agent {
namespace {

// Protobuf puts each member on a line. It quotes a Counter's value, and gives a Gid's in base64.
std::string Amended(absl::string_view line) {
  const std::vector<absl::string_view> parts = absl::StrSplit(line, '"');
  if (parts.size() != 5) return std::string{line};
  if (parts[1] == "value") return absl::StrCat(parts[0], "\"value\": ", parts[3], parts[4]);
  if (std::string gid; parts[1] == "address" && absl::Base64Unescape(parts[3], &gid) &&
                       gid.size() == sizeof(in6_addr))
    return absl::StrCat(parts[0], "\"address\": \"", FormatGid(gid), "\"", parts[4]);
  return std::string{line};
}

bool IsEmptyMember(absl::string_view line) {
  const absl::string_view member = absl::StripSuffix(line, ",");
  return absl::EndsWith(member, "\": \"\"") || absl::EndsWith(member, "\": []") ||
         absl::EndsWith(member, "\": {}");
}

std::string FactsJson(const google::protobuf::Message& facts, absl::string_view new_line) {
  const std::string json = ToJson(facts);
  std::vector<std::string> lines;
  for (const absl::string_view line : absl::StrSplit(json, '\n', absl::SkipEmpty())) {
    if (absl::StartsWith(absl::StripLeadingAsciiWhitespace(line), "}") &&
        lines.back().ends_with(','))
      lines.back().pop_back();
    if (!IsEmptyMember(line)) lines.push_back(Amended(line));
  }
  return absl::StrJoin(lines, new_line);
}

}  // namespace

std::string FormatJson(const Inspection& inspection) {
  std::vector<std::string> ports;
  ports.reserve(inspection.ports.size());
  for (const v1::PortFacts& port : inspection.ports)
    ports.push_back("\n  " + FactsJson(port, "\n  "));
  return absl::StrCat("{\n \"host\": ", FactsJson(inspection.host, "\n "), ",\n \"ports\": [",
                      absl::StrJoin(ports, ","), "\n ]\n}\n");
}

}  // namespace railcheck::agent
