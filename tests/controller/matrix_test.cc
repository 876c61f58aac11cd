// Matrices: every pair's rate is judged, in little time, and nothing is lost by that.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <zlib.h>

#include <numeric>

#include "controller/paths/timetable.h"
#include "controller/report/details.h"
#include "controller/report/summary_text.h"
#include "tests/controller/site.h"

namespace railcheck {
namespace {

using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

// `matrix` has no stage that proves the uplinks, and so keeps each pair to one path at first.
constexpr char kProfiles[] =
    "profiles: {all: [{pattern: line_rate}, {pattern: uplinks}, {pattern: per_rail}],\n"
    "           matrix: [{pattern: per_rail}]}\n";

// gpu001 to gpu016 are on leaf001, whose swp17 to swp32 lead to the spines.
sim::Shape Leaves(const std::string& more_keys = "") {
  return {.hosts = 64,
          .rails = 1,
          .hosts_per_leaf = 16,
          .spines = 16,
          .more_keys = kProfiles + more_keys};
}

void ForEachRoundOf(Site& site,
                    const std::function<void(const v1::Stage&, const RoundResult&)>& visit) {
  const RunNumber run = site.store->FindRun("latest").value();
  const v1::RunRecord record = site.store->LoadRecord(run).value();
  ASSERT_TRUE(site.store
                  ->ForEachRound(run, record,
                                 [&](const RoundResult& result) {
                                   const v1::Stage& stage =
                                       record.profile().stages(result.round.stage);
                                   if (stage.pattern() == v1::PATTERN_PER_RAIL)
                                     visit(stage, result);
                                   return absl::OkStatus();
                                 })
                  .ok());
}

// The states of the cells off the diagonal.
std::set<int> StatesOf(const std::string& packed, int side) {
  std::vector<Bytef> planes(3 * side * side);
  uLongf size = planes.size();
  EXPECT_EQ(uncompress(planes.data(), &size, reinterpret_cast<const Bytef*>(packed.data()),
                       packed.size()),
            Z_OK);
  std::set<int> states;
  for (int cell = 0; cell < side * side; ++cell) {
    if (cell / side != cell % side) states.insert(planes[2 * side * side + cell]);
  }
  return states;
}

TEST(HealthyMatrix, JudgesEveryPairAndHasOneColour) {
  sim::Shape thin = Leaves();
  thin.spines = 8;
  sim::Shape tiers = Leaves();
  tiers.leaves_per_pod = 2;
  tiers.cores_per_spine = 2;
  sim::Shape thin_core = tiers;
  thin_core.cores_per_spine = 1;
  const sim::Shape spraying = Leaves("load_balancing: adaptive\nskip_checks: [uplinks.each]\n");
  for (const sim::Shape& shape : {Leaves(), thin, tiers, thin_core, spraying}) {
    for (const char* profile : {"all", "matrix"}) {
      Site site(shape);
      sim::Scenario scenario = site.Plan(profile, "");
      scenario.server = ServerNamed("connectx-inbox");
      const v1::Report report = RunOf(scenario);
      SCOPED_TRACE(SummaryText(report));
      EXPECT_EQ(report.verdict(), "pass");
      EXPECT_EQ(report.coverage().pairs().measured(), 64 * 63);
      EXPECT_EQ(report.coverage().pairs().rate_not_judged(), 0);
      const v1::RailMatrix matrix = BuildDetails(*site.store, "latest")->matrices(0);
      EXPECT_THAT(StatesOf(matrix.bandwidth(), 64), ElementsAre(1));
      EXPECT_THAT(StatesOf(matrix.latency(), 64), ElementsAre(1));
    }
  }
}

std::string SlowPair(const std::string& a, const std::string& b, double factor = 0.8) {
  return absl::StrCat("{part: 'port:", a, "/0', fault: slow_pair, with: 'port:", b,
                      "/0', factor: ", factor, "},");
}

TEST(SlowPair, IsNamedWithinALeafAndAcrossLeavesAndEndsWithItsRepair) {
  for (const char* profile : {"all", "matrix"}) {
    Site site(Leaves());
    const v1::Report report =
        site.Run(profile, SlowPair("gpu003", "gpu009") + SlowPair("gpu005", "gpu050") +
                              SlowPair("gpu020", "gpu021", 0.3));
    EXPECT_THAT(Findings(report), UnorderedElementsAre("low_bandwidth port:gpu003/0,port:gpu009/0",
                                                       "low_bandwidth port:gpu005/0,port:gpu050/0",
                                                       "low_bandwidth port:gpu020/0,port:gpu021/0"))
        << SummaryText(report);
    EXPECT_THAT(Findings(site.Retest(SlowPair("gpu005", "gpu050"))),
                ElementsAre("low_bandwidth port:gpu005/0,port:gpu050/0"));
    EXPECT_EQ(site.Retest().verdict(), "pass");
  }
}

TEST(SlowPair, ThatShareAPortAreOneFindingOnIt) {
  const v1::Report report =
      Site(Leaves()).Run("all", SlowPair("gpu005", "gpu030") + SlowPair("gpu005", "gpu040") +
                                    SlowPair("gpu005", "gpu050"));
  EXPECT_THAT(Findings(report), ElementsAre("low_bandwidth port:gpu005/0")) << SummaryText(report);
}

TEST(SlowPair, BehindABadUplinkIsFoundByTheRetestOfThat) {
  Site site(Leaves());
  const std::string pair = SlowPair("gpu005", "gpu050");
  EXPECT_THAT(Findings(site.Run("all", pair + "{part: 'uplink:leaf001/swp20', fault: down}")),
              Contains("unreachable uplink:leaf001/swp20"));
  EXPECT_THAT(Findings(site.Retest(pair)),
              ElementsAre("low_bandwidth port:gpu005/0,port:gpu050/0"));
}

TEST(MatrixAlone, StillNamesASlowUplink) {
  const v1::Report report =
      Site(Leaves()).Run("matrix", "{part: 'uplink:leaf001/swp20', fault: slow, factor: 0.5}");
  EXPECT_THAT(Findings(report), ElementsAre("low_bandwidth uplink:leaf001/swp20"))
      << SummaryText(report);
}

TEST(MatrixAlone, RunsALeafsFlowsAtOnceOnLabelsThatTheSurveyFoundDisjoint) {
  // With two leaves in a plane, the survey's pairs are those of a matrix round.
  Site site({.hosts = 4,
             .rails = 2,
             .hosts_per_leaf = 2,
             .spines = 2,
             .more_keys = std::string(kProfiles) + "planes: [[0], [1]]"});
  const v1::Report report = site.Run("matrix");
  EXPECT_EQ(report.verdict(), "pass");
  EXPECT_EQ(report.coverage().pairs().rate_not_judged(), 0);
  int turns_of_writes = 0;
  ForEachRoundOf(site, [&](const v1::Stage&, const RoundResult& result) {
    std::set<int> turns;
    for (const Flow& flow : result.round.flows) {
      if (flow.probe == v1::PROBE_WRITE_BW) turns.insert(flow.turn);
    }
    turns_of_writes += turns.size();
  });
  EXPECT_EQ(turns_of_writes, 3);
  EXPECT_THAT(
      Findings(site.Run("matrix", "{part: 'uplink:leaf001/swp3', fault: slow, factor: 0.85}")),
      ElementsAre("low_bandwidth uplink:leaf001/swp3,uplink:leaf002/swp3"))
      << "no path has one of these without the other";
}

TEST(SpreadPairs, NameAnUplinkThatDiesAfterItsOwnStage) {
  const v1::Report report =
      Site(Leaves()).Run("all", "{part: 'uplink:leaf001/swp20', fault: outage, at: 12s, time: 1h}");
  EXPECT_THAT(Findings(report), ElementsAre("unreachable uplink:leaf001/swp20"))
      << SummaryText(report);
}

TEST(SpreadPairs, ThatStallAreRetestedOnALossyFabricAndBehindASlowUplink) {
  for (const bool is_lossy : {true, false}) {
    Site site(Leaves(is_lossy ? "qos: {lossless: false}\n" : ""));
    sim::Scenario scenario = site.Plan(
        "all", is_lossy ? "" : "{part: 'uplink:leaf001/swp20', fault: slow, factor: 0.5}");
    int timetables = 0;
    bool has_stalled = false;
    scenario.on_answer = [&](HostId host, v1::AgentMessage& answer) {
      if (host != 7 || !answer.has_timetable() || ++timetables < 30) return;
      for (v1::TurnReport& turn : *answer.mutable_timetable()->mutable_turns()) {
        for (v1::FlowResult& flow : *turn.mutable_flows()) {
          if (flow.payload_bps() == 0 || answer.timetable().turns_size() == 1 ||
              std::exchange(has_stalled, true))
            continue;
          flow.set_payload_bps(0);
          flow.mutable_problem()->set_outcome(v1::OUTCOME_STALLED);
        }
      }
    };
    RunOf(scenario);
    std::optional<Connection> stalled;
    int later_writes = 0;
    ForEachRoundOf(site, [&](const v1::Stage&, const RoundResult& result) {
      for (size_t i = 0; i < result.round.flows.size() && !result.round.workload; ++i) {
        const Connection& pair = result.round.ConnectionOf(result.round.flows[i]);
        if (result.round.flows[i].probe != v1::PROBE_WRITE_BW) continue;
        later_writes += stalled && pair.src == stalled->src && pair.dst == stalled->dst;
        if (result.measurements[i].outcome == v1::OUTCOME_STALLED) stalled = pair;
      }
    });
    EXPECT_GT(later_writes, 0);
  }
}

// By port. With `first_pass`, only in the stage's own rounds.
std::vector<double> BitsSent(Site& site, bool first_pass) {
  std::vector<double> bits(64);
  ForEachRoundOf(site, [&](const v1::Stage& stage, const RoundResult& result) {
    const Round& round = result.round;
    if (first_pass && (round.retest || round.attempt > 0)) return;
    for (size_t i = 0; i < round.flows.size(); ++i) {
      bits[round.PayloadDirection(round.flows[i]).src] +=
          result.measurements[i].payload_bps * (round.DurationMicros(stage.probe()) / 1e6);
    }
  });
  return bits;
}

TEST(ShortScreens, SendAsMuchAsWholeProbesOnOnePath) {
  for (const int spines : {16, 8}) {
    sim::Shape shape = Leaves();
    shape.spines = spines;
    Site site(shape);
    const auto run = [&](const char* profile) {
      sim::Scenario scenario = site.Plan(profile, "");
      scenario.server = {};  // Congestion costs these flows nothing, which is the harder mark.
      RunOf(scenario);
    };
    run("matrix");
    const std::vector<double> whole = BitsSent(site, /*first_pass=*/true);
    run("all");
    const std::vector<double> now = BitsSent(site, /*first_pass=*/false);
    EXPECT_GE(std::reduce(now.begin(), now.end()), std::reduce(whole.begin(), whole.end()));
    EXPECT_THAT(now, Each(testing::Ge(std::ranges::min(whole))));
  }
}

// The matrix puts about 170 million packets on an uplink each way, and its own stage two million.
TEST(ShortScreens, StillNameAnUplinkWithRareLoss) {
  Site site(Leaves());
  for (int run = 0; run < 3; ++run) {
    const v1::Report report =
        site.Run("all", "{part: 'uplink:leaf002/swp20', fault: loss, rate: 0.00000005}");
    EXPECT_THAT(Findings(report), ElementsAre("packet_loss uplink:leaf002/swp20"))
        << SummaryText(report);
  }
}

TEST(ShortScreens, GiveWayToADurationOfTheUsers) {
  for (const auto& [keys, micros] :
       {std::pair("", 20'000), std::pair("probe: {duration: 200ms}\n", 200'000)}) {
    Site site(Leaves(keys));
    site.Run("all");
    std::set<uint64_t> durations;
    ForEachRoundOf(site, [&](const v1::Stage& stage, const RoundResult& result) {
      if (!result.round.retest && !result.round.workload && result.round.attempt == 0)
        durations.insert(result.round.DurationMicros(stage.probe()));
    });
    EXPECT_THAT(durations, ElementsAre(micros));
  }
}

// Calls `change` for each flow of each timetable's report.
void ChangeTimedFlows(sim::Scenario& scenario,
                      const std::function<void(HostId, v1::FlowResult&)>& change) {
  scenario.on_answer = [change](HostId host, v1::AgentMessage& answer) {
    if (!answer.has_timetable()) return;
    for (v1::TurnReport& turn : *answer.mutable_timetable()->mutable_turns()) {
      for (v1::FlowResult& flow : *turn.mutable_flows()) change(host, flow);
    }
  };
}

void ExpectWholePass(const v1::Report& report) {
  EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
  EXPECT_EQ(report.coverage().pairs().measured(), 64 * 63);
  EXPECT_EQ(report.coverage().pairs().rate_not_judged(), 0);
}

TEST(Timetables, ThatAgentsMissAreMadeUpTurnByTurn) {
  for (const int late_hosts : {1, 64}) {
    Site site(Leaves());
    sim::Scenario scenario = site.Plan("all", "");
    int late = 0;
    ChangeTimedFlows(scenario, [&](HostId host, v1::FlowResult& flow) {
      if (host >= late_hosts) return;
      ++late;
      flow.mutable_problem()->set_outcome(v1::OUTCOME_MISSED_TURN);
    });
    ExpectWholePass(RunOf(scenario));
    EXPECT_GT(late, 0);
  }
}

TEST(Timetables, BlameNoPortForAClockThatIsOff) {
  Site site(Leaves());
  sim::Scenario scenario = site.Plan("all", "");
  std::set<uint32_t> pings;
  scenario.on_answer = [&](HostId host, v1::AgentMessage& answer) {
    if (host != 7 || !answer.has_timetable()) return;
    for (v1::TurnReport& turn : *answer.mutable_timetable()->mutable_turns()) {
      for (v1::FlowResult& flow : *turn.mutable_flows()) {
        // The first two turns are of writes.
        if (!flow.has_latency() || turn.turn() > 1) continue;
        pings.insert(flow.id());
        flow.mutable_problem()->set_outcome(v1::OUTCOME_STALLED);
      }
    }
  };
  const v1::Report report = RunOf(scenario);
  ExpectWholePass(report);
  EXPECT_FALSE(pings.empty());
  EXPECT_THAT(SummaryText(report), testing::Not(HasSubstr("no connectivity")));
}

TEST(Timetables, AreNotSentWhereAnAgentTakesNone) {
  Site site(Leaves());
  sim::Scenario scenario = site.Plan("all", "");
  scenario.on_answer = [](HostId host, v1::AgentMessage& answer) {
    if (host == 7 && answer.has_surveyed()) answer.mutable_surveyed()->clear_takes_timetables();
    EXPECT_FALSE(answer.has_timetable());
  };
  ExpectWholePass(RunOf(scenario));
}

TEST(Timetables, HaveATargetLookAgainForPayloadThatItMissed) {
  for (const bool is_lost : {false, true}) {
    Site site(Leaves());
    sim::Scenario scenario = site.Plan("all", "");
    std::optional<uint32_t> missed;
    scenario.on_answer = [&](HostId host, v1::AgentMessage& answer) {
      if (host != 7) return;
      if (missed && answer.has_report() && is_lost) {
        for (v1::FlowResult& flow : *answer.mutable_report()->mutable_flows())
          flow.set_payload_missing(flow.id() == *missed);
      }
      if (missed || !answer.has_timetable()) return;
      for (v1::TurnReport& turn : *answer.mutable_timetable()->mutable_turns()) {
        for (v1::FlowResult& flow : *turn.mutable_flows()) {
          if (missed || turn.counters().empty() || flow.payload_bps() > 0) continue;
          missed = flow.id();
          flow.set_payload_missing(true);
        }
      }
    };
    const v1::Report report = RunOf(scenario);
    ASSERT_TRUE(missed.has_value());
    if (is_lost) {
      EXPECT_THAT(Findings(report), ElementsAre(HasSubstr("corruption")));
    } else {
      EXPECT_THAT(Findings(report), IsEmpty());
    }
  }
}

TEST(Timetables, WidenOnceForEachDelayAndAreGivenUpInTheEnd) {
  Timetable timetable(4);
  const Timetable::Slack first = timetable.BeginRound(absl::UnixEpoch());
  for (int round = 0; round < 10; ++round) timetable.NoteLateness(first, 0, 0.5);
  Timetable::Slack slack = timetable.BeginRound(absl::UnixEpoch());
  EXPECT_EQ(slack.margin, 2 * first.margin);
  EXPECT_LE(slack.lead, first.lead);
  for (int round = 0; round < 100; ++round) timetable.NoteLateness(slack, 0, 0);
  EXPECT_EQ(timetable.BeginRound(absl::UnixEpoch()).margin, first.margin);
  for (int round = 0; round < 6; ++round) {
    EXPECT_TRUE(timetable.is_in_use());
    timetable.NoteLateness(timetable.BeginRound(absl::UnixEpoch()), 0, 0.5);
  }
  EXPECT_FALSE(timetable.is_in_use());
}

}  // namespace
}  // namespace railcheck
