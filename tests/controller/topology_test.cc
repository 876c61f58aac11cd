// The topology as it is exported for Slurm and as a dot file.

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "controller/topology/export.h"
#include "tests/controller/discovery_site.h"

namespace railcheck {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// The lines that Slurm reads.
std::vector<std::string> Directives(const std::string& text) {
  std::vector<std::string> lines = absl::StrSplit(text, '\n', absl::SkipEmpty());
  std::erase_if(lines, [](const std::string& line) { return line.starts_with('#'); });
  return lines;
}

std::string SlurmOf(const sim::Shape& shape) {
  return TopologyOfPlan(MadeFabric(shape), v1::TopologyRequest::FORMAT_SLURM).value();
}

TEST(TopologyTest, SlurmGetsATreeOfBlocks) {
  EXPECT_THAT(Directives(SlurmOf({.hosts = 4, .rails = 2, .spines = 0})),
              ElementsAre("SwitchName=block1 Nodes=gpu[001-004]"));
  EXPECT_THAT(
      Directives(SlurmOf(kTwoTier)),
      ElementsAre("SwitchName=block1 Nodes=gpu[001-004]", "SwitchName=block2 Nodes=gpu[005-008]",
                  "SwitchName=block3 Nodes=gpu[009-012]", "SwitchName=fabric Switches=block[1-3]"));
  EXPECT_THAT(
      Directives(SlurmOf(kThreeTier)),
      ElementsAre("SwitchName=block1 Nodes=gpu[001-004]", "SwitchName=block2 Nodes=gpu[005-008]",
                  "SwitchName=block3 Nodes=gpu[009-012]", "SwitchName=block4 Nodes=gpu[013-016]",
                  "SwitchName=pod1 Switches=block[1-2]", "SwitchName=pod2 Switches=block[3-4]",
                  "SwitchName=fabric Switches=pod[1-2]"));
  EXPECT_THAT(SlurmOf(kTwoTier),
              AllOf(HasSubstr("PLANNED"), HasSubstr("Unverified: gpu[001-004]")));
}

// gpu001's first cable is where that of gpu005 should be, and gpu005 has no agent.
sim::Result RunMiswired() {
  sim::Scenario scenario =
      ScenarioOf(MadeFabric(kTwoTier), R"({part: "host:gpu005", fault: down})");
  scenario.told = scenario.built;
  scenario.built.mutable_cables(0)->mutable_z()->Swap(
      scenario.built.mutable_cables(8)->mutable_z());
  return sim::Simulate(scenario).value();
}

TEST(TopologyTest, LldpCorrectsThePlanAndTheRestIsLabelled) {
  const sim::Result run = RunMiswired();
  const v1::RunRecord record = run.store->LoadRecord(run.run).value();
  const std::string slurm =
      TopologyOfRun(record, run.report, v1::TopologyRequest::FORMAT_SLURM).value();
  EXPECT_THAT(slurm, AllOf(HasSubstr(run.report.run()), HasSubstr("SIMULATED"),
                           HasSubstr("LLDP confirmed 21 of 24 host cables; 1 found elsewhere and "
                                     "corrected; 2 not heard"),
                           HasSubstr("# On leaf[002,004]\nSwitchName=block1 Nodes=gpu001\n"),
                           HasSubstr("# Unverified: gpu005\n")));

  const std::string dot =
      TopologyOfRun(record, run.report, v1::TopologyRequest::FORMAT_DOT).value();
  EXPECT_THAT(dot, HasSubstr("corrected: planned to leaf001 swp1"));
  const std::string netdev = record.surveys().at("gpu002").rails(1).facts().netdev();
  EXPECT_NE(netdev, "mlx5_1");
  EXPECT_THAT(dot, AllOf(HasSubstr("\"gpu002\":\"" + netdev + "\" -- "),
                         HasSubstr("Without one: 2 ports, named as in the cabling file")));
  const TempFolder folder;
  folder.Write("topology.dot", dot);
  const v1::FabricSpec read =
      LoadFabricFile(folder.Write("fabric.yaml",
                                  "hosts: gpu[001-012]\nrails: [mlx5_0, mlx5_1]\nlink_speed: 400G\n"
                                  "cabling: topology.dot\n"))
          .value();
  ASSERT_EQ(read.cables_size(), 48);
  EXPECT_EQ(read.cables(0).z().DebugString(), record.fabric().cables(8).z().DebugString());
  EXPECT_EQ(read.cables(8).z().port(), "unknown9");
  EXPECT_EQ(read.cables(47).z().ip(), record.fabric().cables(47).z().ip());
}

TEST(TopologyTest, ADotFileReadsBackAsTheSameCables) {
  const std::string yaml = "hosts: gpu[1-2]\nrails: [mlx5_0]\nlink_speed: 400G";
  for (const char* rows :
       {"gpu1,rail0,gpu2,mlx5_0",
        "gpu1,rail0.0,leaf 1,et-0/0/1:2\ngpu1,rail0.1,graph,\"a \"\"b\"\"\"\n"
        "gpu2,e0,leaf 1,#2 // x\nleaf 1,up,s,1,fd00::1,198.18.0.1,DR4\ngraph,up,s,2"}) {
    v1::FabricSpec plan =
        FabricFrom(yaml, std::string{"a_node,a_port,z_node,z_port,a_ip,z_ip,type\n"} + rows);
    v1::FabricSpec read =
        FabricFrom(yaml, TopologyOfPlan(plan, v1::TopologyRequest::FORMAT_DOT).value());
    for (v1::FabricSpec* spec : {&plan, &read}) {
      for (v1::CableSpec& cable : *spec->mutable_cables()) cable.clear_line();
    }
    EXPECT_EQ(read.DebugString(), plan.DebugString());
  }
}

TEST(TopologyTest, SaysWhyThereIsNothingToExport) {
  const auto format = v1::TopologyRequest::FORMAT_SLURM;
  const std::string pair = "hosts: gpu[1-2]\nrails: [mlx5_0]\nlink_speed: 400G";
  EXPECT_THAT(TopologyOfPlan(FabricFrom(pair), format).status().ToString(),
              HasSubstr("no cabling"));
  EXPECT_THAT(
      TopologyOfPlan(FabricFrom(pair, "a_node,a_port,z_node,z_port\ngpu1,rail0,gpu2,rail0"), format)
          .status()
          .ToString(),
      HasSubstr("back to back"));
  EXPECT_THAT(TopologyOfRun({}, {}, format).status().ToString(), HasSubstr("has not surveyed"));
}

}  // namespace
}  // namespace railcheck
