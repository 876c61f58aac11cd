#include "controller/config/expectations.h"

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/text.h"

namespace railcheck {
namespace {

// A whole number, bare or after its usual prefix: "x16", "Gen5".
std::optional<uint32_t> ReadPrefixed(const YamlValue& value, absl::string_view prefix,
                                     uint32_t max) {
  const std::optional<std::string> text = value.Text();
  if (!text) return std::nullopt;
  const std::string lower = absl::AsciiStrToLower(*text);
  uint32_t number = 0;
  if (absl::SimpleAtoi(absl::StripPrefix(lower, prefix), &number) && number >= 1 && number <= max) {
    return number;
  }
  value.Complain(absl::StrCat(Quoted(*text), " is not a whole number from 1 to ", max,
                              "; write it as 4 or ", prefix, "4"));
  return std::nullopt;
}

std::optional<double> ReadRatio(const YamlValue& value) {
  const std::optional<std::string> text = value.Text();
  if (!text) return std::nullopt;
  std::vector<absl::string_view> sides = absl::StrSplit(*text, ':');
  const bool has_colon = sides.size() > 1;
  if (!has_colon) sides.emplace_back("1");
  double down = 0;
  double up = 0;
  if (sides.size() != 2 || !absl::SimpleAtod(sides[0], &down) || !absl::SimpleAtod(sides[1], &up) ||
      !(up > 0 && down / up >= 0.01 && down / up <= 1000)) {
    value.Complain(Quoted(*text) + " is not a ratio from 0.01 to 1,000; write it as 2 or 1.5:1");
    return std::nullopt;
  }
  // Some write a thin fabric as 1:2.
  if (has_colon && down < up && up != 1) {
    value.Complain(absl::StrCat(Quoted(*text), " can be read both ways; write ", up / down,
                                ":1 if hosts have more capacity than uplinks, or else ",
                                down / up));
    return std::nullopt;
  }
  return down / up;
}

}  // namespace

void ReadExpectations(const YamlValue& section, v1::FabricSpec& spec) {
  if (!section.present() || section.is_null()) return;
  const YamlMap map =
      section.Map({"firmware", "board_id", "driver_version", "kernel", "rdma_core", "netdev_mtu",
                   "pcie_width", "pcie_generation", "gpus", "oversubscription", "raw_ber",
                   "effective_ber", "switch_version"});
  v1::Expectations& expect = *spec.mutable_expect();
  for (std::string& text : map["firmware"].Patterns()) expect.add_firmware(std::move(text));
  for (std::string& text : map["board_id"].Patterns()) expect.add_board_id(std::move(text));
  for (std::string& text : map["driver_version"].Patterns()) {
    expect.add_driver_version(std::move(text));
  }
  for (std::string& text : map["kernel"].Patterns()) expect.add_kernel(std::move(text));
  for (std::string& text : map["rdma_core"].Patterns()) expect.add_rdma_core(std::move(text));
  for (std::string& text : map["switch_version"].Patterns())
    expect.add_switch_version(std::move(text));
  if (auto mtu = map["netdev_mtu"].Integer(68, 65'535)) expect.set_netdev_mtu(*mtu);
  if (auto width = ReadPrefixed(map["pcie_width"], "x", 32)) expect.set_pcie_width(*width);
  if (auto number = ReadPrefixed(map["pcie_generation"], "gen", 7)) {
    expect.set_pcie_generation(*number);
  }
  if (auto gpus = map["gpus"].Integer(0, 256)) expect.set_gpus(*gpus);
  if (auto ratio = ReadRatio(map["oversubscription"])) expect.set_oversubscription(*ratio);
  if (auto rate = map["raw_ber"].Number(0, 1)) expect.set_raw_ber(*rate);
  if (auto rate = map["effective_ber"].Number(0, 1)) expect.set_effective_ber(*rate);
}

}  // namespace railcheck
