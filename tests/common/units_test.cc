#include "common/units.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <utility>

namespace railcheck {
namespace {

using ::testing::HasSubstr;

TEST(UnitsTest, ParsesRates) {
  const std::pair<const char*, double> kCases[] = {
      {"400G", 4e11}, {"400 Gb/s", 4e11}, {"400gbps", 4e11}, {"100GbE", 1e11},
      {"20M", 2e7},   {"1.6T", 1.6e12},   {" 010G ", 1e10}};
  for (const auto& [text, rate] : kCases) EXPECT_EQ(ParseRate(text).value_or(0), rate) << text;
  for (const char* text : {"", "400", "50GB/s", "0G", "-1G", "G", "1e3G", "nanG", "1,6T", "1G2"}) {
    EXPECT_THAT(std::string(ParseRate(text).status().message()), HasSubstr("as 400G")) << text;
  }
}

TEST(UnitsTest, ParsesSizes) {
  const std::pair<const char*, uint64_t> kCases[] = {
      {"64KiB", 65536}, {"64 kib", 65536}, {"64K", 65536},         {"010", 10},
      {"2B", 2},        {"1.5KiB", 1536},  {"4GiB", 4'294'967'296}};
  for (const auto& [text, size] : kCases) EXPECT_EQ(ParseSize(text).value_or(0), size) << text;
  for (const char* text : {"", "64KB", "1.5", "-1", "0x10", "99999999999999GiB", "65,536"}) {
    EXPECT_FALSE(ParseSize(text).ok()) << text;
  }
}

TEST(UnitsTest, ParsesDurations) {
  const std::pair<const char*, absl::Duration> kCases[] = {
      {"200ms", absl::Milliseconds(200)},    {"2.5 us", absl::Nanoseconds(2500)},
      {"10\u00b5s", absl::Microseconds(10)}, {"1m30s", absl::Seconds(90)},
      {"3 min 20 s", absl::Seconds(200)},    {"0", absl::ZeroDuration()}};
  for (const auto& [text, time] : kCases) {
    EXPECT_EQ(ParseDuration(text).value_or(absl::InfiniteDuration()), time) << text;
  }
  for (const char* text : {"", "200", "-1s", "inf", "1s2", "1.2.3s", "99999999999h"}) {
    EXPECT_FALSE(ParseDuration(text).ok()) << text;
  }
}

TEST(UnitsTest, APercentageNeedsItsSign) {
  EXPECT_EQ(ParsePercent("95%").value_or(0), 0.95);
  EXPECT_EQ(ParsePercent("12.5 %").value_or(0), 0.125);
  for (const char* text : {"95", "0.95", "%", "-5%"}) EXPECT_FALSE(ParsePercent(text).ok()) << text;
}

TEST(UnitsTest, Formats) {
  const std::pair<std::string, const char*> kCases[] = {
      {FormatRate(385.876e9), "385.9 Gb/s"},
      {FormatRate(4e11), "400 Gb/s"},
      {FormatRate(19.66e6), "19.7 Mb/s"},
      {FormatRate(999.99e6), "1 Gb/s"},
      {FormatRate(0), "0 b/s"},
      {FormatSize(65536), "64 KiB"},
      {FormatSize(1536), "1.5 KiB"},
      {FormatSize(2), "2 B"},
      {FormatDuration(absl::Nanoseconds(2314)), "2.31 us"},
      {FormatDuration(absl::Nanoseconds(999'900)), "1 ms"},
      {FormatDuration(absl::Milliseconds(200)), "200 ms"},
      {FormatDuration(absl::Seconds(12)), "12 s"},
      {FormatDuration(absl::Seconds(59.99)), "1 min"},
      {FormatDuration(absl::Seconds(200)), "3 min 20 s"},
      {FormatDuration(absl::Minutes(125)), "2 h 5 min"},
      {FormatDuration(absl::ZeroDuration()), "0 s"},
  };
  for (const auto& [actual, expected] : kCases) EXPECT_EQ(actual, expected);
}

}  // namespace
}  // namespace railcheck
