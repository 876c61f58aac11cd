#include "common/units.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "absl/types/span.h"
#include "common/text.h"

namespace railcheck {
namespace {

struct Unit {
  const char* name;
  double scale;
};

constexpr Unit kRatePrefixes[] = {{"T", 1e12}, {"G", 1e9}, {"M", 1e6}, {"k", 1e3}};
constexpr const char* kRateSuffixes[] = {"",     "b",     "b/s",   "bps",    "bit",
                                         "bits", "bit/s", "b/sec", "bits/s", "bE"};
constexpr Unit kSizeUnits[] = {{"TiB", 0x1p40}, {"GiB", 0x1p30}, {"MiB", 0x1p20}, {"KiB", 0x1p10}};
// As perftest reads them. "KB" is left out: half of its writers mean 1,000.
constexpr Unit kShortSizeUnits[] = {{"G", 0x1p30}, {"M", 0x1p20}, {"K", 0x1p10}, {"B", 1}, {"", 1}};
constexpr Unit kTimeUnits[] = {{"ns", 1},     {"us", 1e3},   {"\u00b5s", 1e3}, {"\u03bcs", 1e3},
                               {"ms", 1e6},   {"s", 1e9},    {"sec", 1e9},     {"m", 60e9},
                               {"min", 60e9}, {"h", 3600e9}, {"d", 86400e9}};

// Doubles hold every whole number up to here.
constexpr double kLargestExact = 0x1p53;

struct Quantity {
  double number;
  absl::string_view unit;
};

// Takes an unsigned decimal number, and what follows it up to the next digit, off `text`.
std::optional<Quantity> TakeQuantity(absl::string_view& text) {
  text = absl::StripLeadingAsciiWhitespace(text);
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  double number = 0;
  if (!absl::SimpleAtod(text.substr(0, digits), &number) || number > kLargestExact) {
    return std::nullopt;
  }
  text.remove_prefix(digits);
  const absl::string_view unit = text.substr(0, text.find_first_of("0123456789"));
  text.remove_prefix(unit.size());
  return Quantity{number, absl::StripAsciiWhitespace(unit)};
}

std::optional<Quantity> WholeQuantity(absl::string_view text) {
  const std::optional<Quantity> quantity = TakeQuantity(text);
  return text.empty() ? quantity : std::nullopt;
}

std::optional<double> Scale(const Quantity& quantity, absl::Span<const Unit> units) {
  for (const Unit& unit : units) {
    if (absl::EqualsIgnoreCase(quantity.unit, unit.name)) return quantity.number * unit.scale;
  }
  return std::nullopt;
}

absl::Status NotA(absl::string_view text, absl::string_view what, absl::string_view fix) {
  return absl::InvalidArgumentError(absl::StrCat(Quoted(text), " is not ", what, "; ", fix));
}

// Three significant digits, without trailing zeros: "2.31", "12", "200".
std::string ThreeDigits(double value) { return absl::StrFormat("%.3g", value); }

std::string TwoUnits(int64_t total, int64_t ratio, const char* large, const char* small) {
  std::string text = absl::StrCat(total / ratio, " ", large);
  if (total % ratio != 0) absl::StrAppend(&text, " ", total % ratio, " ", small);
  return text;
}

}  // namespace

absl::StatusOr<double> ParseRate(absl::string_view text) {
  const std::optional<Quantity> quantity = WholeQuantity(text);
  if (quantity && !quantity->unit.empty()) {
    // The suffix keeps its case, since 400GB/s is eight times 400Gb/s.
    const absl::string_view suffix = quantity->unit.substr(1);
    const auto rate = Scale({quantity->number, quantity->unit.substr(0, 1)}, kRatePrefixes);
    if (rate && *rate > 0 &&
        std::count(std::begin(kRateSuffixes), std::end(kRateSuffixes), suffix) > 0) {
      return *rate;
    }
  }
  return NotA(text, "a rate", "write bits a second with a unit, as 400G or 20M");
}

absl::StatusOr<double> ParseByteRate(absl::string_view text) {
  const std::optional<Quantity> quantity = WholeQuantity(text);
  absl::string_view unit = quantity ? quantity->unit : "";
  const bool per_second = absl::ConsumeSuffix(&unit, "/s") || absl::ConsumeSuffix(&unit, "/sec") ||
                          absl::ConsumeSuffix(&unit, "ps");
  if (quantity && per_second) {
    std::optional<double> bytes = Scale({quantity->number, unit}, kSizeUnits);
    if (absl::ConsumeSuffix(&unit, "B") && !bytes)
      bytes = Scale({quantity->number, unit}, kRatePrefixes);
    if (bytes.value_or(0) > 0) return 8 * bytes.value_or(0);
    // In "gb/s", the case of the b tells nothing.
    if (const auto bits = ParseRate(text); bits.ok() && absl::ascii_isupper(unit[0])) return *bits;
  }
  return NotA(text, "a rate", "write bytes a second, as 4GB/s or 500MiB/s, or bits, as 32Gb/s");
}

absl::StatusOr<uint64_t> ParseSize(absl::string_view text) {
  if (const std::optional<Quantity> quantity = WholeQuantity(text)) {
    std::optional<double> bytes = Scale(*quantity, kSizeUnits);
    if (!bytes) bytes = Scale(*quantity, kShortSizeUnits);
    if (bytes && *bytes < kLargestExact && *bytes == std::floor(*bytes)) {
      return static_cast<uint64_t>(*bytes);
    }
  }
  return NotA(text, "a size", "write whole bytes, KiB, MiB or GiB, as 4096 or 64KiB");
}

absl::StatusOr<absl::Duration> ParseDuration(absl::string_view text) {
  if (absl::StripAsciiWhitespace(text) == "0") return absl::ZeroDuration();
  constexpr double kLongestNs = 100 * 365 * 86400e9;
  double total_ns = 0;
  absl::string_view rest = text;
  do {
    const std::optional<Quantity> quantity = TakeQuantity(rest);
    const std::optional<double> ns = quantity ? Scale(*quantity, kTimeUnits) : std::nullopt;
    if (!ns || total_ns + *ns > kLongestNs) {
      return NotA(text, "a duration", "write a number with a unit, as 10us, 200ms, 60s or 30min");
    }
    total_ns += *ns;
  } while (!rest.empty());
  return absl::Nanoseconds(static_cast<int64_t>(std::llround(total_ns)));
}

absl::StatusOr<double> ParsePercent(absl::string_view text) {
  const std::optional<Quantity> quantity = WholeQuantity(text);
  if (quantity && quantity->unit == "%") return quantity->number / 100;
  return NotA(text, "a percentage", "write it with its sign, as 95%");
}

std::string FormatRate(double bits_per_second) {
  // Gb/s is the largest unit: operators compare everything with 400.
  for (const Unit& unit : absl::MakeSpan(kRatePrefixes).subspan(1)) {
    if (bits_per_second < unit.scale * 0.99995) continue;
    const std::string number = absl::StrFormat("%.1f", bits_per_second / unit.scale);
    return absl::StrCat(absl::StripSuffix(number, ".0"), " ", unit.name, "b/s");
  }
  return absl::StrFormat("%.0f b/s", bits_per_second);
}

std::string FormatByteRate(double bits_per_second) {
  return absl::StrReplaceAll(FormatRate(bits_per_second / 8), {{"b/s", "B/s"}});
}

std::string FormatSize(uint64_t bytes) {
  for (const Unit& unit : kSizeUnits) {
    if (bytes < unit.scale) continue;
    const std::string number = absl::StrFormat("%.1f", bytes / unit.scale);
    return absl::StrCat(absl::StripSuffix(number, ".0"), " ", unit.name);
  }
  return absl::StrCat(bytes, " B");
}

std::string DurationText(absl::Duration time) {
  if (time == absl::ZeroDuration()) return "0 s";
  if (time == absl::InfiniteDuration()) return "forever";
  if (time < absl::ZeroDuration()) return absl::StrCat("-", DurationText(-time));
  // Each bound is where rounding would reach the next unit.
  const double ns = absl::ToDoubleNanoseconds(time);
  if (ns < 999.5) return ThreeDigits(ns) + " ns";
  if (ns < 999.5e3) return ThreeDigits(ns / 1e3) + " us";
  if (ns < 999.5e6) return ThreeDigits(ns / 1e6) + " ms";
  if (ns < 59.95e9) return ThreeDigits(ns / 1e9) + " s";
  if (ns < 3599.5e9) return TwoUnits(std::llround(ns / 1e9), 60, "min", "s");
  return TwoUnits(std::llround(ns / 60e9), 60, "h", "min");
}

}  // namespace railcheck
