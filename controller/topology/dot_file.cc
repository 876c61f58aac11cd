#include "controller/topology/dot_file.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/text.h"

namespace railcheck {
namespace {

// Dot has no way to write a backslash before the closing quotation mark.
std::string Name(const std::string& text) {
  return absl::StrCat("\"", absl::StrReplaceAll(Printable(text), {{"\"", "\\\""}, {"\\", "/"}}),
                      "\"");
}

std::string Attributes(const v1::CableSpec& cable) {
  std::vector<std::string> attributes;
  if (!cable.a().ip().empty()) attributes.push_back("a_ip=" + Name(cable.a().ip()));
  if (!cable.z().ip().empty()) attributes.push_back("z_ip=" + Name(cable.z().ip()));
  if (!cable.type().empty()) attributes.push_back("type=" + Name(cable.type()));
  return attributes.empty() ? "" : absl::StrCat(" [", absl::StrJoin(attributes, ", "), "]");
}

}  // namespace

std::string DotFile(const CheckedCabling& cabling) {
  std::string text;
  for (const std::string& line : cabling.heading)
    absl::StrAppend(&text, "// ", CommentText(line), "\n");
  text += "graph G {\n";
  for (int i = 0; i < cabling.fabric.spec().cables_size(); ++i) {
    const v1::CableSpec& cable = cabling.fabric.spec().cables(i);
    const std::string& remark = cabling.checks[i].remark;
    absl::StrAppend(&text, "  ", Name(cable.a().node()), ":", Name(cable.a().port()), " -- ",
                    Name(cable.z().node()), ":", Name(cable.z().port()), Attributes(cable), ";",
                    remark.empty() ? "" : "  // ", CommentText(remark), "\n");
  }
  return text + "}\n";
}

}  // namespace railcheck
