// Planes, as the cabling shows them.

#include <gmock/gmock.h>

#include <tuple>

#include "absl/strings/str_join.h"
#include "tests/controller/config/fabric_file_fixture.h"

namespace railcheck {
namespace {

TEST_F(FabricFileTest, InfersPlanesOnlyWhereTheCablingShowsThem) {
  // Both hosts' three ports, and for each host their leaves.
  const auto sheet = [](absl::string_view ports, absl::string_view leaves) {
    std::string text = kHeader;
    for (int i = 0; i < 6; ++i) {
      absl::StrAppend(&text, "gpu", i / 3 + 1, ",", ports.substr(i % 3, 1), ",",
                      leaves.substr(i, 1), ",", i, "\n");
    }
    return text;
  };
  constexpr char kNoUplinks[] = "topology: single_switch";
  const std::tuple<const char*, std::string, const char*, const char*> kCases[] = {
      {"", sheet("abc", "klmklm"), "000", "may not give every cable"},
      {kNoUplinks, sheet("abc", "klmklm"), "012", "`planes: [[0], [1], [2]]`"},
      {"", sheet("abc", "klmklm") + "k,u,s,1\nm,u,s,2\nl,u,t,1", "010", "`planes: [[0, 2], [1]]`"},
      {"", sheet("abc", "klmklm") + "k,u,s,1\nm,u,s,2\nl,u,s,3", "000", ""},
      {"planes: [[0, 1, 2]]", sheet("abc", "klmklm"), "000", ""},
      // Rail 0 needs a spine, so the sheet is one of hosts' cables alone.
      {kNoUplinks, sheet("abc", "klmnlm"), "000", ""},
      // Netdevs, whose rails only the hosts know.
      {kNoUplinks, sheet("xyz", "klmklm"), "012", "`planes: [[0], [1], [2]]`"},
      {kNoUplinks, sheet("xyz", "kkmkkm"), "000", "does not say which rails"}};
  for (const auto& [keys, csv, planes, note] : kCases) {
    SCOPED_TRACE(csv);
    const v1::FabricSpec spec = Valid(
        absl::StrCat("hosts: gpu[1-2]\nrails: [a, b, c]\nlink_speed: 1G\ncabling: c.csv\n", keys),
        csv);
    EXPECT_EQ(absl::StrJoin(spec.plane_of_rail(), ""), planes);
    EXPECT_EQ(spec.cabling_notes_size(), *note == '\0' ? 0 : 1);
    EXPECT_THAT(absl::StrJoin(spec.cabling_notes(), ""), testing::HasSubstr(note));
  }
}

}  // namespace
}  // namespace railcheck
