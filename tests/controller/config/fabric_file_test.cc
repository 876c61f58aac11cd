// The fabric file's own keys.

#include <gmock/gmock.h>

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/problems.h"
#include "common/proto_text.h"
#include "tests/controller/config/fabric_file_fixture.h"

namespace railcheck {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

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
    upkeep {
      busy_bps: 1e7
      drain_limit: 3
      retention { seconds: 2592000 bytes: 10737418240 }
    }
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
      short_screens: true
    }
    limits {
      bandwidth: 0.95
      duplex_bandwidth: 0.9
      write_latency_ns: 10000
      read_latency_ns: 20000
      all_to_all: 0.7
      bisection: 0.75
      incast: 0.8
      fairness: 0.8
      victim: 0.5
      outage_us: 1000000
      first_contact_us: 1000000
      frontend_bandwidth: 0.85
      frontend_latency_ns: 500000
      host_copy: 0.6
      nvlink: 0.5
      nccl: 0.7
      like_gpus: 0.85
      like_storage: 0.7
      hang_us: 60000000
    }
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
limits: {bandwidth: 100%, duplex_bandwidth: 50%, write_latency: 2.5us, read_latency: 1ms,
         all_to_all: 1%, bisection: 2%, incast: 3%, fairness: 4%, victim: 5%, outage: 6ms,
         first_contact: 7ms, frontend_bandwidth: 8%, frontend_latency: 9us,
         host_copy: 10%, nvlink: 20%, nccl: 30%, like_gpus: 40%, like_storage: 50%, hang: 6s,
         min_host_copy: 1GB/s, min_peer_copy: 2 GB/s, min_host_bus: 3Gb/s, min_bus: 500 kB/s}
frontend: {netdev: "{host}fe", link_speed: 25G, streams: 2}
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
    upkeep {
      busy_bps: 1e7
      drain_limit: 3
      retention { seconds: 2592000 bytes: 10737418240 }
    }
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
    limits {
      bandwidth: 1
      duplex_bandwidth: 0.5
      write_latency_ns: 2500
      read_latency_ns: 1000000
      all_to_all: 0.01
      bisection: 0.02
      incast: 0.03
      fairness: 0.04
      victim: 0.05
      outage_us: 6000
      first_contact_us: 7000
      frontend_bandwidth: 0.08
      frontend_latency_ns: 9000
      host_copy: 0.1
      nvlink: 0.2
      nccl: 0.3
      like_gpus: 0.4
      like_storage: 0.5
      hang_us: 6000000
      min_host_copy_bps: 8e9
      min_peer_copy_bps: 16e9
      min_host_bus_bps: 3e9
      min_bus_bps: 4e6
    }
    frontend { netdev: "{host}fe" link_bps: 25e9 streams: 2 }
  )pb");
}

TEST_F(FabricFileTest, ASoaksDurationIsItsWholeLength) {
  const v1::FabricSpec spec =
      Valid(Minimal("profiles: {soak: [{pattern: soak, duration: 72h, interval: 5s}]}"));
  const v1::Stage& stage = spec.profiles(0).stages(0);
  EXPECT_EQ(stage.length_us(), 72 * uint64_t{3'600'000'000});
  EXPECT_EQ(stage.interval_us(), 5'000'000);
  EXPECT_EQ(stage.probe().duration_us(), 200'000);
}

TEST_F(FabricFileTest, RefusesWorkloadKeysThatWouldDoNothing) {
  for (const char* line :
       {"profiles: {a: [{pattern: allreduce, senders: 4}]}",
        "profiles: {a: [{pattern: incast, probes: [write_bw]}]}",
        "profiles: {a: [{pattern: incast, senders: 1}]}",
        "profiles: {a: [{pattern: per_rail, interval: 1s}]}", "profiles: {a: [{pattern: probe}]}",
        "tenants: {red: gpu1, blue: \"gpu[1-2]\"}", "tenants: {red: gpu3}", "tenants: [gpu1]",
        "frontend: bond0", "frontend: {netdev: bond0}"})
    ExpectOneError(Minimal(line), "", "f.yaml:4:");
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
  for (const v1::Stage& stage : spec.profiles(0).stages()) ExpectProto(stage, ProtoLine(expected));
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

}  // namespace
}  // namespace railcheck
