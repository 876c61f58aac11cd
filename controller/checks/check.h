#ifndef RAILCHECK_CONTROLLER_CHECKS_CHECK_H_
#define RAILCHECK_CONTROLLER_CHECKS_CHECK_H_

#include <functional>
#include <initializer_list>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "controller/checks/inventory.h"
#include "controller/model/observation.h"
#include "railcheck/v1/report.pb.h"

namespace railcheck {

// Why a check could not be applied: the reason, and the privilege that the agent lacks, if any.
using Obstacle = std::pair<std::string, std::string>;
using Unknowns = google::protobuf::RepeatedPtrField<v1::Unknown>;

// Takes one check's result for each part. Parts outside the run are ignored.
class Sheet {
 public:
  explicit Sheet(std::function<bool(const Part&)> is_subject)
      : is_subject_(std::move(is_subject)) {}

  void Pass(const Part& part);
  void NotApplicable(const Part& part);
  void Fail(Observation defect);
  void Warn(Observation defect);
  // For a fault that the probes' own set-up reports.
  void FailedElsewhere(const Part& part);
  void Unknown(const Part& part, const std::string& reason, const std::string& privilege = "");
  // For what the hardware cannot show, and nothing else could or has to. It is no pass, and no gap.
  void CannotShow(const Part& part, const std::string& reason);
  // One of those two, as the agent says.
  void Unread(const Part& part, const v1::Unknown& unknown);
  // As CannotShow, where the part has behaved as it should. That can end an earlier fault.
  void SettledByBehaviour(const Part& part, const std::string& reason);
  // For a fact that is unset: unknown if the agent could not read it or the message that holds it,
  // both named in `facts`, and otherwise not applicable.
  void Missing(const Part& part, const Unknowns& unknowns,
               std::initializer_list<const char*> facts);
  // For a check that found no failure in what was read: unknown if any of `facts` was not read,
  // since a warning must not hide that. Returns whether it was so.
  bool NoteIfUnread(const Part& part, const Unknowns& unknowns,
                    std::initializer_list<const char*> facts);
  // For a check of each cable: does nothing if the port has any.
  void NoteIfNoWires(const PortView& port);
  // For a check of the way from the port to a GPU, where none is known: unknown if that is for
  // want of facts, and otherwise not applicable.
  void MissingGpuPath(const PortView& port);
  // For a check over the run, on a port whose facts were not read again.
  void NotReread(const Part& part);
  // The same, on one whose counters fell.
  void WasReset(const Part& part);
  // For a comparison with like hosts, on a host whose model is unknown.
  void NoLike(const Part& part);
  // For a failure that a second load of the port may take back.
  void AskForReload(const Part& part);
  // For uncorrected blocks that are no fault.
  void NoteStrayBlocks(const Part& part, double blocks) { stray_blocks_[part.index] += blocks; }
  void Note(std::string note) { notes_.push_back(std::move(note)); }

  v1::CheckSummary Summary(const std::string& name) const;
  const std::vector<Observation>& defects() const { return defects_; }
  const std::map<Obstacle, std::set<Part>>& obstacles() const { return obstacles_; }
  // By reason.
  const std::map<std::string, std::set<Part>>& beyond_hardware() const { return beyond_hardware_; }
  // Those of them of which nothing is known.
  const std::set<Part>& unseen() const { return unseen_; }
  const std::set<PortId>& to_reload() const { return to_reload_; }
  const std::map<PortId, double>& stray_blocks() const { return stray_blocks_; }
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  std::function<bool(const Part&)> is_subject_;
  int passed_ = 0;
  int warned_ = 0;
  int failed_ = 0;
  int not_applicable_ = 0;
  std::vector<Observation> defects_;
  std::map<Obstacle, std::set<Part>> obstacles_;
  std::map<std::string, std::set<Part>> beyond_hardware_;
  std::set<Part> unseen_;
  std::set<PortId> to_reload_;
  std::map<PortId, double> stray_blocks_;
  std::vector<std::string> notes_;
};

inline Observation WithMeasure(Observation defect, Quantity quantity, double figure) {
  defect.measures[quantity] = figure;
  return defect;
}

// Null if none of `facts` is among them. One that could not be read comes before one that the
// hardware cannot show.
const v1::Unknown* FindUnknown(const Unknowns& unknowns, std::initializer_list<const char*> facts);

struct Check {
  // A setting is wrong for one reason wherever it is wrong, so its parts share a finding.
  enum Nature : uint8_t { kSetting, kHardware };

  const char* name;   // As `skip_checks` writes it.
  const char* title;  // What it checks, for a reader who does not know railcheck.
  const char* kind;   // Of its findings.
  Nature nature;
  void (*run)(const Inventory&, Sheet&);
  // The kinds of finding that it can be the cause of: the probes', and earlier checks'.
  std::vector<std::string> explains;
};

// For a link that drops, whichever end tells of it.
inline constexpr char kMendFlaps[] =
    "Reseat the cable and clean its connectors; if the link still drops, replace it.";

// One file each.
std::vector<Check> LinkChecks();
std::vector<Check> CounterChecks();
std::vector<Check> SwitchChecks();
std::vector<Check> QosChecks();
std::vector<Check> PcieChecks();
std::vector<Check> GpuChecks();
std::vector<Check> OpticsChecks();
std::vector<Check> CablingChecks();
std::vector<Check> FirmwareChecks();
std::vector<Check> SystemChecks();

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CHECKS_CHECK_H_
