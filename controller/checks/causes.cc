#include "controller/checks/causes.h"

#include <algorithm>
#include <iterator>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/host_list.h"
#include "common/text.h"
#include "controller/diagnosis/faults.h"
#include "controller/topology/part_names.h"

namespace railcheck {
namespace {

constexpr size_t kMostCauseLines = 8;
// More hosts than this with the same words about their hardware have a common cause.
constexpr size_t kSeparateHosts = 8;

// A finding, with the check and the defect that it was made from while it may still share one.
struct Draft {
  Finding finding;
  const Check* check = nullptr;
  Observation defect;
  bool absorbed = false;
};

std::vector<PortId> PortsOf(const Fabric& fabric, const std::vector<Part>& parts) {
  std::set<PortId> ports;
  for (const Part& part : parts) {
    if (part.kind == Part::Kind::kPort) ports.insert(part.index);
    if (part.kind != Part::Kind::kHost && part.kind != Part::Kind::kRail) continue;
    for (const Part& member : MembersOf(fabric, part)) ports.insert(member.index);
  }
  return {ports.begin(), ports.end()};
}

// The ports that it decides, and the uplinks that it names.
std::vector<Part> CablesIn(const Finding& finding) {
  std::vector<Part> cables;
  cables.reserve(finding.ports.size());
  for (const PortId port : finding.ports) cables.push_back(Part::Port(port));
  std::copy_if(finding.suspects.begin(), finding.suspects.end(), std::back_inserter(cables),
               [](const Part& part) { return part.kind == Part::Kind::kUplink; });
  return cables;
}

// A host stands for all of its ports, and so does a rail.
std::vector<Part> Condensed(const Fabric& fabric, const std::vector<Part>& parts) {
  std::set<Part> left(parts.begin(), parts.end());
  std::set<Part> wholes;
  for (const Part& part : parts) {
    if (part.kind == Part::Kind::kPort)
      wholes.insert(
          {Part::Host(fabric.port(part.index).host), Part::Rail(fabric.port(part.index).rail)});
  }
  for (const Part& whole : wholes) {
    const std::vector<Part> members = MembersOf(fabric, whole);
    const size_t fewest = whole.kind == Part::Kind::kHost ? 2 : kSeparateHosts;
    if (members.size() < fewest ||
        !std::ranges::all_of(members, [&](const Part& member) { return left.contains(member); }))
      continue;
    for (const Part& member : members) left.erase(member);
    left.insert(whole);
  }
  return {left.begin(), left.end()};
}

std::string Names(const Fabric& fabric, const std::vector<Part>& parts) {
  constexpr size_t kNamed = 4;
  std::vector<std::string> hosts;
  std::vector<std::string> names;
  for (const Part& part : parts) {
    if (part.kind == Part::Kind::kHost) {
      hosts.push_back(fabric.host(part.index).name);
    } else {
      names.push_back(PartPhrase(fabric, part));
    }
  }
  if (!hosts.empty()) names.insert(names.begin(), CompressHostList(hosts));
  if (names.size() > kNamed) {
    names[kNamed - 1] = absl::StrCat(Thousands(names.size() - kNamed + 1), " more");
    names.resize(kNamed);
  }
  if (names.size() == 1) return names[0];
  return absl::StrCat(absl::StrJoin(names.begin(), names.end() - 1, ", "), " and ", names.back());
}

void NoteCheck(const std::string& check, Finding& finding) {
  if (std::ranges::count(finding.checks, check) == 0) finding.checks.push_back(check);
}

Finding FindingOf(const Fabric& fabric, const Check& check, const Observation& defect) {
  Finding finding{.fails = defect.fails,
                  .kind = check.kind,
                  .suspects = defect.parts,
                  .summary = absl::StrCat(Names(fabric, defect.parts), ": ", defect.problem),
                  .evidence = defect.evidence,
                  .action = defect.action,
                  .end = defect.end,
                  .ports = PortsOf(fabric, defect.parts),
                  .checks = {check.name}};
  if (defect.fails) finding.measures = defect.measures;
  if (finding.kind == kSharedPcieFinding) finding.ports.clear();
  if (defect.parts.size() == 1 && defect.parts[0].kind != Part::Kind::kRail) {
    finding.evidence.insert(
        finding.evidence.begin(),
        absl::StrCat(defect.parts[0].kind <= Part::Kind::kUplink ? "cable: " : "at: ",
                     PartPlace(fabric, defect.parts[0])));
  }
  return finding;
}

bool IsOnAnotherMember(const Part& cause, const std::vector<Part>& suspects) {
  return cause.member != kNone && std::ranges::all_of(suspects, [&](const Part& part) {
           return part.member != kNone && part != cause;
         });
}

// Applies one check's defects to the findings so far.
class Joiner {
 public:
  Joiner(const Fabric& fabric, const CheckResult& result) : fabric_(fabric), check_(*result.check) {
    for (const Observation& defect : result.defects) {
      causes_.push_back({FindingOf(fabric, check_, defect), &check_, defect});
      for (const Part& cable : CablesIn(causes_.back().finding))
        cause_of_cable_.emplace(cable, causes_.size() - 1);
    }
  }

  void Explain(Draft& symptom) {
    const Finding& finding = symptom.finding;
    if (symptom.absorbed || std::ranges::count(check_.explains, finding.kind) == 0) return;
    std::set<size_t> causes;
    size_t explained = 0;
    const std::vector<Part> cables = CablesIn(finding);
    for (const Part& cable : cables) {
      bool has_cause = false;
      for (auto [at, end] = cause_of_cable_.equal_range(cable); at != end; ++at) {
        if (IsOnAnotherMember(causes_[at->second].defect.parts[0], finding.suspects)) continue;
        causes.insert(at->second);
        has_cause = true;
      }
      explained += has_cause ? 1 : 0;
    }
    if (causes.empty()) return;
    Draft& first = causes_[*causes.begin()];
    if (explained == cables.size()) {
      if (causes.size() == 1 &&
          (CablesIn(first.finding).size() > explained || first.defect.parts.size() > 1) &&
          finding.fails)
        return Absorb(symptom, first);
      return Join(causes, symptom);
    }
    // Of ports that the probes could not tell apart, the one with a failing cause is it.
    const bool in_doubt = finding.checks.empty() && finding.suspects.size() == cables.size() &&
                          std::ranges::all_of(finding.suspects, [](const Part& part) {
                            return part.kind <= Part::Kind::kUplink;
                          });
    if (!in_doubt || causes.size() > 1 || !first.finding.fails) return;
    Absorb(symptom, first);
    first.finding.kind = finding.kind;
  }

  std::vector<Draft> TakeCauses() && { return std::move(causes_); }

 private:
  // The cause is wider or more exact than the symptom, and so takes the lead.
  static void Absorb(Draft& symptom, Draft& cause) {
    symptom.absorbed = true;
    cause.absorbed = false;
    cause.check = nullptr;
    Finding& finding = cause.finding;
    finding.fails = true;
    finding.evidence.push_back(symptom.finding.summary);
    KeepWorst(symptom.finding.measures, finding.measures);
    for (const std::string& check : symptom.finding.checks) NoteCheck(check, finding);
  }

  void Join(const std::set<size_t>& causes, Draft& symptom) {
    Finding& finding = symptom.finding;
    const Observation& first = causes_[*causes.begin()].defect;
    const std::string words = absl::StrCat(
        "; ",
        causes.size() == 1 ? "" : absl::StrCat("at ", Names(fabric_, first.parts), ", for one, "),
        first.problem);
    finding.summary += words;
    if (causes.size() == 1 && !first.end.empty()) finding.end = first.end;
    finding.action = first.fails || !finding.fails
                         ? first.action
                         : absl::StrCat(first.action, " If that is not it: ", finding.action);
    finding.evidence.insert(finding.evidence.end(), first.evidence.begin(), first.evidence.end());
    if (causes.size() == 1 && first.parts[0].member != kNone) finding.suspects = first.parts;
    if (first.fails && !std::exchange(finding.fails, true)) finding.kind = check_.kind;
    NoteCheck(check_.name, finding);
    size_t lines = 0;
    for (const size_t index : causes) {
      Draft& cause = causes_[index];
      cause.absorbed = cause.check != nullptr;
      finding.fails |= cause.finding.fails;
      KeepWorst(cause.finding.measures, finding.measures);
      if (causes.size() > 1 && ++lines <= kMostCauseLines)
        finding.evidence.push_back(cause.finding.summary);
    }
    symptom.defect.problem += words;
    symptom.defect.action = finding.action;
    symptom.defect.fails = finding.fails;
  }

  const Fabric& fabric_;
  const Check& check_;
  std::vector<Draft> causes_;
  std::multimap<Part, size_t> cause_of_cable_;  // Each member of a bond may have one.
};

Finding Together(const Fabric& fabric, const std::vector<Draft*>& alike) {
  const Observation& first = alike.front()->defect;
  std::vector<Part> parts;
  std::vector<std::string> evidence;
  bool same_action = true;
  for (const Draft* draft : alike) {
    const Observation& defect = draft->defect;
    parts.insert(parts.end(), defect.parts.begin(), defect.parts.end());
    same_action &= defect.action == first.action;
    if (evidence.size() < kMostCauseLines && !defect.evidence.empty())
      evidence.push_back(
          absl::StrCat(Names(fabric, defect.parts), ": ", absl::StrJoin(defect.evidence, "; ")));
  }
  Finding finding =
      FindingOf(fabric, *alike.front()->check,
                {Condensed(fabric, parts), first.problem,
                 same_action ? first.action
                             : absl::StrCat("For ", Names(fabric, first.parts),
                                            ", and likewise for the others: ", first.action),
                 evidence, first.fails});
  finding.kind = alike.front()->finding.kind;
  finding.checks = alike.front()->finding.checks;
  for (const Draft* draft : alike) KeepWorst(draft->finding.measures, finding.measures);
  return finding;
}

bool BelongTogether(const Fabric& fabric, const std::vector<Draft*>& alike) {
  if (alike.front()->check->nature == Check::kSetting) return alike.size() > 1;
  std::set<HostId> hosts;
  for (const Draft* draft : alike) {
    if (draft->defect.parts.size() > 1) return false;
    for (const PortId port : draft->finding.ports) hosts.insert(fabric.port(port).host);
  }
  return hosts.size() > kSeparateHosts;
}

}  // namespace

void AddDefects(const Fabric& fabric, const std::vector<CheckResult>& results,
                std::vector<Finding>& findings) {
  std::vector<Draft> drafts;
  for (Finding& finding : std::exchange(findings, {})) drafts.push_back({std::move(finding)});
  for (const CheckResult& result : results) {
    Joiner joiner(fabric, result);
    for (Draft& draft : drafts) joiner.Explain(draft);
    for (Draft& cause : std::move(joiner).TakeCauses()) drafts.push_back(std::move(cause));
  }
  std::map<std::tuple<std::string, std::string, bool>, std::vector<Draft*>> groups;
  for (Draft& draft : drafts) {
    if (draft.absorbed) continue;
    if (draft.check == nullptr) {
      findings.push_back(std::move(draft.finding));
    } else {
      groups[{draft.check->name, draft.defect.problem, draft.finding.fails}].push_back(&draft);
    }
  }
  for (const auto& [key, alike] : groups) {
    if (BelongTogether(fabric, alike)) {
      findings.push_back(Together(fabric, alike));
    } else {
      for (Draft* draft : alike) findings.push_back(std::move(draft->finding));
    }
  }
}

std::optional<Finding> WithoutPorts(const Fabric& fabric, Finding finding,
                                    const std::set<PortId>& ports) {
  const std::string names = Names(fabric, finding.suspects);
  if (finding.checks.empty() || !finding.summary.starts_with(names + ": ") ||
      std::ranges::any_of(finding.suspects, [](const Part& part) { return part.member != kNone; }))
    return std::nullopt;
  std::vector<Part> left;
  for (const PortId port : PortsOf(fabric, finding.suspects)) {
    if (!ports.contains(port)) left.push_back(Part::Port(port));
  }
  if (left.empty()) return std::nullopt;
  finding.suspects = Condensed(fabric, left);
  finding.summary.replace(0, names.size(), Names(fabric, finding.suspects));
  return finding;
}

}  // namespace railcheck
