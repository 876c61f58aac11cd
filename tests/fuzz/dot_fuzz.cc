// PTM topology.dot files, from their bytes to checked cables.

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tests/fuzz/cabling_invariants.h"

namespace railcheck {
namespace {

std::string String(const std::string& text) {
  return absl::StrCat("\"", absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}}), "\"");
}

std::string AsDot(const CablingRows& rows) {
  std::string text = "graph G {\n";
  for (const v1::CableSpec& cable : rows.cables) {
    absl::StrAppend(&text, String(cable.a().node()), ":", String(cable.a().port()), " -- ",
                    String(cable.z().node()), ":", String(cable.z().port()),
                    " [a_ip=", String(cable.a().ip()), " z_ip=", String(cable.z().ip()), "]\n");
  }
  return text + "}\n";
}

}  // namespace
}  // namespace railcheck

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  railcheck::CheckCablingFile("topology.dot", railcheck::AsText(data, size), railcheck::AsDot);
  return 0;
}
