// Runs that prove some parts, with partners borrowed from outside them.

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "controller/report/details.h"
#include "controller/stages/shapes.h"
#include "tests/controller/ops/pods.h"

namespace railcheck {

namespace {

// gpu009 to gpu012 are on leaf003, whose swp5 to swp8 lead to spine01 to spine04.
v1::FabricSpec FiveLeaves() {
  return MadeFabric(
      {.hosts = 20, .rails = 1, .hosts_per_leaf = 4, .spines = 4, .more_keys = "watch: false\n"});
}

v1::RunRequest RequestOfParts(const std::string& parts, const std::string& profile = "acceptance") {
  v1::RunRequest request = RequestFor(profile);
  request.set_parts(parts);
  return request;
}

v1::RunRequest RetestOfParts(const v1::Report& report) {
  v1::RunRequest request;
  request.set_retest_of(report.run());
  return request;
}

std::vector<std::string> PortVerdicts(const v1::Report& report) {
  std::vector<std::string> lines;
  for (const v1::PortSummary& port : report.ports())
    lines.push_back(absl::StrCat(port.host(), "/", port.rail(), " ", port.verdict()));
  return lines;
}

std::vector<std::string> WorkloadStatuses(const v1::Report& report) {
  std::vector<std::string> lines;
  for (const v1::WorkloadResult& workload : report.workloads())
    lines.push_back(absl::StrCat(workload.pattern(), " ", workload.status()));
  return lines;
}

TEST(Parts, ALeafIsProvedWithTwoOthersAndItsPassIsNotTheFabrics) {
  Cluster cluster(FiveLeaves());
  const v1::Report whole = cluster.Run(RequestFor("quick"));
  const v1::Report report = cluster.Run(RequestOfParts("switch:leaf003"));
  EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
  EXPECT_THAT(report.headline(), HasSubstr("only switch:leaf003"));
  EXPECT_THAT(report.notes(), Contains(HasSubstr("says nothing of the rest of the fabric")));
  EXPECT_EQ(report.hosts().borrowed(), "gpu[001-008]");
  EXPECT_THAT(PortVerdicts(report),
              ElementsAre("gpu009/0 pass", "gpu010/0 pass", "gpu011/0 pass", "gpu012/0 pass"));
  EXPECT_EQ(report.uplinks_size(), 4);
  EXPECT_EQ(report.coverage().uplinks().measured(), 4);
  EXPECT_THAT(WorkloadStatuses(report), Contains("incast pass"));
  EXPECT_THAT(WorkloadStatuses(report), Contains("bisection pass"));
  EXPECT_TRUE(BuildDetails(*cluster.store, report.run()).ok());

  EXPECT_EQ(cluster.Run(RequestOfParts("gpu[001-020]", "quick")).verdict(), "pass");
  EXPECT_EQ(cluster.store->FindRun("latest").value(), cluster.store->FindRun(whole.run()).value());
}

TEST(Parts, EachFaultOfTheLeafIsFoundAndARetestEndsIt) {
  for (const auto& [fault, finding] :
       {std::pair(SlowAt("port:gpu010/0"), "low_bandwidth port:gpu010/0"),
        std::pair(SlowAt("uplink:leaf003/swp6"), "low_bandwidth uplink:leaf003/swp6"),
        std::pair(FaultOn("switch:leaf003", "no_pfc"), "incast_lossy switch:leaf003"),
        std::pair(FaultOn("switch:leaf003", "no_ecn"), "pfc_without_ecn switch:leaf003")}) {
    Cluster cluster(FiveLeaves());
    cluster.SetFaults(fault);
    const v1::Report first = cluster.Run(RequestOfParts("switch:leaf003"));
    EXPECT_THAT(Findings(first), ElementsAre(finding)) << SummaryText(first);
    cluster.SetFaults("");
    const v1::Report second = cluster.Run(RetestOfParts(first));
    EXPECT_EQ(second.verdict(), "pass") << SummaryText(second);
    EXPECT_THAT(second.headline(), HasSubstr("only switch:leaf003"));
    EXPECT_THAT(cluster.Open(), Not(Contains(HasSubstr("fail "))));
  }
}

TEST(Parts, ALargeLeafsOwnPortsSendInAnIncast) {
  const Fabric fabric(MadeFabric({.hosts = 48, .rails = 1, .hosts_per_leaf = 16, .spines = 4}));
  std::vector<PortId> ports(fabric.ports().size());
  std::iota(ports.begin(), ports.end(), 0);
  const auto is_subject = [&](PortId port) {
    return fabric.port(port).leaf == fabric.port(0).leaf;
  };
  const std::vector<Incast> incasts = Incasts(fabric, ports, 8, is_subject);
  ASSERT_EQ(incasts.size(), 2);
  EXPECT_TRUE(std::ranges::none_of(incasts[0].senders, is_subject));
  EXPECT_TRUE(std::ranges::all_of(incasts[1].senders, is_subject));
}

TEST(Parts, ABadPartnerIsNotChargedToThem) {
  for (const std::string& fault :
       {SlowAt("port:gpu006/0"), SlowAt("uplink:leaf001/swp5"), SlowAt("uplink:leaf002/swp5"),
        FaultOn("port:gpu006/0", "no_pfc")}) {
    Cluster cluster(FiveLeaves());
    cluster.SetFaults(fault);
    const v1::Report report = cluster.Run(RequestOfParts("switch:leaf003"));
    EXPECT_THAT(Findings(report), IsEmpty()) << SummaryText(report);
    EXPECT_THAT(PortVerdicts(report), Each(HasSubstr(" pass"))) << fault;
    EXPECT_EQ(report.ports_size(), 4);
    EXPECT_EQ(report.coverage().uplinks().measured(), 4) << fault;
  }
}

TEST(Parts, NoHostOfALeafWithAJobIsBorrowedEvenAfterARestart) {
  Cluster cluster(FiveLeaves());
  cluster.SetFaults(JobOn("gpu002") + JobOn("gpu007"));
  cluster.on_order = [](HostId host, const v1::ControllerMessage& order) {
    EXPECT_TRUE(host >= 8 || order.has_look());
  };
  ASSERT_TRUE(cluster.manager->Submit(RequestOfParts("switch:leaf003")).ok());
  cluster.Pass(absl::Seconds(8));
  ASSERT_THAT(cluster.reports, IsEmpty());
  cluster.Restart();
  const v1::Report report = cluster.NextReport();
  EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
  EXPECT_EQ(report.hosts().borrowed(), "gpu[013-020]");
  EXPECT_EQ(report.coverage().uplinks().measured(), 4);
}

TEST(Parts, TooFewIdlePartnersMakeItIncompleteUntilARetestHasThem) {
  Cluster cluster(FiveLeaves());
  cluster.SetFaults(JobOn("gpu002") + JobOn("gpu007") + JobOn("gpu013"));
  cluster.Hold("gpu[017-020]", true);
  cluster.on_order = [](HostId host, const v1::ControllerMessage& order) {
    EXPECT_TRUE((host >= 8 && host < 12) || !StartsProbes(order));
  };
  const v1::Report report = cluster.Run(RequestOfParts("switch:leaf003"));
  EXPECT_EQ(report.verdict(), "incomplete") << SummaryText(report);
  EXPECT_THAT(report.gaps(), Contains(HasSubstr("too few idle partners")));
  EXPECT_EQ(report.uncovered_uplinks_size(), 4);

  cluster.on_order = nullptr;
  cluster.SetFaults("");
  const v1::Report retest = cluster.Run(RetestOfParts(report));
  EXPECT_EQ(retest.verdict(), "pass") << SummaryText(retest);
  EXPECT_EQ(retest.coverage().uplinks().measured(), 4);
}

TEST(Parts, PortsOnLeavesWithJobsAreProvedAgainstTheirLeafMates) {
  Cluster cluster(FiveLeaves());
  cluster.SetFaults(JobOn("gpu002") + JobOn("gpu007"));
  const v1::Report report = cluster.Run(RequestOfParts("port:gpu001/0,port:gpu005/0", "quick"));
  EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
  EXPECT_EQ(report.hosts().borrowed(), "gpu[003-004,006,008]");
}

TEST(Parts, OnlyTheHoldsOnWhatIsNamedAreLifted) {
  Cluster cluster(FiveLeaves());
  HoldFor(cluster, "switch:leaf003,switch:leaf001", absl::Hours(4));
  v1::Report report = cluster.Run(RequestOfParts("switch:leaf003", "quick"));
  EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
  EXPECT_EQ(report.hosts().borrowed(), "gpu[005-008,013-016]");

  HoldFor(cluster, "gpu010,gpu017", absl::Hours(4));
  report = cluster.Run(RequestOfParts("switch:leaf003", "quick"));
  EXPECT_THAT(Skipped(report), ElementsAre("gpu010: held"));
  report = cluster.Run(RequestOfParts("port:gpu017/0", "quick"));
  EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
  EXPECT_EQ(report.hosts().borrowed(), "gpu[018-020]");
}

TEST(Parts, AnUplinkOrASpineIsProvedWithoutAVerdictOnAnyPort) {
  Cluster cluster(FiveLeaves());
  HoldFor(cluster, "switch:spine02", absl::Hours(4));
  v1::Report report = cluster.Run(RequestOfParts("switch:spine02"));
  EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
  EXPECT_EQ(report.coverage().uplinks().measured(), 5);
  EXPECT_EQ(report.ports_size(), 0);

  cluster.Pass(absl::Hours(5));
  cluster.SetFaults(SlowAt("uplink:leaf003/swp6"));
  report = cluster.Run(RequestOfParts("uplink:leaf003/swp6", "quick"));
  EXPECT_THAT(Findings(report), ElementsAre("low_bandwidth uplink:leaf003/swp6"));
  EXPECT_EQ(report.uplinks_size(), 1);
}

TEST(Parts, NewHostsMeetOldOnesBothWaysOnEveryRail) {
  Cluster cluster(SmallPod("watch: false\n"));
  const v1::Report report = cluster.Run(RequestOfParts("gpu[009-012]"));
  EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
  EXPECT_EQ(report.coverage().ports().measured(), 8);
  EXPECT_EQ(report.coverage().uplinks().measured(), 8);  // Their leaves serve no other host.

  const RunNumber run = cluster.store->FindRun(report.run()).value();
  const v1::RunRecord record = cluster.store->LoadRecord(run).value();
  std::set<PortId> sent_to_old;
  std::set<PortId> heard_from_old;
  const auto is_new = [&](PortId port) { return cluster.fabric.port(port).host >= 8; };
  const absl::Status read =
      cluster.store->ForEachRound(run, record, [&](const RoundResult& result) {
        if (record.profile().stages(result.round.stage).pattern() != v1::PATTERN_PER_RAIL)
          return absl::OkStatus();
        for (const Connection& pair : result.round.connections) {
          if (is_new(pair.src) && !is_new(pair.dst)) sent_to_old.insert(pair.src);
          if (is_new(pair.dst) && !is_new(pair.src)) heard_from_old.insert(pair.dst);
        }
        return absl::OkStatus();
      });
  ASSERT_TRUE(read.ok());
  EXPECT_THAT(sent_to_old, testing::SizeIs(8));
  EXPECT_THAT(heard_from_old, testing::SizeIs(8));
}

TEST(Parts, ItEndsOnlyTheOpenFindingsThatItDisproves) {
  Cluster cluster(FiveLeaves());
  cluster.SetFaults(FaultOn("switch:leaf003", "no_ecn") + SlowAt("port:gpu002/0"));
  cluster.Run(RequestFor("acceptance"));
  cluster.SetFaults("");
  cluster.Run(RequestOfParts("port:gpu009/0"));
  cluster.Run(RequestOfParts("switch:leaf003", "quick"));
  EXPECT_THAT(cluster.Open(), Contains("fail pfc_without_ecn switch:leaf003"));
  cluster.Run(RequestOfParts("switch:leaf003"));
  EXPECT_THAT(cluster.Open(), Not(Contains(HasSubstr("switch:leaf003"))));
  EXPECT_THAT(cluster.Open(), Contains("fail low_bandwidth port:gpu002/0"));
}

TEST(Parts, AWrongListIsRefusedWithItsCause) {
  Cluster cluster(FiveLeaves());
  const auto refusal = [&](const v1::RunRequest& request) {
    return std::string{cluster.manager->Submit(request).status().message()};
  };
  EXPECT_THAT(refusal(RequestOfParts("switch:leaf009")),
              HasSubstr("--parts: the fabric has no part"));
  EXPECT_THAT(refusal(RequestOfParts("gpu021")), HasSubstr("has no host"));
  v1::RunRequest both = RequestOfParts("rail:0");
  both.set_hosts("gpu001");
  EXPECT_THAT(refusal(both), HasSubstr("takes the place of --hosts"));
}

}  // namespace

}  // namespace railcheck
