#include "controller/stages/profiles.h"

#include <google/protobuf/util/message_differencer.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text.h"
#include "controller/model/profile_names.h"
#include "controller/stages/patterns.h"

namespace railcheck {

namespace {

void AddStages(const v1::FabricSpec& spec, std::initializer_list<v1::Pattern> patterns,
               v1::Profile& profile) {
  for (const v1::Pattern pattern : patterns) *profile.add_stages() = DefaultStage(spec, pattern);
}

void Quick(const v1::FabricSpec& spec, v1::Profile& profile) {
  AddStages(spec, {v1::PATTERN_LINE_RATE, v1::PATTERN_UPLINKS}, profile);
}

// Writes alone load the PCIe path both ways: one end's NIC reads its GPU, and the other's writes.
void AddGpuStage(const v1::FabricSpec& spec, v1::Stage::GpuHosts hosts,
                 std::initializer_list<v1::Probe> probes, v1::Profile& profile) {
  if (spec.probe().gpu_memory()) return;
  v1::Stage& stage = *profile.add_stages() = DefaultStage(spec, v1::PATTERN_LINE_RATE);
  stage.mutable_probe()->set_gpu_memory(true);
  stage.set_gpu_hosts(hosts);
  for (const v1::Probe probe : probes) stage.add_probes(probe);
}

void WholeFabric(const v1::FabricSpec& spec, v1::Profile& profile) {
  Quick(spec, profile);
  AddStages(spec,
            {v1::PATTERN_PER_RAIL, v1::PATTERN_CROSS_RAIL, v1::PATTERN_ALLREDUCE,
             v1::PATTERN_BISECTION, v1::PATTERN_INCAST},
            profile);
  if (!spec.tenants().empty()) AddStages(spec, {v1::PATTERN_ISOLATION}, profile);
  if (spec.has_frontend()) AddStages(spec, {v1::PATTERN_FRONTEND}, profile);
  profile.set_tolerates_unknowns(false);
  profile.set_needs_every_check(true);
}

void Acceptance(const v1::FabricSpec& spec, v1::Profile& profile) {
  WholeFabric(spec, profile);
  AddGpuStage(spec, v1::Stage::GPU_HOSTS_READY, {v1::PROBE_WRITE_BW}, profile);
}

void Gpus(const v1::FabricSpec& spec, v1::Profile& profile) {
  AddStages(spec, {v1::PATTERN_HOST_COPY, v1::PATTERN_NVLINK, v1::PATTERN_NCCL}, profile);
}

void Handover(const v1::FabricSpec& spec, v1::Profile& profile) {
  WholeFabric(spec, profile);
  AddGpuStage(spec, v1::Stage::GPU_HOSTS_EQUIPPED, {v1::PROBE_WRITE_BW, v1::PROBE_READ_BW},
              profile);
  AddStages(spec, {v1::PATTERN_SOAK}, profile);
  Gpus(spec, profile);
  if (!spec.storage().empty()) AddStages(spec, {v1::PATTERN_STORAGE}, profile);
  profile.set_fails_intermittent(true);
  profile.set_needs_firmware(true);
}

// A week of nights goes through the whole matrix.
void Nightly(const v1::FabricSpec& spec, v1::Profile& profile) {
  Quick(spec, profile);
  v1::Stage& stage = *profile.add_stages() = DefaultStage(spec, v1::PATTERN_PER_RAIL);
  stage.set_most_rounds(std::max(1, (spec.hosts_size() + 5) / 7));
}

void AllPairs(const v1::FabricSpec& spec, v1::Profile& profile) {
  Quick(spec, profile);
  AddStages(spec, {v1::PATTERN_ALL_PAIRS}, profile);
}

template <v1::Pattern kPattern>
void Only(const v1::FabricSpec& spec, v1::Profile& profile) {
  AddStages(spec, {kPattern}, profile);
}

// In the order of kBuiltInProfileNames.
constexpr void (*kBuiltInProfiles[])(const v1::FabricSpec&, v1::Profile&) = {
    Quick,
    Acceptance,
    Handover,
    Nightly,
    AllPairs,
    Only<v1::PATTERN_SOAK>,
    Only<v1::PATTERN_FAILOVER>,
    Gpus,
    Only<v1::PATTERN_STORAGE>,
    Only<v1::PATTERN_LINE_RATE>};
static_assert(std::size(kBuiltInProfiles) == kBuiltInProfileNames.size());

v1::Profile BuiltInProfile(const v1::FabricSpec& spec, size_t index) {
  v1::Profile profile;
  profile.set_name(kBuiltInProfileNames[index]);
  profile.set_tolerates_unknowns(true);
  kBuiltInProfiles[index](spec, profile);
  return profile;
}

}  // namespace

absl::StatusOr<v1::Profile> FindProfile(const v1::FabricSpec& spec, const std::string& name) {
  for (const v1::Profile& profile : spec.profiles()) {
    if (profile.name() == name) return profile;
  }
  for (size_t i = 0; i < kBuiltInProfileNames.size(); ++i) {
    if (kBuiltInProfileNames[i] == name) return BuiltInProfile(spec, i);
  }
  const std::vector<std::string> names = ProfileNames(spec);
  return absl::InvalidArgumentError(absl::StrCat("there is no profile '", Printable(name),
                                                 "' (there are ", absl::StrJoin(names, ", "), ")",
                                                 DidYouMean(name, names)));
}

std::vector<std::string> ProfileNames(const v1::FabricSpec& spec) {
  std::vector<std::string> names(kBuiltInProfileNames.begin(), kBuiltInProfileNames.end());
  for (const v1::Profile& profile : spec.profiles()) {
    if (std::ranges::find(names, profile.name()) == names.end()) names.push_back(profile.name());
  }
  return names;
}

bool MeanTheSame(const google::protobuf::Message& stored, const google::protobuf::Message& now) {
  using google::protobuf::FieldDescriptor;
  std::vector<const FieldDescriptor*> fields;
  stored.GetReflection()->ListFields(stored, &fields);
  for (int i = 0; i < stored.GetDescriptor()->field_count(); ++i) {
    const FieldDescriptor* field = stored.GetDescriptor()->field(i);
    if ((field->type() == FieldDescriptor::TYPE_BOOL || field->has_presence()) &&
        std::ranges::count(fields, field) == 0)
      fields.push_back(field);
  }
  return google::protobuf::util::MessageDifferencer().CompareWithFields(stored, now, fields,
                                                                        fields);
}

// A retest keeps the lengths and the slice of the run before, whatever today's would be.
bool MeasureAlike(const v1::Profile& stored, const v1::Profile& now) {
  const auto alike = [](const v1::Stage& a, const v1::Stage& b) {
    return a.pattern() == b.pattern() && ProbesOf(a) == ProbesOf(b) &&
           a.interval_us() == b.interval_us() && a.group_size() == b.group_size() &&
           a.senders() == b.senders() && a.gpu_hosts() == b.gpu_hosts() &&
           std::ranges::equal(a.storage(), b.storage(),
                              google::protobuf::util::MessageDifferencer::Equals) &&
           MeanTheSame(a.probe(), b.probe()) && MeanTheSame(a.limits(), b.limits());
  };
  return std::ranges::equal(stored.stages(), now.stages(), alike);
}

}  // namespace railcheck
