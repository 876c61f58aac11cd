#include "tests/campaign/month_oracle.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/timestamp.h"
#include "controller/topology/part_names.h"
#include "tests/support/cluster.h"

namespace railcheck {

namespace {

constexpr absl::Duration kListingDelay = absl::Seconds(3);  // `busy_command` runs every 2 s.

}  // namespace

// No controller can foresee a job that starts during a run. It has until the next listing, or, if
// the scheduler does not know the job, one turn: a simulated agent tells with the turn's report.
void MonthOracle::OnOrder(HostId host, const v1::ControllerMessage& order, absl::Time now) {
  if (order.run() != 0) run_ = EpochAndRun(order.epoch(), order.run());
  if (!StartsProbes(order)) return;
  const auto found = jobs_.find(host);
  if (found == jobs_.end()) {
    loads_beside_jobs_ += jobs_.empty() ? 0 : 1;
    return;
  }
  Job& job = found->second;
  ++job.loads;
  if (job.during == run_ && (job.is_listed ? now < job.began + kListingDelay : job.loads == 1))
    return;
  Complain(now, absl::StrCat("run ", order.run(), " loads ", fabric_.host(host).name,
                             ", which has had a job for ", absl::FormatDuration(now - job.began)));
}

bool MonthOracle::IsBroken(PortId port) const {
  return faults_.contains(Part::Port(port)) ||
         faults_.contains(Part::Switch(fabric_.port(port).leaf));
}

void MonthOracle::OnDrain(HostId host, absl::Time now) {
  if (std::ranges::none_of(fabric_.host(host).ports, [&](PortId port) { return IsBroken(port); }))
    Complain(now, absl::StrCat(fabric_.host(host).name, " is drained, and its ports all work"));
}

bool MonthOracle::IsReported(const Part& part, const v1::OpenFindings& open) const {
  const auto is_named = [&](const Part& wanted) {
    const std::string name = PartName(fabric_, wanted);
    return std::ranges::any_of(open.findings(), [&](const v1::OpenFinding& entry) {
      return entry.part() == name && entry.finding().severity() == "fail";
    });
  };
  if (is_named(part)) return true;
  return part.kind == Part::Kind::kSwitch &&
         std::ranges::all_of(fabric_.node(part.index).ports,
                             [&](PortId port) { return is_named(Part::Port(port)); });
}

void MonthOracle::Compare(const v1::OpenFindings& open, absl::Time now) {
  std::set<std::string> bad;
  for (const Part& part : faults_) {
    const std::string name = PartName(fabric_, part);
    if (!IsReported(part, open)) Complain(now, absl::StrCat(name, " is faulty, and not reported"));
    bad.insert(name);
    if (part.kind != Part::Kind::kSwitch) continue;
    for (const Part& cable : CablesOf(fabric_, {part}).Parts())
      bad.insert(PartName(fabric_, cable));
  }
  const auto is_bad = [&](const std::string& name) { return bad.contains(name); };
  for (const v1::OpenFinding& entry : open.findings()) {
    const v1::ReportFinding& finding = entry.finding();
    if (finding.severity() == "fail" && std::ranges::none_of(finding.suspects(), is_bad))
      Complain(now, absl::StrCat(entry.part(), " works, and has had a failure since ",
                                 entry.since(), ": ", finding.summary()));
  }
}

void MonthOracle::Complain(absl::Time now, const std::string& problem) {
  problems_.push_back(absl::StrCat(Timestamp(now), ": ", problem));
}

}  // namespace railcheck
