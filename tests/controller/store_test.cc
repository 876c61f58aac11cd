#include "controller/store/store.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "absl/strings/str_split.h"
#include "common/json.h"
#include "controller/report/measurements_csv.h"
#include "controller/report/report_json.h"
#include "controller/store/packing.h"
#include "controller/store/state_folder.h"
#include "tests/support/made_fabric.h"
#include "tests/support/reports.h"

namespace railcheck {

namespace {

using ::testing::HasSubstr;

v1::Report ReportNamed(const std::string& run, const char* state) {
  v1::Report report;
  report.set_run(run);
  report.set_state(state);
  report.set_verdict("incomplete");
  return report;
}

TEST(Store, KeepsRunsAndMarksThoseThatWereCutShort) {
  const TempFolder folder;
  {
    const auto store = *Store::Open(folder.path());
    const RunNumber first = *store->AddRun(ReportNamed("first", kQueued));
    ASSERT_TRUE(store->SaveLastReport(first, ReportNamed("first", kFinished), 100).ok());
    ASSERT_TRUE(store->AddRun(ReportNamed("second", kRunning)).ok());
  }
  const auto store = *Store::Open(folder.path());
  EXPECT_EQ(store->LoadReport(*store->FindRun("first"))->state(), kFinished);
  EXPECT_EQ(store->LoadReport(*store->FindRun("latest"))->state(), kInterrupted);
  EXPECT_EQ(store->ListRuns(1)->at(0).run(), "second");
  EXPECT_EQ(store->ListRuns(0)->size(), 2);
  EXPECT_TRUE(absl::IsNotFound(store->FindRun("third").status()));
}

TEST(Store, RefusesAVersionThatNoReleaseWroteOrALaterOne) {
  for (const auto& [script, advice] :
       {std::pair("PRAGMA user_version = 3", "no release wrote"),
        std::pair("PRAGMA user_version = 99", "a newer railcheck")}) {
    const TempFolder folder;
    ASSERT_TRUE(Store::Open(folder.path()).ok());
    ASSERT_TRUE(Database::Open(folder.path() + "/railcheck.db")->RunScript(script).ok());
    EXPECT_THAT(Store::Open(folder.path()).status().ToString(), HasSubstr(advice));
  }
}

TEST(Store, RefusesADatabaseThatWasEmptiedOrCutShortUntilItIsMovedAside) {
  for (const int keep : {0, 1, 100, 4096, -4096, -1}) {  // Below zero: from its end.
    SCOPED_TRACE(keep);
    const TempFolder folder;
    const std::string path = folder.path() + "/railcheck.db";
    ASSERT_TRUE((*Store::Open(folder.path()))->AddRun(ReportNamed("first", kFinished)).ok());
    const uintmax_t bytes = (keep < 0 ? std::filesystem::file_size(path) : 0) + keep;
    std::filesystem::resize_file(path, bytes);
    EXPECT_THAT(Store::Open(folder.path()).status().ToString(),
                HasSubstr("restore it from a backup"));
    EXPECT_EQ(std::filesystem::file_size(path), bytes);
    std::filesystem::rename(path, path + ".old");
    EXPECT_TRUE(Store::Open(folder.path()).ok());
  }
}

TEST(Store, StartsAfterACrashDuringItsCreation) {
  for (const char* left : {"", "SQLite format 3"}) {
    const TempFolder folder;
    const std::string draft = folder.Write("railcheck.db-new", left);
    EXPECT_TRUE(Store::Open(folder.path()).ok());
    EXPECT_FALSE(std::filesystem::exists(draft));
  }
}

TEST(Store, IsReadFromAReadOnlyFolderWithTheLogThatACrashLeft) {
  namespace fs = std::filesystem;
  const TempFolder live;
  const TempFolder crashed;
  const TempFolder copy;
  const auto store = *Store::Open(live.path());
  ASSERT_TRUE(store->AddRun(ReportNamed("logged", kFinished)).ok());
  for (const char* name : {"/railcheck.db", "/railcheck.db-wal"}) {
    fs::copy_file(live.path() + name, crashed.path() + name);
    fs::permissions(crashed.path() + name, fs::perms::owner_read);
  }
  fs::permissions(crashed.path(), fs::perms::owner_write, fs::perm_options::remove);
  EXPECT_EQ(CopyStateFolder(crashed.path(), copy.path()), absl::OkStatus());
  fs::permissions(crashed.path(), fs::perms::owner_all);
  EXPECT_TRUE((*Store::Open(copy.path()))->FindRun("logged").ok());

  // The log belongs to the database that was moved aside.
  fs::remove(crashed.path() + "/railcheck.db");
  EXPECT_TRUE((*Store::Open(crashed.path()))->ListRuns(0)->empty());
}

TEST(Store, OpensARunWithAHostWhoseNameBeginsWithADash) {
  v1::FabricSpec spec = FabricFrom("hosts: gpu[1-3]\nrails: [a]\nlink_speed: 400G");
  spec.mutable_hosts(0)->set_name("-x");
  const sim::Result result = sim::Simulate(ScenarioOf(spec, "")).value();
  EXPECT_EQ(result.store->FindRun("latest").value(), result.run);
  EXPECT_NE(FabricOf(result.store->LoadRecord(result.run).value()).FindHost("-x"), kNone);
  EXPECT_THAT(result.store->LoadReport(result.run)->hosts().list(), HasSubstr("-x"));
}

TEST(Store, IsCopiedWhileItIsWritten) {
  const TempFolder folder;
  const TempFolder restored;
  const auto store = *Store::Open(folder.path());
  const RunNumber run = *store->AddRun(ReportNamed("first", kFinished));
  v1::JournalEntry entry;
  entry.mutable_traces()->add_addresses(std::string(1 << 20, 'x'));
  for (int i = 0; i < 20; ++i) ASSERT_TRUE(store->Append(run, entry).ok());
  std::thread writer([&] {
    for (int i = 0; i < 20; ++i) EXPECT_TRUE(store->Append(run, entry).ok());
  });
  std::ofstream copy(restored.path() + "/railcheck.db");
  EXPECT_TRUE(store
                  ->Backup([&](const std::string& bytes) {
                    copy << bytes;
                    return absl::OkStatus();
                  })
                  .ok());
  writer.join();
  copy.close();
  EXPECT_FALSE(std::filesystem::exists(folder.path() + "/railcheck.db-copy"));
  EXPECT_EQ(*Database::Open(restored.path() + "/railcheck.db")
                 ->Integer("SELECT integrity_check = 'ok' FROM pragma_integrity_check"),
            1);
  int entries = 0;
  EXPECT_TRUE((*Store::Open(restored.path()))
                  ->ForEachEntry(run,
                                 [&](const v1::JournalEntry& read) {
                                   entries +=
                                       read.traces().addresses(0) == entry.traces().addresses(0)
                                           ? 1
                                           : 0;
                                   return absl::OkStatus();
                                 })
                  .ok());
  EXPECT_GE(entries, 20);
}

TEST(Store, AFailedPortStaysFailedUntilItIsTested) {
  const auto store = *Store::OpenTemporary();
  const auto latest_after = [&](const std::string& verdict) {
    v1::Report report = ReportNamed(verdict, kFinished);
    report.add_ports()->set_verdict(verdict);
    EXPECT_TRUE(store->SaveLastReport(*store->AddRun(report), report, 100).ok());
    return store->LatestPorts()->at(0).summary.verdict();
  };
  EXPECT_EQ(latest_after("fail"), "fail");
  EXPECT_EQ(latest_after("untested"), "fail");
  EXPECT_EQ(latest_after("pass"), "pass");
}

TEST(Store, RefusesASecondControllerAndAFolderThatIsAFile) {
  const TempFolder folder;
  const auto store = Store::Open(folder.path());
  ASSERT_TRUE(store.ok());
  EXPECT_THAT(Store::Open(folder.path()).status().ToString(), HasSubstr("another"));
  EXPECT_THAT(Store::Open(folder.Write("file", "text")).status().ToString(), HasSubstr("/file"));
}

TEST(Measurements, HaveARowForEveryStoredFlow) {
  const v1::FabricSpec spec =
      MadeFabric({.hosts = 4, .rails = 2, .hosts_per_leaf = 2, .spines = 2});
  const sim::Result result = *sim::Simulate(
      ScenarioOf(spec, R"({part: "port:gpu002/0", fault: mtu, bytes: 1500})", "acceptance"));
  size_t flows = 0;
  ASSERT_TRUE(result.store
                  ->ForEachRound(result.run, *result.store->LoadRecord(result.run),
                                 [&](const RoundResult& round) {
                                   flows += round.measurements.size();
                                   return absl::OkStatus();
                                 })
                  .ok());
  std::string csv;
  ASSERT_TRUE(WriteMeasurements(*result.store, result.run, [&](const std::string& text) {
                csv += text;
                return absl::OkStatus();
              }).ok());
  const std::vector<std::string> lines = absl::StrSplit(csv, '\n', absl::SkipEmpty());
  EXPECT_THAT(
      lines[0],
      HasSubstr(
          "pattern,probe,src_host,src_rail,dst_host,dst_rail,status,shared,gbps,p50_us,p99_us"));
  EXPECT_EQ(lines.size(), flows + 1);
  EXPECT_THAT(csv, HasSubstr("line_rate,write_bw,gpu001,0,gpu002,0,stalled,"));
  EXPECT_THAT(csv, HasSubstr("per_rail,read_lat,gpu004,1,gpu001,1,ok,"));
  EXPECT_THAT(lines[0] + lines[1], HasSubstr("simulated"));
}

TEST(Measurements, KeepAWorkloadsFlowsAndEachPairsFirstContact) {
  const v1::FabricSpec spec =
      MadeFabric({.hosts = 4,
                  .rails = 1,
                  .hosts_per_leaf = 2,
                  .spines = 2,
                  .more_keys = "frontend: {netdev: e, link_speed: 10G}\n"
                               "profiles: {mine: [{pattern: allreduce}, {pattern: frontend}, "
                               "{pattern: soak, duration: 20s}]}"});
  const sim::Result result = *sim::Simulate(ScenarioOf(
      spec, R"({part: "port:gpu001/0", fault: dip, at: 25s, time: 2s, factor: 0.5})", "mine"));
  int samples = 0;
  ASSERT_TRUE(result.store
                  ->ForEachRound(result.run, *result.store->LoadRecord(result.run),
                                 [&](const RoundResult& round) {
                                   for (const auto& [flow, story] : round.stories)
                                     samples = std::max(samples, story.interim_bps_size());
                                   return absl::OkStatus();
                                 })
                  .ok());
  EXPECT_NEAR(samples, 20, 1);
  std::string csv;
  ASSERT_TRUE(WriteMeasurements(*result.store, result.run, [&](const std::string& text) {
                csv += text;
                return absl::OkStatus();
              }).ok());
  EXPECT_THAT(csv, testing::ContainsRegex(
                       "\nallreduce,ring,gpu001,0,gpu002,0,ok,true,3[^\n]*,true,,[1-4]\n"));
  EXPECT_THAT(csv, HasSubstr("\nfrontend,tcp_stream,gpu001,,gpu002,,ok,true,9."));
}

TEST(Json, OfAReportIsTheSameWhenPrintedInPieces) {
  for (const int rows : {0, 1, 512, 513, 1100}) {
    v1::Report report;
    v1::ReportDetails details;
    report.add_notes("\n \"ports\": [\n ]");
    report.mutable_coverage()->mutable_ports()->set_planned(rows);
    for (int i = 0; i < rows; ++i) {
      v1::PortSummary& port = *report.add_ports();
      port.set_host(absl::StrCat("<gpu", i, ">\n ]"));
      (*port.mutable_counters())["sent_bytes"] = i;
      if (i % 2 == 1) report.add_uplinks()->set_part(absl::StrCat("uplink:leaf/", i));
      details.add_inventory()->set_serial(absl::StrCat(i));
    }
    v1::Report whole = report;
    *whole.mutable_inventory() = details.inventory();
    EXPECT_EQ(ReportJson(report, details), ToJson(whole)) << rows;
  }
}

TEST(Json, HoldsThePromisedFieldsEvenWhenTheyAreEmpty) {
  const v1::FabricSpec spec = FabricFrom("hosts: gpu[1-2]\nrails: [a]\nlink_speed: 400G");
  const std::string json = ToJson(sim::Simulate(ScenarioOf(spec, ""))->report);
  for (const char* field :
       {R"("simulated": true)", R"("findings": [])", R"("rate_not_judged": 0)", R"("uplinks": {)"})
    EXPECT_THAT(json, HasSubstr(field));
}

}  // namespace

}  // namespace railcheck
