#include "controller/exec/assignment.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/civil_time.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "controller/model/measures.h"
#include "controller/model/pattern.h"
#include "controller/stages/patterns.h"
#include "controller/stages/profiles.h"
#include "controller/topology/part_names.h"

namespace railcheck {
namespace {

// "gpu001/0", or with the port's device in place of its rail.
absl::StatusOr<PortId> ResolvePort(const Fabric& fabric, const std::string& written) {
  const std::pair<std::string, std::string> halves =
      absl::StrSplit(absl::StripPrefix(written, "port:"), absl::MaxSplits('/', 1));
  if (halves.second.empty())
    return absl::InvalidArgumentError(
        absl::StrCat(Quoted(written), " is not a port; write HOST/RAIL, as gpu001/0"));
  const HostId host = fabric.MatchHost(halves.first);
  if (host == kNone) return NoSuchHost(fabric, halves.first);
  const std::string& name = fabric.host(host).name;
  if (fabric.IsExcluded(host))
    return absl::InvalidArgumentError(
        absl::StrCat(name, " is excluded; take it out of `exclude` in the fabric file"));
  std::string rails;
  for (const PortId port : fabric.host(host).ports) {
    const std::string rail = absl::StrCat(fabric.port(port).rail);
    if (halves.second == rail || halves.second == fabric.port(port).selector) return port;
    absl::StrAppend(&rails, rails.empty() ? "" : ", ", rail);
  }
  return absl::InvalidArgumentError(
      absl::StrCat(name, " has no rail ", Quoted(halves.second), "; it has ", rails));
}

absl::StatusOr<Assignment> ResolveProbe(const Fabric& fabric, const v1::RunRequest& request) {
  ASSIGN_OR_RETURN(const PortId src, ResolvePort(fabric, request.probe_src()));
  ASSIGN_OR_RETURN(const PortId dst, ResolvePort(fabric, request.probe_dst()));
  if (fabric.port(src).host == fabric.port(dst).host)
    return absl::InvalidArgumentError(
        "both ports are on one host, where packets may skip the cable; name two hosts");
  if (!fabric.CanReach(src, dst)) {
    return absl::InvalidArgumentError(
        absl::StrCat(PortName(fabric, src), " is not meant to reach ", PortName(fabric, dst),
                     "; see `planes`, `tenants` and the cabling in the fabric file"));
  }
  Assignment assignment{.scope = Scope::OfPair(fabric, src, dst)};
  assignment.profile.set_name("probe");
  assignment.profile.set_tolerates_unknowns(true);
  v1::Stage& stage = *assignment.profile.add_stages() =
      DefaultStage(fabric.spec(), v1::PATTERN_PROBE);
  stage.add_pair(src);
  stage.add_pair(dst);
  return assignment;
}

absl::StatusOr<Scope> ResolveScope(const Fabric& fabric, const v1::RunRequest& request) {
  if (request.parts().empty()) return Scope::Select(fabric, request.hosts(), request.rails());
  if (!request.hosts().empty() || !request.rails().empty() || request.epilog())
    return absl::InvalidArgumentError(
        "--parts takes the place of --hosts and --rails; name those in it, as gpu[017-020],rail:3");
  return Scope::OfParts(fabric, request.parts());
}

absl::Status CheckLength(double seconds) {
  if (!std::isfinite(seconds) || absl::Seconds(seconds) < kShortestLength ||
      absl::Seconds(seconds) > kLongestLength) {
    return absl::InvalidArgumentError("--duration: give from 1s to 720h");
  }
  return absl::OkStatus();
}

absl::Status AddWaivers(const Fabric& fabric, const v1::WaiverList& list, v1::Profile& profile) {
  for (const v1::Waiver& given : list.waivers()) {
    absl::CivilDay day;
    if (!FindPart(fabric, given.part()) && !IsLearnedName(given.part())) {
      return absl::InvalidArgumentError(
          absl::StrCat("--waivers: the fabric has no part ", Quoted(given.part()),
                       "; write it as the finding does, such as port:gpu017/3 or host:gpu017"));
    }
    if (!absl::ParseCivilTime(given.expires(), &day) || given.reason().empty())
      return absl::InvalidArgumentError("a waiver needs a reason, and a date such as 2027-01-31");
    v1::Waiver& waiver = *profile.add_waivers();
    waiver.set_part(Printable(given.part()));
    waiver.set_kind(Printable(given.kind()));
    waiver.set_reason(Printable(given.reason()));
    waiver.set_expires(absl::FormatCivilTime(day));
    const Measures figures = MeasuresIn(given.at_worst());
    if (!std::ranges::all_of(figures, [](const auto& one) { return std::isfinite(one.second); }))
      return absl::InvalidArgumentError("a waiver's `at_worst` needs numbers, as rate_share: 0.9");
    WriteMeasures(figures, *waiver.mutable_at_worst());
  }
  return absl::OkStatus();
}

absl::Status SetLength(double seconds, v1::Profile& profile) {
  bool applies = false;
  for (v1::Stage& stage : *profile.mutable_stages()) {
    if (!IsLong(stage.pattern())) continue;
    stage.set_length_us(seconds * 1e6);
    applies = true;
  }
  return applies ? absl::OkStatus()
                 : absl::InvalidArgumentError(absl::StrCat(
                       "--duration is the length of a soak or a failover, and ", profile.name(),
                       " has neither; leave it out, or set `probe.duration` in the fabric file"));
}

}  // namespace

absl::StatusOr<Assignment> ResolveRequest(const Fabric& fabric, const v1::RunRequest& request) {
  if (!request.probe_src().empty() || !request.probe_dst().empty())
    return ResolveProbe(fabric, request);
  ASSIGN_OR_RETURN(v1::Profile profile, FindProfile(fabric.spec(), request.profile()));
  ASSIGN_OR_RETURN(Scope scope, ResolveScope(fabric, request));
  if (request.has_duration_seconds()) {
    RETURN_IF_ERROR(CheckLength(request.duration_seconds()));
    // In a retest it is the length of the soak that is added for the repairs.
    if (request.retest_of().empty())
      RETURN_IF_ERROR(SetLength(request.duration_seconds(), profile));
  }
  RETURN_IF_ERROR(AddWaivers(fabric, request.waivers(), profile));
  return Assignment{std::move(profile), std::move(scope)};
}

absl::Status CheckRunnable(const v1::FabricSpec& spec, const v1::Profile& profile) {
  if (!NeedsRails(profile) && spec.storage().empty())
    return absl::InvalidArgumentError(absl::StrCat(
        profile.name(),
        " needs folders to test: add `storage: [{path: /mnt/data}]` to the fabric file"));
  if (!profile.needs_firmware() || !spec.expect().firmware().empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(profile.name(),
                   " needs the agreed firmware: add `expect: {firmware: VERSION}` to the fabric "
                   "file. `railcheck-agent inspect` shows what a host runs"));
}

}  // namespace railcheck
