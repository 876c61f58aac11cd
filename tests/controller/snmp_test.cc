// SNMP's tables, in the forms that switches give them, and logins that fail. The rest of the
// protocol meets a real snmpd in tests/e2e.

#include <netinet/in.h>
#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/proto_text.h"
#include "controller/switches/snmp_client.h"
#include "gmock/gmock.h"
#include "tests/support/snmp_records.h"

namespace railcheck {

namespace {

v1::SwitchFacts FactsOfRecords(const std::string& records) {
  FactsBuilder builder;
  EXPECT_TRUE(
      ReadSnmpTables(WalkOfRecords(records), {.queues = true, .inventory = true}, builder).ok());
  return builder.Build().value();
}

constexpr char kTwoPorts[] = R"(
1.3.6.1.2.1.31.1.1.1.1.13|4|Ethernet1/1
1.3.6.1.2.1.31.1.1.1.1.516|4|Ethernet1/2
)";

TEST(Snmp, FindsTheVersionInADescription) {
  EXPECT_EQ(VersionIn("Some-linux 5.9.2 (Linux Kernel 6.1.94)"), "5.9.2");
  EXPECT_EQ(VersionIn("An OS(tm) image.7.0.bin, Version 7.0(3)I7(8), built in 2020"),
            "7.0(3)I7(8)");
  EXPECT_EQ(VersionIn("SONiC Software Version: SONiC.202411.3 - HwSku: X"), "202411.3");
  EXPECT_EQ(VersionIn("A switch."), "");
}

TEST(Snmp, FindsLldpsPortsByTheirNamesOrIndexes) {
  const v1::SwitchFacts facts = FactsOfRecords(kTwoPorts + std::string(R"(
1.0.8802.1.1.2.1.3.7.1.3.516|4|Ethernet1/1
1.0.8802.1.1.2.1.3.7.1.3.7|4|516
1.0.8802.1.1.2.1.4.1.1.6.0.516.1|2|5
1.0.8802.1.1.2.1.4.1.1.7.0.516.1|4|swp3
1.0.8802.1.1.2.1.4.1.1.9.0.516.1|4|spine1
1.0.8802.1.1.2.1.4.1.1.6.90.7.2|2|3
1.0.8802.1.1.2.1.4.1.1.7.90.7.2|4x|02ff5e000001
1.0.8802.1.1.2.1.4.1.1.9.90.7.2|4|spine2
)"));
  EXPECT_EQ(ProtoLine(facts.ports(0).neighbour()),
            R"(system_name: "spine1" port_id: "swp3" port_id_is_name: true)");
  EXPECT_EQ(ProtoLine(facts.ports(1).neighbour()), R"(system_name: "spine2")");
}

TEST(Snmp, AddsUpPrioritiesAndLeavesOutWhatIsMissing) {
  const v1::SwitchFacts facts = FactsOfRecords(kTwoPorts + std::string(R"(
1.3.6.1.2.1.31.1.1.1.7.13|70|18446744073709551000
1.3.6.1.2.1.31.1.1.1.15.13|66|0
1.3.6.1.2.1.2.2.1.8.13|2|7
1.3.6.1.4.1.40310.2.2.3.1.10.13|70|5
1.3.6.1.4.1.40310.2.2.3.1.11.13|70|6
1.3.6.1.4.1.40310.2.2.3.1.13.13|70|7
)"));
  EXPECT_EQ(
      ProtoLine(facts.ports(0)),
      R"(name: "Ethernet1/1" index: "13" up: false counters { in_unicast: 18446744073709551000 pause_sent: 13 pause_received: 5 })");
}

TEST(Snmp, ReadsLightInEachVendorsUnits) {
  const v1::SwitchFacts facts = FactsOfRecords(kTwoPorts + std::string(R"(
1.3.6.1.2.1.47.1.1.1.1.2.1|4|Transceiver(slot:1-port:1)
1.3.6.1.2.1.47.1.1.1.1.2.2|4|Ethernet1/1 Lane 2 Transceiver Receive Power Sensor
1.3.6.1.2.1.47.1.1.1.1.2.3|4|DOM TX Power Sensor for Ethernet1/2/3
1.3.6.1.2.1.47.1.1.1.1.4.2|2|1
1.3.6.1.2.1.47.1.1.1.1.11.1|4|ABC
1.3.6.1.2.1.99.1.1.1.1.3|2|6
1.3.6.1.2.1.99.1.1.1.2.3|2|8
1.3.6.1.2.1.99.1.1.1.3.3|2|4
1.3.6.1.2.1.99.1.1.1.4.3|2|1000
1.3.6.1.4.1.9.9.91.1.1.1.1.1.2|2|14
1.3.6.1.4.1.9.9.91.1.1.1.1.2.2|2|8
1.3.6.1.4.1.9.9.91.1.1.1.1.3.2|2|0
1.3.6.1.4.1.9.9.91.1.1.1.1.4.2|2|-2500
1.3.6.1.4.1.2636.3.60.1.1.1.1.8.516|2|40
1.3.6.1.4.1.2636.3.60.1.2.1.1.6.516.3|2|-350
)"));
  EXPECT_EQ(ProtoLine(facts.ports(0).module()), R"(serial: "ABC" lanes { lane: 2 rx_dbm: -2.5 })");
  EXPECT_EQ(ProtoLine(facts.ports(1).module()),
            "temperature_c: 40 lanes { lane: 3 rx_dbm: -3.5 tx_dbm: -10 }");
}

TEST(Snmp, KeepsTheLanesOfAPortApart) {
  std::string records = "1.3.6.1.2.1.31.1.1.1.1.13|4|Ethernet49/1\n";
  for (const int lane : {1, 2}) {
    absl::StrAppend(&records, "1.3.6.1.2.1.47.1.1.1.1.2.", lane,
                    "|4|DOM RX Power Sensor for Ethernet49/", lane, "\n");
    for (const auto& [column, value] : {std::pair(1, 6), {2, 8}, {3, 0}, {4, lane == 1 ? 1 : 10}})
      absl::StrAppend(&records, "1.3.6.1.2.1.99.1.1.1.", column, ".", lane, "|2|", value, "\n");
  }
  EXPECT_EQ(FactsOfRecords(records).ports(0).module().lanes_size(), 2);
}

TEST(Snmp, TakesCiscosZeroForNoReading) {
  const v1::SwitchFacts facts = FactsOfRecords(kTwoPorts + std::string(R"(
1.3.6.1.2.1.47.1.1.1.1.2.2|4|Ethernet1/1 Lane 1 Transceiver Receive Power Sensor
1.3.6.1.4.1.9.9.91.1.1.1.1.1.2|2|14
1.3.6.1.4.1.9.9.91.1.1.1.1.2.2|2|8
1.3.6.1.4.1.9.9.91.1.1.1.1.3.2|2|0
1.3.6.1.4.1.9.9.91.1.1.1.1.4.2|2|0
)"));
  EXPECT_EQ(facts.ports(0).module().lanes_size(), 0);
}

TEST(Snmp, KnowsSonicsPortsByBothNames) {
  EXPECT_EQ(FactsOfRecords("1.3.6.1.2.1.1.1.0|4|SONiC Software\n1.3.6.1.2.1.31.1.1.1.1.9|4|etp2")
                .ports(0)
                .alias(),
            "Ethernet8");
}

}  // namespace

// An SNMPv3 agent that gives its engine id, and can decrypt nothing.
class AgentWithAnotherKey {
 public:
  explicit AgentWithAnotherKey(bool reports) : reports_(reports) {
    socklen_t size = sizeof(address_);
    EXPECT_EQ(bind(socket_, reinterpret_cast<sockaddr*>(&address_), size), 0);
    getsockname(socket_, reinterpret_cast<sockaddr*>(&address_), &size);
    thread_ = std::jthread([this](const std::stop_token& stop) {
      while (!stop.stop_requested()) Serve();
    });
  }
  ~AgentWithAnotherKey() {
    thread_ = {};
    close(socket_);
  }

  int port() const { return ntohs(address_.sin_port); }
  int logins() const { return logins_; }

 private:
  static std::string Tagged(char tag, const std::string& body) {
    return std::string{tag, static_cast<char>(body.size())} + body;
  }

  // `counter` is the number of one of usmStats.
  static std::string ReportOf(const std::string& message_id, char counter) {
    const auto number = [](char value) { return Tagged(2, {value}); };
    const auto sequence = [](const std::string& body) { return Tagged(0x30, body); };
    const std::string engine = Tagged(4, "\x80\x01\x02\x03\x04test");
    const std::string empty = Tagged(4, "");
    const std::string header = message_id + Tagged(2, "\x05\xdc") + Tagged(4, {'\0'}) + number(3);
    const std::string security = engine + number(1) + number(1) + empty + empty + empty;
    const std::string value =
        Tagged(6, {0x2b, 6, 1, 6, 3, 15, 1, 1, counter, 0}) + Tagged(0x41, "\x01");
    const std::string report =
        Tagged('\xa8', number(0) + number(0) + number(0) + sequence(sequence(value)));
    return sequence(number(3) + sequence(header) + Tagged(4, sequence(security)) +
                    sequence(engine + empty + report));
  }

  void Serve() {
    constexpr char kUnknownEngineIds = 4;
    constexpr char kDecryptionErrors = 6;
    pollfd waiting{.fd = socket_, .events = POLLIN};
    if (poll(&waiting, 1, 20) <= 0) return;
    std::string packet(1500, '\0');
    sockaddr from{};
    socklen_t size = sizeof(from);
    if (recvfrom(socket_, packet.data(), packet.size(), 0, &from, &size) <= 0) return;
    const bool is_login = absl::StrContains(packet, "reader");
    if (is_login) ++logins_;
    if (is_login && !reports_) return;
    // The message's id comes first in the header, which follows the version.
    const size_t id = packet.find("\x02\x01\x03\x30") + 5;
    const std::string report = ReportOf(packet.substr(id, 2 + packet[id + 1]),
                                        is_login ? kDecryptionErrors : kUnknownEngineIds);
    sendto(socket_, report.data(), report.size(), 0, &from, size);
  }

  const bool reports_;
  const int socket_ = socket(AF_INET, SOCK_DGRAM, 0);
  sockaddr_in address_{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  std::atomic<int> logins_ = 0;
  std::jthread thread_;
};

class SnmpLogin : public testing::Test {
 protected:
  absl::Status Read(NameLookup look_up = getaddrinfo) {
    FactsBuilder facts;
    return ReadBySnmp(request_, facts, look_up);
  }

  // Whether the guard lets the switch be tried, with that outcome.
  bool IsTried(const absl::Status& outcome) {
    bool tried = false;
    guard_.Doubt();
    guard_
        .Try(access_.credentials(), name_, {},
             [&] {
               tried = true;
               return outcome;
             })
        .IgnoreError();
    return tried;
  }

  const std::string name_ = "leaf1";
  const v1::SwitchAccess access_;
  const SwitchOrder order_{};
  const Credentials login_{
      .username = "reader", .auth_password = "right-password", .priv_password = "wrong-privacy"};
  LoginGuard guard_;
  SwitchRequest request_{.name = name_,
                         .access = access_,
                         .order = order_,
                         .login = login_,
                         .guard = guard_,
                         .host = "127.0.0.1",
                         .patience = absl::Seconds(15)};
};

TEST_F(SnmpLogin, TriesAWrongPrivacyPasswordAtOnlyOneReading) {
  const AgentWithAnotherKey agent(/*reports=*/false);
  request_.port = agent.port();
  EXPECT_THAT(Read().ToString(), testing::HasSubstr("ignored the login"));
  const int logins = agent.logins();
  EXPECT_GT(logins, 0);
  EXPECT_THAT(Read().ToString(), testing::HasSubstr("ignored the login"));
  EXPECT_EQ(agent.logins(), logins);
}

TEST_F(SnmpLogin, TakesADecryptionErrorForARefusal) {
  const AgentWithAnotherKey agent(/*reports=*/true);
  request_.port = agent.port();
  for (int pass = 0; pass < 2; ++pass)
    EXPECT_THAT(Read().ToString(), testing::HasSubstr("refused the login"));
  EXPECT_EQ(agent.logins(), 1);
}

TEST_F(SnmpLogin, RestsASwitchThatHasLoggedInOnlyAfterTwoIgnoredLoginsInARow) {
  const absl::Status ignored = absl::AbortedError("ignored");
  for (int pass = 0; pass < 3; ++pass) {
    EXPECT_TRUE(IsTried(absl::OkStatus()));
    EXPECT_TRUE(IsTried(ignored));
  }
  EXPECT_TRUE(IsTried(ignored));
  EXPECT_FALSE(IsTried(ignored));
}

TEST_F(SnmpLogin, DoesNotWaitForAHungResolver) {
  static std::atomic<int> lookups;
  static std::atomic<bool> hangs;
  lookups = 0;
  hangs = true;
  const NameLookup hung = [](const char*, const char*, const addrinfo*, addrinfo**) {
    ++lookups;
    while (hangs) absl::SleepFor(absl::Milliseconds(10));
    return EAI_AGAIN;
  };
  request_.host = "hung.invalid";
  request_.patience = absl::Milliseconds(300);
  for (int pass = 0; pass < 2; ++pass)
    EXPECT_THAT(Read(hung).ToString(), testing::HasSubstr("the resolver does not answer"));
  EXPECT_LE(lookups, 1);
  hangs = false;
}

}  // namespace railcheck
