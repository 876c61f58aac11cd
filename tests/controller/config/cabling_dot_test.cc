// Cabling in PTM's topology.dot.

#include <gmock/gmock.h>

#include <fstream>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tests/controller/config/fabric_file_fixture.h"

namespace railcheck {
namespace {

TEST_F(FabricFileTest, ReadsPtmTopologies) {
  const char* const kCases[] = {
      R"(graph G {
           // source, source port, destination, destination port
           hostnametype="fqdn"
           BFD="upMinTx=150,requiredMinRx=250"
           "gpu1" [function="host" memory=512]
           "gpu1.dc.example":"e0" -- "leaf-1":"1/1" [LLDP="match_type=ifname", left_mac="0:1"]
           "leaf-1":"1/2" -- "gpu2":"e0"
         })",
      R"(/* Pod A */ strict Graph "pod \"a\"" {  // "gpu9":"e0" -- "leaf-1":"1/9"
           # A drawing's parts.
           node [shape=box; label=<<b>x</b>>]; rankdir=LR
           subgraph cluster_0 { gpu1:e0:ne--"leaf-1":"1/1"; }
           { "gpu" + "2":e0 -- "leaf-1:1/2" }
         })",
      R"(digraph{"gpu1":"e0"->"leaf-1":"1/1";"leaf-1":"1/1"->"gpu1":"e0";gpu2:e0->"leaf-1":"1/2"})",
  };
  for (const char* text : kCases) {
    for (const std::string& bytes : WaysToSave(text)) {
      EXPECT_EQ(Cables(Valid(Cabled(), bytes)), "gpu1:e0-leaf-1:1/1 gpu2:e0-leaf-1:1/2 ") << bytes;
    }
  }
  const v1::FabricSpec spec = Valid(Cabled("exclude: gpu2"), R"(graph {
      s:1 -- gpu1:e0 [a_ip="198.18.0.0/31", z_ip="FD00::1", type=DAC] })");
  ASSERT_EQ(spec.cables_size(), 1);
  ExpectProto(spec.cables(0), R"pb(
    a { node: "gpu1" port: "e0" ip: "fd00::1" }
    z { node: "s" port: "1" ip: "198.18.0.0" }
    type: "DAC"
    line: 2)pb");
}

TEST_F(FabricFileTest, KeepsParallelCablesOfAStrictGraphWithTheirLines) {
  const v1::FabricSpec spec =
      Valid(Cabled("exclude: gpu2"),
            "strict graph {\ngpu1:e0 -- l:1\n\ns:1 -- l:2\n# x\nl:3 -- s:2\n};\n");
  EXPECT_EQ(Cables(spec), "gpu1:e0-l:1 s:1-l:2 l:3-s:2 ");
  std::vector<int> lines;
  for (const v1::CableSpec& cable : spec.cables()) lines.push_back(cable.line());
  EXPECT_THAT(lines, testing::ElementsAre(2, 4, 6));
}

TEST_F(FabricFileTest, RefusesAWrongPtmTopology) {
  const std::pair<const char*, const char*> kCases[] = {
      {"l:3 -- spine\n}", "'spine' has no port"},
      {"l:3 s:1\n}", "no '--' follows the port"},
      {"l:3 - s:1\n}", "syntax error near '-'"},
      {"l:3 \u2013 s:1\n}", "no '--' follows the port"},
      {"l:3 -- s:swp-1\n}", "a name breaks off before '-1'"},
      {"l:3 -- s:1a\n}", "syntax ambiguity"},
      {"l:3 -- s:1 -- t:1\n}", "port '1' of 's' already has the cable on line 3"},
      {"\x1b[32ml:3 -- s:1\n}", "syntax error"},
      {"l:3 -- {s}\n}", "'s' has no port"},
      {"l:3 -- s:et-0/0/1:2\n}", "syntax error"},
      {"l:3 -- s:\"1}", "syntax error scanning a quoted string"},
      {"l:3 -- s:1 [a_ip=1.2]\n}", "'1.2' is not an IP address"},
      {"l:3 -- s:1 [bold]\n}", "syntax error near ']'"},
      {"/* l:3 -- s:1}", "syntax error"},
      {"l:3 -- s:1\n", "syntax error"},
      {"} l:3 -- s:1", "syntax error near 'l'"},
      {"} graph { l:3 -- s:1 }", "a second graph"},
      {"l:2 -- s:1\n}", "port '2' of 'l' already has the cable on line 2"},
      {"login [function=host] login:e0 -- l:3}", "'login' looks like a host"},
  };
  for (const auto& [text, message] : kCases) {
    ExpectOneError(Cabled(), absl::StrCat("graph G {\ngpu1:e0 -- l:1; gpu2:e0 -- l:2\n", text),
                   absl::StrCat("c.csv:3: ", message));
  }
  ExpectOneError(Cabled(), "graph G {}", "c.csv:1: the graph has no cable");
  std::ofstream(folder_ + "t.dot") << "\n\"gpu1\":\"e0\" -- \"l\":\"1\"";
  ExpectOneError(Minimal("cabling: t.dot"), "", "t.dot:2: syntax error");
}

}  // namespace
}  // namespace railcheck
