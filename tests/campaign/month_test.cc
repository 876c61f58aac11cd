// A month of a busy cluster. MONTH_SEED and MONTH_DAYS choose another, and MONTH_EVERY_SECOND=1
// skips none of the watch's time.

#include "tests/campaign/month.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <iostream>
#include <stdexcept>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tests/campaign/month_oracle.h"
#include "tests/support/cluster.h"
#include "tests/support/made_fabric.h"

namespace railcheck {

namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// In thirty days. With fewer, a month could pass because little happened in it.
constexpr std::pair<const char*, int> kLeastEvents[] = {{"job", 100},
                                                        {"job seen by its queue pairs", 15},
                                                        {"job seen by busy_command", 8},
                                                        {"job began during a run", 3},
                                                        {"load beside a job", 1000},
                                                        {"sweep", 12},
                                                        {"epilog check", 40},
                                                        {"run by hand", 25},
                                                        {"retest", 8},
                                                        {"run on parts", 15},
                                                        {"repaired: port down", 2},
                                                        {"repaired: slow port", 2},
                                                        {"repaired: lossy port", 2},
                                                        {"repaired: dim optic", 2},
                                                        {"repaired: slow uplink", 1},
                                                        {"repaired: dead uplink", 1},
                                                        {"repaired: dead leaf", 1},
                                                        {"drain", 10},
                                                        {"resume", 8},
                                                        {"hold released", 2},
                                                        {"hold expired", 8},
                                                        {"controller killed", 8},
                                                        {"controller stopped", 8},
                                                        {"run carried on", 3},
                                                        {"fault at the end", 3}};

int FromEnvironment(const char* name, int least, int usual) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any.
  if (text == nullptr) return usual;
  int number = 0;
  if (!absl::SimpleAtoi(text, &number) || number < least)
    throw std::runtime_error(absl::StrCat(name, " must be a whole number, at least ", least));
  return number;
}

void ExpectAGoodMonth(bool watch) {
  const MonthPlan plan{
      .seed = static_cast<uint64_t>(FromEnvironment("MONTH_SEED", 0, 1)),
      .days = FromEnvironment("MONTH_DAYS", 1, 30),
      .watch = watch,
      .skips_quiet_time = watch && FromEnvironment("MONTH_EVERY_SECOND", 0, 0) == 0};
  MonthOutcome outcome = SimulateMonth(plan);
  std::cout << "Seed " << plan.seed << ", " << plan.days << " days:\n  "
            << absl::StrJoin(outcome.events, "\n  ", absl::PairFormatter(": ")) << "\n";
  EXPECT_TRUE(outcome.problems.empty()) << absl::StrJoin(outcome.problems, "\n");
  if (plan.days < 30) return;
  for (const auto& [event, least] : kLeastEvents) EXPECT_GE(outcome.events[event], least) << event;
}

TEST(BusyMonth, LoadsNoBusyHostDrainsNoHealthyOneAndReportsEveryFault) {
  ExpectAGoodMonth(/*watch=*/true);
}

TEST(BusyMonth, DoesTheSameWithoutTheWatchAndWithNoTimeSkipped) {
  ExpectAGoodMonth(/*watch=*/false);
}

v1::FabricSpec TwoRacks() {
  return MadeFabric({.hosts = 8, .rails = 1, .hosts_per_leaf = 4, .spines = 4});
}

TEST(OracleOfTheMonth, SeesALoadOnAJobThatTheControllerWasToldToIgnore) {
  Cluster cluster(TwoRacks());
  MonthOracle oracle(cluster.fabric);
  cluster.on_order = [&](HostId host, const v1::ControllerMessage& order) {
    oracle.OnOrder(host, order, cluster.time_of_day());
  };
  cluster.SetFaults("{part: 'host:gpu002', fault: busy}");
  oracle.StartJob(1, /*is_listed=*/false, cluster.time_of_day());
  v1::RunRequest request;
  request.set_profile("quick");
  cluster.Run(request);
  EXPECT_THAT(oracle.problems(), IsEmpty());
  request.set_include_busy(true);
  cluster.Run(request);
  EXPECT_THAT(oracle.problems(), Contains(HasSubstr("loads gpu002")));
}

TEST(OracleOfTheMonth, SeesAWrongDrainAMissedFaultAndAFalseFinding) {
  const Fabric fabric(TwoRacks());
  MonthOracle oracle(fabric);
  oracle.Break(Part::Port(fabric.FindPort(0, 0)));
  oracle.OnDrain(0, absl::UnixEpoch());
  oracle.OnDrain(1, absl::UnixEpoch());
  v1::OpenFindings open;
  v1::OpenFinding& entry = *open.add_findings();
  entry.set_part("port:gpu003/0");
  entry.mutable_finding()->set_severity("fail");
  entry.mutable_finding()->add_suspects(entry.part());
  oracle.Compare(open, absl::UnixEpoch());
  EXPECT_THAT(oracle.problems(),
              ElementsAre(HasSubstr("gpu002 is drained"), HasSubstr("port:gpu001/0 is faulty"),
                          HasSubstr("port:gpu003/0 works")));
}

}  // namespace

}  // namespace railcheck
