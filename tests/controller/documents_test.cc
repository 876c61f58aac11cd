// The files of a run, and the waivers file.

#include "controller/report/documents.h"

#include <gmock/gmock.h>
#include <unistd.h>
#include <zlib.h>

#include <filesystem>
#include <fstream>

#include "controller/config/waivers_file.h"
#include "controller/report/details.h"
#include "controller/report/escape.h"
#include "controller/report/out_folder.h"
#include "controller/report/repairs.h"
#include "controller/report/report_html.h"
#include "tests/controller/site.h"

namespace railcheck {

namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::UnorderedElementsAre;

TEST(Csv, NoFieldIsAFormula) {
  EXPECT_EQ(CsvField("=1+1"), "'=1+1");
  EXPECT_EQ(CsvField(" @SUM(A1)"), "' @SUM(A1)");
  EXPECT_EQ(CsvField("a;-2,\"b\""), "\"a;'-2,\"\"b\"\"\"");
  EXPECT_EQ(CsvField("gpu-1"), "gpu-1");
  EXPECT_THAT(CsvField("\t=1\r\n=2"), Not(testing::ContainsRegex("[\t\r\n]|^=")));
}

TEST(Repairs, GiveTheRackBothEndsTheSerialAndTheAction) {
  Site site;
  site.spec = FabricFrom("hosts: gpu[1-3]\nrails: [mlx5_0]\nlink_speed: 400G",
                         "a_node,a_port,a_rack,z_node,z_port,z_rack,type\ngpu1,mlx5_0,R10,leaf,p1,"
                         "N1,AOC\ngpu2,mlx5_0,R9,leaf,p2,N1,DAC\ngpu3,mlx5_0,R1,leaf,p3,N1,DAC\n");
  sim::Scenario scenario = site.Plan(
      "quick", R"({part: "port:gpu1/0", fault: dim_optic}, {part: "port:gpu2/0", fault: down})");
  SetSerial(scenario, 0, "=cmd|' /C calc'!A0");
  const v1::Report report = RunOf(scenario);
  EXPECT_THAT(RepairsCsv(report, BuildDetails(*site.store, "latest").value()),
              testing::MatchesRegex("rack,part,[^\n]*\nR9,port:gpu2/0,gpu2 mlx5_0,leaf "
                                    "p2,N1,DAC,[^\n]*\nR10,port:gpu1/0,gpu1 mlx5_0,leaf "
                                    "p1,N1,AOC,'=cmd[^\n]*[Cc]lean[^\n]*\n"));
}

TEST(Documents, KeepOutsideTextFromBecomingMarkup) {
  const std::string hostile = "</script><img src=x onerror=alert(1)>{{data}}]]>\x1b[2J";
  Site site;
  sim::Scenario scenario = site.Plan("quick", kSlowPort);
  SetSerial(scenario, 0, hostile);
  AddWaiver(scenario, "port:gpu020/1", "low_bandwidth", "2999-01-01", hostile);
  const v1::Report report = RunOf(scenario);
  const v1::ReportDetails details = BuildDetails(*site.store, "latest").value();
  for (const std::string& text : {ReportHtml(report, details), JunitXml(report, details)})
    EXPECT_THAT(text, AllOf(HasSubstr("onerror"), Not(HasSubstr("<img")), Not(HasSubstr("\x1b"))));
  EXPECT_THAT(SummaryText(report), Not(HasSubstr("\x1b")));
}

TEST(Junit, HasAFailureForEachFaultAndAnErrorForGaps) {
  EXPECT_THAT(JunitXml(Site().Run("quick"), {}),
              AllOf(Not(HasSubstr("<failure")), Not(HasSubstr("<error"))));
  EXPECT_THAT(JunitXml(Site().Run("quick", kSlowPort), {}),
              AllOf(HasSubstr(R"(failures="1" errors="0">)"),
                    HasSubstr(R"(name="low_bandwidth port:gpu020/1"><failure)")));
  EXPECT_THAT(JunitXml(Site().Run("quick", R"({part: "host:gpu007", fault: down})"), {}),
              AllOf(Not(HasSubstr("<failure")), HasSubstr("<error")));
}

TEST(Matrix, HoldsEachPairsRateAndGrade) {
  Site site;
  site.Run("acceptance", kSlowPort);
  const v1::RailMatrix matrix = BuildDetails(*site.store, "latest")->matrices(1);
  constexpr int kCells = 64 * 64;
  std::vector<Bytef> planes(3 * kCells);
  uLongf size = planes.size();
  ASSERT_EQ(
      uncompress(planes.data(), &size, reinterpret_cast<const Bytef*>(matrix.bandwidth().data()),
                 matrix.bandwidth().size()),
      Z_OK);
  const auto gbps = [&](int cell) {
    return (planes[cell] * 256 + planes[kCells + cell]) * matrix.line_gbps() / 1000;
  };
  const auto state = [&](int src, int dst) { return int{planes[2 * kCells + 64 * src + dst]}; };
  EXPECT_THAT((std::vector{state(0, 0), state(0, 1), state(0, 40), state(19, 25)}),
              ElementsAre(0, 1, 1, 3));
  EXPECT_NEAR(gbps(1), 370, 25);
  EXPECT_NEAR(gbps(64 * 19 + 25), 190, 15);
}

std::string Read(const std::string& path) {
  std::stringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

TEST(OutFolder, AFullDiskIsNamedAndLeavesTheOldFilesWhole) {
  const TempFolder folder;
  v1::Report report;
  report.set_headline("first");
  ASSERT_TRUE(WriteOutFolder(folder.path(), report, {}, nullptr).ok());
  report.set_headline("second");
  std::filesystem::create_symlink("/dev/full",
                                  absl::StrCat(folder.path(), "/report.json.", getpid(), ".part"));
  EXPECT_THAT(WriteOutFolder(folder.path(), report, {}, nullptr).ToString(),
              HasSubstr("the disk is full"));
  EXPECT_THAT(Read(folder.path() + "/report.html"), HasSubstr("<title>first<"));
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder.path()))
    names.push_back(entry.path().filename());
  EXPECT_THAT(names, UnorderedElementsAre("report.html", "report.json", "junit.xml", "repairs.csv",
                                          "inventory.csv", "SHA256SUMS"));
}

TEST(OutFolder, KeepsTheReportWhenTheMeasurementsBreakOff) {
  const TempFolder folder;
  const MeasurementsWriter broken = [](const std::string& /*run*/, const TextSink& sink) {
    sink("pattern,probe\n").IgnoreError();
    return absl::UnavailableError("the controller stopped");
  };
  EXPECT_TRUE(
      absl::IsUnavailable(WriteWhatCanBeHad(folder.path(), {}, v1::ReportDetails(), broken)));
  EXPECT_THAT(Read(folder.path() + "/report.json"), HasSubstr("The measurements are missing"));
  EXPECT_FALSE(std::filesystem::exists(folder.path() + "/measurements.csv"));
}

TEST(WaiversFile, NeedsAllFourKeysAndADateThatExists) {
  const TempFolder folder;
  const auto load = [&](const std::string& rest) {
    return LoadWaiversFile(
        folder.Write("w.yaml", "- part: port:gpu1/0\n  kind: firmware\n" + rest));
  };
  for (const std::string day : {"2027-03-01", "2027/3/1", "1 Mar 2027", "March 1, 2027"})
    EXPECT_EQ(load("  reason: agreed\n  expires: " + day).value().at(0).expires(), "2027-03-01");
  EXPECT_THAT(load("  expires: 2027-01-31\n").status().ToString(), HasSubstr("reason: missing"));
  for (const std::string day :
       {"2027-02-30", "01/02/2027", "27-01-02", "1 Mar 27", "never", "infinite-future"})
    EXPECT_THAT(load("  reason: agreed\n  expires: " + day).status().ToString(),
                AllOf(HasSubstr("w.yaml:4:"), HasSubstr("is not a date")));
}

}  // namespace

}  // namespace railcheck
