// Host lists, message text, enum names and file reading.
#include "common/text.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>
#include <utility>

#include "common/file.h"
#include "common/host_list.h"
#include "common/names.h"

namespace railcheck {
namespace {

using ::testing::HasSubstr;
using Names = std::vector<std::string>;

TEST(HostListTest, Expands) {
  const std::pair<const char*, Names> kCases[] = {
      {"gpu[001-002,007],login1", {"gpu001", "gpu002", "gpu007", "login1"}},
      {"gpu[9-10]", {"gpu9", "gpu10"}},
      {"r[1-2]n[1-2].dc", {"r1n1.dc", "r1n2.dc", "r2n1.dc", "r2n2.dc"}},
      {" b, a[1, 3]\nc,", {"b", "a1", "a3", "c"}},
  };
  for (const auto& [list, hosts] : kCases) EXPECT_EQ(ExpandHostList(list).value_or(Names{}), hosts);
  EXPECT_EQ(ExpandHostList("gpu[1-65536]").value_or(Names{}).size(), kMaxHosts);
}

TEST(HostListTest, SaysWhatIsWrong) {
  const std::pair<std::string, const char*> kCases[] = {
      {"", "names no host"},
      {"gpu[1-4", "unmatched"},
      {"gpu1-4]", "unmatched"},
      {"gpu[]", "write numbers"},
      {"gpu[a-c]", "write numbers"},
      {"gpu[4-1]", "backwards"},
      {"gpu/1", "odd character"},
      {"gpu[1-999999999]", "more than 65,536"},
      {"a[1-300]b[1-300]", "more than 65,536"},
      {"a[1-65536],b", "more than 65,536"},
      {std::string(300, 'a'), "253 characters"},
  };
  for (const auto& [list, message] : kCases) {
    EXPECT_THAT(std::string(ExpandHostList(list).status().message()), HasSubstr(message)) << list;
  }
}

TEST(HostListTest, CompressesBackToTheSameList) {
  for (const char* list : {"gpu[001-003,007],login", "gpu[8-11]", "gpu[1,01,001]", "gpu,gpu7",
                           "gpu[099-100]", "r1n[1-2].dc2,r2n1.dc2", "[1-3]"}) {
    EXPECT_EQ(CompressHostList(*ExpandHostList(list)), list);
  }
  EXPECT_EQ(CompressHostList({"gpu2", "gpu1", "gpu2"}), "gpu[1-2]");
  EXPECT_EQ(CompressHostList({}), "");
}

TEST(HostListTest, SlurmGetsNoTextAfterABracket) {
  EXPECT_EQ(HostListForSlurm({"n02-ib", "gpu2", "n01-ib", "gpu1", "n01-ib"}),
            "gpu[1-2],n01-ib,n02-ib");
  EXPECT_EQ(HostListForSlurm({"r1n1.dc2", "r1n2.dc2"}), "r1n1.dc2,r1n2.dc2");
  EXPECT_EQ(HostListForSlurm({"r1n1", "r1n2"}), "r1n[1-2]");
  EXPECT_EQ(HostListForSlurm({}), "");
}

TEST(TextTest, SuggestsOnlyWhatIsNear) {
  const Names keys = {"hosts", "rails", "link_speed", "uplink_speed", "mtu"};
  EXPECT_EQ(DidYouMean("rials", keys), "; did you mean 'rails'?");
  EXPECT_EQ(DidYouMean("MTU", keys), "; did you mean 'mtu'?");
  EXPECT_EQ(DidYouMean("speed", keys), "; did you mean 'link_speed'?");
  EXPECT_EQ(DidYouMean("colour", keys), "");
}

TEST(TextTest, Counts) {
  EXPECT_EQ(Count(1, "port"), "1 port");
  EXPECT_EQ(Count(0, "port"), "0 ports");
  EXPECT_EQ(Count(-100, "port"), "-100 ports");
  EXPECT_EQ(Count(16'744'448, "switch", "switches"), "16,744,448 switches");
}

TEST(TextTest, MakesTextPrintable) {
  EXPECT_EQ(Printable("K\u00f6ln \U0001F600"), "K\u00f6ln \U0001F600");
  EXPECT_EQ(Printable("a\x1b[2J\n\xc2\x9b"), "a?[2J ?");
  EXPECT_EQ(Printable("\xff \xc0\x80 \xed\xa0\x80 \xe2\x82"), "? ?? ??? ??");
  EXPECT_EQ(Quoted(std::string(200, 'a')), "'" + std::string(80, 'a') + "...'");
}

TEST(NamesTest, DropsThePrefix) {
  EXPECT_EQ(ProbeName(v1::PROBE_WRITE_BW), "write_bw");
  EXPECT_EQ(PatternName(v1::PATTERN_PER_RAIL), "per_rail");
  EXPECT_EQ(OutcomeName(v1::OUTCOME_OK), "ok");
  EXPECT_EQ(OutcomeName(static_cast<v1::Outcome>(99)), "unknown");
}

TEST(ReadFileTest, StopsAtTheLimit) {
  const std::string path = testing::TempDir() + "railcheck_read_file_" + std::to_string(getpid());
  std::ofstream(path) << "12345";
  EXPECT_EQ(ReadFile(path, 5).value_or(""), "12345");
  EXPECT_TRUE(absl::IsOutOfRange(ReadFile(path, 4).status()));
  std::remove(path.c_str());
  EXPECT_TRUE(absl::IsNotFound(ReadFile(path).status()));
  EXPECT_FALSE(ReadFile(testing::TempDir()).ok());
}

}  // namespace
}  // namespace railcheck
