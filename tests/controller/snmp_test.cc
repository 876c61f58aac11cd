// SNMP's tables, in the forms that switches give them. The protocol meets a real snmpd in
// tests/e2e.

#include "absl/strings/str_cat.h"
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
  EXPECT_EQ(facts.ports(0).neighbour().ShortDebugString(),
            R"(system_name: "spine1" port_id: "swp3" port_id_is_name: true)");
  EXPECT_EQ(facts.ports(1).neighbour().ShortDebugString(), R"(system_name: "spine2")");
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
      facts.ports(0).ShortDebugString(),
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
  EXPECT_EQ(facts.ports(0).module().ShortDebugString(),
            R"(serial: "ABC" lanes { lane: 2 rx_dbm: -2.5 })");
  EXPECT_EQ(facts.ports(1).module().ShortDebugString(),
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

}  // namespace railcheck
