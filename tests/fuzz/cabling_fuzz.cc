// Cabling sheets and topologies, from their bytes in any encoding to checked cables.

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/text.h"
#include "common/text_file.h"
#include "controller/config/cabling.h"
#include "controller/config/cabling_file.h"
#include "controller/config/cabling_sheet.h"
#include "controller/config/planes.h"
#include "tests/fuzz/fuzz.h"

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

// Checks the cables against the hosts gpu1 and gpu2.
void CheckAgainstHosts(CablingRows rows, Problems& problems) {
  v1::FabricSpec spec;
  for (const char* name : {"gpu1", "gpu2.dc"}) {
    v1::HostSpec& host = *spec.add_hosts();
    host.set_name(name);
    host.add_ports()->set_selector("mlx5_0");
  }
  spec.add_plane_of_rail(0);
  const bool has_topology = AddCables("cabling", std::move(rows), spec, problems).has_value();
  if (problems.count() > 0) return;
  Require(has_topology, "sound cabling has a topology");
  if (spec.cables_size() > 0) InferPlanes(/*cabling_is_whole=*/true, spec);
  std::set<std::pair<std::string, std::string>> ports;
  for (const v1::CableSpec& cable : spec.cables()) {
    ports.emplace(cable.a().node(), cable.a().port());
    ports.emplace(cable.z().node(), cable.z().port());
  }
  Require(std::ssize(ports) == 2 * spec.cables_size(), "sound cabling uses no port twice");
}

void CheckCablingFile(absl::string_view bytes) {
  const std::string path = "cabling.csv";
  const absl::StatusOr<std::string> text = DecodeTextFile(path, bytes);
  // A graph is parsed by Graphviz.
  if (!text.ok() || absl::StrContains(absl::AsciiStrToLower(*text), "graph")) return;
  Problems problems;
  const CablingRows rows =
      ParseCablingFile(path, bytes, problems, {.ignored = {"oob-*", "*:eth0"}});
  Require(problems.count() > 0 || (rows.read_to_end && !rows.cables.empty()),
          "a file gives cables or a problem");
  const size_t lines = 1 + std::count(text->begin(), text->end(), '\n');
  for (const v1::CableSpec& cable : rows.cables) {
    Require(cable.line() >= 1 && cable.line() <= lines, "a cable's line is in the file");
    for (const std::string& name :
         {cable.a().node(), cable.a().port(), cable.z().node(), cable.z().port()}) {
      Require(!name.empty() && Printable(name) == name, "names are printable, and not empty");
    }
  }
  // A sheet refuses or repairs some names that a topology takes as they are.
  if (problems.count() == 0 && HasCablingHeader(*text, {})) {
    const CablingRows again = ParseCablingFile(path, AsCsv(rows), problems);
    Require(problems.count() == 0 && AsCsv(again) == AsCsv(rows), "cables read back as written");
  }
  CheckAgainstHosts(rows, problems);
}

}  // namespace
}  // namespace railcheck

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  railcheck::CheckCablingFile(railcheck::AsText(data, size));
  return 0;
}
