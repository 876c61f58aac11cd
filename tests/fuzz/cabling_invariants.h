#ifndef RAILCHECK_TESTS_FUZZ_CABLING_INVARIANTS_H_
#define RAILCHECK_TESTS_FUZZ_CABLING_INVARIANTS_H_

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "common/text.h"
#include "common/text_file.h"
#include "controller/config/cabling.h"
#include "controller/config/cabling_dot.h"
#include "controller/config/cabling_file.h"
#include "tests/fuzz/fuzz.h"

namespace railcheck {

// Checks the cables against the hosts gpu1 and gpu2.
inline void CheckAgainstHosts(CablingRows rows, Problems& problems) {
  v1::FabricSpec spec;
  for (const char* name : {"gpu1", "gpu2.dc"}) {
    v1::HostSpec& host = *spec.add_hosts();
    host.set_name(name);
    host.add_ports()->set_selector("mlx5_0");
  }
  const bool has_topology = AddCables("cabling", std::move(rows), spec, problems).has_value();
  if (problems.count() > 0) return;
  Require(has_topology, "sound cabling has a topology");
  std::set<std::pair<std::string, std::string>> ports;
  for (const v1::CableSpec& cable : spec.cables()) {
    ports.emplace(cable.a().node(), cable.a().port());
    ports.emplace(cable.z().node(), cable.z().port());
  }
  Require(std::ssize(ports) == 2 * spec.cables_size(), "sound cabling uses no port twice");
}

// Takes a file from its bytes to checked cables. `write` gives the text of a file in the same
// format, from which they must read back.
inline void CheckCablingFile(const std::string& path, absl::string_view bytes,
                             std::string (*write)(const CablingRows&)) {
  const absl::StatusOr<std::string> text = DecodeTextFile(path, bytes);
  if (!text.ok()) return;
  Problems problems;
  const CablingRows rows = ParseCablingFile(path, *text, problems, {"oob-*", "*:eth0"});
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
  // A sheet refuses or repairs some names that a graph takes as they are.
  if (problems.count() == 0 && StartsAsDotGraph(*text) == StartsAsDotGraph(write(rows))) {
    const CablingRows again = ParseCablingFile(path, write(rows), problems);
    Require(problems.count() == 0 && write(again) == write(rows), "cables read back as written");
  }
  CheckAgainstHosts(rows, problems);
}

}  // namespace railcheck

#endif  // RAILCHECK_TESTS_FUZZ_CABLING_INVARIANTS_H_
