#include "controller/config/upkeep_keys.h"

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "common/text.h"
#include "controller/config/keys.h"
#include "controller/config/settings.h"
#include "controller/model/profile_names.h"

namespace railcheck {

namespace {

constexpr uint32_t kEveryDay = 0x7f;

uint32_t ReadMinuteOfDay(const YamlValue& value) {
  const std::optional<std::string> text = value.Text();
  if (!text) return 0;
  const std::pair<std::string, std::string> halves = absl::StrSplit(*text, absl::MaxSplits(':', 1));
  uint32_t hour = 0;
  uint32_t minute = 0;
  if (text->find_first_not_of("0123456789:") == std::string::npos && halves.second.size() == 2 &&
      absl::SimpleAtoi(halves.first, &hour) && absl::SimpleAtoi(halves.second, &minute) &&
      hour < 24 && minute < 60)
    return 60 * hour + minute;
  value.Complain(
      absl::StrCat(Quoted(*text), " is not a time of day; write it from 00:00 to 23:59, as 02:30"));
  return 0;
}

// From 0 for Monday. A name may be cut short to three letters.
std::optional<int> DayNumber(absl::string_view name) {
  constexpr const char* kDays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                   "friday", "saturday", "sunday"};
  name = absl::StripAsciiWhitespace(name);
  for (int day = 0; day < 7 && name.size() >= 3; ++day) {
    if (absl::StartsWithIgnoreCase(kDays[day], name)) return day;
  }
  return std::nullopt;
}

uint32_t ReadDays(const YamlValue& list) {
  if (!list.present() || list.IsWord("daily")) return kEveryDay;
  uint32_t days = 0;
  for (const YamlValue& item : list.NonEmptyList("name a day, or remove the key for every day")) {
    const std::optional<std::string> text = item.Text();
    if (!text) continue;
    const std::vector<absl::string_view> ends = absl::StrSplit(*text, absl::MaxSplits('-', 1));
    const std::optional<int> first = DayNumber(ends.front());
    const std::optional<int> last = DayNumber(ends.back());
    if (!first || !last) {
      item.Complain(absl::StrCat(Quoted(*text),
                                 " is not a day or a range of days; write them as [mon-fri, sun]"));
      continue;
    }
    for (int i = 0; i <= (*last - *first + 7) % 7; ++i) days |= 1U << (*first + i) % 7;
  }
  return days;
}

std::string ReadTimeZone(const YamlValue& value) {
  std::string name = value.Text().value_or("UTC");
  if (absl::EqualsIgnoreCase(name, "UTC")) return "UTC";
  absl::TimeZone zone;
  // The loader would also take the path of any file.
  if (!absl::ascii_isalpha(name[0]) || name.find_first_of(".:") != std::string::npos ||
      !absl::LoadTimeZone(name, &zone)) {
    value.Complain(
        absl::StrCat("there is no time zone ", Quoted(name),
                     "; write it as Europe/Berlin or UTC, and check that tzdata is installed"));
  }
  return name;
}

void ReadSweeps(const YamlValue& list, v1::FabricSpec& spec) {
  std::vector<std::string> profiles(kBuiltInProfileNames.begin(), kBuiltInProfileNames.end());
  for (const v1::Profile& profile : spec.profiles()) profiles.push_back(profile.name());
  std::set<std::string> names;
  for (const YamlValue& item : list.List()) {
    const YamlMap map = item.Map(KeyNames("sweeps"));
    if (!item.is_map() && !item.is_null()) continue;
    v1::Upkeep::Sweep& sweep = *spec.mutable_upkeep()->add_sweeps();
    sweep.set_profile(map["profile"].Text().value_or("nightly"));
    if (std::ranges::count(profiles, sweep.profile()) == 0) {
      map["profile"].Complain(absl::StrCat("there is no profile ", Quoted(sweep.profile()),
                                           Suggest(sweep.profile(), profiles)));
    } else if (sweep.profile() == "handover" && spec.expect().firmware().empty()) {
      map["profile"].Complain(
          "handover needs the agreed firmware; add `expect: {firmware: VERSION}`");
    }
    sweep.set_name(map["name"].Text().value_or(sweep.profile()));
    if (map["name"].present() && !IsPlainName(sweep.name())) {
      map["name"].Complain("this name is hard to type; use up to 64 letters, digits, '-' and '_'");
    } else if (!names.insert(sweep.name()).second) {
      item.Complain(absl::StrCat("two sweeps are called ", Quoted(sweep.name()),
                                 "; give this one another `name`"));
    }
    sweep.set_minute(ReadMinuteOfDay(map.Required("at", "\"02:30\"")));
    sweep.set_days(ReadDays(map["days"]));
    sweep.set_time_zone(ReadTimeZone(map["time_zone"]));
    sweep.set_budget_seconds(absl::ToInt64Seconds(
        map["budget"].Duration(absl::Seconds(10), absl::Hours(22)).value_or(absl::Hours(1))));
    sweep.set_loads_uplinks(map["load_uplinks"].Bool().value_or(false));
  }
}

void ReadWatch(const YamlValue& value, v1::FabricSpec& spec) {
  const bool has_keys = value.is_map();
  if (!has_keys && !value.Bool().value_or(!spec.upkeep().sweeps().empty())) return;
  v1::Upkeep::Watch& watch = *spec.mutable_upkeep()->mutable_watch();
  watch.set_packets_per_second(5);
  watch.set_loss(0.002);
  // A sleeping agent is woken for each packet, which takes far longer than the fabric does.
  watch.set_round_trip_ns(std::max<uint64_t>(1'000'000, 50 * spec.limits().write_latency_ns()));
  watch.set_reading_us(30'000'000);
  if (!has_keys) return;
  const YamlMap map = value.Map(KeyNames("watch"));
  if (auto rate = map["packets_per_second"].Number(1, 50)) watch.set_packets_per_second(*rate);
  if (auto share = map["loss"].Percent()) watch.set_loss(*share);
  if (auto time = map["round_trip"].Duration(absl::Microseconds(1), absl::Seconds(10)))
    watch.set_round_trip_ns(absl::ToInt64Nanoseconds(*time));
  if (auto time = map["read_every"].Duration(absl::Seconds(1), absl::Hours(1)))
    watch.set_reading_us(absl::ToInt64Microseconds(*time));
}

void ReadCommand(const YamlValue& list, bool takes_host,
                 google::protobuf::RepeatedPtrField<std::string>& command) {
  if (!list.present()) return;
  bool has_host = false;
  for (const YamlValue& item : list.List()) {
    if (item.is_map())
      return item.Complain(
          "YAML reads { as the start of a map; put the argument in quotes, as \"{host}\"");
    const std::optional<std::string> word = item.Text();
    if (!word) return;
    has_host |= absl::StrContains(*word, "{host}");
    command.Add(std::string(*word));
  }
  if (list.is_map()) return;
  if (command.empty()) {
    list.Complain("the command is empty; name a program, or remove the key");
  } else if (!list.is_list() && absl::StrContains(command[0], ' ')) {
    list.Complain(
        "no shell splits this; write a list of the program and its arguments, as [sinfo, "
        "--all]");
  } else if (takes_host && !has_host) {
    list.Complain("the command does not say which host; put \"{host}\" in an argument");
  } else if (!takes_host && has_host) {
    list.Complain("this runs once for the whole cluster, and prints the busy hosts; remove {host}");
  }
}

void ReadDraining(const YamlMap& file, v1::Upkeep& upkeep) {
  ReadCommand(file["drain_command"], /*takes_host=*/true, *upkeep.mutable_drain_command());
  ReadCommand(file["resume_command"], /*takes_host=*/true, *upkeep.mutable_resume_command());
  upkeep.set_drain_limit(file["drain_limit"].Integer(0, 65'536).value_or(3));
  for (const char* key : {"resume_command", "drain_limit"}) {
    if (file[key].present() && !file["drain_command"].present())
      file[key].Complain(
          "nothing is drained without a `drain_command`; add one, or remove this key");
  }
}

void ReadRetention(const YamlValue& value, v1::Upkeep::Retention& retention) {
  const YamlMap map = value.Map(KeyNames("retention"));
  retention.set_seconds(absl::ToInt64Seconds(map["age"]
                                                 .Duration(absl::Hours(1), absl::Hours(24 * 36'500))
                                                 .value_or(absl::Hours(24 * 30))));
  retention.set_bytes(map["size"].Size(1 << 20, uint64_t{1} << 50).value_or(uint64_t{10} << 30));
  retention.set_all_runs(value.is_map());
}

}  // namespace

void ReadUpkeep(const YamlMap& file, v1::FabricSpec& spec) {
  ReadSweeps(file["sweeps"], spec);
  ReadWatch(file["watch"], spec);
  v1::Upkeep& upkeep = *spec.mutable_upkeep();
  upkeep.set_busy_bps(file["busy_traffic"].Rate().value_or(10e6));
  for (std::string& pattern : file["ignore_processes"].Patterns())
    upkeep.add_ignored_processes(std::move(pattern));
  ReadCommand(file["busy_command"], /*takes_host=*/false, *upkeep.mutable_busy_command());
  ReadDraining(file, upkeep);
  ReadRetention(file["retention"], *upkeep.mutable_retention());
}

}  // namespace railcheck
