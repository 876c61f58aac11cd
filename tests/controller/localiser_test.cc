// From observations to parts, without a run.

#include "controller/diagnosis/localiser.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "controller/diagnosis/fault_isolator.h"
#include "controller/diagnosis/grade.h"
#include "controller/diagnosis/merge.h"
#include "controller/diagnosis/symptom_log.h"
#include "tests/support/made_fabric.h"

namespace railcheck {

namespace {

// Each has two ports, in order, and an uplink to each of two spines.
class ThreeLeaves : public testing::Test {
 protected:
  Path Over(PortId src, PortId dst, int spine) const {
    const auto uplink = [&](PortId port) {
      return fabric_.node(fabric_.port(port).leaf).links_out[spine];
    };
    return {Fabric::Sending(src), uplink(src), Fabric::Opposite(uplink(dst)),
            Fabric::Receiving(dst)};
  }

  Observation Between(PortId src, PortId dst, Symptom symptom, uint32_t gaps = 0) const {
    return {.flow = {.probe = v1::PROBE_WRITE_BW},
            .route = paths_.RouteOf({src, dst}),
            .grade = {.symptom = symptom, .packets = 1e8, .gaps = gaps, .losses = gaps}};
  }

  const Fabric fabric_{MadeFabric({.hosts = 6, .rails = 1, .hosts_per_leaf = 2, .spines = 2})};
  PathCache paths_{fabric_, /*seed=*/1};
  SymptomLog log_{fabric_, paths_};
};

TEST_F(ThreeLeaves, GoodPathsClearAllButThePartAtFault) {
  const auto trail = [&](PortId src, PortId dst, int spine) {
    return TrailOf(fabric_, Over(src, dst, spine));
  };
  const std::vector<Culprit> culprits =
      Localise({trail(0, 2, 0), trail(1, 4, 0)}, {trail(0, 2, 1), trail(1, 4, 1), trail(4, 2, 0)});
  EXPECT_THAT(AllSuspects(culprits), testing::ElementsAre(fabric_.PartOf(Over(0, 2, 0)[1])));
}

TEST_F(ThreeLeaves, LossNamesAllThatItCannotTellApartUntilOtherPathsDo) {
  std::vector<PathLoss> paths = {{Over(0, 2, 0), 1e9, 40}};
  const auto suspects = [&] {
    return LocaliseLoss(fabric_, paths, 1e-13, [](const std::vector<int>&) { return true; })
        .at(0)
        .suspects;
  };
  EXPECT_EQ(suspects().size(), 4);
  paths.push_back({Over(1, 4, 0), 1e9, 35});
  EXPECT_THAT(suspects(), testing::ElementsAre(fabric_.PartOf(Over(0, 2, 0)[1])));
}

TEST_F(ThreeLeaves, OneConvictionEndsFailuresThatItsSymptomDoesNotExplain) {
  Evidence evidence(fabric_);
  Faults faults(fabric_);
  FaultIsolator isolator(fabric_, paths_, evidence, faults);
  const auto retest = [&](PortId dst, v1::Probe probe, Symptom symptom) {
    Observation observation = Between(0, dst, symptom);
    observation.flow = {.probe = probe, .offered_bps = fabric_.FlowRate(0, dst)};
    observation.route = paths_.RouteOf({.src = 0, .dst = dst, .spread = true});
    return observation;
  };
  // The ports are good, which leaves the uplinks.
  for (const v1::Probe probe : {v1::PROBE_WRITE_BW, v1::PROBE_WRITE_LAT}) {
    for (const PortId src : {0, 1, 2, 3}) {
      Observation good = Between(src, src ^ 1, Symptom::kNone);
      good.flow = {.probe = probe, .offered_bps = fabric_.FlowRate(src, src ^ 1)};
      good.grade.figure = good.grade.limit = 1;
      evidence.Credit({good});
    }
  }
  for (int i = 0; i < kRetestsToConvict; ++i) {
    isolator.AddTest({}, {retest(2, v1::PROBE_WRITE_BW, Symptom::kBlackHole)});
    isolator.AddTest({}, {retest(2, v1::PROBE_WRITE_LAT, Symptom::kDelay)});
  }
  isolator.ConvictLikeliest();
  ASSERT_THAT(faults.Current(), testing::SizeIs(1));
  EXPECT_EQ(faults.Current().front().symptom, Symptom::kBlackHole);
}

TEST_F(ThreeLeaves, LossInReadsConvictsNoPortWhileItsPartnerMayLoseTheRequests) {
  for (const bool partner_in_doubt : {false, true}) {
    Evidence evidence(fabric_);
    Faults faults(fabric_);
    FaultIsolator isolator(fabric_, paths_, evidence, faults);
    const Flow read{.probe = v1::PROBE_READ_BW, .offered_bps = fabric_.FlowRate(0, 1)};
    if (partner_in_doubt)
      evidence.Ask(Fabric::Receiving(0), {v1::PROBE_WRITE_BW, read.offered_bps});
    Observation good = Between(0, 2, Symptom::kNone);
    good.grade.figure = good.grade.limit = 1;
    Observation bad = Between(0, 1, Symptom::kLoss, 4);
    good.flow = bad.flow = read;
    for (int i = 0; i < kRetestsToConvict; ++i) isolator.AddTest({Fabric::Receiving(1)}, {bad});
    std::vector<FlowKey> retrace;
    for (int i = 0; i < 3 * kExpectedLosses; ++i) {
      evidence.Credit({good});
      isolator.ConvictCertain(retrace);
    }
    EXPECT_EQ(faults.IsConvicted(Fabric::Receiving(1)), !partner_in_doubt);
  }
}

TEST_F(ThreeLeaves, WrongBytesFailOnce) {
  log_.Fold(0, {Between(0, 1, Symptom::kCorrupt)});
  log_.Fold(0, {Between(0, 1, Symptom::kNone)});
  const Finding finding = log_.Conclude({}, /*strict=*/false).findings.at(0);
  EXPECT_TRUE(finding.fails);
  EXPECT_EQ(finding.kind, "corruption");
  EXPECT_THAT(finding.suspects, testing::ElementsAre(Part::Port(0), Part::Port(1)));
}

TEST_F(ThreeLeaves, LossWarnsOnceAndFailsWhenItAddsUp) {
  log_.Fold(1, {Between(0, 1, Symptom::kLoss, 4)});
  EXPECT_FALSE(log_.Conclude({}, /*strict=*/false).findings.at(0).fails);
  EXPECT_TRUE(log_.Conclude({}, /*strict=*/true).findings.at(0).fails);
  for (const PortId other : {2, 3, 4}) log_.Fold(1, {Between(0, other, Symptom::kLoss, 5)});
  const SymptomLog::Outcome outcome = log_.Conclude({}, /*strict=*/false);
  ASSERT_EQ(outcome.findings.size(), 1);
  EXPECT_EQ(outcome.findings[0].kind, "packet_loss");
  EXPECT_THAT(outcome.findings[0].suspects, testing::ElementsAre(Part::Port(0)));
  EXPECT_EQ(outcome.losses.at(1).packets, 19);
  EXPECT_THAT(log_.Conclude(outcome.findings, /*strict=*/true).findings, testing::IsEmpty());
}

TEST_F(ThreeLeaves, LossIsPutToALabelsPathOnlyIfTheFlowFollowedIt) {
  const Path path = Over(0, 2, 0);
  Trace trace{.key = {0, 2, 7}};
  for (const LinkId link : {path[1], path[2]}) {
    const v1::CableSpec& cable =
        fabric_.spec().cables(fabric_.uplinks()[fabric_.PartOf(link).index].cable);
    const bool ends_at_a = cable.a().node() == fabric_.node(fabric_.To(link)).name;
    trace.hops.push_back((ends_at_a ? cable.a() : cable.z()).ip());
  }
  paths_.Learn(trace);
  ASSERT_EQ(paths_.PathOf(trace.key), path);

  const auto suspects = [&](v1::Probe probe, bool ece) {
    RoundResult result{.round = {.connections = {{0, 2, 7, 7}}, .flows = {{.probe = probe}}},
                       .measurements = {{.outcome = v1::OUTCOME_OK}},
                       .grades = {Between(0, 2, Symptom::kLoss, 40).grade}};
    result.round.workload.emplace().set_ece(ece);
    result.round.workload->set_counts_loss(true);
    std::vector<Observation> observations;
    Observe(fabric_, paths_, result, /*traced=*/false, observations);
    SymptomLog log(fabric_, paths_);
    for (int i = 0; i < kRetestsToConvict; ++i) log.Fold(1, observations);
    return log.Conclude({}, /*strict=*/false).findings.at(0).suspects;
  };
  const auto names_the_uplink = testing::Contains(fabric_.PartOf(path[1]));
  EXPECT_THAT(suspects(v1::PROBE_WRITE_BW, /*ece=*/false), names_the_uplink);
  EXPECT_THAT(suspects(v1::PROBE_WRITE_BW, /*ece=*/true), testing::Not(names_the_uplink));
  EXPECT_THAT(suspects(v1::PROBE_HEARTBEAT, /*ece=*/false), testing::Not(names_the_uplink));
}

}  // namespace

TEST(MergeFaults, TellsMostPortsOfANamedLeafAsItsSecondFault) {
  const Fabric fabric(MadeFabric({.hosts = 16, .rails = 1, .hosts_per_leaf = 8, .spines = 4}));
  const Part leaf = Part::Switch(fabric.port(0).leaf);
  const auto merged_with = [&](int slow_ports) {
    std::vector<Fault> faults = {
        {.suspects = {leaf}, .members = MembersOf(fabric, leaf), .symptom = Symptom::kLoss}};
    for (PortId port = 0; port < slow_ports; ++port)
      faults.push_back(CableFault(Part::Port(port), Symptom::kSlow));
    return MergeFaults(fabric, faults, [](const Part&) { return false; }, {});
  };
  EXPECT_EQ(merged_with(3).size(), 4);
  const std::vector<Fault> most = merged_with(7);
  ASSERT_EQ(most.size(), 2);
  EXPECT_EQ(most[1].suspects, std::vector{leaf});
  EXPECT_EQ(most[1].symptom, Symptom::kSlow);
}

TEST(MergeFaults, ListsTwoDeadPortsBesideTheirHost) {
  const auto suspects_of = [](int rails, Symptom symptom) {
    const Fabric fabric(
        MadeFabric({.hosts = 16, .rails = rails, .hosts_per_leaf = 8, .spines = 4}));
    std::vector<Fault> faults;
    for (const Part& port : MembersOf(fabric, Part::Host(0)))
      faults.push_back(CableFault(port, symptom));
    const std::vector<Fault> merged =
        MergeFaults(fabric, faults, [](const Part&) { return false; }, {});
    EXPECT_EQ(merged.size(), 1);
    return merged.at(0).suspects;
  };
  for (const Symptom dead : {Symptom::kLinkDown, Symptom::kUnreachable}) {
    EXPECT_THAT(suspects_of(2, dead),
                testing::ElementsAre(Part::Host(0), Part::Port(0), Part::Port(1)));
    EXPECT_THAT(suspects_of(4, dead), testing::ElementsAre(Part::Host(0)));
  }
  EXPECT_THAT(suspects_of(2, Symptom::kSlow), testing::ElementsAre(Part::Host(0)));
}

}  // namespace railcheck
