// When sweeps start, on a fake clock.

#include "common/timestamp.h"
#include "tests/controller/ops/pods.h"

namespace railcheck {

namespace {

v1::FabricSpec TwoHosts(const std::string& sweep) {
  return FabricFrom(absl::StrCat(
      "hosts: gpu[1-2]\nrails: [a]\nlink_speed: 400G\ntopology: direct\nwatch: false\nsweeps: [",
      sweep, "]"));
}

std::vector<std::string> Starts(const Cluster& cluster) {
  std::vector<std::string> times;
  times.reserve(cluster.reports.size());
  for (const v1::Report& report : cluster.reports) times.push_back(report.started());
  return times;
}

TEST(SweepScheduler, ATimeThatTheClocksSkipIsDueWhenTheyJump) {
  Cluster cluster(TwoHosts("{at: '02:30', time_zone: Europe/Berlin}"), "2027-03-26T12:00:00Z");
  cluster.Pass(absl::Hours(72));
  EXPECT_THAT(Starts(cluster),
              ElementsAre("2027-03-27T01:30:00Z", "2027-03-28T01:00:00Z", "2027-03-29T00:30:00Z"));
}

TEST(SweepScheduler, ATimeThatTheClocksRepeatIsDueOnceEvenAcrossARestart) {
  Cluster cluster(TwoHosts("{at: '01:30', time_zone: America/New_York, budget: 3h}"),
                  "2027-11-06T12:00:00Z");
  cluster.Pass(absl::Hours(18));
  cluster.Restart();
  cluster.Pass(absl::Hours(26));
  EXPECT_THAT(Starts(cluster), ElementsAre("2027-11-07T05:30:00Z", "2027-11-08T06:30:00Z"));
}

TEST(SweepScheduler, DaysAreThoseOfTheTimeZone) {
  Cluster cluster(TwoHosts(
      "{at: '07:00', days: [sat-mon, Wednesday], time_zone: Asia/Tokyo}"));  // From Monday, 09:00.
  cluster.Pass(absl::Hours(7 * 24));
  EXPECT_THAT(Starts(cluster), ElementsAre("2027-01-05T22:00:00Z", "2027-01-08T22:00:00Z",
                                           "2027-01-09T22:00:00Z", "2027-01-10T22:00:00Z"));
}

TEST(SweepScheduler, EveryDayOfAYearHasOneTimeInZonesWithOddChanges) {
  for (const char* zone :
       {"Australia/Lord_Howe", "America/Santiago", "Africa/Cairo", "Europe/Dublin"}) {
    for (const char* at : {"00:00", "00:30", "02:15", "23:30"}) {
      const v1::FabricSpec spec = TwoHosts(absl::StrCat("{at: '", at, "', time_zone: ", zone, "}"));
      const absl::Time first = NextDue(spec.upkeep().sweeps(0), TimeOf("2027-01-10T00:00:00Z"));
      absl::Time due = first;
      for (int day = 0; day < 365; ++day) {
        const absl::Time last = std::exchange(due, NextDue(spec.upkeep().sweeps(0), due));
        ASSERT_LE(absl::AbsDuration(due - last - absl::Hours(24)), absl::Hours(1))
            << zone << " " << due;
      }
      EXPECT_EQ(due - first, absl::Hours(365 * 24)) << zone << " " << at;
    }
  }
}

TEST(SweepScheduler, ALateControllerMakesUpASweepOnlyWithinItsBudget) {
  Cluster cluster(TwoHosts("{at: '02:30', budget: 1h}"));
  cluster.Restart(absl::Hours(3));
  cluster.Pass(absl::Hours(1));
  EXPECT_THAT(Starts(cluster), ElementsAre("2027-01-04T03:00:00Z"));
  cluster.Restart(absl::Hours(24));
  cluster.Pass(absl::Hours(1));
  EXPECT_EQ(cluster.reports.size(), 1);
  EXPECT_EQ(cluster.status.sweeps(0).last_due(), "2027-01-05T02:30:00Z");
  EXPECT_EQ(cluster.status.sweeps(0).next(), "2027-01-06T02:30:00Z");
}

TEST(SweepScheduler, ASweepThatWasNeverDueIsNotMissed) {
  const Cluster cluster(TwoHosts("{at: '02:30'}"));
  EXPECT_FALSE(cluster.status.sweeps(0).has_last_due());
}

TEST(SweepScheduler, SettingTheClockNeitherRepeatsNorLosesASweep) {
  Cluster cluster(TwoHosts("{at: '02:30'}"));
  cluster.Pass(absl::Hours(3));
  cluster.SetClock(-absl::Hours(2));
  cluster.Pass(absl::Hours(3));
  EXPECT_EQ(cluster.reports.size(), 1);
  cluster.SetClock(absl::Hours(22) + absl::Minutes(40));
  cluster.Pass(absl::Minutes(1));
  EXPECT_EQ(cluster.reports.size(), 2);
  // A clock that was years ahead must not silence the sweeps until then.
  cluster.SetClock(absl::Hours(1000 * 24));
  cluster.Pass(absl::Minutes(1));
  cluster.SetClock(-absl::Hours(999 * 24 + 1));
  cluster.Pass(absl::Hours(2));
  EXPECT_EQ(Starts(cluster).back(), "2027-01-06T02:30:00Z");
}

}  // namespace

}  // namespace railcheck
