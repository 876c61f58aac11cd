#ifndef RAILCHECK_CONTROLLER_CHECKS_AUDIT_H_
#define RAILCHECK_CONTROLLER_CHECKS_AUDIT_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "controller/checks/causes.h"
#include "controller/model/skipped_checks.h"
#include "controller/topology/scope.h"
#include "railcheck/v1/store.pb.h"

namespace railcheck {

// Applies every check to what the hosts say about themselves.
class Audit {
 public:
  struct Outcome {
    std::vector<CheckResult> results;
    std::vector<v1::CheckSummary> summaries;
    std::vector<std::string> unknowns;  // What could not be checked, why, and what to do.
    std::vector<std::string> notes;
    std::map<PortId, Rises> rises;
    std::set<PortId> to_reload;             // Their errors are few enough to be chance.
    std::map<PortId, double> stray_blocks;  // Uncorrected ones that are no fault.
    int failures = 0;
    std::set<Part> partners_failing_qos;  // In a run on parts, whose findings leave them out.
  };

  // The references must outlive this. In a `disturbed` run the operator takes links away on
  // purpose.
  Audit(const Fabric& fabric, const Scope& scope, const PortTable& figures, uint32_t path_mtu,
        bool disturbed = false)
      : fabric_(fabric),
        scope_(scope),
        figures_(figures),
        path_mtu_(path_mtu),
        disturbed_(disturbed) {}

  // For a run that opens no port. It then only keeps the surveys.
  void CheckNothing() { checks_ = false; }
  // They must outlive this, and be whole before NoteReread.
  void NoteSwitches(const SwitchReadings& switches) { switches_ = &switches; }
  void NoteLldpNeighbors(std::vector<LldpNeighbor> neighbors);
  // A host's first survey stands: counters are measured from it.
  void NoteSurvey(HostId host, v1::Surveyed survey);
  void NoteReread(v1::Reread reread);
  void NoteCnps(const CnpBehaviours& cnps);
  void NoteReloads(LinkReloads reloads);

  const CnpBehaviours& cnps() const { return cnps_; }
  // Null if the host has not answered one.
  const v1::Surveyed* SurveyOf(HostId host) const {
    return before_.contains(host) ? &before_.at(host) : nullptr;
  }

  // As of the latest facts, with the probes' figures as they were when it was first asked for.
  const Outcome& outcome() const;
  // What the same facts come to under the `expect` and `qos` of another fabric file.
  Outcome OutcomeUnder(const v1::FabricSpec& other) const;
  // Keeps the outcome, and frees the rereads. Nothing may be noted, nor OutcomeUnder asked, after
  // it.
  void Close();

 private:
  bool IsSubject(const Part& part) const;
  Outcome Run(const Fabric& fabric) const;

  const Fabric& fabric_;
  const Scope& scope_;
  const PortTable& figures_;
  const uint32_t path_mtu_;
  const bool disturbed_;
  bool checks_ = true;
  const SwitchReadings* switches_ = nullptr;
  std::vector<LldpNeighbor> neighbors_;
  std::map<HostId, v1::Surveyed> before_;
  v1::Reread after_;
  CnpBehaviours cnps_;
  LinkReloads reloads_;
  mutable std::optional<Outcome> outcome_;
};

// Symptoms come before their causes.
const std::vector<Check>& AllChecks();

// Whether the check judges what happened during a run, so that it says nothing of an idle port.
bool NeedsLoad(absl::string_view check);

// Those that need only one host's facts, and that no traffic or congestion can fail. Less those in
// `skip_checks`, and with symptoms before their causes.
std::vector<const Check*> ChecksBesideJobs(const v1::FabricSpec& spec);

// What hosts say reaches terminals and reports.
void MakePrintable(Observation& defect);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CHECKS_AUDIT_H_
