// The stages that test GPUs and storage, on simulated hosts.

#include <gmock/gmock.h>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tests/controller/site.h"
#include "tests/support/cluster.h"

namespace railcheck {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

constexpr char kShared[] = "storage: [/mnt/shared]\n";

sim::Shape Small(const std::string& more_keys = kShared) {
  return {.hosts = 16,
          .rails = 4,
          .hosts_per_leaf = 8,
          .spines = 8,
          .more_keys = "expect: {firmware: 28.39.1002}\n" + more_keys};
}

// `fault` may go on with more keys.
std::string On(const std::string& part, const std::string& fault) {
  return absl::StrCat("{part: \"", part, "\", fault: ", fault, "}, ");
}

std::string Gaps(const v1::Report& report) { return absl::StrJoin(report.gaps(), "\n"); }

TEST(HostTests, HandoverAnswersTheWholeList) {
  const v1::Report report = Site(Small()).Run("handover");
  EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
  for (const char* pattern : {"host_copy", "nvlink", "nccl", "storage"}) {
    EXPECT_EQ(WorkloadOf(report, pattern).status(), "pass") << pattern;
    EXPECT_EQ(WorkloadOf(report, pattern).tested_hosts(), "gpu[001-016]") << pattern;
  }
  const v1::WorkloadResult& nccl = WorkloadOf(report, "nccl");
  EXPECT_EQ(nccl.figures().at("ranks"), 64);
  EXPECT_NEAR(nccl.figures().at("bus_gbyte_per_s"), 180, 15);  // Of 4 x 400 Gb/s.
  EXPECT_THAT(nccl.environment(),
              testing::AllOf(HasSubstr("NCCL_IB_HCA='=mlx5_0:1,"), HasSubstr("NCCL_IB_GID_INDEX=3"),
                             HasSubstr("NCCL_IB_TC=106")));
  EXPECT_NEAR(WorkloadOf(report, "storage").figures().at("total_read_gbyte_per_s"), 16 * 5.5, 4);
}

TEST(HostTests, EachFaultIsOneFinding) {
  const std::array<const char*, 3> cases[] = {
      {"gpu:gpu005/2", "slow_copy, factor: 0.7", "slow_copy"},
      {"gpu:gpu005/2", "slow_nvlink, factor: 0.7", "slow_nvlink"},
      {"gpu:gpu005/2", "nvlink_down", "nvlink_down"},
      {"gpu:gpu005/2", "nvlink_errors", "nvlink_errors"},
      {"gpu:gpu005/2", "gpu_ecc", "gpu_memory"},
      {"host:gpu005", "nccl_version", "nccl_version"},
      {"host:gpu005", "nccl_sockets", "nccl_sockets"},
      {"host:gpu005", "nccl_no_gpudirect", "nccl_no_gpudirect"},
      {"host:gpu005", "slow_nccl, factor: 0.7", "nccl_slow"},
      {"host:gpu005", "nccl_hang", "nccl_hung"},
      {"host:gpu005", "nccl_corrupt", "nccl_corruption"},
      {"host:gpu005", "slow_storage, factor: 0.5", "slow_storage"},
      {"host:gpu005", "storage_hang", "storage_hung"},
      {"host:gpu005", "storage_corrupt", "storage_corruption"},
      {"host:gpu005", "not_mounted", "storage_not_mounted"},
      {"port:gpu005/2", "slow, factor: 0.5", "low_bandwidth"}};
  for (const auto& [part, fault, kind] : cases) {
    SCOPED_TRACE(fault);
    const char* profile =
        std::string(kind).find("storage") == std::string::npos ? "gpu" : "storage";
    Site site(Small());
    ExpectOnlyFailure(site.Run(profile, On(part, fault)), absl::StrCat(kind, " ", part));
    ExpectOnlyFailure(site.Retest(On(part, fault)), absl::StrCat(kind, " ", part));
    const v1::Report repaired = site.Retest();
    EXPECT_EQ(repaired.verdict(), "pass") << SummaryText(repaired);
  }
}

TEST(HostTests, AmdsGpusAreTestedAlike) {
  const auto run = [](const std::string& faults) {
    sim::Scenario scenario = Site(Small()).Plan("gpu", faults);
    scenario.server = ServerNamed("thor2");
    return RunOf(scenario);
  };
  ExpectClean(run(""));
  EXPECT_THAT(WorkloadOf(run(""), "nccl").summary(), HasSubstr("RCCL"));
  ExpectOnlyFailure(run(On("gpu:gpu005/2", "slow_nvlink, factor: 0.7")),
                    "slow_nvlink gpu:gpu005/2");
}

TEST(HostTests, ARailThatOneHostLeavesOutIsNamedOnThatHost) {
  const v1::Report report = Site(Small()).Run("gpu", On("port:gpu011/3", "nccl_unused_rail"));
  ExpectOnlyFailure(report, "nccl_unused_rail host:gpu011");
  EXPECT_THAT(SummaryText(report), HasSubstr("rail 3"));
}

TEST(HostTests, OneSlowHostOf512IsNamedWithin12Rounds) {
  const sim::Shape shape{.hosts = 512, .rails = 2, .hosts_per_leaf = 32, .spines = 32};
  for (const int number : {1, 32, 207, 512}) {
    const std::string host = absl::StrFormat("host:gpu%03d", number);
    sim::Scenario scenario =
        StagesOn(shape, "{pattern: nccl}", On(host, "slow_nccl, factor: 0.75"));
    std::map<HostId, int> rounds;
    scenario.on_answer = [&](HostId from, v1::AgentMessage& answer) {
      rounds[from] += answer.has_host_test() &&
                      answer.host_test().ending() != v1::HostTestResult::ENDING_RUNNING;
    };
    ExpectOnlyFailure(RunOf(scenario), "nccl_slow " + host);
    // It is in every round but the last, which is of all the others.
    EXPECT_THAT(rounds[number - 1] + 1, testing::AllOf(testing::Gt(5), testing::Le(12)));
  }
}

TEST(HostTests, SeveralBadHostsInOneGroupAreEachNamed) {
  const v1::Report report = Site(Small()).Run(
      "gpu", On("host:gpu001", "nccl_hang") + On("host:gpu002", "slow_nccl, factor: 0.5") +
                 On("host:gpu007", "nccl_corrupt") + On("host:gpu016", "slow_nccl, factor: 0.6"));
  EXPECT_THAT(Findings(report),
              UnorderedElementsAre("nccl_hung host:gpu001", "nccl_slow host:gpu002",
                                   "nccl_corruption host:gpu007", "nccl_slow host:gpu016"))
      << SummaryText(report);
  EXPECT_EQ(WorkloadOf(report, "nccl").figures().at("ranks"), 48);
}

TEST(HostTests, AHostThatHangsHidesNoOtherFaultOfItsGroup) {
  for (const auto& [fault, kind] : {std::pair("slow_nccl, factor: 0.78", "nccl_slow"),
                                    {"nccl_no_gpudirect", "nccl_no_gpudirect"}}) {
    for (const char* host : {"host:gpu002", "host:gpu006"}) {
      const v1::Report report =
          Site(Small()).Run("gpu", On("host:gpu001", "nccl_hang") + On(host, fault));
      EXPECT_THAT(Findings(report),
                  UnorderedElementsAre("nccl_hung host:gpu001", absl::StrCat(kind, " ", host)))
          << SummaryText(report);
    }
  }
}

TEST(HostTests, AGroupWaitsForTheLikeThatMustRunAgain) {
  const v1::Report report = Site(Small()).Run(
      "gpu", On("host:gpu001", "nccl_no_gpudirect") + On("host:gpu010", "slow_nccl, factor: 0.78"));
  EXPECT_THAT(Findings(report),
              UnorderedElementsAre("nccl_no_gpudirect host:gpu001", "nccl_slow host:gpu010"));
}

TEST(HostTests, NoHostIsSingledOutWhereNoneStandsOut) {
  std::string all;
  for (int host = 1; host <= 16; ++host)
    all += On(absl::StrFormat("host:gpu%03d", host), "slow_nccl, factor: 0.5");
  ExpectOnlyFailure(Site(Small()).Run("gpu", all), "nccl_slow rail:0,rail:1,rail:2,rail:3");
  ExpectOnlyFailure(
      Site({.hosts = 2, .rails = 2, .spines = 0}).Run("gpu", On("host:gpu002", "nccl_hang")),
      "nccl_hung host:gpu001,host:gpu002");
}

TEST(HostTests, ABadPartOfTheNetworkIsStillOneFinding) {
  for (const char* part : {"port:gpu003/1", "uplink:leaf001/swp9", "switch:spine02"}) {
    ExpectOnlyFailure(Site(Small()).Run("handover", On(part, "slow, factor: 0.3")),
                      absl::StrCat("low_bandwidth ", part));
  }
}

TEST(HostTests, AContractsFigureIsALimit) {
  const auto run = [](const std::string& limit) {
    return Site({.hosts = 4, .rails = 2, .spines = 0, .more_keys = "limits: {" + limit + "}"})
        .Run("gpu");
  };
  ExpectClean(
      run("min_bus: 80GB/s, min_host_bus: 300GB/s, min_host_copy: 45GB/s, min_peer_copy: 300GB/s"));
  for (const auto& [key, kind] : {std::pair("min_bus", "nccl_below_contract"),
                                  {"min_host_bus", "nccl_slow"},
                                  {"min_host_copy", "slow_copy"},
                                  {"min_peer_copy", "slow_nvlink"}}) {
    const v1::Report report = run(absl::StrCat(key, ": 900GB/s"));
    EXPECT_THAT(Findings(report),
                testing::AllOf(testing::Not(IsEmpty()), testing::Each(testing::StartsWith(kind))));
    EXPECT_THAT(SummaryText(report), HasSubstr(absl::StrCat("`", key, "`")));
  }
}

TEST(HostTests, AHostWithoutNcclIsAGapThatSaysWhatToDo) {
  const std::string fault = On("host:gpu004", "no_nccl");
  Site site(Small());
  const v1::Report report = site.Run("handover", fault);
  EXPECT_EQ(report.verdict(), "incomplete");
  EXPECT_THAT(report.gaps(), ElementsAre(testing::AllOf(HasSubstr("gpu004"), HasSubstr("nstall"),
                                                        HasSubstr("skip_checks: [nccl]"))));
  EXPECT_EQ(site.Retest(fault).verdict(), "incomplete");
  EXPECT_EQ(site.Retest().verdict(), "pass");
  EXPECT_EQ(Site(Small("skip_checks: [nccl]")).Run("handover", fault).verdict(), "pass");
}

TEST(HostTests, AGpuThatIsInUseIsLeftAlone) {
  const v1::Report report = Site(Small()).Run("gpu", On("host:gpu004", "gpu_in_use"));
  EXPECT_EQ(report.verdict(), "incomplete");
  EXPECT_THAT(Gaps(report), HasSubstr("in use"));
  EXPECT_EQ(WorkloadOf(report, "nccl").tested_hosts(), "gpu[001-003,005-016]");
}

TEST(HostTests, AnOlderAgentIsAGap) {
  sim::Scenario scenario = Site(Small()).Plan("gpu", "");
  scenario.on_answer = [](HostId host, v1::AgentMessage& answer) {
    if (host == 3 && answer.has_surveyed()) answer.mutable_surveyed()->clear_takes_host_tests();
  };
  const v1::Report report = RunOf(scenario);
  EXPECT_EQ(report.verdict(), "incomplete");
  EXPECT_THAT(Gaps(report), HasSubstr("gpu004: the agent is too old"));
}

TEST(HostTests, HostsWithoutGpusDoNotPassATestOfGpus) {
  const auto run = [](const std::string& profile) {
    sim::Scenario scenario = Site(Small("")).Plan(profile, "");
    scenario.on_answer = [](HostId /*host*/, v1::AgentMessage& answer) {
      if (answer.has_surveyed()) answer.mutable_surveyed()->mutable_host()->clear_gpus();
    };
    return RunOf(scenario);
  };
  EXPECT_EQ(run("gpu").verdict(), "incomplete");
  const v1::Report handover = run("handover");
  EXPECT_EQ(handover.verdict(), "pass") << SummaryText(handover);
  EXPECT_EQ(WorkloadOf(handover, "nccl").status(), "not_applicable");
}

TEST(HostTests, HostsThatCrowdTheServersAreNotCalledSlow) {
  const v1::Report report =
      Site({.hosts = 256,
            .rails = 1,
            .spines = 0,
            .more_keys = "storage: [{path: /mnt/shared, min_read: 5GB/s}, /local]"})
          .Run("storage", On("host:gpu200", "slow_storage, factor: 0.6"));
  EXPECT_THAT(Findings(report), testing::Each("slow_storage host:gpu200")) << SummaryText(report);
  EXPECT_EQ(report.verdict(), "fail");
  EXPECT_NEAR(FigureOf(report, "total_read_gbyte_per_s"), 240, 12);
}

TEST(HostTests, AHostsWaiverCoversItsGpus) {
  sim::Scenario scenario = Site(Small()).Plan("gpu", On("gpu:gpu005/2", "gpu_ecc"));
  AddWaiver(scenario, "host:gpu005", "gpu_memory");
  EXPECT_THAT(Findings(RunOf(scenario)), IsEmpty());
}

TEST(HostTests, AWaiverHidesNoOtherFault) {
  sim::Scenario host = Site(Small()).Plan(
      "gpu", On("gpu:gpu001/1", "slow_copy, factor: 0.7") + On("host:gpu001", "nccl_corrupt"));
  AddWaiver(host, "gpu:gpu001/1", "slow_copy");
  ExpectOnlyFailure(RunOf(host), "nccl_corruption host:gpu001");

  sim::Scenario spine = StagesOn(Small(), "{pattern: uplinks}, {pattern: nccl}",
                                 On("switch:spine01", "slow, factor: 0.05"));
  AddWaiver(spine, "switch:spine01", "low_bandwidth");
  const v1::Report report = RunOf(spine);
  EXPECT_EQ(report.verdict(), "incomplete") << SummaryText(report);
}

v1::Report RunOnOneHost(const std::string& profile, const std::string& faults) {
  sim::Scenario scenario = Site(Small()).Plan(profile, faults);
  scenario.request.set_hosts("gpu001");
  return RunOf(scenario);
}

TEST(HostTests, OneHostIsHeldToItsPartners) {
  ExpectOnlyFailure(RunOnOneHost("storage", On("host:gpu001", "slow_storage, factor: 0.5")),
                    "slow_storage host:gpu001");
  ExpectOnlyFailure(RunOnOneHost("storage", On("host:gpu001", "not_mounted")),
                    "storage_not_mounted host:gpu001");
  ExpectOnlyFailure(RunOnOneHost("gpu", On("host:gpu001", "slow_nccl, factor: 0.8")),
                    "nccl_slow host:gpu001");
  ExpectClean(RunOnOneHost("gpu", ""));
}

TEST(HostTests, APartnerIsNeitherJudgedNorAnExcuse) {
  const v1::Report report = RunOnOneHost("gpu", On("host:gpu002", "no_nccl"));
  EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
  EXPECT_EQ(WorkloadOf(report, "nccl").tested_hosts(), "gpu001");
  EXPECT_NE(RunOnOneHost("gpu", On("host:gpu001", "nccl_corrupt") +
                                    On("port:gpu002/1", "slow, factor: 0.3") +
                                    On("port:gpu003/1", "slow, factor: 0.3"))
                .verdict(),
            "pass");
}

TEST(HostTests, AHostThatFindsNoPartnerDoesNotPass) {
  sim::Scenario scenario =
      Site({.hosts = 2, .rails = 2, .spines = 0}).Plan("gpu", On("host:gpu002", "down"));
  scenario.request.set_hosts("gpu001");
  EXPECT_THAT(Gaps(RunOf(scenario)), HasSubstr("gpu001: no other host"));
}

TEST(HostTests, AHostWithoutLikesNeitherPassesNorClosesItsFinding) {
  for (const auto& [profile, fault] :
       {std::pair("storage", On("host:gpu001", "slow_storage, factor: 0.5")),
        {"gpu", On("gpu:gpu001/0", "slow_copy, factor: 0.75")}}) {
    sim::Scenario scenario = Site({.hosts = 2, .rails = 1, .spines = 0, .more_keys = kShared})
                                 .Plan(profile, fault + On("host:gpu002", "down"));
    scenario.server = ServerNamed("thor2");
    scenario.request.set_hosts("gpu001");
    const v1::Report report = RunOf(scenario);
    EXPECT_EQ(report.verdict(), "incomplete") << SummaryText(report);
    EXPECT_THAT(Gaps(report), HasSubstr("no like host"));
    EXPECT_EQ(report.workloads(0).tested_hosts(), "");
  }
}

TEST(HostTests, TheContractIsForAllRails) {
  sim::Scenario scenario = Site(Small("limits: {min_bus: 170GB/s}")).Plan("gpu", "");
  scenario.request.set_rails("0-1");
  ExpectClean(RunOf(scenario));
}

TEST(HostTests, AMissingMountIsNamedOnHoweverManyHosts) {
  const auto run = [](int hosts) {
    std::string faults;
    for (int host = 1; host <= hosts; ++host)
      faults += On(absl::StrFormat("host:gpu%03d", host), "not_mounted");
    return Site(Small()).Run("storage", faults);
  };
  EXPECT_THAT(Findings(run(9)),
              ElementsAre(testing::AllOf(testing::StartsWith("storage_not_mounted host:gpu001,"),
                                         testing::EndsWith("gpu009"))));
  EXPECT_THAT(Findings(run(16), "warn"), ElementsAre(testing::StartsWith("storage_not_mounted")));
}

TEST(HostTests, AMountThatHangsOnlyUnderAllHostsFails) {
  sim::Scenario scenario = Site(Small()).Plan("storage", "");
  scenario.on_answer = [tries = 0](HostId host, v1::AgentMessage& answer) mutable {
    if (host == 3 && answer.has_host_test() && ++tries > 1)
      answer.mutable_host_test()->set_ending(v1::HostTestResult::ENDING_TIMED_OUT);
  };
  ExpectOnlyFailure(RunOf(scenario), "storage_hung host:gpu004");
}

TEST(HostTests, OneSlowSweepDoesNotExcuseTheContract) {
  sim::Scenario scenario = StagesOn(Small("limits: {min_bus: 900GB/s}"), "{pattern: nccl}", "");
  scenario.on_answer = [tries = 0](HostId host, v1::AgentMessage& answer) mutable {
    if (host != 3 || !answer.has_host_test() || ++tries != 3) return;  // The first of all hosts.
    for (auto& timing : *answer.mutable_host_test()->mutable_nccl()->mutable_timings())
      timing.set_seconds(3 * timing.seconds());
  };
  const v1::Report report = RunOf(scenario);
  EXPECT_THAT(Findings(report), ElementsAre(testing::StartsWith("nccl_below_contract")));
  EXPECT_THAT(Findings(report, "warn"), ElementsAre(testing::StartsWith("transient")));
}

v1::RunRequest RequestOf(const std::string& profile) {
  v1::RunRequest request;
  request.set_profile(profile);
  return request;
}

TEST(HostTests, AFindingStaysOpenUntilItsOwnTestPasses) {
  Cluster cluster(MadeFabric(Small()));
  cluster.SetFaults(On("gpu:gpu005/2", "nvlink_down") + On("host:gpu009", "storage_hang"));
  cluster.Run(RequestOf("gpu"));
  cluster.Run(RequestOf("storage"));
  cluster.SetFaults("");
  cluster.Run(RequestOf("acceptance"));
  cluster.Restart();
  EXPECT_THAT(cluster.Open(), UnorderedElementsAre("fail nvlink_down gpu:gpu005/2",
                                                   "fail storage_hung host:gpu009"));
  cluster.Run(RequestOf("gpu"));
  EXPECT_THAT(cluster.Open(), ElementsAre("fail storage_hung host:gpu009"));
  cluster.Run(RequestOf("storage"));
  EXPECT_THAT(cluster.Open(), IsEmpty());
}

TEST(HostTests, TheFileNamesFoldersAndTheirLimits) {
  const v1::FabricSpec spec =
      MadeFabric(Small("storage: [/a, {path: /b, min_read: 2GB/s, min_write: 8Gb/s}]"));
  ASSERT_EQ(spec.storage_size(), 2);
  EXPECT_EQ(spec.storage(1).min_read_bps(), 16e9);
  EXPECT_EQ(spec.storage(1).min_write_bps(), 8e9);
  for (const char* bad : {"[scratch]", "[/dev/nvme0n1]", "[/a, /a]", "[{path: /a, min_read: 2}]"})
    EXPECT_ANY_THROW(MadeFabric(Small(absl::StrCat("storage: ", bad)))) << bad;
}

}  // namespace

}  // namespace railcheck
