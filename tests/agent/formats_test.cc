// What switches and modules say, and what drivers call their counters.
#include <gmock/gmock.h>

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "agent/host/counter_names.h"
#include "agent/host/eeprom.h"
#include "agent/host/lldp_frame.h"
#include "agent/host/lldp_memory.h"
#include "common/proto_text.h"
#include "sim/servers/fake_kernel.h"

namespace railcheck::agent {
namespace {

using std::chrono::seconds;
using testing::HasSubstr;

std::string Hex(absl::string_view digits) { return absl::HexStringToBytes(digits); }

std::string Field(int type, const std::string& value) {
  const size_t head = type << 9 | value.size();
  return std::string{static_cast<char>(head >> 8), static_cast<char>(head)} + value;
}

std::string Frame(const std::string& port, char ttl = 120, const std::string& more = "") {
  return Hex("0180c200000e020000000a0188cc") + Field(1, Hex("04020000000a00")) + Field(2, port) +
         Field(3, {0, ttl}) + more;
}

std::string Neighbour(const std::string& frame) {
  const std::optional<LldpFrame> parsed = ParseLldpFrame(frame);
  return parsed ? ProtoLine(parsed->neighbour) : "none";
}

TEST(LldpFrame, GivesTheFarEnd) {
  const std::string more = Field(127, std::string(300, 'x')) + Field(5, "leaf7.dc1") +
                           Field(4, "to gpu1") + Field(8, Hex("0501c0000207020000000100")) +
                           Field(8, Hex("110220010db8000000000000000000000007020000000100")) +
                           Field(8, Hex("0706020000000a00020000000100")) + Field(0, "") +
                           Field(5, "after the end");
  EXPECT_EQ(Neighbour(Frame("\x05swp3", 120, more)),
            R"(system_name: "leaf7.dc1" chassis_id: "02:00:00:00:0a:00" port_id: "swp3" )"
            R"(port_id_is_name: true port_description: "to gpu1" )"
            R"(management_addresses: "192.0.2.7" management_addresses: "2001:db8::7")");
}

TEST(LldpFrame, WritesEveryKindOfPortIdAsText) {
  const std::pair<std::string, const char*> cases[] = {
      {Hex("03414243444546"), R"(port_id: "41:42:43:44:45:46")"},
      {Hex("0401c0000201"), R"(port_id: "192.0.2.1")"},
      {std::string("\aEth1/1\0", 8), R"(port_id: "Eth1/1" port_id_is_name: true)"},
      {Hex("0701ff"), R"(port_id: "01:ff")"},
  };
  for (const auto& [id, text] : cases) EXPECT_THAT(Neighbour(Frame(id)), testing::EndsWith(text));
  EXPECT_THAT(Neighbour(Frame("\x05p", 120, Field(5, "a\x1b[2J\xff"))), HasSubstr("\"a?[2J?\""));
}

TEST(LldpFrame, NeedsItsFirstThreeFieldsAndTheNearestBridge) {
  const std::string frame = Frame("\x05swp3");
  for (size_t size = 0; size < frame.size(); ++size) {
    EXPECT_EQ(Neighbour(frame.substr(0, size)), "none") << size;
  }
  EXPECT_EQ(Neighbour(frame + Field(5, "leaf7").substr(0, 5)), Neighbour(frame));
  EXPECT_EQ(Neighbour(Frame("\x05")), "none");
  for (const int wrong_byte : {5, 12, 14}) {
    std::string other = frame;
    other[wrong_byte] = 0;
    EXPECT_EQ(Neighbour(other), "none") << wrong_byte;
  }
}

class Lldp : public testing::Test {
 protected:
  static LldpMemory::Time At(int second) { return LldpMemory::Time() + seconds(second); }
  std::string PortAt(int second) const {
    return memory_.Recall(At(second)).neighbour.value_or(v1::Neighbour()).port_id();
  }

  LldpMemory memory_{{}, At(0)};
};

TEST_F(Lldp, KeepsTheLastFrameForItsTimeToLive) {
  memory_.Hear(Frame("\x05swp1", 120), At(1));
  memory_.Hear(Frame("\x05swp2", 30), At(10));
  EXPECT_EQ(PortAt(39), "swp2");
  EXPECT_EQ(PortAt(40), "");
  EXPECT_EQ(memory_.Recall(At(40)).listened_seconds, 40);
}

TEST_F(Lldp, ForgetsANeighbourOnlyForItsOwnShutdown) {
  memory_.Hear(Frame("\x05swp1"), At(1));
  memory_.Hear(Frame("\x05swp2", 0), At(2));
  EXPECT_EQ(PortAt(3), "swp1");
  memory_.Hear(Frame("\x05swp1", 0), At(3));
  EXPECT_EQ(PortAt(3), "");
}

TEST_F(Lldp, StartsAgainAfterAFlapThatItDidNotSee) {
  memory_.Hear(Frame("\x05swp1"), At(1));
  memory_.Observe({}, At(2));
  EXPECT_EQ(PortAt(2), "swp1");
  memory_.Observe({.carrier_changes = 2}, At(50));
  EXPECT_EQ(PortAt(50), "");
  EXPECT_EQ(memory_.Recall(At(53)).listened_seconds, 3);
}

TEST_F(Lldp, IgnoresItsOwnFramesAndThoseFromBeforeTheCarrierDropped) {
  memory_.Observe({.mac = "02:00:00:00:0a:01"}, At(0));
  memory_.Hear(Frame("\x05swp1"), At(1));
  EXPECT_EQ(PortAt(1), "");
  memory_.Observe({.carrier = false}, At(2));
  memory_.Hear(Frame("\x05swp1"), At(2));
  EXPECT_EQ(PortAt(2), "");
}

TEST_F(Lldp, IgnoresWhatTheNicItselfSends) {
  memory_.Observe({.mac = "02:00:00:00:0b:00", .permanent_mac = "02:00:00:00:0b:01"}, At(0));
  for (const std::string& frame :
       {Frame(Hex("03020000000c07")), Frame(Hex("03020000000b01"), 120, Field(5, "gpu1")),
        Frame("\x05pf0hpf", 120, Field(5, "dpu"))}) {
    memory_.Hear(frame, At(1));
    EXPECT_EQ(PortAt(1), "");
  }
  memory_.Hear(Frame(Hex("03020000000c07"), 120, Field(5, "leaf7")), At(2));
  EXPECT_EQ(PortAt(2), "02:00:00:00:0c:07");
  memory_.Hear(Frame(Hex("03020000000c07"), 0), At(3));
  EXPECT_EQ(PortAt(3), "");
}

TEST_F(Lldp, PrefersASwitchToAnyOtherSender) {
  memory_.Hear(Frame("\x05swp1", 30, Field(7, Hex("00140014"))), At(1));
  const std::string station = Frame("\x05net0", 120, Field(7, Hex("00940080")));
  memory_.Hear(station, At(2));
  EXPECT_EQ(PortAt(2), "swp1");
  memory_.Hear(station, At(31));
  EXPECT_EQ(PortAt(31), "net0");
}

DecodedModule Decode(const sim::FakeEeprom& eeprom) {
  return DecodeModule([&](EepromRange range) { return eeprom.Read(range); });
}

v1::Module Whole(const sim::FakeEeprom& eeprom) {
  const DecodedModule decoded = Decode(eeprom);
  EXPECT_EQ(decoded.status, absl::OkStatus());
  return decoded.module.value_or(v1::Module());
}

TEST(Eeprom, AnSfpIsReadLikeAnyOther) {
  const v1::Module module = Whole(sim::FakeEeprom::Sff8472());
  EXPECT_EQ(module.standard() + " " + module.vendor() + " " + module.part() + " " + module.serial(),
            "SFF-8472 ACME OPTICS S28-SR SN0003");
  ASSERT_EQ(module.lanes_size(), 1);
  const std::vector<double> figures = {module.temperature_c(),
                                       module.lanes(0).rx_dbm(),
                                       module.lanes(0).tx_dbm(),
                                       module.lanes(0).bias_ma(),
                                       module.rx_limits().low_alarm(),
                                       module.tx_limits().low_warning(),
                                       module.temperature_limits().low_alarm()};
  EXPECT_THAT(figures, testing::Pointwise(testing::DoubleNear(0.01),
                                          std::vector<double>{41.5, -3, 0, 8, -20, -7, -5}));

  sim::FakeEeprom cable = sim::FakeEeprom::Sff8472();
  cable.pages.erase(sim::FakeEeprom::kSfpMonitors);
  cable.PutByte(0, 92, 0);
  EXPECT_TRUE(Whole(cable).lanes().empty() && !Whole(cable).copper());
  cable.PutByte(0, 8, 0x04);
  EXPECT_TRUE(Whole(cable).copper());
}

TEST(Eeprom, AnSfpMayLeaveItsCalibrationToTheHost) {
  sim::FakeEeprom eeprom = sim::FakeEeprom::Sff8472();
  eeprom.PutByte(0, 92, 0x50);
  eeprom.PutWords(sim::FakeEeprom::kSfpMonitors, 68, {0x4000, 0});  // Received light times 2.0.
  // The slopes and offsets of bias, light sent and temperature.
  eeprom.PutWords(sim::FakeEeprom::kSfpMonitors, 76, {256, 500, 128, 0, 256, -256});
  const v1::Module module = Whole(eeprom);
  ASSERT_EQ(module.lanes_size(), 1);
  const std::vector<double> figures = {module.lanes(0).rx_dbm(), module.rx_limits().low_alarm(),
                                       module.lanes(0).bias_ma(), module.lanes(0).tx_dbm(),
                                       module.temperature_c()};
  EXPECT_THAT(figures, testing::Pointwise(testing::DoubleNear(0.02),
                                          std::vector<double>{0, -17, 9, -3, 40.5}));
}

TEST(Eeprom, GivesTheStateOfACmisModuleAndOfItsLanes) {
  sim::FakeEeprom eeprom = sim::FakeEeprom::Cmis();
  eeprom.PutByte(0, 3, 0x03);
  EXPECT_EQ(Whole(eeprom).state(), "low-power");
  eeprom.PutByte(0, 3, 0x07);
  eeprom.PutWords(0x11, 128, {0x4444, 0x1111});
  const auto lanes_off = [&] {
    const v1::Module module = Whole(eeprom);
    EXPECT_EQ(module.state(), "ready");
    std::string off;
    for (const v1::Module::Lane& lane : module.lanes()) off += lane.off() ? '1' : '0';
    return off;
  };
  EXPECT_EQ(lanes_off(), "0011");  // Eight host lanes feed its four.
  eeprom.PutByte(0, 88, 0x44);
  eeprom.PutByte(1, 176, 0x11);
  EXPECT_EQ(lanes_off(), "00001111");
}

TEST(Eeprom, AMaskThatRemovesEverySffLaneIsIgnored) {
  sim::FakeEeprom eeprom = sim::FakeEeprom::Sff8636();
  eeprom.PutByte(0, 113, 0x0f);
  EXPECT_EQ(Whole(eeprom).lanes_size(), 4);
}

TEST(Eeprom, GetsEveryThresholdFromIce) {
  sim::FakeEeprom cold = sim::FakeEeprom::Sff8636();
  cold.PutWords(3, 130, {-10 * 256});
  const DecodedModule decoded = DecodeModule([&](EepromRange range) {
    std::string bytes = cold.Read(range).value();
    if (range.page != 0 && bytes.size() > 8 && (bytes[2] & 0x04) != 0)
      std::fill(bytes.begin() + 8, bytes.end(), '\0');
    return bytes;
  });
  const v1::Module module = decoded.module.value_or(v1::Module());
  EXPECT_EQ(module.temperature_limits().low_alarm(), -10);
  EXPECT_NEAR(module.rx_limits().low_alarm(), -20, 0.01);
  EXPECT_NEAR(module.tx_limits().low_alarm(), -10, 0.01);
}

TEST(Eeprom, BothStandardsGiveTheSameReadings) {
  for (const sim::FakeEeprom& eeprom : {sim::FakeEeprom::Sff8636(), sim::FakeEeprom::Cmis()}) {
    const v1::Module module = Whole(eeprom);
    SCOPED_TRACE(module.standard());
    EXPECT_EQ(module.vendor(), "ACME OPTICS");
    EXPECT_THAT(module.standard() + " " + module.part() + " " + module.serial(),
                testing::AnyOf("SFF-8636 Q28-SR4 SN0001", "CMIS OSFP-DR4 SN0002"));
    EXPECT_FALSE(module.copper());
    EXPECT_EQ(module.temperature_c(), 41.5);
    EXPECT_EQ(ProtoLine(module.temperature_limits()),
              "low_alarm: -5 high_warning: 70 high_alarm: 75");
    ASSERT_EQ(module.lanes_size(), 4);
    EXPECT_EQ(module.lanes(3).lane(), 4);
    const std::vector<double> figures = {
        module.lanes(3).rx_dbm(),         module.lanes(3).tx_dbm(),
        module.lanes(3).bias_ma(),        module.rx_limits().low_alarm(),
        module.rx_limits().low_warning(), module.rx_limits().high_warning(),
        module.rx_limits().high_alarm(),  module.tx_limits().low_warning()};
    EXPECT_THAT(figures, testing::Pointwise(testing::DoubleNear(0.01),
                                            std::vector<double>{-3, 0, 8, -20, -10, 3, 5, -7}));
  }
}

TEST(Eeprom, FlatCmisMemoryIsCopper) {
  sim::FakeEeprom eeprom = sim::FakeEeprom::Cmis();
  eeprom.PutByte(0, 0, 0x18);
  eeprom.PutByte(0, 2, 0x80);
  std::erase_if(eeprom.pages, [](const auto& page) { return page.first != 0; });
  EXPECT_EQ(ProtoLine(Whole(eeprom)),
            R"(standard: "CMIS" vendor: "ACME OPTICS" part: "OSFP-DR4" serial: "SN0002" )"
            R"(copper: true)");
}

TEST(Eeprom, CopperAndCablesWithoutMonitorsHaveNoLanes) {
  sim::FakeEeprom active_copper = sim::FakeEeprom::Cmis();
  active_copper.PutByte(0, 212, 0x0c);
  sim::FakeEeprom paged_copper = sim::FakeEeprom::Sff8636();
  paged_copper.PutByte(0, 147, 0xa0);
  sim::FakeEeprom blind = sim::FakeEeprom::Sff8636();
  blind.Put(0, 34, std::string(24, '\0'));
  blind.Put(3, 176, std::string(24, '\0'));
  sim::FakeEeprom flat = blind;
  flat.PutByte(0, 2, 0x04);
  for (const sim::FakeEeprom* eeprom : {&active_copper, &paged_copper, &flat, &blind}) {
    const v1::Module module = Whole(*eeprom);
    EXPECT_EQ(module.copper(), eeprom != &blind);
    EXPECT_TRUE(module.lanes().empty() && !module.has_rx_limits());
  }
}

TEST(Eeprom, AFlatSffOpticHasLanesAndNoThresholds) {
  sim::FakeEeprom eeprom = sim::FakeEeprom::Sff8636();
  eeprom.PutByte(0, 2, 0x04);
  eeprom.PutByte(0, 113, 0x0c);
  eeprom.PutByte(0, 220, 0);
  eeprom.PutWords(0, 36, {0});
  const v1::Module module = Whole(eeprom);
  EXPECT_FALSE(module.copper() || module.has_rx_limits());
  ASSERT_EQ(module.lanes_size(), 2);
  EXPECT_EQ(ProtoLine(module.lanes(1)), "lane: 2 rx_dbm: -40 bias_ma: 8");
}

TEST(Eeprom, ListsOnlyTheMediaLanes) {
  const struct {
    const char* name;
    uint8_t counts, starts, unsupported;
    int lanes;
  } cases[] = {{"FR1", 0x41, 0x01, 0x00, 1},
               {"twin-port DR4", 0x44, 0x11, 0x00, 8},
               {"no count", 0x00, 0x00, 0xf0, 4},
               {"no starts", 0x84, 0x00, 0x00, 4},
               {"every lane marked as unsupported", 0x44, 0x11, 0xff, 8}};
  for (const auto& test : cases) {
    sim::FakeEeprom eeprom = sim::FakeEeprom::Cmis();
    eeprom.PutByte(0, 88, test.counts);
    eeprom.PutByte(1, 176, test.starts);
    eeprom.PutByte(0, 210, test.unsupported);
    EXPECT_EQ(Whole(eeprom).lanes_size(), test.lanes) << test.name;
  }
}

TEST(Eeprom, OneUnreadablePageDoesNotHideTheRest) {
  for (sim::FakeEeprom eeprom : {sim::FakeEeprom::Sff8636(), sim::FakeEeprom::Cmis()}) {
    eeprom.pages.erase(2);
    eeprom.pages.erase(3);
    const DecodedModule decoded = Decode(eeprom);
    EXPECT_FALSE(decoded.status.ok());
    EXPECT_EQ(decoded.module.value_or(v1::Module()).lanes_size(), 4);
  }
  sim::FakeEeprom xfp;
  xfp.PutByte(0, 0, 0x06);
  EXPECT_THAT(std::string{Decode(xfp).status.message()}, HasSubstr("0x06"));
  EXPECT_FALSE(DecodeModule([](EepromRange) { return std::string{"\x19"}; }).module);
}

TEST(Eeprom, LeavesTheLatchedFlagsUnread) {
  const auto reads = [](const sim::FakeEeprom& eeprom, int page, int first, int last) {
    bool touched = false;
    DecodeModule([&](EepromRange range) {
      touched |= range.page == page && range.offset <= last && range.offset + range.length > first;
      return eeprom.Read(range);
    });
    return touched;
  };
  EXPECT_FALSE(reads(sim::FakeEeprom::Sff8636(), 0, 3, 21));
  EXPECT_FALSE(reads(sim::FakeEeprom::Cmis(), 0, 8, 13));
  EXPECT_FALSE(reads(sim::FakeEeprom::Cmis(), 0x11, 134, 153));
}

// Each of `listing` is "SOURCE=NAME", or only "SOURCE" if it exists and must not be counted.
void ExpectNames(std::vector<CounterSource> (*find)(const NicDriver&, CounterExists),
                 const std::string& folder, const std::string& listing) {
  std::map<std::string, std::string> names;
  for (const absl::string_view entry : absl::StrSplit(listing, ' ')) {
    const std::pair<std::string, std::string> pair = absl::StrSplit(entry, '=');
    names[folder + pair.first] = pair.second;
  }
  std::map<std::string, std::string> found;
  for (const auto& entry : names) found[entry.first];
  for (const CounterSource& counter :
       find(NicDriverNamed("other"), [&](const auto& name) { return names.contains(name); })) {
    found[counter.source] += counter.name;
  }
  EXPECT_EQ(found, names);
}

TEST(CounterNames, OfEachRdmaDriver) {
  for (const char* listing : {
           // mlx5
           "np_ecn_marked_roce_packets=ecn_marked np_cnp_sent=cnp_sent rp_cnp_handled=cnp_handled "
           "out_of_sequence=out_of_sequence packet_seq_err=sequence_naks lifespan "
           "implied_nak_seq_err=sequence_naks local_ack_timeout_err=timeouts "
           "roce_adp_retrans=timeouts req_transport_retries_exceeded=retries_exhausted "
           "rx_icrc_encapsulated=icrc_errors",
           // bnxt_re, older and newer
           "rx_ecn_marked_pkts=ecn_marked tx_cnp_pkts=cnp_sent rx_cnp_pkts=cnp_handled "
           "oos_drop_count=out_of_sequence seq_err_naks_rcvd=sequence_naks to_retransmits=timeouts "
           "max_retry_exceeded=retries_exhausted tx_bytes=sent_bytes rx_bytes=received_bytes",
           "np_cnp_pkts=cnp_sent tx_cnp_pkts packet_seq_err=sequence_naks seq_err_naks_rcvd",
           // irdma
           "RxECNMrkd=ecn_marked cnpSent=cnp_sent cnpHandled=cnp_handled cnpIgnored "
           "ip4OutOctets=sent_bytes ip6OutOctets=sent_bytes",
           // ionic
           "rx_rdma_ecn_pkts=ecn_marked tx_rdma_cnp_pkts=cnp_sent rx_rdma_cnp_pkts=cnp_handled "
           "resp_rx_outouf_seq=out_of_sequence req_rx_pkt_seq_err=sequence_naks "
           "resp_tx_pkt_seq_err req_tx_retry_excd_err=retries_exhausted",
           // rxe
           "out_of_seq_request=out_of_sequence rcvd_seq_err=sequence_naks "
           "completer_retry_err=timeouts retry_exceeded_err=retries_exhausted",
       }) {
    ExpectNames(FindPortCounters, "hw_counters/", listing);
  }
  ExpectNames(FindPortCounters, "", "hw_counters/tx_bytes=sent_bytes counters/port_xmit_data");
}

TEST(CounterNames, OfEachEthernetDriver) {
  for (const char* listing : {
           // mlx5
           "rx_prio3_pause=pause_received tx_prio3_pause=pause_sent tx_prio4_pause=pause_sent "
           "rx_prio3_pause_duration rx_discards_phy=discards rx_prio3_discards "
           "rx_crc_errors_phy=crc_errors rx_oversize_pkts_phy=oversize_packets rx_symbol_err_phy "
           "rx_pcs_symbol_err_phy=symbol_errors rx_corrected_bits_phy=corrected_bits "
           "fec_corrected_bits rx_bits_phy=received_bits link_down_events_phy=link_downs "
           "tx_pause_storm_error_events=pause_storms tx_bytes tx_bytes_phy=sent_bytes "
           "tx_prio0_bytes=sent_bytes_priority_0 tx_prio7_bytes=sent_bytes_priority_7",
           // bnxt_en
           "rx_pfc_ena_frames_pri3=pause_received rx_pfc_frames rx_stat_discard=discards "
           "rx_discard_packets_cos4=discards "
           "rx_total_discard_pkts rx_fcs_err_frames=crc_errors rx_ovrsz_frames=oversize_packets "
           "rx_pcs_symbol_err=symbol_errors rx_fec_uncorrectable_blocks=uncorrected_blocks "
           "fec_uncorrectable_blocks rx_corrected_bits=corrected_bits rx_bits "
           "link_down_events=link_downs tx_bytes=sent_bytes tx_bytes_pri3=sent_bytes_priority_3",
           // ice
           "tx_priority_3_xoff.nic=pause_sent rx_dropped.nic=discards rx_crc_errors.nic=crc_errors "
           "rx_oversize.nic=oversize_packets illegal_bytes.nic=symbol_errors rx_bytes "
           "rx_bytes.nic=received_bytes",
           // ionic
           "frames_rx_pripause=pause_received frames_rx_pause=pause_received hw_rx_dropped "
           "frames_rx_dropped=discards frames_rx_bad_fcs=crc_errors tx_bytes "
           "frames_rx_oversized=oversize_packets octets_tx_ok=sent_bytes",
       }) {
    ExpectNames(FindDriverCounters, "", listing);
  }
}

}  // namespace
}  // namespace railcheck::agent
