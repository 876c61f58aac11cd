// Coverage and the verdict, without a run.

#include "controller/results/coverage.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "controller/results/stored_run.h"
#include "controller/results/verdict.h"
#include "controller/stages/patterns.h"
#include "controller/stages/profiles.h"
#include "tests/support/made_fabric.h"

namespace railcheck {

namespace {

// Two leaves of two ports and two uplinks each, on which everything has passed.
class Proved : public testing::Test {
 protected:
  Proved() {
    results_.report.set_state(kFinished);
    results_.coverage.NoteRun(results_.report);
    Proof passed{.measured = true, .stages = 3, .loss_free_packets = 1e6};
    passed.passed.set();
    for (int i = 0; i < 4; ++i) {
      ProofOf(Part::Port(i)) = ProofOf(Part::Uplink(i)) = passed;
      results_.ports[i].set_host(fabric_.host(i).name);
    }
  }

  Proof& ProofOf(const Part& part) { return results_.coverage.parts()[part]; }
  v1::Report Report() const {
    return Conclude(fabric_, *Scope::Select(fabric_, "", ""), profile_, results_);
  }
  bool Ends(const char* kind, const Part& part, double packets = 0) const {
    return results_.coverage.Ends(
        {.fails = true, .kind = kind, .suspects = {part}, .packets_to_clear = packets});
  }

  const Fabric fabric_{MadeFabric({.hosts = 4, .rails = 1, .hosts_per_leaf = 2, .spines = 2})};
  v1::Profile profile_ = *FindProfile(fabric_.spec(), "quick");
  Results results_{.coverage = Coverage(fabric_)};
};

TEST_F(Proved, PassesOnlyWhileEveryPartIsProved) {
  EXPECT_EQ(Report().verdict(), "pass");
  for (const Part& part : {Part::Port(1), Part::Uplink(1)}) {
    const Proof whole = ProofOf(part);
    for (const Proof& less : {Proof{}, Proof{.measured = true, .shortfall = "half loaded"},
                              Proof{.measured = true, .group_only = true}}) {
      if (less.group_only && part.kind == Part::Kind::kPort) continue;
      ProofOf(part) = less;
      const v1::Report report = Report();
      EXPECT_EQ(report.verdict(), "incomplete");
      EXPECT_EQ(
          part.kind == Part::Kind::kPort ? report.ports(1).verdict() : report.uplinks(1).verdict(),
          "untested");
    }
    ProofOf(part) = whole;
  }
}

TEST_F(Proved, AFaultOutweighsAGapAndAWaiverLeavesIt) {
  results_.report.add_gaps("the run was cancelled");
  results_.findings.push_back(
      {.fails = true, .kind = "low_bandwidth", .suspects = {Part::Port(2)}});
  EXPECT_EQ(Report().verdict(), "fail");
  EXPECT_EQ(Report().ports(2).verdict(), "fail");
  v1::Waiver& waiver = *profile_.add_waivers();
  waiver.set_part("port:gpu003/0");
  waiver.set_kind("low_bandwidth");
  EXPECT_EQ(Report().verdict(), "incomplete");
  EXPECT_EQ(Report().ports(2).verdict(), "warn");
}

TEST_F(Proved, AFaultEndsOnlyByATestAsStrongAsTheOneThatFoundIt) {
  const Part uplink = Part::Uplink(0);
  EXPECT_TRUE(Ends("packet_loss", uplink, 1e6));
  EXPECT_FALSE(Ends("packet_loss", uplink, 1e9));
  ProofOf(uplink).passed.reset(static_cast<int>(Aspect::kDelay));
  EXPECT_FALSE(Ends("high_latency", uplink));
  EXPECT_TRUE(Ends("low_bandwidth", uplink));
  ProofOf(uplink).group_only = true;
  EXPECT_FALSE(Ends("low_bandwidth", uplink));
  EXPECT_TRUE(Ends("low_bandwidth", Part::Switch(fabric_.uplinks()[0].lower)));
  results_.coverage.parts().erase(uplink);
  EXPECT_FALSE(Ends("low_bandwidth", uplink));
}

TEST_F(Proved, ComesBackFromTheReportAsItWas) {
  ProofOf(Part::Port(0)).stages = 1;
  ProofOf(Part::Uplink(2)).group_only = true;
  ProofOf(Part::Uplink(3)).shortfall = "half loaded";
  results_.report.set_judge(kJudgeVersion);
  const Coverage stored = Coverage::Of(fabric_, Report());
  for (const auto& [part, proof] : results_.coverage.parts()) {
    const Proof& read = stored.parts().at(part);
    EXPECT_EQ(std::tuple(read.IsDecided(), read.group_only, read.passed, read.stages,
                         read.loss_free_packets),
              std::tuple(proof.IsDecided(), proof.group_only, proof.passed, proof.stages,
                         proof.loss_free_packets));
  }
}

TEST(StoredProfiles, AreComparedByMeaning) {
  const v1::Profile now =
      *FindProfile(MadeFabric({.hosts = 4, .rails = 1, .spines = 0}), "acceptance");
  v1::Profile stored = now;
  v1::Stage& stage = *stored.mutable_stages(0);
  stage.mutable_limits()->clear_victim();  // As if its release had had no such limit.
  stage.GetReflection()->MutableUnknownFields(&stage)->AddVarint(999, 1);
  EXPECT_TRUE(MeasureAlike(stored, now));
  stage.mutable_limits()->set_bandwidth(0.5);
  EXPECT_FALSE(MeasureAlike(stored, now));
}

TEST(Patterns, EachHasARow) {
  for (int pattern = 1; pattern <= v1::Pattern_MAX; ++pattern) {
    v1::Stage stage;
    stage.set_pattern(static_cast<v1::Pattern>(pattern));
    EXPECT_EQ(PatternOf(stage).make != nullptr, IsWorkload(stage.pattern()));
  }
}

}  // namespace

}  // namespace railcheck
