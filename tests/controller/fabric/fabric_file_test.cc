#include "controller/fabric/fabric_file.h"

#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "controller/fabric/problems.h"

namespace railcheck {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr char kMinimal[] = "hosts: gpu[1-2]\nrails: [mlx5_0]\nlink_speed: 400G\n";
constexpr char kHeader[] = "a_node,a_port,z_node,z_port,a_ip,z_ip\n";
constexpr char kOneSwitch[] = "gpu1,rail0,leaf1,swp1\ngpu2,rail0,leaf1,swp2\n";

std::string Minimal(absl::string_view more) { return absl::StrCat(kMinimal, more); }
std::string Cabled(absl::string_view more = "") {
  return absl::StrCat(kMinimal, "cabling: c.csv\n", more);
}
std::string OneSwitch(absl::string_view more = "") {
  return absl::StrCat(kHeader, kOneSwitch, more);
}

std::string Utf16(absl::string_view ascii) {
  std::string bytes = "\xff\xfe";
  for (const char c : ascii) bytes += {c, '\0'};
  return bytes;
}

template <typename Message>
void ExpectProto(const Message& actual, const std::string& text) {
  Message expected;
  ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &expected));
  EXPECT_EQ(actual.DebugString(), expected.DebugString());
}

class FabricFileTest : public testing::Test {
 protected:
  FabricFileTest() { std::filesystem::create_directories(folder_); }
  ~FabricFileTest() override { std::filesystem::remove_all(folder_); }

  absl::StatusOr<v1::FabricSpec> Load(const std::string& yaml, const std::string& csv = "") {
    std::ofstream(folder_ + "f.yaml") << yaml;
    std::ofstream(folder_ + "c.csv") << csv;
    return LoadFabricFile(folder_ + "f.yaml");
  }

  v1::FabricSpec Valid(const std::string& yaml, const std::string& csv = "") {
    const absl::StatusOr<v1::FabricSpec> spec = Load(yaml, csv);
    EXPECT_EQ(spec.status(), absl::OkStatus());
    return spec.value_or(v1::FabricSpec());
  }

  std::vector<std::string> Errors(const std::string& yaml, const std::string& csv = "") {
    const absl::Status status = Load(yaml, csv).status();
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << status;
    return absl::StrSplit(absl::StrReplaceAll(status.message(), {{folder_, ""}}), '\n');
  }

  void ExpectOneError(const std::string& yaml, const std::string& csv, const std::string& start) {
    SCOPED_TRACE(yaml.substr(0, 300) + csv);
    EXPECT_THAT(Errors(yaml, csv), ElementsAre(AllOf(StartsWith(start), HasSubstr("; "))));
  }

  const std::string folder_ = absl::StrCat(testing::TempDir(), "railcheck_fabric_", getpid(), "/");
};

TEST_F(FabricFileTest, ThreeKeysAreEnough) {
  ExpectProto(Valid("hosts: a\nrails: [0000:1a:00.0]\nlink_speed: 400G\n"), R"pb(
    name: "f"
    hosts {
      name: "a"
      ports { selector: "0000:1a:00.0" link_bps: 4e11 rate_bps: 4e11 }
    }
    uplink_bps: 4e11
    plane_of_rail: 0
    icmp_replies_per_second: 100
    qos { dscp: 26 priority: 3 lossless: true }
    probe {
      duration_us: 200000
      message_size: 65536
      queue_depth: 128
      queue_pairs: 4
      mtu: 4096
      ack_timeout: 16
      relaxed_ordering: true
      latency_samples: 1000
    }
    limits { bandwidth: 0.95 duplex_bandwidth: 0.9 write_latency_ns: 10000 read_latency_ns: 20000 }
  )pb");
}

TEST_F(FabricFileTest, ReadsEveryKey) {
  const v1::FabricSpec spec = Valid(R"(
hosts: [a, "b[1-2]"]
rails: ["rxe_{host}", eth1]
link_speed: 400G
name: pod-a
groups:
  - {hosts: b1, rails: [~, x], link_speed: 100G}
  - {hosts: b2, rails: [y, null], rate_limit: 50G}
exclude: [{hosts: b2, reason: no board}]
rate_limit: 200G
uplink_speed: 800G
switches: {s1: "FD00:0::1"}
topology: clos
load_balancing: adaptive
planes: [[1], [0]]
qos: {dscp: 010, priority: 0, lossless: false}
skip_checks: [optics, qos.ecn]
allow_default_route: true
icmp_replies_per_second: 5
probe: {duration: 1s, message_size: 4KiB, queue_depth: 2, queue_pairs: 3, mtu: 1024,
        ack_timeout: 31, gid_index: 0, inline: 0, relaxed_ordering: false, memory: gpu,
        latency_samples: 7, completion: event, max_parallel_latency: 1}
limits: {bandwidth: 100%, duplex_bandwidth: 50%, write_latency: 2.5us, read_latency: 1ms}
)");
  ExpectProto(spec, R"pb(
    name: "pod-a"
    hosts {
      name: "a"
      ports { selector: "rxe_a" link_bps: 4e11 rate_bps: 2e11 }
      ports { rail: 1 selector: "eth1" link_bps: 4e11 rate_bps: 2e11 }
    }
    hosts {
      name: "b1"
      ports { rail: 1 selector: "x" link_bps: 1e11 rate_bps: 1e11 }
    }
    hosts {
      name: "b2"
      ports { selector: "y" link_bps: 4e11 rate_bps: 5e10 }
      excluded: true
      exclusion_reason: "no board"
    }
    switch_addresses { name: "s1" ip: "fd00::1" }
    topology: TOPOLOGY_CLOS
    uplink_bps: 8e11
    adaptive_routing: true
    plane_of_rail: [ 1, 0 ]
    qos { dscp: 10 }
    skip_checks: [ "optics", "qos.ecn" ]
    allow_default_route: true
    icmp_replies_per_second: 5
    probe {
      duration_us: 1000000
      message_size: 4096
      queue_depth: 2
      queue_pairs: 3
      mtu: 1024
      ack_timeout: 31
      gid_index: 0
      inline_bytes: 0
      gpu_memory: true
      latency_samples: 7
      event_completion: true
      max_parallel_latency: 1
    }
    limits { bandwidth: 1 duplex_bandwidth: 0.5 write_latency_ns: 2500 read_latency_ns: 1000000 }
  )pb");
}

TEST_F(FabricFileTest, AStageOverridesFlatOrNested) {
  const v1::FabricSpec spec = Valid(Minimal(R"(
profiles:
  mine:
    - &a {pattern: per_rail, probes: [read_lat], mtu: 512, gid_index: auto, bandwidth: 50%}
    - {pattern: per_rail, probes: read_lat, probe: {mtu: 512, gid_index: auto},
       limits: {bandwidth: 50%}}
    - *a
probe: {queue_pairs: 9, gid_index: 3}
)"));
  v1::Stage expected;
  expected.set_pattern(v1::PATTERN_PER_RAIL);
  expected.add_probes(v1::PROBE_READ_LAT);
  *expected.mutable_probe() = spec.probe();
  expected.mutable_probe()->set_mtu(512);
  expected.mutable_probe()->clear_gid_index();
  *expected.mutable_limits() = spec.limits();
  expected.mutable_limits()->set_bandwidth(0.5);
  ASSERT_EQ(spec.profiles_size(), 1);
  EXPECT_EQ(spec.profiles(0).stages_size(), 3);
  for (const v1::Stage& stage : spec.profiles(0).stages())
    ExpectProto(stage, expected.DebugString());
}

TEST_F(FabricFileTest, ReadsYamlAsEditorsSaveIt) {
  const std::string expected = Valid(kMinimal).DebugString();
  const std::string crlf = absl::StrReplaceAll(kMinimal, {{"\n", "\r\n"}});
  for (const std::string& yaml : {crlf, "\xef\xbb\xbf" + crlf, Utf16(crlf), "# K\xf6ln\n" + crlf,
                                  "---\n" + Minimal("exclude:\nprobe:\n---\n")}) {
    EXPECT_EQ(Valid(yaml).DebugString(), expected);
  }
}

TEST_F(FabricFileTest, RefusesAWrongKeyOrValue) {
  const std::pair<const char*, const char*> kCases[] = {
      {"gruops: []", "unknown key 'gruops'; did you mean 'groups'?"},
      {"hosts: b", "duplicate key 'hosts', first on line 1"},
      {"probe: {mut: 1}", "probe: unknown key 'mut'; did you mean 'mtu'?"},
      {"qos: {dscp: 1, dscp: 1}", "qos: duplicate key"},
      {"qos: {<<: {dscp: 1}}", "qos: merge keys"},
      {"qos: 26", "qos: expected a map"},
      {"name: [a]", "name: expected one value"},
      {"name:\n\n\nqos:", "name: the value is empty"},
      {"qos: {dscp: 64}", "qos.dscp: '64' is out of range"},
      {"qos: {priority: -1}", "qos.priority: '-1' is not a whole number"},
      {"qos: {lossless: maybe}", "qos.lossless: 'maybe' is neither"},
      {"limits: {bandwidth: 0.95}", "limits.bandwidth: '0.95' is not a percentage"},
      {"limits: {bandwidth: 0%}", "limits.bandwidth: '0%' is out of range"},
      {"limits: {bandwidth: 101%}", "limits.bandwidth: '101%' is out of range"},
      {"probe: {mtu: 9000}", "probe.mtu: 9000 is not an RDMA path MTU"},
      {"probe: {ack_timeout: 0}", "probe.ack_timeout: '0' is out of range"},
      {"probe: {duration: 999us}", "probe.duration: '999us' is out of range"},
      {"probe: {message_size: 4GiB}", "probe.message_size: '4GiB' is out of range"},
      {"probe: {completion: events}", "probe.completion: unknown value 'events'; did you mean"},
      {"skip_checks: [optic]", "skip_checks: unknown check 'optic'; did you mean 'optics'?"},
      {"skip_checks: [qos.]", "skip_checks: 'qos.' is not an item"},
      {"rate_limit: 800G", "rate_limit: 800 Gb/s is above the link speed"},
      {"groups: [{hosts: gpu1, link_speed: 1G, rate_limit: 2G}]", "groups.rate_limit: 2 Gb/s is"},
      {"groups: [{hosts: 'gpu[2-4]'}]", "groups.hosts: 'gpu[3-4]' is not among"},
      {"groups: [{hosts: gpu1}, {hosts: gpu1}]", "groups.hosts: 'gpu1' is already named"},
      {"groups: [{rails: [a]}]", "groups.hosts: missing"},
      {"groups: [{hosts: gpu1, rails: [~]}]", "groups.rails: no rail is named"},
      {"groups: [{hosts: gpu1, rails: [gpu1, '{host}']}]", "groups.rails: 'gpu1' is listed twice"},
      {"groups: [{hosts: gpu1, rails: ['{hots}']}]", "groups.rails: '{hots}' is not an RDMA"},
      {"groups: [{hosts: gpu[1-2]}]", "not valid YAML"},
      {"exclude: [{hosts: gpu9}]", "exclude.hosts: 'gpu9' is not among"},
      {"exclude: [gpu1, gpu2]", "exclude: every host is excluded"},
      {"planes: [0]", "planes: a plane is a list"},
      {"planes: []", "planes: rail 0 is in no plane"},
      {"planes: [[0], [0]]", "planes: rail 0 is listed twice"},
      {"planes: [[0, 1]]", "planes: '1' is out of range"},
      {"switches: {a: 198.18.0.256}", "switches.a: '198.18.0.256' is not an IP address"},
      {"switches: {a: 198.18.0.1, b: 198.18.0.1}", "switches.b: the address 198.18.0.1 is already"},
      {"profiles: {quick: [{pattern: uplinks}]}", "profiles.quick: a built-in profile"},
      {"profiles: {a: []}", "profiles.a: the profile has no stage"},
      {"profiles: {a: [{mtu: 256}]}", "profiles.a.pattern: missing"},
      {"profiles: {a: [{pattern: per-rail}]}", "profiles.a.pattern: unknown value"},
      {"profiles: {a: [{pattern: uplinks, probes: []}]}", "profiles.a.probes: the list is empty"},
      {"profiles: {a: [{pattern: uplinks, mtu: 256, probe: {mtu: 512}}]}", "profiles.a.probe.mtu"},
      {"cabling: none.csv", "cabling: cannot read none.csv"},
      {"name: \"open\n", "not valid YAML"},
      {"---\nname: b", "a second document"},
      {"name: &a [*a]", "an alias contains itself"},
  };
  for (const auto& [yaml, message] : kCases) {
    ExpectOneError(Minimal(yaml), "", absl::StrCat("f.yaml:4: ", message));
  }
}

TEST_F(FabricFileTest, ReportsEveryProblemUpToACap) {
  EXPECT_THAT(Errors("hosts: [a, A]\nlink_speed: 400\nqos: {dscp: x}\n"),
              ElementsAre(StartsWith("f.yaml:1: hosts: 'A' is listed twice"),
                          StartsWith("f.yaml:1: rails: missing"),
                          StartsWith("f.yaml:2: link_speed"), StartsWith("f.yaml:3: qos.dscp")));
  EXPECT_EQ(Errors("").size(), 3);
  std::string yaml = kMinimal;
  for (int i = 0; i < 500; ++i) absl::StrAppend(&yaml, "key", i, ": 1\n");
  EXPECT_EQ(Errors(yaml).size(), Problems::kMaxShown + 1);
}

TEST_F(FabricFileTest, RefusesWhatWouldExhaustMemory) {
  std::string bomb = "k0: &k0 [x, x]\n";
  for (int i = 1; i < 30; ++i) {
    absl::StrAppend(&bomb, "k", i, ": &k", i, " [*k", i - 1, ", *k", i - 1, "]\n");
  }
  const std::pair<std::string, const char*> kCases[] = {
      {bomb, "aliases expand"},
      {std::string(1 << 20, '['), "nested too deeply"},
      {"- " + absl::StrReplaceAll(std::string(5000, '-'), {{"-", "- "}}), "nested too deeply"},
      {",", "does not belong"},
      {"hosts: gpu[1-999999999]\nrails: a\nlink_speed: 1G", "more than 65,536 hosts"},
      {std::string((64 << 20) + 1, '#'), "limit of 64 MiB"},
      {std::string("PK\3\4\0\0", 6), "not a text file"},
  };
  for (const auto& [yaml, message] : kCases) {
    EXPECT_THAT(Errors(yaml), ElementsAre(HasSubstr(message)));
  }
}

TEST_F(FabricFileTest, ReadsCablingAsSpreadsheetsSaveIt) {
  const std::string plain = "a_node,a_port,z_node,z_port\ngpu1,e0,leaf1,p1\ngpu2,e0,leaf1,p2\n";
  const std::string kCases[] = {
      "\xef\xbb\xbf" + absl::StrReplaceAll(plain, {{",", ";"}, {"\n", "\r\n"}}),
      Utf16(absl::StrReplaceAll(plain, {{",", "\t"}})),
      "Pod A, final\n,,,\n" + plain + ",,,\n\n# spare\n" + plain.substr(0, 28),
      "Z Port,Note,Z_NODE,A-Node,a_port\n"
      "p1,\"a \"\"b\"\",\nc\",leaf1,GPU1.dc.example.,e0\n e0 ,, \"gpu2\" ,Leaf1,p2",
  };
  for (const std::string& csv : kCases) {
    SCOPED_TRACE(csv);
    v1::FabricSpec spec = Valid(Cabled(), csv);
    ASSERT_EQ(spec.cables_size(), 2);
    for (const int i : {1, 2}) {
      v1::CableSpec& cable = *spec.mutable_cables(i - 1);
      cable.clear_line();
      ExpectProto(cable, absl::StrCat("a {node: 'gpu", i, "' port: 'e0'} ",
                                      "z {node: 'leaf1' port: 'p", i, "'}"));
    }
  }
}

TEST_F(FabricFileTest, KeepsTheOptionalColumnsWithTheirEnd) {
  const v1::FabricSpec spec = Valid("hosts: a.dc\nrails: x\nlink_speed: 1G\ncabling: c.csv",
                                    "a_node,a_port,a_ip,a_rack,z_node,z_port,z_ip,z_rack,type\n\n"
                                    "s,1/1,198.18.0.0/31,R1,a,x,FD00:0::1,R2,DAC\n");
  ASSERT_EQ(spec.cables_size(), 1);
  ExpectProto(spec.cables(0), R"pb(
    a { node: "a.dc" port: "x" ip: "fd00::1" rack: "R2" }
    z { node: "s" port: "1/1" ip: "198.18.0.0" rack: "R1" }
    type: "DAC"
    line: 3)pb");
}

TEST_F(FabricFileTest, TakesTheTopologyFromTheCabling) {
  const std::string header = kHeader;
  const std::tuple<std::string, std::string, v1::Topology> kCases[] = {
      {kMinimal, "", v1::TOPOLOGY_UNKNOWN},
      {Cabled(), OneSwitch(), v1::TOPOLOGY_SINGLE_SWITCH},
      {Cabled("switches: {Spine: 198.18.0.9}"), OneSwitch("spine,1,leaf1,up"), v1::TOPOLOGY_CLOS},
      {Cabled("topology: direct"), header + "gpu1,e0,gpu2,e0", v1::TOPOLOGY_DIRECT},
      // A bond, and an excluded host that has no cable.
      {Cabled("exclude: gpu2"),
       header + "gpu1,rail0.0,l1,1,198.18.0.1\ngpu1,rail0.1,l2,1,198.18.0.1",
       v1::TOPOLOGY_SINGLE_SWITCH},
  };
  for (const auto& [yaml, csv, topology] : kCases) EXPECT_EQ(Valid(yaml, csv).topology(), topology);
}

TEST_F(FabricFileTest, RefusesWrongCabling) {
  const std::string header = kHeader;
  const std::tuple<const char*, std::string, const char*> kCases[] = {
      {"", "", "c.csv:1: no column named a_node, a_port, z_node, z_port"},
      {"", "Title\na_node;a_port;z_node;zprt\n", "c.csv:2: no column named z_port"},
      {"", "a_node," + header, "c.csv:1: two columns are a_node"},
      {"", header, "c.csv:1: no cable follows"},
      {"", OneSwitch("leaf1,,spine,1"), "c.csv:4: nothing in a_port"},
      {"", OneSwitch("\"leaf1,up,spine,1\n"), "c.csv:4: a quotation mark is never closed"},
      {"", OneSwitch("\"leaf1,up,s,1\n\"leaf1\",up2,s,2"), "c.csv:4: a quotation mark is closed"},
      {"", OneSwitch("spine,1,leaf1,SWP1"), "c.csv:4: port 'SWP1' of 'leaf1' already has"},
      {"", OneSwitch("gpu1,mlx5_0,leaf1,swp3"), "c.csv:4: port 'mlx5_0' of 'gpu1' already has"},
      {"", OneSwitch("leaf1,up,spine,1,198.18.0"), "c.csv:4: a_ip: '198.18.0' is not an IP"},
      {"", OneSwitch("leaf1,up,spine,1,fd00::1,FD00::1/64"), "c.csv:4: the address fd00::1 is"},
      {"", OneSwitch("leaf1,8,Leaf1,9"), "c.csv:4: the cable goes from 'leaf1' to itself"},
      {"", OneSwitch("gpu1,rail1,leaf1,swp3"), "c.csv:4: gpu1 has no rail 1"},
      {"", OneSwitch("gpu03,e0,leaf1,swp3"), "c.csv:4: 'gpu03' looks like a host"},
      {"", OneSwitch("gpu1,e1,gpu2,e1"), "c.csv:4: this cable joins two hosts"},
      {"", OneSwitch("laef1,up,spine,1"), "c.csv:2: the leaf 'leaf1' has no uplink"},
      {"", header + "gpu1,e0,leaf1,1", "c.csv:1: no cable goes to 'gpu2'"},
      {"groups: [{hosts: gpu2, rails: [a, b]}]", OneSwitch(), "c.csv:3: gpu2 has 2 rails, but"},
      {"topology: clos", OneSwitch(), "f.yaml:5: topology: the cabling joins no switch"},
      {"switches: {gpu1: 198.18.0.1}", OneSwitch(), "f.yaml:5: switches.gpu1: the cabling has no"},
  };
  for (const auto& [yaml, csv, message] : kCases) ExpectOneError(Cabled(yaml), csv, message);
}

}  // namespace
}  // namespace railcheck
