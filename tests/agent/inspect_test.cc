// `railcheck-agent inspect`, on a made-up host.

#include "agent/inspect/inspect.h"

#include <gmock/gmock.h>
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>

#include <string>

#include "agent/inspect/tables.h"
#include "tests/agent/made_up_host.h"

namespace railcheck::agent {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

TEST_F(Host, ShowsItsFactsAndGapsAsTables) {
  files_.Write(nic_ + "/current_link_width", "8");
  Remove("class/net/eth0/ecn");
  v1::Neighbour& leaf = kernel_.netdevs["eth0"].lldp.neighbour.emplace();
  leaf.set_system_name("leaf7");
  leaf.set_port_id("swp3");
  Audit();
  const std::string text = FormatTables(seen_);
  for (const char* line :
       {"GPUDirect +dma-buf", "mlx5_0 +eth0 +Ethernet +active +400 Gb/s +4096 +28.39.1002",
        "9000 +10.0.0.2/24 +3: 10.0.0.2 +0/0/0 +no", "0000:13:00.0 +32 GT/s x8 of 32 GT/s x16",
        "0000:11:00.0 +32 GT/s x16 +off +0/0 +0000:14:00.0", "leaf7 swp3 +ACME OPTICS OSFP-DR4",
        "41.5 .0.0 to 70.0. +-3.0 -3.0 -3.0 -3.0 .-10.0 to 3.0.",
        "eth0 +3 +[?] +[?] +DSCP +26:3 48:6", "crc_errors=7",
        "CANNOT SHOW\nOf eth0:\n  ecn_priorities, dcqcn_priorities: the driver does not show"}) {
    EXPECT_THAT(text, ContainsRegex(line));
  }
  kernel_.privileged = false;
  Audit();
  EXPECT_THAT(FormatTables(seen_), ContainsRegex("module: .*; needs CAP_NET_ADMIN"));
}

TEST_F(Host, IsInspectedFromACopyOfItsSysfs) {
  Write("class/infiniband/mlx5_1/ports/1/", {{"state", "1: DOWN"},
                                             {"link_layer", "InfiniBand"},
                                             {"rate", "10 Gb/sec (4X SDR)"},
                                             {"counters/port_xmit_data", "4000000000000000001"}});
  files_.Write("class/dmi/id/product_name", "\"Quoted\\\xff");
  const std::string json = Inspect({.json = true, .sysfs_root = files_.root()}).value_or("");
  google::protobuf::Struct all;
  ASSERT_TRUE(google::protobuf::util::JsonStringToMessage(json, &all).ok()) << json;
  const auto& host = all.fields().at("host").struct_value().fields();
  EXPECT_EQ(host.at("model").string_value(), "Acme \"Quoted\\?");
  EXPECT_EQ(host.count("kernel") + host.count("rdma_core") + host.count("memlock_unlimited"), 0);
  const auto& ports = all.fields().at("ports").list_value().values();
  const auto& first = ports.at(0).struct_value().fields();
  EXPECT_EQ(first.at("device").string_value() + " " + first.at("link_layer").string_value() + " " +
                first.at("state").string_value() + " " + first.at("firmware").string_value(),
            "mlx5_0 Ethernet active 28.39.1002");
  EXPECT_EQ(first.at("speed_gbps").number_value(), 400);
  EXPECT_EQ(first.at("gid_index").number_value(), 3);
  EXPECT_EQ(first.at("pcie").struct_value().fields().at("max_width").number_value(), 16);
  const auto& second = ports.at(1).struct_value().fields();
  EXPECT_EQ(second.at("state").string_value(), "down");
  for (const char* unknown : {"speed_gbps", "firmware", "gid_index", "pcie"}) {
    EXPECT_EQ(second.count(unknown), 0) << unknown;
  }
  for (const char* text : {R"("value": 16000000000000000004,)", R"("value": 0,)",
                           R"("address": "10.0.0.2")", R"("fact": "pcie")"}) {
    EXPECT_THAT(json, HasSubstr(text));
  }
  EXPECT_THAT(Inspect({.sysfs_root = files_.root(), .device_glob = "bnxt*"}).value_or(""),
              HasSubstr("No RDMA device"));
}

TEST(Inspect, RefusesARootThatIsNoSysfs) {
  const FakeSysfs files;
  const auto error = [](const std::string& root) {
    return std::string{Inspect({.sysfs_root = root}).status().message()};
  };
  EXPECT_THAT(error(""), HasSubstr("stands in for /sys"));
  EXPECT_THAT(error(files.root() + "/absent"), HasSubstr("stands in for /sys"));
  files.Write("sys/class/net/lo/mtu", "65536");
  EXPECT_THAT(error(files.root()), HasSubstr("did you mean " + files.root() + "/sys?"));
}

}  // namespace
}  // namespace railcheck::agent
