// The files in cases/, each in a format that operators have, with its right answer.

#include <gmock/gmock.h>

#include <algorithm>
#include <set>
#include <string>

#include "absl/strings/str_join.h"
#include "common/file.h"
#include "controller/report/summary_text.h"
#include "controller/topology/export.h"
#include "tests/controller/config/fabric_file_fixture.h"
#include "tests/controller/site.h"

namespace railcheck {
namespace {

std::string CaseFile(const std::string& name, const char* file) {
  return absl::StrCat("tests/controller/config/cases/", name, "/", file);
}

v1::FabricSpec CaseFabric(const std::string& name, const char* file = "fabric.yaml") {
  const absl::StatusOr<v1::FabricSpec> spec = LoadFabricFile(CaseFile(name, file));
  EXPECT_EQ(spec.status(), absl::OkStatus());
  return spec.value_or(v1::FabricSpec());
}

v1::Report Accepted(const std::string& name) {
  return RunOf(ScenarioOf(CaseFabric(name), "", "acceptance"));
}

class CablingCase : public testing::TestWithParam<std::string> {};

TEST_P(CablingCase, GivesItsCables) {
  using Cable = std::set<std::string>;  // Of its ends.
  std::multiset<Cable> expected;
  const std::string csv = ReadFile(CaseFile(GetParam(), "expected.csv")).value();
  for (const absl::string_view line :
       absl::StrSplit(csv.substr(csv.find('\n')), absl::ByAnyChar("\r\n"), absl::SkipEmpty())) {
    std::vector<std::string> cells = absl::StrSplit(line, ',');
    cells.resize(6);
    const auto end = [&](int node, int ip) {
      return absl::StrCat(cells[node], " ", cells[node + 1], " ",
                          cells[ip].substr(0, cells[ip].find('/')));
    };
    expected.insert(Cable{end(0, 4), end(2, 5)});
  }
  std::multiset<Cable> read;
  const v1::FabricSpec spec = CaseFabric(GetParam());
  for (const v1::CableSpec& cable : spec.cables()) {
    const auto end = [](const v1::CableSpec::End& one) {
      return absl::StrCat(one.node(), " ", one.port(), " ", one.ip());
    };
    read.insert(Cable{end(cable.a()), end(cable.z())});
  }
  EXPECT_EQ(read, expected);
  EXPECT_EQ(
      spec.cabling_notes_size(),
      std::set<std::string>({"netbox-breakout", "p2p-legacy", "rails-from-one"}).count(GetParam()));
}

INSTANTIATE_TEST_SUITE_P(Cases, CablingCase,
                         testing::Values("air-json", "apstra-map", "containerlab", "name-accents",
                                         "netbox-breakout", "netbox-untyped-power", "p2p-legacy",
                                         "rails-from-one", "sonic-links", "workbook"));

TEST(Cases, SlurmsFilesGiveTheirHosts) {
  for (const char* name : {"slurm-conf", "slurm-topology"}) {
    std::string hosts;
    const v1::FabricSpec spec = CaseFabric(name);
    for (const v1::HostSpec& host : spec.hosts()) absl::StrAppend(&hosts, host.name(), "\n");
    EXPECT_EQ(hosts, ReadFile(CaseFile(name, "expected.txt")).value());
  }
}

TEST(Cases, AccentsReachTheExportedTopology) {
  EXPECT_THAT(TopologyOfPlan(CaseFabric("name-accents"), v1::TopologyRequest::FORMAT_SLURM).value(),
              testing::AllOf(testing::HasSubstr("Orléans"), testing::HasSubstr("accès")));
}

TEST(Cases, UnjoinedRailsArePlanesAndPass) {
  EXPECT_THAT(
      CaseFabric("unjoined-planes").plane_of_rail(),
      testing::ElementsAreArray(CaseFabric("unjoined-planes", "expected.yaml").plane_of_rail()));
  const v1::Report report = Accepted("unjoined-planes");
  EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
  EXPECT_THAT(report.notes(), testing::Contains(testing::HasSubstr("`planes: [[0], [1]]`")));
}

TEST(Cases, UplinksAreProvedWithFourRailsOnEachLeaf) {
  const v1::Report report = Accepted("four-rails-per-leaf");
  EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
  EXPECT_EQ(report.coverage().uplinks().measured(), 32);
}

// The first two cables are the legs of one, and the third is of another.
TEST(Cases, OnlyAnotherBreakoutCablesLegIsMiswired) {
  for (const int other : {1, 2}) {
    sim::Scenario scenario = ScenarioOf(CaseFabric("netbox-breakout"), "");
    scenario.told = scenario.built;
    scenario.built.mutable_cables(0)->mutable_z()->Swap(
        scenario.built.mutable_cables(other)->mutable_z());
    EXPECT_EQ(Findings(RunOf(scenario)).size(), other - 1);
  }
}

}  // namespace
}  // namespace railcheck
