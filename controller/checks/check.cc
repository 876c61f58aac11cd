#include "controller/checks/check.h"

#include <algorithm>

namespace railcheck {

void Sheet::Pass(const Part& part) { passed_ += is_subject_(part) ? 1 : 0; }

void Sheet::NotApplicable(const Part& part) { not_applicable_ += is_subject_(part) ? 1 : 0; }

void Sheet::FailedElsewhere(const Part& part) { failed_ += is_subject_(part) ? 1 : 0; }

void Sheet::Fail(Observation defect) {
  const int subjects = std::ranges::count_if(defect.parts, is_subject_);
  if (subjects == 0) return;
  (defect.fails ? failed_ : warned_) += subjects;
  defects_.push_back(std::move(defect));
}

void Sheet::Warn(Observation defect) {
  defect.fails = false;
  Fail(std::move(defect));
}

void Sheet::Unknown(const Part& part, const std::string& reason, const std::string& privilege) {
  if (is_subject_(part)) obstacles_[{reason, privilege}].insert(part);
}

void Sheet::CannotShow(const Part& part, const std::string& reason) {
  if (!is_subject_(part)) return;
  beyond_hardware_[reason].insert(part);
  unseen_.insert(part);
}

void Sheet::SettledByBehaviour(const Part& part, const std::string& reason) {
  if (is_subject_(part)) beyond_hardware_[reason].insert(part);
}

void Sheet::Unread(const Part& part, const v1::Unknown& unknown) {
  if (unknown.by_design()) return CannotShow(part, unknown.reason());
  Unknown(part, unknown.reason(), unknown.privilege());
}

void Sheet::AskForReload(const Part& part) {
  if (is_subject_(part)) to_reload_.insert(part.index);
}

void Sheet::Missing(const Part& part, const Unknowns& unknowns,
                    std::initializer_list<const char*> facts) {
  if (!NoteIfUnread(part, unknowns, facts)) NotApplicable(part);
}

bool Sheet::NoteIfUnread(const Part& part, const Unknowns& unknowns,
                         std::initializer_list<const char*> facts) {
  const v1::Unknown* unknown = FindUnknown(unknowns, facts);
  if (unknown != nullptr) Unread(part, *unknown);
  return unknown != nullptr;
}

void Sheet::NoteIfNoWires(const PortView& port) {
  if (port.facts->wires().empty()) Missing(port.part(), port.facts->unknowns(), {"wires"});
}

void Sheet::MissingGpuPath(const PortView& port) {
  if (NoteIfUnread(port.part(), port.host->unknowns(), {"gpus"})) return;
  if (port.host->gpus().empty()) return NotApplicable(port.part());
  Missing(port.part(), port.facts->unknowns(), {"pcie"});
}

void Sheet::NotReread(const Part& part) { Unknown(part, "nothing was read at the end of the run"); }

void Sheet::WasReset(const Part& part) { Unknown(part, "the counters were reset during the run"); }

void Sheet::NoLike(const Part& part) {
  Unknown(part, "the model of the server or NIC is unknown, so it has no like to be compared with");
}

v1::CheckSummary Sheet::Summary(const std::string& name) const {
  v1::CheckSummary summary;
  summary.set_check(name);
  summary.set_passed(passed_);
  summary.set_warned(warned_);
  summary.set_failed(failed_);
  summary.set_not_applicable(not_applicable_);
  for (const auto& [obstacle, parts] : obstacles_)
    summary.set_unknown(summary.unknown() + parts.size());
  for (const auto& [reason, parts] : beyond_hardware_)
    summary.set_beyond_hardware(summary.beyond_hardware() + parts.size());
  summary.set_status("not_applicable");
  if (passed_ > 0) summary.set_status("pass");
  if (summary.beyond_hardware() > 0) summary.set_status("beyond_hardware");
  if (warned_ > 0) summary.set_status("warn");
  if (summary.unknown() > 0) summary.set_status("unknown");
  if (failed_ > 0) summary.set_status("fail");
  return summary;
}

const v1::Unknown* FindUnknown(const Unknowns& unknowns, std::initializer_list<const char*> facts) {
  const v1::Unknown* by_design = nullptr;
  for (const v1::Unknown& unknown : unknowns) {
    if (std::ranges::find(facts, unknown.fact()) == facts.end()) continue;
    if (!unknown.by_design()) return &unknown;
    if (by_design == nullptr) by_design = &unknown;
  }
  return by_design;
}

}  // namespace railcheck
