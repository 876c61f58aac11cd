#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_join.h"
#include "tests/campaign/score.h"
#include "tests/support/made_fabric.h"
#include "tests/support/reports.h"

namespace railcheck {

namespace {

v1::Report Claiming(const std::vector<std::vector<std::string>>& suspects,
                    const char* severity = "fail") {
  v1::Report report;
  report.set_verdict("fail");
  for (const std::vector<std::string>& names : suspects) {
    v1::ReportFinding& finding = *report.add_findings();
    finding.set_severity(severity);
    finding.mutable_suspects()->Add(names.begin(), names.end());
  }
  return report;
}

// Found, missed, hidden and false.
std::array<int, 4> Scored(const sim::Shape& shape, const std::string& faults,
                          const v1::Report& report) {
  const sim::Scenario scenario = ScenarioOf(MadeFabric(shape), faults);
  const Tally total = ScoreReport(Fabric(scenario.built), scenario.faults, report).Total();
  return {total.found, total.missed, total.hidden, total.false_findings};
}

TEST(Scoring, CountsDuplicatesWarningsAndNeedlessSuspectsAgainstTheJudge) {
  const sim::Shape four{.hosts = 4, .rails = 1, .spines = 0};
  const std::string slow = R"({part: "port:gpu001/0", fault: slow, factor: 0.5})";
  EXPECT_EQ(Scored(four, slow, Claiming({{"port:gpu001/0"}})), (std::array{1, 0, 0, 0}));
  EXPECT_EQ(Scored(four, slow, Claiming({{"port:gpu001/0"}, {"port:gpu001/0"}})),
            (std::array{1, 0, 0, 1}));
  EXPECT_EQ(Scored(four, slow, Claiming({{"port:gpu001/0"}}, "warn")), (std::array{0, 1, 0, 0}));
  const v1::Report both = Claiming({{"port:gpu001/0", "port:gpu002/0"}});
  EXPECT_EQ(Scored(four, slow, both), (std::array{0, 1, 0, 1}));
  EXPECT_EQ(Scored({.hosts = 2, .rails = 1, .spines = 0}, slow, both), (std::array{1, 0, 0, 0}));
}

TEST(Scoring, LeavesOutOnlyWhatNoProbeCouldSee) {
  const sim::Shape clos{.hosts = 4, .rails = 1, .hosts_per_leaf = 2, .spines = 2};
  const std::string uplink = R"({part: "uplink:leaf001/swp3", fault: slow, factor: 0.5}, )";
  const v1::Report spine = Claiming({{"switch:spine01"}});
  EXPECT_EQ(Scored(clos, uplink + R"({part: "switch:spine01", fault: blackhole})", spine),
            (std::array{1, 0, 1, 0}));
  EXPECT_EQ(Scored(clos, uplink + R"({part: "switch:spine01", fault: delay, time: 50us})", spine),
            (std::array{1, 1, 0, 0}));
}

TEST(Campaign, ASliceMeetsTheTargets) {
  const std::vector<Draw> all = CampaignDraws(1);
  std::vector<Draw> slice;
  for (size_t i = 0; i < all.size(); i += 3) {
    if (all[i].family != "reference" || i == 0) slice.push_back(all[i]);
  }
  Score score;
  for (const Score& one : RunDraws(slice)) score.Add(one);
  EXPECT_GT(score.Total().found, 500);
  EXPECT_GE(score.Total().precision(), 0.99) << absl::StrJoin(score.mistakes, "\n");
  EXPECT_GE(score.Total().recall(), 0.99) << absl::StrJoin(score.mistakes, "\n");
  EXPECT_EQ(score.by_check.size(), 9);
  EXPECT_GE(score.AuditTotal().precision(), 0.99) << absl::StrJoin(score.mistakes, "\n");
  EXPECT_GE(score.AuditTotal().recall(), 0.99) << absl::StrJoin(score.mistakes, "\n");
  EXPECT_EQ(score.healthy_runs_not_passed, 0);
  EXPECT_EQ(score.faulty_runs_passed, 0);
}

}  // namespace

}  // namespace railcheck
