// Cabling in containerlab's and NVIDIA Air's topologies.

#include <gmock/gmock.h>

#include "tests/controller/config/fabric_file_fixture.h"

namespace railcheck {
namespace {

TEST_F(FabricFileTest, ReadsTheLinksOfATopology) {
  const char* const kCases[] = {
      R"(name: a
topology:
  links:
    - endpoints: ["gpu1:e0", "l:et-0/0/1:2"]
    - {endpoints: ["l:3", "host:l-3"]}
    - {type: dummy, endpoint: {node: l, interface: "4"}}
    - type: veth
      endpoints:
        - {node: l, interface: 2}
        - {node: gpu2, interface: e0})",
      "{\n\t\"format\": \"JSON\",\n\t\"content\": {\"links\": [\n"
      R"([{"node":"gpu1","interface":"e0"}, {"node":"l","interface":"et-0/0/1:2"}],
         [{"node":"l","interface":"3"}, "unconnected"],
         [{"node":"gpu2","interface":"e0"}, {"node":"l","interface":"2"}]]}})"};
  for (const char* text : kCases) {
    for (const std::string& bytes : WaysToSave(text))
      EXPECT_EQ(Cables(Valid(Cabled(), bytes)), "gpu1:e0-l:et-0/0/1:2 gpu2:e0-l:2 ") << bytes;
  }
  const v1::FabricSpec spec = Valid(Cabled("exclude: gpu2"), R"(topology:
  links: [{endpoints: ["l:1", "gpu1:e0"], ipv4: [198.18.0.0/31, 198.18.0.1/31]}])");
  EXPECT_EQ(spec.cables(0).a().ip(), "198.18.0.1");
}

TEST_F(FabricFileTest, RefusesAWrongTopology) {
  const std::string start = "topology:\n  links:\n  - endpoints: ['gpu1:e0', 'l:1']\n";
  ExpectOneError(Cabled(), start + "  - endpoints: ['gpu2:e0']",
                 "c.csv:4: the link does not have two");
  ExpectOneError(Cabled(), start + "  - endpoints: [gpu2, 'l:2']", "c.csv:4: an end lacks");
  ExpectOneError(Cabled(), start + "  - endpoints: ['gpu2:e0'", "c.csv:4: not valid YAML");
  ExpectOneError(Cabled(), R"({"nodes": {}})", "c.csv:1: no `links` join two nodes");
}

}  // namespace
}  // namespace railcheck
