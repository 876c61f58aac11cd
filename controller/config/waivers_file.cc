#include "controller/config/waivers_file.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "common/problems.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "controller/config/yaml_reader.h"
#include "controller/model/measures.h"

namespace railcheck {

namespace {

std::string ReadDay(const YamlValue& value) {
  const std::optional<std::string> text = value.Text();
  if (!text) return "";
  // The order of 01/02/2027 depends on the country, so that form is not among these.
  for (const char* format : {"%E4Y-%m-%d", "%E4Y/%m/%d", "%d %b %E4Y", "%b %d, %E4Y"}) {
    if (absl::Time day; absl::ParseTime(format, *text, &day, nullptr) && day > absl::UnixEpoch() &&
                        day < absl::InfiniteFuture())
      return absl::FormatTime("%Y-%m-%d", day, absl::UTCTimeZone());
  }
  value.Complain(
      absl::StrCat(Quoted(*text), " is not a date; write year, month and day, as 2027-01-31"));
  return "";
}

void ReadAgreedFigures(const YamlValue& value, v1::Waiver& waiver) {
  if (!value.present()) return;
  std::vector<std::string> names;
  for (const QuantityInfo& info : kQuantities) names.emplace_back(info.name);
  const YamlMap map = value.Map(names);
  for (const QuantityInfo& info : kQuantities) {
    const YamlValue given = map[info.name];
    const std::optional<std::string> text = given.Text();
    if (!text) continue;
    const bool is_share = info.unit[0] == '%';
    const double least = absl::EndsWith(info.name, "_dbm") ? -40 : 0;
    const std::optional<double> figure = is_share && absl::EndsWith(*text, "%")
                                             ? given.Percent()
                                             : given.Number(least, is_share ? 1 : 1e15);
    if (figure) (*waiver.mutable_at_worst())[std::string(info.name)] = *figure;
  }
}

}  // namespace

absl::StatusOr<std::vector<v1::Waiver>> LoadWaiversFile(const std::string& path) {
  ASSIGN_OR_RETURN(const YamlNode root, LoadYamlFile(path));
  Problems problems;
  std::vector<v1::Waiver> waivers;
  for (const YamlValue& item : YamlValue(root, path, problems).List()) {
    const YamlMap map = item.Map({"part", "kind", "reason", "expires", "at_worst"});
    if (!item.is_map()) continue;
    v1::Waiver& waiver = waivers.emplace_back();
    waiver.set_part(map.Required("part", "port:gpu017/3").Text().value_or(""));
    waiver.set_kind(
        absl::AsciiStrToLower(map.Required("kind", "low_bandwidth").Text().value_or("")));
    waiver.set_reason(map.Required("reason", "a new optic is on order").Text().value_or(""));
    waiver.set_expires(ReadDay(map.Required("expires", "2027-01-31")));
    ReadAgreedFigures(map["at_worst"], waiver);
  }
  RETURN_IF_ERROR(problems.ToStatus());
  return waivers;
}

}  // namespace railcheck
