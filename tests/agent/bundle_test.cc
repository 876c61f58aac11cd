// Recording a host, taking its secrets out, and replaying it.

#include <gmock/gmock.h>
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "agent/host/gpus.h"
#include "agent/host/memory_files.h"
#include "agent/host/socket_direct.h"
#include "agent/inspect/bundle_file.h"
#include "agent/inspect/inspect.h"
#include "agent/inspect/json.h"
#include "agent/inspect/pseudonyms.h"
#include "agent/inspect/recorder.h"
#include "agent/inspect/redact.h"
#include "agent/inspect/replay.h"
#include "common/file.h"
#include "common/proto_text.h"
#include "tests/agent/made_up_host.h"

namespace railcheck::agent {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class Bundles : public Host {
 protected:
  // As `inspect --bundle` does, with sysfs in the place of libibverbs.
  v1::Bundle Record(const std::vector<std::string>& also_read = {}) {
    const HostRecorder recorder(Sysfs(files_.root()), kernel_);
    const Sysfs& sysfs = recorder.sysfs();
    std::vector<v1::PortFacts> listed = PortsInSysfs(sysfs, "*");
    for (v1::PortFacts& port : listed) port.set_active_mtu(4096);
    seen_.ports = JoinSocketDirect(sysfs, listed);
    seen_.host = AuditHost({sysfs, *recorder.kernel(), "", "44.0", std::optional<uint64_t>(8 << 20),
                            [this] { return dma_buf_; }, module_time_},
                           PortsOf(seen_));
    for (const std::string& path : also_read)
      EXPECT_TRUE(sysfs.ReadAll(sysfs.root() + "/" + path).ok());
    return recorder.Finish(listed, seen_.host);
  }

  std::string SavedAndReplayed(const v1::Bundle& bundle) const {
    EXPECT_EQ(WriteBundle(bundle, path_), absl::OkStatus());
    const absl::StatusOr<std::string> json = Inspect({.json = true, .from_bundle = path_});
    return json.value_or(json.status().ToString());
  }

  const FakeSysfs out_;
  const std::string path_ = out_.root() + "/host.txtpb";
};

// Versions of Protobuf print the members in different orders.
std::string SortedJson(const std::string& json) {
  google::protobuf::Struct parsed;
  EXPECT_TRUE(google::protobuf::util::JsonStringToMessage(json, &parsed).ok()) << json;
  return ProtoLine(parsed);
}

// Replays each NAME.txtpb in a folder, and compares it with NAME.json. Returns how many it found.
int CheckBundlesIn(const std::string& folder) {
  int count = 0;
  for (std::filesystem::path path : std::filesystem::directory_iterator(folder)) {
    if (path.extension() != ".txtpb") continue;
    ++count;
    const absl::StatusOr<std::string> json = Inspect({.json = true, .from_bundle = path.string()});
    const absl::StatusOr<std::string> expected = ReadFile(path.replace_extension(".json").string());
    EXPECT_TRUE(json.ok() && expected.ok()) << json.status() << ", " << expected.status();
    EXPECT_EQ(SortedJson(json.value_or("")), SortedJson(expected.value_or(""))) << path;
  }
  return count;
}

TEST_F(Bundles, GiveTheSameFactsWithoutTheHost) {
  kernel_.netdevs["eth0"].lldp.neighbour.emplace().set_system_name("leaf7");
  for (const absl::StatusOr<bool>& dma_buf :
       std::vector<absl::StatusOr<bool>>{true, false, absl::UnknownError("no device")}) {
    dma_buf_ = dma_buf;
    const v1::Bundle bundle = Record();
    EXPECT_EQ(SavedAndReplayed(bundle), FormatJson(seen_));
  }
  kernel_.privileged = false;
  const v1::Bundle bundle = Record();
  Remove("class");
  Remove("devices");
  EXPECT_EQ(SavedAndReplayed(bundle), FormatJson(seen_));
  EXPECT_THAT(FormatJson(seen_), HasSubstr("CAP_NET_ADMIN"));
}

TEST_F(Bundles, HoldNoSecretsAndKeepSubnetsAndRules) {
  AddNic(absl::StrCat(kDown, "/0000:13:00.1"), "eth1", 3);
  AddRdmaDevice("mlx5_1", absl::StrCat(kDown, "/0000:13:00.1"), "eth1");
  kernel_.netdevs["eth1"].module = sim::FakeEeprom::Sff8636();
  kernel_.AddAddress(9, "65.66.67.68", 24);  // Its bytes read "ABCD".
  kernel_.AddSourceRule("10.0.0.2", 32, 100);
  v1::Neighbour& leaf = kernel_.netdevs["eth0"].lldp.neighbour.emplace();
  leaf.set_system_name("leaf7.example.com");
  leaf.set_chassis_id("b8:3f:d2:11:22:33");
  leaf.set_port_id("swp3s1");
  leaf.set_port_description("gpu017");
  leaf.add_management_addresses("192.0.2.7");
  Write("", {{"product_serial", "TAG1234"},
             {"node_guid", "b83f:d203:0011:2233"},
             {"sys_image_guid", "b83f:d203:0011:2233"},
             {"address", "b8:3f:d2:44:55:66"},
             {"fw_ver", "229.0.141.0"}});
  files_.Write("class/infiniband/mlx5_0/tc/1/traffic_class",
               "Global tclass=106\ndst_ip=198.51.100.9,tclass=8");
  v1::Bundle bundle =
      Record({"product_serial", "node_guid", "sys_image_guid", "address", "fw_ver"});
  const std::string before = bundle.DebugString();
  RedactBundle(bundle);
  for (const char* secret : {"ABCD", "leaf7", "gpu017", "192.0.2.7", "b8:3f", "b83f", "TAG1234",
                             "SN0001", "SN0002", "0a00:0002", "198.51.100.9"}) {
    EXPECT_THAT(before, HasSubstr(secret));
    EXPECT_THAT(bundle.DebugString(), Not(HasSubstr(secret)));
  }
  const auto file = [&](const char* name) {
    return bundle.files().at(files_.root() + "/" + name).value();
  };
  EXPECT_EQ(file("node_guid") + file("sys_image_guid"),
            "0200:0000:0000:0002\n0200:0000:0000:0002\n");
  EXPECT_EQ(file("fw_ver"), "229.0.141.0\n");

  // Nothing else differs.
  seen_.ports[0].mutable_wires(0)->mutable_neighbour()->clear_management_addresses();
  EXPECT_TRUE(seen_.ports[0].ip().source_routed() && !seen_.ports[1].ip().source_routed());
  EXPECT_EQ(SavedAndReplayed(bundle),
            absl::StrReplaceAll(FormatJson(seen_), {{"10.0.0.2", "10.85.85.85"},
                                                    {"10.0.0.3", "10.85.85.84"},
                                                    {"leaf7.example.com", "switch1"},
                                                    {"b8:3f:d2:11:22:33", "chassis1"},
                                                    {"gpu017", "port1"},
                                                    {"SN0002", "SERIAL1"},
                                                    {"SN0001", "SERIAL2"}}));
}

TEST_F(Bundles, HoldNoNameThatIsMadeOfAnAddress) {
  const std::string function = absl::StrCat(kDown, "/0000:13:00.1");
  AddNic(function, "enxb83fd2445566", 3);
  AddRdmaDevice("rocexb83fd20300445566", function, "enxb83fd2445566");
  v1::Bundle bundle = Record();
  RedactBundle(bundle);
  EXPECT_THAT(bundle.DebugString(), Not(HasSubstr("b83fd2")));
  const Inspection replayed = ReplayBundle(bundle);
  ASSERT_EQ(std::ssize(replayed.ports), 2);
  const v1::PortFacts& port = replayed.ports[1];
  EXPECT_EQ(port.device() + " " + port.netdev(), "rocex0000000000000001 enx000000000002");
  EXPECT_EQ(UnknownIn(replayed.host) + UnknownIn(port) + UnknownIn(port.wires().at(0)), "");
  EXPECT_EQ(port.wires(0).qos().pfc_priorities(), 8);
  EXPECT_EQ(port.wires(0).module().lanes_size(), 4);
}

TEST_F(Bundles, TellKernelSymbolsThatLackPeerMemoryFromHiddenOnes) {
  const auto files = std::make_shared<MemoryFiles>();
  const std::string gpu = "devices/pci0000:00/0000:00:05.0";
  files->WriteIn(gpu, {{"vendor", "0x1002"}, {"class", "0x120000"}})
      .Link(gpu + "/driver", "bus/pci/drivers/amdgpu")
      .Link("bus/pci/devices/0000:00:05.0", gpu)
      .Write("/boot/config-6.8.0", "CONFIG_PCI=y");
  for (const char* symbols : {"", "ffffffff81c0ffee T schedule", kPeerMemorySymbol}) {
    files->WriteBytes("/proc/kallsyms", symbols);
    const HostRecorder recorder(Sysfs(files, "/sys"), kernel_);
    seen_.host =
        AuditHost({recorder.sysfs(), *recorder.kernel(), "", "44.0",
                   std::optional<uint64_t>(8 << 20), [this] { return dma_buf_; }, module_time_},
                  {});
    const v1::Bundle bundle = recorder.Finish({}, seen_.host);
    EXPECT_THAT(bundle.DebugString(), Not(HasSubstr("c0ffee")));
    EXPECT_EQ(FormatJson(ReplayBundle(bundle)), FormatJson(seen_)) << symbols;
  }
}

TEST(Pseudonyms, KeepWhatKindAnAddressIs) {
  Pseudonyms pseudonyms;
  const std::string empty(16, '\0');
  const std::string bare = "\xfe\x80" + std::string(14, '\0');
  const std::string link_local = bare.substr(0, 8) + "MACMACMA";
  EXPECT_EQ(pseudonyms.Address(link_local).substr(0, 8), bare.substr(0, 8));
  EXPECT_THAT(pseudonyms.Address(link_local), Not(HasSubstr("MAC")));
  EXPECT_EQ(pseudonyms.Address(empty), empty);
  EXPECT_EQ(pseudonyms.Address(bare), bare);
  EXPECT_EQ(pseudonyms.Address("\xa9\xfe\x01\x02").substr(0, 2), "\xa9\xfe");
  EXPECT_NE(pseudonyms.Address("\xa9\xff\x01\x02").substr(0, 2), "\xa9\xfe");
}

TEST_F(Bundles, OfAnEarlierReleaseLeaveUnknownWhatTheyLack) {
  const v1::Bundle whole = Record();
  v1::Bundle bundle = whole;
  ASSERT_EQ(bundle.mutable_files()->erase(files_.root() + "/class/net/eth0/mtu"), 1);
  const Inspection replayed = ReplayBundle(bundle);
  EXPECT_EQ(UnknownIn(replayed.host) + " " + UnknownIn(replayed.ports.at(0)), "bundle mtu");

  for (const char* part : {"verbs", "files", "opened", "ranges", "folders", "links", "resolved",
                           "exists", "sysctls", "netlink", "statistics", "lldp"}) {
    bundle = whole;
    v1::Bundle::GetReflection()->ClearField(&bundle,
                                            v1::Bundle::descriptor()->FindFieldByName(part));
    EXPECT_THAT(UnknownIn(ReplayBundle(bundle).host), HasSubstr("bundle")) << part;
  }
}

TEST_F(Bundles, ThatAreNoneAreRefused) {
  const auto error = [&](const std::string& text) {
    out_.Write("host.txtpb", text);
    return std::string{ReadBundle(path_).status().message()};
  };
  EXPECT_EQ(error("format: 1 of_a_later_release { a: 1 }"), "");
  EXPECT_THAT(error(""), HasSubstr("it has no `format`"));
  EXPECT_THAT(error("format: 1\nfiles { ]"), HasSubstr("is not a bundle: line 2"));
  EXPECT_THAT(error("format: 2"), HasSubstr("use a later railcheck-agent"));
  EXPECT_THAT(error("format: 1 verbs { ports { gids { address: 'x' } } }"), HasSubstr("16 bytes"));
  EXPECT_THAT(error(R"(format: 1 verbs { ports { device: "\033[2J" } })"),
              HasSubstr("cannot be printed"));
  std::filesystem::resize_file(path_, kLongestBundle + 1);
  EXPECT_TRUE(absl::IsOutOfRange(ReadBundle(path_).status()));
}

TEST_F(Bundles, AreWrittenWholeOrNotAtAll) {
  const v1::Bundle bundle = Record();
  EXPECT_THAT(WriteBundle(bundle, out_.root() + "/absent/host.txtpb").ToString(),
              HasSubstr("No such file"));
  out_.Link("link", "folder");
  for (const char* name : {"/link", "/folder"}) {
    EXPECT_THAT(WriteBundle(bundle, out_.root() + name).ToString(),
                HasSubstr("not a regular file"));
  }
  out_.Write("host.txtpb", "an earlier one");
  EXPECT_EQ(SavedAndReplayed(bundle), FormatJson(seen_));
  EXPECT_THAT(FileReader().NamesIn(out_.root()),
              testing::ElementsAre("folder", "host.txtpb", "link"));
}

TEST_F(Bundles, InTheirFolderGiveTheJsonBesideThem) {
  ASSERT_EQ(WriteBundle(Record(), path_), absl::OkStatus());
  const std::string json = FormatJson(seen_);
  out_.Write("host.json", json.substr(0, json.size() - 1));  // It adds the last newline.
  EXPECT_EQ(CheckBundlesIn(out_.root()), 1);
  EXPECT_GE(CheckBundlesIn("tests/agent/bundles"), 1);
}

}  // namespace
}  // namespace railcheck::agent
