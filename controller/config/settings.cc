#include "controller/config/settings.h"

#include <algorithm>
#include <bit>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/names.h"
#include "common/text.h"
#include "controller/config/keys.h"
#include "controller/model/pattern.h"
#include "controller/model/profile_names.h"
#include "controller/model/skipped_checks.h"

namespace railcheck {
namespace {

using Words = std::vector<std::string>;

void SetDefaults(v1::FabricSpec& spec) {
  v1::ProbeSettings& probe = *spec.mutable_probe();
  probe.set_duration_us(200'000);
  probe.set_short_screens(true);
  probe.set_message_size(64 << 10);
  probe.set_queue_depth(128);
  probe.set_queue_pairs(4);
  probe.set_mtu(4096);
  probe.set_ack_timeout(16);
  probe.set_relaxed_ordering(true);
  probe.set_latency_samples(1000);

  v1::Limits& limits = *spec.mutable_limits();
  limits.set_bandwidth(0.95);
  limits.set_duplex_bandwidth(0.90);
  limits.set_write_latency_ns(10'000);
  limits.set_read_latency_ns(20'000);
  limits.set_all_to_all(0.70);
  limits.set_bisection(0.75);
  limits.set_incast(0.80);
  limits.set_fairness(0.80);
  limits.set_victim(0.50);
  limits.set_outage_us(1'000'000);
  limits.set_first_contact_us(1'000'000);
  limits.set_frontend_bandwidth(0.85);
  limits.set_frontend_latency_ns(500'000);
  limits.set_host_copy(0.60);
  limits.set_nvlink(0.50);
  limits.set_nccl(0.70);
  limits.set_like_gpus(0.85);
  limits.set_like_storage(0.70);
  limits.set_hang_us(60'000'000);

  v1::Qos& qos = *spec.mutable_qos();
  qos.set_dscp(26);
  qos.set_priority(3);
  qos.set_lossless(true);
}

void ReadDuration(const YamlMap& map, v1::ProbeSettings& probe) {
  if (auto time = map["duration"].Duration(absl::Milliseconds(1), absl::Hours(24))) {
    probe.set_duration_us(absl::ToInt64Microseconds(*time));
    probe.set_short_screens(false);
  }
}

// All but the duration.
void ReadProbe(const YamlMap& map, v1::ProbeSettings& probe) {
  if (auto size = map["message_size"].Size(1, 1 << 30)) probe.set_message_size(*size);
  if (auto depth = map["queue_depth"].Integer(1, 32'768)) probe.set_queue_depth(*depth);
  if (auto count = map["queue_pairs"].Integer(1, 1024)) probe.set_queue_pairs(*count);
  if (auto mtu = map["mtu"].Size(0, UINT64_MAX)) {
    if (*mtu < 256 || *mtu > 4096 || !std::has_single_bit(*mtu)) {
      map["mtu"].Complain(
          absl::StrCat(*mtu, " is not an RDMA path MTU; use 256, 512, 1024, 2048 ",
                       "or 4096 (Ethernet's 9000 gives 4096, and 1500 gives 1024)"));
    }
    probe.set_mtu(*mtu);
  }
  if (auto timeout = map["ack_timeout"].Integer(1, 31)) probe.set_ack_timeout(*timeout);
  if (map["gid_index"].IsWord("auto")) {
    probe.clear_gid_index();
  } else if (auto index = map["gid_index"].Integer(0, 255)) {
    probe.set_gid_index(*index);
  }
  if (map["inline"].IsWord("auto")) {
    probe.clear_inline_bytes();
  } else if (auto size = map["inline"].Size(0, 4096)) {
    probe.set_inline_bytes(*size);
  }
  if (auto relaxed = map["relaxed_ordering"].Bool()) probe.set_relaxed_ordering(*relaxed);
  if (auto memory = map["memory"].Choice({"host", "gpu"})) probe.set_gpu_memory(*memory == 1);
  if (auto count = map["latency_samples"].Integer(1, 1'000'000)) probe.set_latency_samples(*count);
  if (auto mode = map["completion"].Choice({"poll", "event"})) {
    probe.set_event_completion(*mode == 1);
  }
  if (auto cap = map["max_parallel_latency"].Integer(0, 1'000'000)) {
    probe.set_max_parallel_latency(*cap);
  }
}

void ReadWorkloadLimits(const YamlMap& map, v1::Limits& limits) {
  if (auto share = map["all_to_all"].Percent()) limits.set_all_to_all(*share);
  if (auto share = map["bisection"].Percent()) limits.set_bisection(*share);
  if (auto share = map["incast"].Percent()) limits.set_incast(*share);
  if (auto share = map["fairness"].Percent()) limits.set_fairness(*share);
  if (auto share = map["victim"].Percent()) limits.set_victim(*share);
  if (auto share = map["frontend_bandwidth"].Percent()) limits.set_frontend_bandwidth(*share);
  if (auto time = map["outage"].Duration(absl::Milliseconds(1), absl::Hours(1))) {
    limits.set_outage_us(absl::ToInt64Microseconds(*time));
  }
  if (auto time = map["first_contact"].Duration(absl::Milliseconds(1), absl::Minutes(1))) {
    limits.set_first_contact_us(absl::ToInt64Microseconds(*time));
  }
  if (auto time = map["frontend_latency"].Duration(absl::Microseconds(1), absl::Seconds(1))) {
    limits.set_frontend_latency_ns(absl::ToInt64Nanoseconds(*time));
  }
}

void ReadHostTestLimits(const YamlMap& map, v1::Limits& limits) {
  if (auto share = map["host_copy"].Percent()) limits.set_host_copy(*share);
  if (auto share = map["nvlink"].Percent()) limits.set_nvlink(*share);
  if (auto share = map["nccl"].Percent()) limits.set_nccl(*share);
  if (auto share = map["like_gpus"].Percent()) limits.set_like_gpus(*share);
  if (auto share = map["like_storage"].Percent()) limits.set_like_storage(*share);
  if (auto rate = map["min_host_copy"].ByteRate()) limits.set_min_host_copy_bps(*rate);
  if (auto rate = map["min_peer_copy"].ByteRate()) limits.set_min_peer_copy_bps(*rate);
  if (auto rate = map["min_host_bus"].ByteRate()) limits.set_min_host_bus_bps(*rate);
  if (auto rate = map["min_bus"].ByteRate()) limits.set_min_bus_bps(*rate);
  if (auto time = map["hang"].Duration(absl::Seconds(1), absl::Hours(1)))
    limits.set_hang_us(absl::ToInt64Microseconds(*time));
}

void ReadLimits(const YamlMap& map, v1::Limits& limits) {
  ReadHostTestLimits(map, limits);
  ReadWorkloadLimits(map, limits);
  if (auto share = map["bandwidth"].Percent()) limits.set_bandwidth(*share);
  if (auto share = map["duplex_bandwidth"].Percent()) limits.set_duplex_bandwidth(*share);
  if (auto time = map["write_latency"].Duration(absl::Nanoseconds(1), absl::Minutes(1))) {
    limits.set_write_latency_ns(absl::ToInt64Nanoseconds(*time));
  }
  if (auto time = map["read_latency"].Duration(absl::Nanoseconds(1), absl::Minutes(1))) {
    limits.set_read_latency_ns(absl::ToInt64Nanoseconds(*time));
  }
}

void ReadQos(const YamlValue& value, v1::Qos& qos) {
  const YamlMap map = value.Map(KeyNames("qos"));
  if (auto dscp = map["dscp"].Integer(0, 63)) qos.set_dscp(*dscp);
  if (auto priority = map["priority"].Integer(0, 7)) qos.set_priority(*priority);
  if (auto lossless = map["lossless"].Bool()) qos.set_lossless(*lossless);
}

void ReadStorage(const YamlValue& list, v1::FabricSpec& spec) {
  // One path needs no list, and one without limits no keys.
  for (const YamlValue& entry : list.is_map() ? std::vector{list} : list.List()) {
    v1::StoragePath storage;
    YamlValue path = entry;
    if (entry.is_map()) {
      const YamlMap map = entry.Map(KeyNames("storage"));
      path = map.Required("path", "/mnt/data");
      storage.set_min_read_bps(map["min_read"].ByteRate().value_or(0));
      storage.set_min_write_bps(map["min_write"].ByteRate().value_or(0));
    }
    const std::optional<std::string> text = path.Text();
    if (!text) continue;
    const std::string normal = (std::filesystem::path(*text) / "").lexically_normal();
    storage.set_path(normal.size() > 1 ? normal.substr(0, normal.size() - 1) : normal);
    if (!text->starts_with('/')) {
      path.Complain(absl::StrCat(
          Quoted(*text),
          " is not an absolute path; write the folder where the hosts mount it, as /mnt/data"));
    } else if (normal.starts_with("/dev/")) {
      path.Complain(absl::StrCat(Quoted(*text),
                                 " is among the devices, and railcheck writes only to files of its "
                                 "own; name the folder where it is mounted"));
    } else if (std::ranges::count(spec.storage(), storage.path(), &v1::StoragePath::path) > 0) {
      path.Complain(absl::StrCat(Quoted(*text), " is listed twice; keep one"));
    }
    *spec.add_storage() = storage;
  }
}

void ReadSkippedChecks(const YamlValue& list, v1::FabricSpec& spec) {
  const Words checks = {"link",      "firmware", "pcie",    "gpu",    "qos",
                        "counters",  "optics",   "cabling", "system", "uplinks",
                        "host_copy", "nvlink",   "nccl",    "storage"};
  for (const YamlValue& item : list.List()) {
    const std::optional<std::string> text = item.Text();
    if (!text) continue;
    const std::string name = absl::AsciiStrToLower(*text);
    const std::string check = name.substr(0, name.find('.'));
    if (std::ranges::find(checks, check) == checks.end()) {
      item.Complain(absl::StrCat("unknown check ", Quoted(check), Suggest(check, checks)));
    } else if (check == "uplinks" && name != kEachUplink) {
      item.Complain(absl::StrCat(
          Quoted(name),
          " cannot be skipped; uplinks.each accepts uplinks that can be tested only as a group"));
    } else if (check != name && !IsPlainName(name.substr(check.size() + 1))) {
      item.Complain(absl::StrCat(Quoted(name), " is not an item of a check; write it as qos.ecn"));
    }
    spec.add_skip_checks(name);
  }
}

// Offers the values of the enum from 1 to `last`, but for `hidden`.
template <typename Enum>
std::optional<Enum> ReadEnum(const YamlValue& value, std::string (*name)(Enum), Enum last,
                             Enum hidden = {}) {
  std::vector<Enum> values;
  Words names;
  for (int i = 1; i <= last; ++i) {
    if (i != hidden) names.push_back(name(values.emplace_back(static_cast<Enum>(i))));
  }
  const std::optional<int> index = value.Choice(names);
  return index ? std::optional(values[*index]) : std::nullopt;
}

void ReadStageProbes(const YamlValue& list, v1::Stage& stage) {
  for (const YamlValue& item :
       list.NonEmptyList("name a probe, or remove the key for the pattern's own")) {
    const std::optional<v1::Probe> probe = ReadEnum(item, ProbeName, v1::PROBE_READ_LAT);
    if (!probe) continue;
    if (std::ranges::count(stage.probes(), *probe) > 0) {
      item.Complain(absl::StrCat(ProbeName(*probe), " is listed twice; keep one"));
    } else {
      stage.add_probes(*probe);
    }
  }
}

// A stage's `probe` or `limits` section, whose keys may also stand in the stage itself.
YamlMap NestedOverrides(const YamlMap& stage, absl::string_view section, const Words& keys) {
  YamlMap nested = stage[section].Map(keys);
  for (const std::string& key : keys) {
    if (stage[key].present() && nested[key].present()) {
      nested[key].Complain("the stage sets this key twice, here and directly; keep one");
    }
  }
  return nested;
}

void ReadWorkloadKeys(const YamlMap& map, v1::Stage& stage) {
  const v1::Pattern pattern = stage.pattern();
  const auto only_for = [&](const char* key, bool applies, const char* patterns) {
    if (map[key].present() && !applies && pattern != v1::PATTERN_UNSPECIFIED) {
      map[key].Complain(absl::StrCat("this key is for ", patterns, ", not for ",
                                     PatternName(pattern), "; remove it"));
    }
    return map[key];
  };
  only_for("probes", !IsWorkload(pattern), "patterns of pairs");
  if (auto time = only_for("interval", IsLong(pattern), "soak and failover")
                      .Duration(absl::Milliseconds(pattern == v1::PATTERN_SOAK ? 100 : 1),
                                absl::Seconds(10))) {
    stage.set_interval_us(absl::ToInt64Microseconds(*time));
  }
  stage.set_group_size(only_for("group_size", pattern == v1::PATTERN_ALL_TO_ALL, "all_to_all")
                           .Integer(2, 256)
                           .value_or(0));
  stage.set_senders(
      only_for("senders", pattern == v1::PATTERN_INCAST, "incast").Integer(2, 256).value_or(0));
}

v1::Stage ReadStage(const YamlValue& value, const v1::FabricSpec& spec) {
  Words keys = KeyNames("stage");
  for (const Words& more : {KeyNames("probe"), KeyNames("limits")}) {
    keys.insert(keys.end(), more.begin(), more.end());
  }
  const YamlMap map = value.Map(keys);
  v1::Stage stage;
  if (auto pattern = ReadEnum(map.Required("pattern", "per_rail"), PatternName, v1::Pattern_MAX,
                              v1::PATTERN_PROBE)) {
    stage.set_pattern(*pattern);
  }
  if (stage.pattern() == v1::PATTERN_STORAGE) *stage.mutable_storage() = spec.storage();
  ReadStageProbes(map["probes"], stage);
  *stage.mutable_probe() = spec.probe();
  ReadWorkloadKeys(map, stage);
  for (const YamlMap& overrides : {map, NestedOverrides(map, "probe", KeyNames("probe"))}) {
    ReadProbe(overrides, *stage.mutable_probe());
    if (!IsLong(stage.pattern())) {
      ReadDuration(overrides, *stage.mutable_probe());
    } else if (auto time = overrides["duration"].Duration(kShortestLength, kLongestLength)) {
      stage.set_length_us(absl::ToInt64Microseconds(*time));
    }
  }
  *stage.mutable_limits() = spec.limits();
  ReadLimits(map, *stage.mutable_limits());
  ReadLimits(NestedOverrides(map, "limits", KeyNames("limits")), *stage.mutable_limits());
  return stage;
}

void ReadProfiles(const YamlValue& profiles, v1::FabricSpec& spec) {
  const Words built_in(kBuiltInProfileNames.begin(), kBuiltInProfileNames.begin() + kFixedProfiles);
  for (const auto& [name, value] : profiles.Entries()) {
    if (std::ranges::count(built_in, absl::AsciiStrToLower(name)) > 0) {
      value.Complain("a built-in profile has this name; choose another");
    } else if (!IsPlainName(name)) {
      value.Complain("this name is hard to type; use up to 64 letters, digits, '-' and '_'");
    }
    v1::Profile& profile = *spec.add_profiles();
    profile.set_name(name);
    for (const YamlValue& stage : value.List()) *profile.add_stages() = ReadStage(stage, spec);
    if (profile.stages().empty() && !value.is_map()) {
      value.Complain("the profile has no stage; add one, as '- {pattern: per_rail}'");
    }
  }
}

}  // namespace

bool IsPlainName(absl::string_view name) {
  return !name.empty() && name.size() <= 64 && absl::ascii_isalnum(name[0]) &&
         std::ranges::all_of(name,
                             [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '-'; });
}

void ReadSettings(const YamlMap& file, v1::FabricSpec& spec) {
  SetDefaults(spec);
  const YamlMap probe = file["probe"].Map(KeyNames("probe"));
  ReadDuration(probe, *spec.mutable_probe());
  ReadProbe(probe, *spec.mutable_probe());
  ReadLimits(file["limits"].Map(KeyNames("limits")), *spec.mutable_limits());
  ReadQos(file["qos"], *spec.mutable_qos());
  ReadSkippedChecks(file["skip_checks"], spec);
  ReadStorage(file["storage"], spec);
  ReadProfiles(file["profiles"], spec);
}

}  // namespace railcheck
