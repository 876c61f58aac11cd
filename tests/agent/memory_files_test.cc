// The file system in memory, held against the real one.

#include "agent/host/memory_files.h"

#include <gmock/gmock.h>

#include <cerrno>
#include <memory>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "agent/host/loss_counters.h"
#include "agent/host/port_basics.h"
#include "tests/agent/two_hosts.h"

namespace railcheck::agent {
namespace {

std::string AllAnswersOn(const Sysfs& sysfs, const std::string& below) {
  const std::string path = sysfs.root() + "/" + below;
  const absl::StatusOr<std::string> text = sysfs.ReadAll(path);
  const auto file = sysfs.Open(path);
  return absl::StrReplaceAll(
      absl::StrCat(text.status().ToString(), "|", text.value_or(""), "|",
                   file.ok() ? (*file)->ReadAt(1, 2).value_or("unreadable") : "closed", "|",
                   sysfs.Exists(path) ? "there" : "absent", "|",
                   absl::StrJoin(sysfs.NamesIn(path), ","), "|",
                   sysfs.LinkName(path).value_or("none"), "|", sysfs.Resolved(path).string()),
      {{sysfs.root(), "ROOT"}});
}

TEST(MemoryFiles, AnswerAsTheRealFileSystemDoes) {
  const auto build = [](auto& files) {
    files.Link("class/net/eth0", "devices/nic/net/eth0");
    files.Link("class/net/eth0/device", "devices/nic");
    files.Write("class/net/eth0/mtu", "9000");
    files.Write("class/net/eth0/device/vendor", "0x15b3");
  };
  const FakeSysfs real;
  const auto memory = std::make_shared<MemoryFiles>();
  build(real);
  build(*memory);
  const Sysfs on_disk(std::filesystem::canonical(real.root()).string());
  for (const char* path :
       {"class/net/", "class/net/eth0", "class/net/eth0/mtu", "class/net/eth0/device",
        "class/net/eth0/device/net/eth0/device/vendor", "class/net/eth0/../../vendor",
        "class//net/./eth0/mtu", "class/net/eth1", "class/net/eth0/mtu/below"}) {
    EXPECT_EQ(AllAnswersOn(Sysfs(memory), path), AllAnswersOn(on_disk, path)) << path;
  }
}

TEST(MemoryFiles, FailAsTheyAreTold) {
  MemoryFiles files;
  files.Fail("speed", EINVAL).Write("secret/key", "1").Fail("secret", EACCES);
  files.Link("a", "b").Link("b", "a");
  EXPECT_TRUE(files.Exists("/sys/speed"));
  EXPECT_TRUE(absl::IsInvalidArgument(files.Read("/sys/speed").status()));
  EXPECT_TRUE(absl::IsPermissionDenied(files.Read("/sys/secret/key").status()));
  EXPECT_TRUE(absl::IsPermissionDenied(files.List("/sys/secret").status()));
  EXPECT_EQ(files.Read("/sys/a").status(), FileError(ELOOP, "/sys/a"));
  EXPECT_EQ(files.Write("speed", "1").Read("/sys/speed").value_or(""), "1\n");
  EXPECT_FALSE(files.Remove("speed").Exists("/sys/speed"));
}

TEST(MemoryFiles, FeedTheReaders) {
  const auto files = std::make_shared<MemoryFiles>();
  files->Link("class/infiniband/mlx5_0/device", "devices/pci0000:10/0000:13:00.0");
  files->WriteIn("class/infiniband/mlx5_0/ports/1",
                 {{"state", "4: ACTIVE"}, {"hw_counters/packet_seq_err", "5"}});
  const Sysfs sysfs(files);
  const std::vector<v1::PortFacts> ports = PortsInSysfs(sysfs, "*");
  ASSERT_EQ(ports.size(), 1);
  EXPECT_EQ(ports[0].pci_address() + " " + ports[0].state(), "0000:13:00.0 active");

  const LossCounters counters(sysfs.PortFolder("mlx5_0", 1), sysfs);
  const LossCounters::Reading before = counters.Read();
  files->Write("class/infiniband/mlx5_0/ports/1/hw_counters/packet_seq_err", "12");
  EXPECT_EQ(counters.Rise(before, counters.Read()).sequence_errors(), 7);
}

}  // namespace
}  // namespace railcheck::agent
