// The gNMI reader, against a server with each platform's quirks.

#include <filesystem>
#include <list>

#include "absl/strings/str_cat.h"
#include "common/file.h"
#include "common/proto_text.h"
#include "controller/config/fabric_file.h"
#include "controller/switches/gnmi_decoder.h"
#include "controller/switches/network_reader.h"
#include "gmock/gmock.h"
#include "google/protobuf/text_format.h"
#include "tests/support/gnmi_switch.h"
#include "tests/support/made_fabric.h"

namespace railcheck {

namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

v1::SwitchFacts OnePort() {
  v1::SwitchFacts facts;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(
      R"pb(
        version: "5.15.0"
        system_name: "leaf1"
        ports {
          name: "Ethernet8"
          up: true
          speed_gbps: 400
          mtu: 9216
          counters {
            in_unicast: 5000000001
            out_unicast: 5000000002
            in_octets: 3
            out_octets: 4
            out_discards: 5
            fcs_errors: 6
            uncorrected_blocks: 7
            link_changes: 8
            pause_sent: 9
            pause_received: 10
          }
          queues { name: "3" ecn_marked: 11 dropped: 12 watchdog_events: 13 }
          neighbour { system_name: "spine1" port_id: "Ethernet1/2" }
          module {
            serial: "S1"
            temperature_c: 51.5
            lanes { lane: 1 rx_dbm: -1.25 tx_dbm: 1 }
            lanes { lane: 2 rx_dbm: -11.5 tx_dbm: 1 }
            rx_limits { low_alarm: -9 low_warning: -6 high_warning: 4 high_alarm: 6 }
          }
        })pb",
      &facts));
  return facts;
}

class Gnmi : public testing::Test {
 protected:
  Gnmi() {
    MakeSwitchCertificate(folder_.path());
    SetPassword("right-password");
  }

  void SetPassword(const std::string& password) {
    const std::string path =
        folder_.Write("login.yaml", absl::StrCat("username: reader\npassword: '", password, "'\n"));
    std::filesystem::last_write_time(
        path, std::filesystem::last_write_time(path) + std::chrono::seconds(++saves_));
  }

  // Returns its access, which a test may change.
  v1::SwitchAccess& Add(GnmiSwitch::Setting setting) {
    v1::SwitchAccess& access = *spec_.add_switch_access();
    access.add_switches(order_.switches.emplace_back(absl::StrCat("s", switches_.size())));
    access.set_platform(setting.platform);
    access.set_credentials(folder_.path() + "/login.yaml");
    access.set_ca(folder_.path() + "/switch.pem");
    setting.folder = folder_.path();
    if (!setting.facts) setting.facts = OnePort;
    access.set_address(
        absl::StrCat("127.0.0.1:", switches_.emplace_back(std::move(setting)).port()));
    return access;
  }

  v1::SwitchReading Read() { return reader_.Read(order_).get(); }

  int Refusals() const {
    int all = 0;
    for (const GnmiSwitch& node : switches_) all += node.refusals();
    return all;
  }

  TempFolder folder_;
  int saves_ = 0;
  v1::FabricSpec spec_;
  SwitchOrder order_{.queues = true, .inventory = true};
  std::list<GnmiSwitch> switches_;
  NetworkReader reader_{spec_};
};

TEST_F(Gnmi, ReadsEachPlatform) {
  for (const char* platform : kGnmiPlatformNames) Add({platform});
  const v1::SwitchReading reading = Read();
  for (int i = 0; i < reading.switches_size(); ++i) {
    const std::string platform = kGnmiPlatformNames[i];
    SCOPED_TRACE(platform);
    ASSERT_EQ(reading.switches(i).problem(), "");
    ASSERT_EQ(reading.switches(i).ports_size(), 1);
    EXPECT_EQ(reading.switches(i).version(), "5.15.0");
    const v1::SwitchPort& port = reading.switches(i).ports(0);
    v1::SwitchPort::Counters counters = OnePort().ports(0).counters();
    if (platform == "sonic") counters.clear_fcs_errors();
    if (platform == "openconfig") {
      counters.clear_uncorrected_blocks();
      counters.clear_pause_sent();
      counters.clear_pause_received();
    }
    EXPECT_EQ(port.counters().DebugString(), counters.DebugString());
    EXPECT_EQ(port.name(), "Ethernet8");
    EXPECT_TRUE(port.up());
    EXPECT_EQ(port.speed_gbps(), 400);
    EXPECT_EQ(port.has_mtu(), platform != "eos");
    ASSERT_EQ(port.queues_size(), 1);
    EXPECT_EQ(port.queues(0).dropped(), 12);
    EXPECT_EQ(port.queues(0).has_ecn_marked(), platform != "sonic");
    EXPECT_EQ(port.queues(0).watchdog_events(), platform == "sonic" || platform == "eos" ? 13 : 0);
    EXPECT_EQ(port.neighbour().system_name() + port.neighbour().port_id(), "spine1Ethernet1/2");
    EXPECT_EQ(port.module().serial(), "S1");
    EXPECT_EQ(port.module().temperature_c(), 51.5);
    EXPECT_EQ(port.module().rx_limits().low_alarm(), -9);
    ASSERT_EQ(port.module().lanes_size(), 2);
    EXPECT_EQ(port.module().lanes(1).lane(), 2);
    EXPECT_EQ(port.module().lanes(1).rx_dbm(), -11.5);
  }
}

TEST_F(Gnmi, VerifiesTheCertificateUnlessToldNotTo) {
  const TempFolder other;
  MakeSwitchCertificate(other.path());
  Add({"eos"}).set_ca(other.path() + "/switch.pem");
  Add({"eos"}).clear_ca();
  Add({"eos"}).set_server_name("another.example");
  Add({"eos"}).set_server_name("switch.example");
  v1::SwitchAccess& unverified = Add({"eos"});
  unverified.clear_ca();
  unverified.set_unverified(true);
  const v1::SwitchReading reading = Read();
  for (const int i : {0, 1, 2})
    EXPECT_THAT(reading.switches(i).problem(), HasSubstr("no TLS connection"));
  for (const int i : {3, 4}) EXPECT_EQ(reading.switches(i).problem(), "");
}

TEST_F(Gnmi, LogsInWithACertificate) {
  Add({.platform = "sonic", .wants_certificate = true});
  EXPECT_NE(Read().switches(0).problem(), "");
  folder_.Write("login.yaml", "certificate: switch.pem\nkey: switch.key\n");
  EXPECT_EQ(Read().switches(0).problem(), "");
}

TEST_F(Gnmi, TriesAWrongPasswordOnTwoSwitchesOnceUntilItsFileIsSavedAnew) {
  for (int i = 0; i < 8; ++i) Add({kGnmiPlatformNames[i % 4]});
  SetPassword("wrong-password");
  for (int pass = 0; pass < 3; ++pass) {
    const v1::SwitchReading reading = Read();
    for (const v1::SwitchFacts& facts : reading.switches())
      EXPECT_THAT(facts.problem(),
                  AllOf(HasSubstr("refused the"), Not(HasSubstr("wrong-password"))));
  }
  EXPECT_EQ(Refusals(), 2);
  SetPassword("right-password");
  const v1::SwitchReading reading = Read();
  for (const v1::SwitchFacts& facts : reading.switches()) EXPECT_EQ(facts.problem(), "");
}

TEST_F(Gnmi, ReadsTheOthersWhereOneRefusesAndOneIsGone) {
  Add({.platform = "eos", .password = "another"});
  Add({"eos"});
  switches_.pop_back();
  spec_.mutable_switch_access(1)->set_switches(0, order_.switches[1] = "gone");
  for (int i = 0; i < 4; ++i) Add({"eos"});
  for (int pass = 0; pass < 2; ++pass) {
    const v1::SwitchReading reading = Read();
    EXPECT_THAT(reading.switches(0).problem(), HasSubstr("refused the login"));
    EXPECT_THAT(reading.switches(1).problem(), HasSubstr("127.0.0.1:"));
    for (int i = 2; i < 6; ++i) EXPECT_EQ(reading.switches(i).problem(), "");
  }
  EXPECT_EQ(Refusals(), 1);
}

TEST_F(Gnmi, NamesAWrongPlatformWithoutRepeatingThePassword) {
  Add({"sonic"}).set_platform("eos");
  EXPECT_THAT(Read().switches(0).problem(), AllOf(HasSubstr("`platform: eos`"), HasSubstr("***"),
                                                  Not(HasSubstr("right-password"))));
}

TEST_F(Gnmi, BoundsWhatASwitchSends) {
  Add({.platform = "cumulus", .floods = true});
  Add({.platform = "cumulus", .facts = [] {
         v1::SwitchFacts facts = OnePort();
         facts.set_version("\x1b[2J\n" + std::string(100'000, 'v'));
         return facts;
       }});
  const v1::SwitchReading reading = Read();
  EXPECT_THAT(reading.switches(0).problem(), HasSubstr("sent too much"));
  EXPECT_LT(reading.switches(1).version().size(), 200);
  EXPECT_THAT(reading.switches(1).version(),
              AllOf(HasSubstr("vvv"), Not(HasSubstr("\x1b")), Not(HasSubstr("\n"))));
}

TEST(GnmiValues, ThatMakeNoSenseAreLeftOut) {
  FactsBuilder builder;
  const GnmiPlatform& platform = GnmiPlatformOf("eos");
  GnmiDecoder decoder(platform, builder);
  for (
      const std::string& json :
      {std::string(
           R"({"oper-status": "UP", "mtu": "nan", "counters": {"in-octets": "-1", "out-octets": 1e99, "in-unicast-pkts": {}}})"),
       std::string(10'000, '['), std::string("\xff")}) {
    gnmi::Notification notification;
    *notification.mutable_prefix() = PathOf(platform.queries[0]);
    notification.add_update()->mutable_val()->set_json_val(json);
    decoder.Take(platform.queries[0], notification);
  }
  EXPECT_EQ(ProtoLine(builder.Build().value()), R"(ports { name: "*" up: true })");
}

TEST_F(Gnmi, RepeatsNothingOfABadCredentialsFile) {
  Add({"eos"});
  for (const char* text :
       {"hunter2", "hunter2: x", "username: a\npassword: *hunter2",
        "username: a\npassword: [hunter2]", "username: a\npassword: #hunter2", "password: hunter2",
        "username: a\npassword: hunter2é", "certificate: hunter2\nkey: hunter2"}) {
    folder_.Write("login.yaml", text);
    EXPECT_THAT(Read().switches(0).problem(),
                AllOf(HasSubstr("login.yaml"), Not(HasSubstr("hunter2"))))
        << text;
  }
  folder_.Write("login.yaml", "\xEF\xBB\xBFUsername: reader\r\npassword: right-password \r\n");
  EXPECT_EQ(Read().switches(0).problem(), "");
  EXPECT_EQ(Refusals(), 0);
}

TEST(SwitchAccess, IsChosenByTheFirstEntryThatMatches) {
  const v1::FabricSpec spec = MadeFabric(
      {.hosts = 8, .rails = 1, .hosts_per_leaf = 2, .spines = 2, .more_keys = R"(switch_access:
  - {switches: "leaf[001-002]", protocol: snmp}
  - {switches: [LEAF*], protocol: gnmi, platform: sonic}
  - {protocol: gnmi})"});
  EXPECT_EQ(AccessOf(spec, "leaf002")->platform(), "snmp");
  EXPECT_EQ(AccessOf(spec, "leaf003")->platform(), "sonic");
  EXPECT_EQ(AccessOf(spec, "spine01")->platform(), "openconfig");
}

TEST(SwitchAccess, RefusesSecretsInTheFabricFileWithoutRepeatingThem) {
  const TempFolder folder;
  for (const char* entry : {"credentials: {username: a, password: hunter2}",
                            "address: 'a:hunter2@leaf1'", "password: hunter2"}) {
    const std::string path =
        folder.Write("fabric.yaml", absl::StrCat("hosts: gpu[1-2]\nrails: [a]\nlink_speed: "
                                                 "400G\nswitch_access:\n  - protocol: gnmi\n    ",
                                                 entry));
    EXPECT_THAT(LoadFabricFile(path).status().ToString(),
                AllOf(HasSubstr("fabric.yaml:6"), Not(HasSubstr("hunter2"))));
  }
}

}  // namespace

}  // namespace railcheck
