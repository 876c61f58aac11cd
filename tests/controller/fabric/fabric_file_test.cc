#include "controller/fabric/fabric_file.h"

#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/hostfile.h"
#include "common/problems.h"

namespace railcheck {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr char kMinimal[] = "hosts: gpu[1-2]\nrails: [mlx5_0]\nlink_speed: 400G\n";
constexpr char kFromHostfile[] = "hostfile: c.csv\nrails: [mlx5_0]\nlink_speed: 400G\n";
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

std::string Replace(absl::string_view text, absl::string_view from, absl::string_view to) {
  return absl::StrReplaceAll(text, {{from, to}});
}

// The ways in which editors and Windows save any text.
std::vector<std::string> WaysToSave(const std::string& text) {
  const std::string crlf = Replace(text, "\n", "\r\n");
  const std::string big_endian = "\xfe\xff" + ('\0' + Utf16(crlf).substr(2, 2 * crlf.size() - 1));
  return {text,
          crlf,
          Replace(text, "\n", "\r"),
          Replace(text, "\n", "\r\r\n"),
          "\xef\xbb\xbf" + crlf,
          Utf16(crlf),
          Utf16(crlf).substr(2),
          big_endian,
          crlf + "\x1a",
          "```text\n" + text + "\n```\n",
          "# K\xf6ln\n" + text,
          "\n" + Replace(text, "\n", " \n\n"),
          Replace(text, " ", "\u00a0"),
          std::string{absl::StripTrailingAsciiWhitespace(text)}};
}

// "gpu1:e0-leaf1:p1 gpu2:e0-leaf1:p2 "
std::string Cables(const v1::FabricSpec& spec) {
  std::string text;
  for (const v1::CableSpec& cable : spec.cables()) {
    absl::StrAppend(&text, cable.a().node(), ":", cable.a().port(), "-", cable.z().node(), ":",
                    cable.z().port(), " ");
  }
  return text;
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
  for (const std::string& text : {Minimal(""), "---\n" + Minimal("exclude:\nexpect:\n---\n")}) {
    for (const std::string& yaml : WaysToSave(text)) {
      EXPECT_EQ(Valid(yaml).DebugString(), expected) << yaml;
    }
  }
}

TEST_F(FabricFileTest, ReadsExpectations) {
  ExpectProto(Valid(Minimal(R"(expect:
  firmware: [28.10, "28.4[0-3].*"]
  board_id: 010
  driver_version: 24.10-1.1.4
  kernel: 6.8.*
  rdma_core: 50.0
  netdev_mtu: 9000
  pcie_width: x16
  pcie_generation: 5
  gpus: 0
  oversubscription: 1.5:1
  raw_ber: 1e-5
  effective_ber: 1.5E-12
)"))
                  .expect(),
              R"pb(
                firmware: [ "28.10", "28.4[0-3].*" ]
                board_id: "010"
                driver_version: "24.10-1.1.4"
                kernel: "6.8.*"
                rdma_core: "50.0"
                netdev_mtu: 9000
                pcie_width: 16
                pcie_generation: 5
                gpus: 0
                oversubscription: 1.5
                raw_ber: 1e-5
                effective_ber: 1.5e-12
              )pb");
  const std::pair<const char*, const char*> kCases[] = {
      {"oversubscription: 2", "oversubscription: 2"},
      {"oversubscription: 2:1", "oversubscription: 2"},
      {"oversubscription: 3:2", "oversubscription: 1.5"},
      {"oversubscription: 0.5:1", "oversubscription: 0.5"},
      {"pcie_width: 8, pcie_generation: Gen4", "pcie_width: 8 pcie_generation: 4"},
  };
  for (const auto& [yaml, proto] : kCases) {
    ExpectProto(Valid(Minimal(absl::StrCat("expect: {", yaml, "}"))).expect(), proto);
  }
}

TEST_F(FabricFileTest, ReadsHostfilesAsTheirToolsWriteThem) {
  const char* const kCases[] = {
      "gpu1\ngpu2\n",
      "# pod A\ngpu1 slots=8 max_slots=8  # first\n\tgpu2\tslots = 8 // second\n",
      "gpu1:8\ngpu2:8 ifhn=gpu2-ib binding=user:0,2-3\n",
      "gpu1\ngpu1\ngpu2\nGPU1\ngpu2\n",
      "root@gpu1 8\nroot@gpu2:8\n",
      "gpu[1, 2] slots=8\n",
      "gpu1*4,gpu2*4\n",
      "gpu1 gpu2\n",
      "NodeName=DEFAULT CPUs=8\nNodeName=gpu[1-2] Gres=gpu:8 Reason=\"new board\"\n",
      "HOSTNAMES\ngpu1\ngpu2\n",
      "Hostname;Slots\n\"gpu1\";8\n;\n\"gpu2\";8\n",
  };
  const std::string expected = Valid(kMinimal).DebugString();
  for (const char* text : kCases) {
    for (const std::string& hostfile : WaysToSave(text)) {
      SCOPED_TRACE(hostfile);
      EXPECT_EQ(Valid(kFromHostfile, hostfile).DebugString(), expected);
      EXPECT_EQ(ResolveHostsFlag("@" + folder_ + "c.csv").value_or(""), "gpu[1-2]");
    }
  }
}

TEST_F(FabricFileTest, RefusesAWrongHostfile) {
  std::string overlapping;
  for (int i = 0; i < 20; ++i) absl::StrAppend(&overlapping, "gpu[", i, "-65000],");
  const std::pair<std::string, const char*> kCases[] = {
      {"# none\n", "c.csv:1: the file names no host"},
      {"Pod A hosts\ngpu1", "c.csv:1: 'A' follows 'Pod' and may not be a host"},
      {"Host\ngpu1", "c.csv:1: 'Host' may be a heading or a host"},
      {"gpu1\n198.18.0.2 gpu2", "c.csv:2: 'gpu2' follows '198.18.0.2'"},
      {"gpu1\nrank 0=gpu2 slot=0", "c.csv:2: '0=gpu2' is no option"},
      {"gpu1\nPartitionName=all", "c.csv:2: 'PartitionName=all' is no option"},
      {"gpu1\n2001:470::1", "c.csv:2: host list '2001:470::1' has an odd character"},
      {"gpu1\ngpu*", "c.csv:2: host list 'gpu*' has an odd character"},
      {"gpu1\ngpu1.dc", "c.csv:2: 'gpu1.dc' may be the 'gpu1' of line 1"},
      {"gpu[1-999999999]", "c.csv:1: host list 'gpu[1-999999999]' gives more than"},
      {"a[1-65536]\nb\nc", "c.csv:2: over 65,536 hosts"},
      {overlapping, "c.csv:1: the ranges repeat their hosts"},
  };
  for (const auto& [text, message] : kCases) ExpectOneError(kFromHostfile, text, message);
  EXPECT_THAT(ResolveHostsFlag("@" + folder_ + "c.csv").status().message(), HasSubstr("c.csv:1: "));
  EXPECT_TRUE(absl::IsInvalidArgument(ResolveHostsFlag("@" + folder_ + "absent").status()));
  EXPECT_EQ(ResolveHostsFlag("gpu[2,1]").value_or(""), "gpu[2,1]");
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
      {"hostfile: c.csv", "hostfile: `hosts` names the hosts too"},
      {"expect: {firmwre: 1}", "expect: unknown key 'firmwre'; did you mean 'firmware'?"},
      {"expect: {kernel: []}", "expect.kernel: the list is empty"},
      {"expect: {kernel: \u201c6.8\u201d}", "expect.kernel: '\u201c6.8\u201d' is not ASCII"},
      {"expect: {kernel: '6.8, 6.9'}", "expect.kernel: '6.8, 6.9' has a comma"},
      {"expect: {pcie_width: x33}", "expect.pcie_width: 'x33' is not a whole number from 1 to 32"},
      {"expect: {pcie_generation: 0}", "expect.pcie_generation: '0' is not a whole number from 1"},
      {"expect: {oversubscription: 1:2}", "expect.oversubscription: '1:2' can be read both ways"},
      {"expect: {oversubscription: 2:0}", "expect.oversubscription: '2:0' is not a ratio"},
      {"expect: {oversubscription: nan}", "expect.oversubscription: 'nan' is not a ratio"},
      {"expect: {raw_ber: 1e5}", "expect.raw_ber: '1e5' is out of range"},
      {"cabling: none.csv", "cabling: cannot read none.csv"},
      {"name: \"open\n", "not valid YAML"},
      {"---\nname: b", "a second document"},
      {"name: &a [*a]", "an alias contains itself"},
  };
  for (const auto& [yaml, message] : kCases) {
    ExpectOneError(Minimal(yaml), "", absl::StrCat("f.yaml:4: ", message));
  }
  ExpectOneError(Minimal("qos:\n\tdscp: 1"), "", "f.yaml:5: not valid YAML: the line is indented");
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

TEST_F(FabricFileTest, ReadsEachToolsSheet) {
  const char* const kCases[] = {
      "A-Node,A-Port,Z-Node,Z-Port,Protocol\n"
      "gpu1,e0,leaf1,p1,ethernet\ngpu1,1,nvsw,1,nvlink\ngpu2,e0,leaf1,p2,ethernet\n",
      "A-Rack,A-U,A-Node Name,A-Type,A-Port,Z-Node Name,Z-Type,Z-Port\n"
      "R1,2,gpu1,Host,e0,leaf1,Switch,p1\nR1,4,gpu2,Host,e0,leaf1,Switch,p2\n",
      "side_a_device,side_a_type,side_a_name,side_b_device,side_b_type,side_b_name\n"
      "gpu1,dcim.interface,e0,leaf1,dcim.interface,p1\n"
      "gpu1,dcim.powerport,psu1,pdu1,dcim.poweroutlet,1\n"
      "ts1,dcim.consoleserverport,1,leaf1,dcim.consoleport,con\n"
      "leaf1,dcim.interface,p2,gpu2,dcim.interface,e0\n",
      "ID,Label,Termination A,Termination B,Status,Type,Device A,Device B\n"
      "1,,e0 (slot 1),p1,Connected,,gpu1 (A-17),leaf1\n2,,psu1,1,Connected,Power,gpu1,pdu1\n"
      "3,,e0,p2,Planned,,gpu2,leaf1\n",
      "ID,Side A,Termination A,Side B,Termination B\n1,gpu1,e0,leaf1,p1\n2,gpu2,e0,leaf1,p2\n",
      // From both ends, and with the switch's domain on some rows.
      "a_node,a_port,z_node,z_port\ngpu1,e0,leaf1,p1\ngpu2,e0,LEAF1.dc.example,p2\n"
      "leaf1.dc.example,p1,gpu1,e0\nleaf1,p2,gpu2,e0\n",
  };
  for (const std::string text : kCases) {
    const std::string quoted = "\"" + absl::StrReplaceAll(text, {{",", "\",\""}, {"\n", "\"\n\""}});
    for (const std::string& sheet :
         {text, Replace(text, ",", "\t"), "sep=;\n" + Replace(text, ",", ";"),
          Replace(text, ",", ", "), Replace(text, "\n", ",,\n"), "Pod A\n,,\n" + text,
          "," + Replace(text, "\n", "\n,"), quoted + "\"\n"}) {
      for (const std::string& bytes : WaysToSave(sheet)) {
        EXPECT_EQ(Cables(Valid(Cabled(), bytes)), "gpu1:e0-leaf1:p1 gpu2:e0-leaf1:p2 ") << bytes;
      }
    }
  }
}

TEST_F(FabricFileTest, RestoresPortNumbersThatWereSavedWithAPoint) {
  const std::string first = absl::StrCat(kHeader, "gpu1,e0,l,1.0\n");
  EXPECT_EQ(Cables(Valid(Cabled(), first + "gpu2,e0,l,20.0")), "gpu1:e0-l:1 gpu2:e0-l:20 ");
  EXPECT_EQ(Cables(Valid(Cabled(), first + "gpu2,e0,l,1.1")), "gpu1:e0-l:1.0 gpu2:e0-l:1.1 ");
}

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

TEST_F(FabricFileTest, AsksForAWorkbookAsCsv) {
  for (const char* bytes : {"PK\3\4\x14", "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "<html><table>"}) {
    std::ofstream(folder_ + "c.xls") << bytes;
    EXPECT_THAT(Errors(Minimal("cabling: c.xls")),
                ElementsAre(AllOf(HasSubstr("is a workbook"), HasSubstr("as CSV"))));
  }
}

TEST_F(FabricFileTest, IgnoresTheCablesOfOtherNetworks) {
  const std::string csv = OneSwitch("gpu1,bmc,OOB-1,1\nleaf1,eth0,mgmt,1\noob-2,,leaf1,con\n");
  const v1::FabricSpec spec = Valid(Cabled("ignore_cables: [oob-*, '*:eth0']"), csv);
  EXPECT_EQ(Cables(spec), "gpu1:rail0-leaf1:swp1 gpu2:rail0-leaf1:swp2 ");
  EXPECT_EQ(spec.topology(), v1::TOPOLOGY_SINGLE_SWITCH);
}

TEST_F(FabricFileTest, OneCablingProblemHidesNoOther) {
  EXPECT_THAT(Errors(Cabled(), absl::StrCat(kHeader,
                                            "gpu1,rail0,leaf1,1\n"
                                            "gpu2,rail0,leaf2,1\n"
                                            "gpu9,rail0,leaf2,2\n"
                                            "leaf1,1,spine,1\n"
                                            "leaf1,,spine,2\n")),
              ElementsAre(StartsWith("c.csv:3: the leaf 'leaf2' has no uplink"),
                          StartsWith("c.csv:4: 'gpu9' looks like a host"),
                          StartsWith("c.csv:5: port '1' of 'leaf1' already has"),
                          StartsWith("c.csv:6: nothing in a_port")));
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
      {"", OneSwitch("leaf1,2-Jan,spine,1"), "c.csv:4: a_port: a spreadsheet has made the date"},
      {"", OneSwitch("leaf1,1/1/1,spine,1/2/2003"), "c.csv:4: z_port: a spreadsheet has made"},
      {"", OneSwitch("leaf1,up,\"spine\nnew\",1"), "c.csv:4: z_node: 'spine new' has a line break"},
      {"", "side_a_device,side_a_name,side_b_device", "c.csv:1: no column named z_port; NetBox's"},
      {"", OneSwitch("#REF!,up,spine,1"), "c.csv:4: a_node: '#REF!' is a formula's error"},
      {"", OneSwitch("leaf1,3,s.a,1\nleaf1,4,s.b,1\nleaf1,5,s,2"), "c.csv:6: 's' is short for"},
      {"", "ID,Termination A,Termination B\n1,e0,p1",
       "c.csv:1: no column named a_node, z_node; ex"},
      {"exclude: gpu2", "Device A,Termination A,Device B,Termination B\ngpu1,\"e0,e1\",l,1",
       "c.csv:2: Termination A: 'e0,e1' names several ends"},
      {"exclude: gpu2", "a_node,a_port,z_node,z_port,side_b_type\ngpu1,e0,pp1,1,dcim.frontport",
       "c.csv:2: the cable ends at a patch panel"},
      {"exclude: gpu2", "A-Node,A-Port,Z-Node,Z-Port,A-Type\ngpu1,e0,l,1,Host\nlogin,e0,l,2,Host",
       "c.csv:3: 'login' looks like a host"},
      {"topology: clos", OneSwitch(), "f.yaml:5: topology: the cabling joins no switch"},
      {"switches: {gpu1: 198.18.0.1}", OneSwitch(), "f.yaml:5: switches.gpu1: the cabling has no"},
  };
  for (const auto& [yaml, csv, message] : kCases) ExpectOneError(Cabled(yaml), csv, message);
}

}  // namespace
}  // namespace railcheck
