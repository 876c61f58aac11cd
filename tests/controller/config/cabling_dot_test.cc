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
           hostnametype="fqdn"
           BFD="upMinTx=150,requiredMinRx=250"
           "gpu1" [function="host" memory=512]
           "gpu1.dc.example":"e0" -- "leaf-1":"1/1" [LLDP="match_type=ifname", left_mac="0:1"]
           "leaf-1":"1/2" -- "gpu2":"e0"
         })",
      R"(/* Pod A */ strict Graph "pod \"a\"" {  // "gpu9":"e0" -- "leaf-1":"1/9"
           # A drawing's parts.
           node [shape=box; label=<<b>x</b>>]; rankdir=LR
           subgraph cluster_0 { gpu1:e0:ne--leaf-1:1/1; }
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

TEST_F(FabricFileTest, RefusesAWrongPtmTopology) {
  const std::pair<const char*, const char*> kCases[] = {
      {"l:3 -- spine\n}", "'spine' has no port"},
      {"l:3 s:1\n}", "no '--' follows the port"},
      {"l:3 - s:1\n}", "no '--' follows the port"},
      {"l:3 \u2013 s:1\n}", "'\u2013' has no meaning here"},
      {"\u201cl\u201d:3 -- s:1\n}", "'\u201c' has no meaning here"},
      {"l:3 -- s:1 -- t:1\n}", "'--' is out of place"},
      {"\x1b[32ml:3 -- s:1\n}", "the line has a control code"},
      {"l:3 -- {s t}\n}", "'{' is out of place"},
      {"l:3 -- s:et-0/0/1:2\n}", "'2' is out of place; put a port whose name has a colon"},
      {"l:3 -- s:\"1\n\"l\":4 -- s:2}", "a name runs on to the next line"},
      {"l:3 -- s:\"1\n}", "a quotation mark is never closed"},
      {"l:3 -- s:1 [a_ip=1.2]\n}", "'1.2' is not an IP address"},
      {"l:3 -- s:1 [bold]\n}", "']' is out of place"},
      {"/* l:3 -- s:1\n}", "a comment is never closed"},
      {"l:3 -- s:1\n", "the file ends too soon"},
      {"} l:3 -- s:1", "'l' is out of place"},
      {"l:2 -- s:1\n}", "port '2' of 'l' already has the cable on line 2"},
      {"login [function=host] login:e0 -- l:3}", "'login' looks like a host"},
  };
  for (const auto& [text, message] : kCases) {
    ExpectOneError(Cabled(), absl::StrCat("graph G {\ngpu1:e0 -- l:1; gpu2:e0 -- l:2\n", text),
                   absl::StrCat("c.csv:3: ", message));
  }
  ExpectOneError(Cabled(), "graph G {}", "c.csv:1: the graph has no cable");
  std::ofstream(folder_ + "t.dot") << "\n\"gpu1\":\"e0\" -- \"l\":\"1\"";
  ExpectOneError(Minimal("cabling: t.dot"), "", "t.dot:2: 'gpu1' is out of place; start the file");
}

}  // namespace
}  // namespace railcheck
