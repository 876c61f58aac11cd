// Cabling sheets, from their bytes in any encoding to checked cables.

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tests/fuzz/cabling_invariants.h"

namespace railcheck {
namespace {

std::string Cell(const std::string& text) {
  return absl::StrCat(",\"", absl::StrReplaceAll(text, {{"\"", "\"\""}}), "\"");
}

// The first column keeps a node named "#1" from being a comment.
// The headings mix two dialects, so that no seed's header, read as a cable, repeats them.
std::string AsCsv(const CablingRows& rows) {
  std::string text = "row,side_a_device,a_port,z_node,z_port,a_ip,z_ip\n";
  for (const v1::CableSpec& cable : rows.cables) {
    absl::StrAppend(&text, "1", Cell(cable.a().node()), Cell(cable.a().port()),
                    Cell(cable.z().node()), Cell(cable.z().port()), Cell(cable.a().ip()),
                    Cell(cable.z().ip()), "\n");
  }
  return text;
}

}  // namespace
}  // namespace railcheck

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  railcheck::CheckCablingFile("cabling.csv", railcheck::AsText(data, size), railcheck::AsCsv);
  return 0;
}
