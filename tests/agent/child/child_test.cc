// Host tests in the real agent's child, with stand-ins for the GPUs' libraries.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <latch>

#include "absl/strings/str_cat.h"
#include "agent/child/storage_file.h"
#include "agent/host/processes.h"
#include "tests/agent/child/started_test.h"

namespace railcheck::agent {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Result = v1::HostTestResult;

class GpuChild : public testing::Test {
 protected:
  static v1::HostTest OnTwoGpus(bool rocm = false) {
    v1::HostTest test;
    test.set_rocm(rocm);
    for (const char* address : {"0000:18:00.0", "0000:2a:00.0"})
      test.add_gpus()->set_pci_address(address);
    test.set_yields_to_jobs(!rocm);
    return test;
  }

  static v1::HostTest Copies(bool peers, bool rocm = false) {
    v1::HostTest test = OnTwoGpus(rocm);
    (peers ? test.mutable_peer_copies() : test.mutable_host_copies())->set_bytes(1 << 30);
    return test;
  }

  static v1::HostTest Collectives(uint32_t ranks, bool rocm = false) {
    v1::HostTest test = OnTwoGpus(rocm);
    OrderAllCollectives({1000, 64 << 10}, ranks, test);
    return test;
  }

  static Result WithFault(const char* fault) {
    const ScopedVariable variable("STAND_IN_NVML_FAULT", fault);
    return StartedTest(Copies(/*peers=*/true)).Next();
  }

  // The results of two hosts, of which the second has the fault.
  static std::pair<Result, Result> TwoHosts(const char* fault, uint64_t patience_us = 0) {
    v1::HostTest test = Collectives(4);
    test.set_patience_us(patience_us);
    StartedTest first(test);
    const Result id = first.Next();
    EXPECT_EQ(id.ending(), Result::ENDING_RUNNING);
    const ScopedVariable variable("STAND_IN_NCCL_FAULT", fault);
    const Result second = StartedTest(Following(test, id)).Next();
    return {second.ending() == Result::ENDING_DONE || patience_us > 0 ? first.Next() : Result(),
            second};
  }

  void TearDown() override { EXPECT_FALSE(HasChildProcess()); }

  const ScopedVariable libraries_{"LD_LIBRARY_PATH", BesideThisProgram("../tests/stand-in") + ":" +
                                                         Variable("LD_LIBRARY_PATH")};
  const ScopedVariable gpus_{"STAND_IN_CUDA_GPUS", "0000:18:00.0,0000:2a:00.0"};
};

TEST_F(GpuChild, CopiesEachWayWithEachGpu) {
  for (const bool rocm : {false, true}) {
    const Result result = StartedTest(Copies(/*peers=*/false, rocm)).Next();
    ASSERT_EQ(result.ending(), Result::ENDING_DONE) << result.detail();
    std::vector<std::string> ways;
    for (const Result::Copy& copy : result.copies()) {
      ways.push_back(copy.has_to() ? absl::StrCat("to ", copy.to())
                                   : absl::StrCat("from ", copy.from()));
      EXPECT_GT(copy.bps(), 0);
    }
    EXPECT_THAT(ways, ElementsAre("to 0", "from 0", "to 1", "from 1"));
  }
}

TEST_F(GpuChild, ReadsNvlinks) {
  const Result healthy = WithFault("");
  ASSERT_EQ(healthy.copies_size(), 2) << healthy.detail();
  EXPECT_EQ(healthy.copies(1).link_bps(), 2 * 8 * 25e9);
  const v1::GpuState& gpu = healthy.gpus(1);
  EXPECT_TRUE(gpu.switched() && gpu.throttling().empty() && gpu.fabric_problem().empty() &&
              gpu.has_uncorrected_link_errors());
  EXPECT_EQ(gpu.uncorrected_link_errors(), 0);  // Old ones do not count.

  const Result down = WithFault("link_down");
  EXPECT_FALSE(down.gpus(1).links(0).up());
  EXPECT_EQ(down.copies(1).link_bps(), 8 * 25e9);
  EXPECT_GT(WithFault("link_errors").gpus(1).uncorrected_link_errors(), 0);
  EXPECT_TRUE(WithFault("ecc").gpus(1).remapping_pending());
  EXPECT_THAT(WithFault("hot").gpus(1).throttling(), ElementsAre("heat"));
  EXPECT_THAT(WithFault("unregistered").gpus(1).fabric_problem(), HasSubstr("not finished"));
}

TEST_F(GpuChild, ReadsXgmi) {
  const Result result = StartedTest(Copies(/*peers=*/true, /*rocm=*/true)).Next();
  ASSERT_EQ(result.copies_size(), 2) << result.detail();
  EXPECT_EQ(result.copies(0).link_bps(), 8 * 64e9);
  ASSERT_EQ(result.gpus(0).links_size(), 2);
  EXPECT_TRUE(result.gpus(0).links(0).up() && !result.gpus(0).links(1).up());
  EXPECT_EQ(result.gpus(0).uncorrected_memory_errors(), 1);
}

TEST_F(GpuChild, SeesOneWrongByte) {
  const ScopedVariable variable("STAND_IN_CUDA_CORRUPT", "yes");
  const Result result = StartedTest(Copies(/*peers=*/true)).Next();
  EXPECT_EQ(result.ending(), Result::ENDING_CORRUPT);
  EXPECT_THAT(result.detail(), HasSubstr("byte 262143 of 262144"));
  EXPECT_THAT(result.gpus_at_work(), ElementsAre(0, 1));
}

TEST_F(GpuChild, IsKilledWhenItHangsAndTellsWhere) {
  const ScopedVariable variable("STAND_IN_CUDA_HANGS", "cuMemcpy");
  v1::HostTest test = Copies(/*peers=*/true);
  test.set_patience_us(3'000'000);
  const Result result = StartedTest(test).Next();
  EXPECT_EQ(result.ending(), Result::ENDING_TIMED_OUT);
  EXPECT_EQ(result.activity(), "copying between GPUs");
}

TEST_F(GpuChild, LeavesAUsedGpuAloneUnlessItsUserIsIgnored) {
  const ScopedVariable user("STAND_IN_NVML_PID", absl::StrCat(getppid()));
  v1::HostTest test = Copies(/*peers=*/false);
  const Result result = StartedTest(test).Next();
  EXPECT_EQ(result.ending(), Result::ENDING_BUSY);
  EXPECT_TRUE(result.gpus().empty());
  test.add_ignored_processes("*");
  EXPECT_EQ(StartedTest(test).Next().ending(), Result::ENDING_DONE);
}

TEST_F(GpuChild, TakesTheAgentsOwnContextForNoJob) {
  const ScopedVariable user("STAND_IN_NVML_PID", absl::StrCat(getpid()));
  EXPECT_EQ(StartedTest(Copies(/*peers=*/false)).Next().ending(), Result::ENDING_DONE);
}

TEST_F(GpuChild, CannotTestAGpuThatItWasNotGiven) {
  const ScopedVariable one("STAND_IN_CUDA_GPUS", "0000:18:00.0");
  const Result result = StartedTest(Copies(/*peers=*/false)).Next();
  EXPECT_EQ(result.ending(), Result::ENDING_UNAVAILABLE);
  EXPECT_THAT(result.detail(), HasSubstr("CUDA_VISIBLE_DEVICES"));
}

TEST_F(GpuChild, RunsCollectivesAloneInWhatFitsItsGpus) {
  for (const bool rocm : {false, true}) {
    v1::HostTest test = Collectives(2, rocm);
    test.mutable_collectives()->add_sizes(1 << 30);
    const Result result = StartedTest(test).Next();
    ASSERT_EQ(result.ending(), Result::ENDING_DONE) << result.detail();
    ASSERT_EQ(result.nccl().timings_size(), 8);
    EXPECT_EQ(result.nccl().timings(0).bytes(), 992);
    EXPECT_EQ(result.nccl().timings(7).bytes(), 64 << 10);
    EXPECT_EQ(result.nccl().version(), 22707);
  }
}

TEST_F(GpuChild, RunsCollectivesWithAnotherHost) {
  const auto [first, second] = TwoHosts("no_gpudirect");
  ASSERT_EQ(first.ending(), Result::ENDING_DONE) << first.detail();
  EXPECT_EQ(second.nccl().timings(2).bytes(), 960);
  EXPECT_EQ(first.nccl().network(), "IB");
  EXPECT_EQ(first.nccl().gpudirect_channels(), 2);
  EXPECT_EQ(second.nccl().network_channels(), 2);
  EXPECT_EQ(second.nccl().gpudirect_channels(), 0);
  EXPECT_TRUE(first.nccl().unique_id().empty());
  EXPECT_EQ(TwoHosts("sockets").second.nccl().network(), "Socket");
}

TEST_F(GpuChild, ShowsWhatAnotherHostsFaultDoesToACollective) {
  EXPECT_GE(TwoHosts("slow").second.nccl().timings(0).seconds(), 0.02);
  EXPECT_EQ(TwoHosts("corrupt").second.ending(), Result::ENDING_CORRUPT);
  EXPECT_THAT(TwoHosts("error").second.detail(),
              HasSubstr("cannot finish all-reduce: remote process"));
  EXPECT_THAT(TwoHosts("crash").second.detail(), HasSubstr("was ended by signal 9"));
  const auto [first, second] = TwoHosts("hang", /*patience_us=*/3'000'000);
  EXPECT_EQ(first.ending(), Result::ENDING_TIMED_OUT);
  EXPECT_EQ(second.activity(), "running all-reduce of 1000 B");
}

TEST_F(GpuChild, RefusesAVariableThatLoadsCode) {
  v1::HostTest test = Collectives(2);
  (*test.mutable_collectives()->mutable_environment())["NCCL_NET_PLUGIN"] = "mine.so";
  EXPECT_THAT(StartedTest(test).Next().detail(), HasSubstr("does not set 'NCCL_NET_PLUGIN'"));
}

class StorageChild : public testing::Test {
 protected:
  // Not under /tmp, which may be in memory.
  void SetUp() override {
    folder_ = BesideThisProgram("storage.XXXXXX");
    ASSERT_NE(mkdtemp(folder_.data()), nullptr);
    std::ofstream(folder_ + "/theirs") << "data";
  }

  void TearDown() override {
    EXPECT_FALSE(HasChildProcess());
    EXPECT_EQ(std::filesystem::file_size(folder_ + "/theirs"), 4);
    EXPECT_EQ(std::filesystem::remove_all(folder_), 2);
  }

  static v1::HostTest On(const std::string& path, uint64_t duration_us = 100'000) {
    v1::HostTest test;
    test.mutable_storage()->set_path(path);
    test.mutable_storage()->set_duration_us(duration_us);
    return test;
  }

  std::string folder_;
};

TEST_F(StorageChild, MeasuresAndLeavesNothing) {
  const Result result = StartedTest(On(folder_)).Next();
  ASSERT_EQ(result.ending(), Result::ENDING_DONE) << result.detail();
  EXPECT_GT(std::min({result.storage().read_bps(), result.storage().write_bps(),
                      result.storage().read_iops()}),
            0);
}

TEST_F(StorageChild, LeavesNothingWhenItIsKilledInAWrite) {
  v1::HostTest test = On(folder_, 60'000'000);
  test.set_deadline_us(2'000'000);
  const Result result = StartedTest(test).Next();
  EXPECT_EQ(result.ending(), Result::ENDING_TIMED_OUT);
  EXPECT_EQ(result.activity(), "writing");
}

TEST_F(StorageChild, WritesToNothingButAFolderOnADrive) {
  ASSERT_EQ(symlink("/dev/null", (folder_ + "/link").c_str()), 0);
  EXPECT_THAT(StartedTest(On(folder_ + "/link")).Next().detail(), HasSubstr("it is a device"));
  unlink((folder_ + "/link").c_str());
  EXPECT_THAT(StartedTest(On(folder_ + "/theirs")).Next().detail(), HasSubstr("it is a file"));
  EXPECT_EQ(StartedTest(On(folder_ + "/missing")).Next().ending(), Result::ENDING_FAILED);
}

TEST_F(StorageChild, SeesOneWrongByte) {
  const int next = open("/dev/null", O_RDONLY);  // The file will take its number.
  close(next);
  absl::StatusOr<StorageFile> file = StorageFile::Create(folder_, kLargestStorageBlock);
  ASSERT_TRUE(file.ok()) << file.status();
  const auto once = [&](bool writes) {
    std::latch alone(1);
    return file->Run({.writes = writes, .block_bytes = kLargestStorageBlock, .depth = 1}, {}, alone)
        .status();
  };
  ASSERT_TRUE(once(/*writes=*/true).ok());
  ASSERT_TRUE(once(/*writes=*/false).ok());
  std::fstream same(absl::StrCat("/proc/self/fd/", next));
  const auto flip = [&](int offset) {
    const auto byte = static_cast<char>(~same.seekg(offset).get());
    ASSERT_TRUE(same.seekp(offset).put(byte).flush());
  };
  // The stamp, the words after it, the middle and the end.
  for (const int offset : {8192, 8200, 8208, 10'000, 12'287}) {
    flip(offset);
    EXPECT_EQ(once(/*writes=*/false),
              absl::DataLossError("the 4 KiB at offset 8192 are not what was written"))
        << offset;
    flip(offset);
  }
}

}  // namespace

}  // namespace railcheck::agent
