// Whole runs on fabrics where a verdict is easily got wrong.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "controller/report/summary_text.h"
#include "tests/controller/site.h"

namespace railcheck {

namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::Property;
using ::testing::StartsWith;

constexpr char kAdaptive[] = "load_balancing: adaptive\n";
constexpr char kGroupsAccepted[] = "skip_checks: [uplinks.each]\n";
constexpr char kFirmware[] = "expect: {firmware: '*'}\n";

// gpu001 to gpu032 have rail 0 on leaf001, whose swp33 to swp64 lead to the spines.
sim::Shape FullPod(const std::string& more_keys = "", bool addresses = true) {
  return {.hosts = 64, .rails = 2, .addresses = addresses, .more_keys = more_keys};
}

std::vector<sim::Shape> Unpinned(const std::string& more_keys = "") {
  return {FullPod(kAdaptive + more_keys), FullPod(more_keys, /*addresses=*/false)};
}

std::string DeadUplinks(int count) {
  std::string faults;
  for (int i = 0; i < count; ++i)
    absl::StrAppend(&faults, "{part: 'uplink:leaf001/swp", 33 + i, "', fault: down},");
  return faults;
}

v1::Report RunOn(const sim::Shape& shape, const std::string& profile,
                 const std::string& faults = "", uint64_t seed = 1, const std::string& hosts = "") {
  sim::Scenario scenario = ScenarioOf(MadeFabric(shape), faults, profile);
  scenario.seed = seed;
  scenario.request.set_hosts(hosts);
  if (!shape.addresses) scenario.switches.replies = sim::SwitchKind::Replies::kNone;
  return RunOf(scenario);
}

auto NoneHasPassed() { return Each(Property(&v1::UplinkSummary::verdict, Not("pass"))); }

TEST(Groups, ProveNoSingleUplink) {
  for (const sim::Shape& shape : Unpinned()) {
    const v1::Report report = RunOn(shape, "acceptance", DeadUplinks(1));
    EXPECT_EQ(report.verdict(), "incomplete") << SummaryText(report);
    EXPECT_EQ(report.coverage().uplinks().group_only(), 128);
    EXPECT_EQ(report.coverage().uplinks().measured(), 0);
    EXPECT_THAT(report.uplinks(), NoneHasPassed());
    EXPECT_THAT(report.gaps(),
                ElementsAre(AllOf(HasSubstr(shape.addresses ? "adaptive routing" : "own address"),
                                  HasSubstr("skip_checks: [uplinks.each]"))));
  }
}

TEST(Groups, CanBeAcceptedAndTheReportSaysSo) {
  for (const sim::Shape& shape : Unpinned(kGroupsAccepted)) {
    const v1::Report report = RunOn(shape, "quick");
    EXPECT_THAT(report.headline(),
                AllOf(HasSubstr("PASS"), HasSubstr("128 uplinks tested only as a group")));
    EXPECT_THAT(report.notes(), Contains(HasSubstr("uplinks.each")));
    EXPECT_THAT(report.uplinks(), NoneHasPassed());
  }
}

TEST(Groups, ThatWereNeverFilledHaveNotPassed) {
  for (sim::Shape shape : Unpinned(kGroupsAccepted)) {
    const v1::Report half = RunOn(shape, "quick", DeadUplinks(4), 1, "gpu[017-064]");
    EXPECT_EQ(half.verdict(), "incomplete") << SummaryText(half);
    EXPECT_THAT(half.gaps(), Contains(HasSubstr("can load its leaf's uplinks to")));
    shape.more_keys += "exclude: [gpu001]";
    EXPECT_NE(RunOn(shape, "quick", DeadUplinks(4)).verdict(), "pass");
  }
}

TEST(Ports, ThatWereNeverFilledHaveNotPassed) {
  const v1::Report report = RunOf(ScenarioOf(
      FabricFrom("hosts: gpu[1-4]\nrails: [a]\nlink_speed: 400G\ntopology: single_switch\n"
                 "groups: [{hosts: 'gpu[2-4]', rails: [a], link_speed: 100G}]"),
      "{part: 'port:gpu1/0', fault: slow, factor: 0.5}"));
  EXPECT_NE(report.verdict(), "pass") << SummaryText(report);
  EXPECT_NE(report.ports(0).verdict(), "pass");
}

TEST(AdaptiveRouting, LetsNoLossPass) {
  for (const char* profile : {"quick", "acceptance"}) {
    ExpectOnlyFailure(RunOn(FullPod(absl::StrCat(kAdaptive, kGroupsAccepted)), profile,
                            "{part: 'port:gpu005/0', fault: loss, rate: 1e-4}"),
                      "packet_loss port:gpu005/0");
    EXPECT_NE(RunOn(FullPod(kAdaptive), profile,
                    "{part: 'uplink:leaf001/swp40', fault: loss, rate: 1e-4}")
                  .verdict(),
              "pass");
  }
}

TEST(AdaptiveRouting, AnIncastIsLosslessOnlyWhereGapsCouldBeCounted) {
  EXPECT_THAT(Findings(RunOf("{pattern: incast}", "{part: 'switch:leaf002', fault: no_pfc}",
                             Pod(kAdaptive))),
              ElementsAre("incast_lossy switch:leaf002"));
  const v1::Report hidden =
      RunOf("{pattern: incast}", "",
            {.hosts = 8, .rails = 1, .hosts_per_leaf = 2, .spines = 2, .more_keys = kAdaptive});
  EXPECT_THAT(hidden.gaps(), Contains(HasSubstr("adaptive routing hid any loss")));
  EXPECT_THAT(hidden.workloads(0).summary(), Not(HasSubstr("lossless")));
}

TEST(RareLoss, InASoakNamesItsUplink) {
  for (const uint64_t seed : {1, 2}) {
    const v1::Report report =
        RunOn(FullPod(kFirmware), "handover",
              "{part: 'uplink:leaf001/swp40', fault: loss, rate: 1e-8}", seed);
    ExpectOnlyFailure(report, "packet_loss uplink:leaf001/swp40");
    EXPECT_EQ(WorkloadOf(report, "soak").status(), "fail");
    EXPECT_GT(WorkloadOf(report, "soak").figures().at("lost_packets"), 100);
  }
}

TEST(RareLoss, IsNotEndedByAShortTest) {
  Site site(
      Pod("profiles: {mine: [{pattern: line_rate}, {pattern: uplinks}, {pattern: soak, duration: "
          "20m}]}"));
  const std::string fault = "{part: 'uplink:leaf001/swp20', fault: loss, rate: 1e-8}";
  ExpectOnlyFailure(site.Run("mine", fault), "packet_loss uplink:leaf001/swp20");
  sim::Scenario brief = site.PlanRetest(fault);
  brief.request.set_duration_seconds(1);
  ExpectOnlyFailure(RunOf(brief), "packet_loss uplink:leaf001/swp20");
  EXPECT_EQ(site.Retest().verdict(), "pass");
}

TEST(Corruption, IsNeverTransient) {
  sim::Scenario scenario = ScenarioOf(MadeFabric(Pod()), "", "acceptance");
  bool spoilt = false;
  scenario.on_answer = [&](HostId host, v1::AgentMessage& answer) {
    for (int i = 0; i < answer.report().flows_size() && host == 4 && !spoilt; ++i) {
      spoilt = answer.report().flows(i).payload_bps() > 0;
      if (spoilt)
        answer.mutable_report()->mutable_flows(i)->mutable_problem()->set_outcome(
            v1::OUTCOME_CORRUPT);
    }
  };
  EXPECT_THAT(Findings(RunOf(scenario)),
              ElementsAre(AllOf(StartsWith("corruption"), HasSubstr("gpu005/"))));
}

// gpu005 says of one write that reached it that the payload is missing, `looks` times in a row.
sim::Scenario WithPayloadMissing(int looks) {
  sim::Scenario scenario = ScenarioOf(MadeFabric(Pod()), "", "acceptance");
  using Write = std::pair<uint32_t, uint32_t>;  // Its round and flow.
  scenario.on_answer = [looks, spoilt = std::optional<Write>()](HostId host,
                                                                v1::AgentMessage& answer) mutable {
    if (host != 4 || !answer.has_report()) return;
    v1::TurnReport& report = *answer.mutable_report();
    const bool loaded = std::ranges::any_of(
        report.flows(), [](const v1::FlowResult& flow) { return flow.payload_bps() > 0; });
    for (v1::FlowResult& flow : *report.mutable_flows()) {
      const Write write(report.round(), flow.id());
      if (!spoilt && loaded && flow.payload_bps() == 0) spoilt = write;
      if (spoilt == write && looks-- > 0) flow.set_payload_missing(true);
    }
  };
  return scenario;
}

TEST(Corruption, IsNotReportedForWritesThatLandedAfterTheTargetLooked) {
  EXPECT_EQ(RunOf(WithPayloadMissing(/*looks=*/1)).verdict(), "pass");
}

TEST(Corruption, IsReportedForAcknowledgedWritesThatNeverLanded) {
  EXPECT_THAT(Findings(RunOf(WithPayloadMissing(/*looks=*/2))),
              ElementsAre(AllOf(StartsWith("corruption"), HasSubstr("gpu005/"))));
}

TEST(Corruption, StandsWhenTheTargetCannotLookAgain) {
  sim::Scenario scenario = WithPayloadMissing(/*looks=*/2);
  scenario.on_answer = [spoil = scenario.on_answer, looks = 0](HostId host,
                                                               v1::AgentMessage& answer) mutable {
    spoil(host, answer);
    for (int i = 0; i < answer.report().flows_size(); ++i) {
      v1::FlowResult& flow = *answer.mutable_report()->mutable_flows(i);
      if (!flow.payload_missing() || ++looks != 2) continue;
      flow.clear_payload_missing();
      flow.mutable_problem()->set_outcome(v1::OUTCOME_SETUP_ERROR);
    }
  };
  EXPECT_THAT(Findings(RunOf(scenario)),
              ElementsAre(AllOf(StartsWith("corruption"), HasSubstr("gpu005/"))));
}

TEST(Selection, OfOneLeafSaysThatItsUplinksWereNotTested) {
  sim::Scenario scenario = ScenarioOf(MadeFabric(FullPod()), DeadUplinks(4));
  scenario.request.set_hosts("gpu[001-032]");
  scenario.request.set_rails("0");
  EXPECT_THAT(RunOf(scenario).headline(), HasSubstr("32 uplinks were not tested"));
}

TEST(Selection, AHealthyHandoverPassesWithAHostExcluded) {
  for (const uint64_t seed : {1, 2, 3, 4})
    ExpectClean(RunOn(FullPod(absl::StrCat(kFirmware, "exclude: [gpu007]")), "handover", "", seed));
}

TEST(Profile, ThatMeasuresNothingIsIncomplete) {
  const v1::Report report =
      RunOf("{pattern: bisection}", "", {.hosts = 4, .rails = 2, .spines = 0});
  EXPECT_EQ(report.verdict(), "incomplete");
  EXPECT_THAT(report.gaps(), ElementsAre(HasSubstr("nothing was measured")));
}

TEST(ThreeTiers, RingsThatCollideAboveTheSpinesFailNothing) {
  for (const uint64_t seed : {1, 2}) {
    const v1::Report report = RunOn(
        {.hosts = 64, .hosts_per_leaf = 8, .spines = 8, .leaves_per_pod = 4, .cores_per_spine = 4},
        "acceptance", "", seed);
    EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
  }
}

TEST(ParallelLinks, OneLateLinkFailsItsGroup) {
  for (const uint64_t seed : {1, 2, 3}) {
    const v1::Report report =
        RunOn({.hosts = 32,
               .rails = 2,
               .hosts_per_leaf = 8,
               .spines = 4,
               .links_per_spine = 2,
               .loopbacks = true},
              "quick", "{part: 'uplink:leaf008/swp16', fault: delay, time: 100us}", seed);
    ExpectOnlyFailure(report, "high_latency switch:leaf008");
  }
}

TEST(BondMembers, AnUnevenHashIsNoDipOfTheSoak) {
  sim::Scenario scenario = ScenarioOf(MadeFabric({.hosts = 16,
                                                  .rails = 2,
                                                  .spines = 0,
                                                  .bond_members = 2,
                                                  .more_keys = "expect: {firmware: '*'}"}),
                                      "", "handover");
  scenario.seed = 770716111;
  const v1::Report report = RunOf(scenario);
  EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
}

TEST(BondMembers, HealthyOnesPass) {
  for (const int members : {2, 3, 4}) {
    for (const uint64_t seed : {1, 8}) {
      const v1::Report report = RunOn(
          {.hosts = 16, .rails = 2, .spines = 0, .bond_members = members}, "acceptance", "", seed);
      EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
    }
  }
}

TEST(BondMembers, AnUnevenHashIsNoDipInASoak) {
  EXPECT_EQ(RunOn({.hosts = 8, .rails = 2, .spines = 0, .bond_members = 3, .more_keys = kFirmware},
                  "handover", "", 49560743)
                .verdict(),
            "pass");
}

TEST(BondMembers, ThatAreAllDownAreOneFinding) {
  ExpectOnlyFailure(RunOn({.hosts = 8, .rails = 1, .spines = 0, .bond_members = 4}, "quick",
                          "{part: 'port:gpu007/0', fault: down}"),
                    "link_down port:gpu007/0");
}

TEST(SecondFault, BehindASwitchOrAHostIsNamedToo) {
  EXPECT_THAT(
      Findings(RunOn(
          Pod(), "quick",
          "{part: 'switch:leaf002', fault: delay, time: 50us}, {part: 'uplink:leaf002/swp20', "
          "fault: down}, {part: 'port:gpu020/0', fault: loss, rate: 0.001}")),
      testing::UnorderedElementsAre("high_latency switch:leaf002",
                                    "unreachable uplink:leaf002/swp20",
                                    "packet_loss port:gpu020/0"));
  EXPECT_THAT(Findings(RunOn(Pod(), "quick",
                             "{part: 'host:gpu020', fault: mtu, bytes: 1500}, {part: "
                             "'port:gpu020/0', fault: delay, time: 200us}")),
              testing::UnorderedElementsAre("path_mtu host:gpu020", "high_latency port:gpu020/0"));
}

TEST(SecondFault, ThatIsSlowIsNamedBehindALateHost) {
  const v1::Report report =
      RunOf(ScenarioOf(MadeFabric({.hosts = 16, .rails = 4, .hosts_per_leaf = 8, .spines = 4}),
                       "{part: 'host:gpu005', fault: delay, time: 400us}, {part: "
                       "'port:gpu005/0', fault: slow, factor: 0.2}"));
  EXPECT_THAT(Findings(report), testing::UnorderedElementsAre("high_latency host:gpu005",
                                                              "low_bandwidth port:gpu005/0"));
}

TEST(SecondFault, ThatIsADeadPortAloneOnItsLeafIsNamed) {
  sim::Scenario scenario = ScenarioOf(
      MadeFabric({.hosts = 16,
                  .rails = 4,
                  .hosts_per_leaf = 4,
                  .spines = 4,
                  .leaves_per_pod = 4,
                  .cores_per_spine = 4}),
      "{part: 'uplink:spine07/swp7', fault: blackhole}, {part: 'port:gpu013/0', fault: blackhole}");
  scenario.request.set_hosts("gpu[001-013]");
  EXPECT_THAT(Findings(RunOf(scenario)),
              testing::UnorderedElementsAre("unreachable uplink:spine07/swp7",
                                            "unreachable port:gpu013/0,switch:leaf013"));
}

TEST(SecondFault, InAnotherDirectionIsNotTakenForItsHosts) {
  EXPECT_THAT(Findings(RunOn(Pod(), "quick",
                             "{part: 'port:gpu020/0', fault: mtu, bytes: 1500, direction: up}, "
                             "{part: 'port:gpu020/1', fault: mtu, bytes: 1500, direction: down}")),
              testing::UnorderedElementsAre("path_mtu port:gpu020/0", "path_mtu port:gpu020/1"));
}

TEST(SecondFault, OfAnotherSizeIsNotTakenForItsHosts) {
  EXPECT_THAT(Findings(RunOn(Pod(), "quick",
                             "{part: 'port:gpu020/0', fault: slow, factor: 0.3}, {part: "
                             "'port:gpu020/1', fault: slow, factor: 0.8}")),
              ElementsAre("low_bandwidth port:gpu020/0", "low_bandwidth port:gpu020/1"));
}

TEST(BondMembers, ABadOneIsNamedAlone) {
  const sim::Shape shape{
      .hosts = 16, .rails = 2, .hosts_per_leaf = 8, .spines = 8, .bond_members = 2};
  for (const auto& [fault, kind] : {std::pair("delay, time: 200us", "high_latency"),
                                    {"loss, rate: 0.01", "packet_loss"},
                                    {"blackhole", "unreachable"}}) {
    for (const auto& [profile, seed] : {std::pair("quick", 17), {"acceptance", 4}}) {
      const v1::Report report = RunOn(
          shape, profile, absl::StrCat("{part: 'port:gpu003/0.1', fault: ", fault, "}"), seed);
      ExpectOnlyFailure(report, absl::StrCat(kind, " port:gpu003/0.1"));
      EXPECT_EQ(report.ports(4).verdict(), "fail");
    }
  }
}

TEST(NewParts, GetEveryStageInARetest) {
  Site site(Pod("exclude: ['gpu[049-064]']"));
  ExpectClean(site.Run("acceptance"));
  site.spec = MadeFabric(Pod());
  const v1::Report report = site.Retest("{part: 'switch:leaf004', fault: no_pfc}");
  ExpectOnlyFailure(report, "incast_lossy switch:leaf004");
  for (const char* pattern : {"incast", "bisection"})
    EXPECT_EQ(WorkloadOf(report, pattern).run(), report.run());
}

TEST(NewParts, OfAGrownFabricFileGetThemToo) {
  Site site({.hosts = 48, .rails = 1, .hosts_per_leaf = 16, .spines = 16});
  ExpectClean(site.Run("acceptance"));
  site.spec = MadeFabric({.hosts = 64, .rails = 1, .hosts_per_leaf = 16, .spines = 16});
  ExpectOnlyFailure(site.Retest("{part: 'switch:leaf004', fault: no_pfc}"),
                    "incast_lossy switch:leaf004");
  ExpectClean(site.Retest());
}

TEST(ChangedLimits, AreNoRepair) {
  const std::string fault = "{part: 'port:gpu020/1', fault: old_firmware}";
  for (const auto& [keys, words] :
       {std::pair("expect: {firmware: '28.3*'}", "Accepted under a changed limit: "),
        {"skip_checks: [firmware]", "No longer checked: "}}) {
    Site site(Pod("expect: {firmware: 28.39.1002}"));
    ASSERT_EQ(site.Run("quick", fault).verdict(), "fail");
    site.spec = MadeFabric(Pod(keys));
    const v1::Report report = site.Retest(fault);
    EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
    EXPECT_THAT(report.earlier_runs(0).fixed(), IsEmpty());
    EXPECT_THAT(SummaryText(report), HasSubstr(words));
  }
}

TEST(ChangedLimits, DoNotHideARealRepair) {
  Site site(Pod("expect: {firmware: 28.39.1002}"));
  ASSERT_EQ(site.Run("quick", "{part: 'port:gpu020/1', fault: old_firmware}").verdict(), "fail");
  site.spec = MadeFabric(Pod("expect: {firmware: '28.3*'}"));
  EXPECT_EQ(site.Retest().earlier_runs(0).fixed_size(), 1);
}

TEST(LatePort, ThatIsAloneOnItsLeafIsNotRetestedOverEachUplink) {
  const auto run = [](const std::string& faults) {
    return RunOn(FullPod(), "quick", faults, 1, "gpu[013-017],gpu040");
  };
  const v1::Report report = run("{part: 'port:gpu040/1', fault: delay, time: 57us}");
  ExpectOnlyFailure(report, "high_latency port:gpu040/1");
  constexpr int kRetestsOfEachUplink = 32 * 2 * 4;
  EXPECT_LT(report.rounds() - run("").rounds(), kRetestsOfEachUplink);
}

TEST(GroupRetest, FixesNoConvictedCable) {
  Site site(FullPod());
  ExpectOnlyFailure(site.Run("quick", DeadUplinks(1)), "unreachable uplink:leaf001/swp33");
  site.spec = MadeFabric(FullPod(absl::StrCat(kAdaptive, kGroupsAccepted)));
  const v1::Report report = site.Retest(DeadUplinks(1));
  ExpectOnlyFailure(report, "unreachable uplink:leaf001/swp33");
  EXPECT_THAT(report.earlier_runs(0).fixed(), IsEmpty());
}

}  // namespace

}  // namespace railcheck
