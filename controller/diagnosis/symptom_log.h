#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_SYMPTOM_LOG_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_SYMPTOM_LOG_H_

#include <map>
#include <tuple>
#include <vector>

#include "controller/diagnosis/faults.h"
#include "controller/model/finding.h"
#include "controller/model/observation.h"
#include "controller/paths/path_cache.h"

namespace railcheck {

// The bad results that no retest brings back. It sees every observation of every stage: wrong bytes
// fail once, loss fails when it adds up, and the rest is transient.
class SymptomLog {
 public:
  struct StageLoss {
    int64_t packets = 0;
    bool is_fault = false;
  };
  struct Outcome {
    std::vector<Finding> findings;
    std::map<int, StageLoss> losses;  // By stage.
  };

  // The references must outlive this.
  SymptomLog(const Fabric& fabric, const PathCache& paths)
      : fabric_(fabric), paths_(paths), carried_(fabric.link_count()) {}

  // Of one round. It keeps gaps, wrong bytes and failed requests, which no congestion may cause.
  void Fold(int stage, const std::vector<Observation>& observations);
  // For a milder result, whose pair has passed its retest.
  void AddTransient(const Observation& observation);
  static bool KeepsByItself(const Grade& grade) {
    return grade.gaps > 0 || grade.symptom == Symptom::kCorrupt || grade.symptom == Symptom::kError;
  }

  // In probes that lost none.
  double LossFreePackets(LinkId link) const { return carried_[link].packets; }

  // What `known` does not account for. With `strict`, transients fail, but for a low rate or a high
  // latency, which a busy host gives now and then. `stray_blocks` are the uncorrected blocks of
  // good ports, each of which accounts for a few packets on their way in.
  Outcome Conclude(const std::vector<Finding>& known, bool strict,
                   const std::map<PortId, double>& stray_blocks = {}) const;

 private:
  // The results of one stage, path and symptom.
  struct Entry {
    Observation example;
    int stage = kNone;
    bool own_counters = true;  // No other flow can have caused the gaps that its ports counted.
    int probes = 0;
    double packets = 0;
    double lost = 0;
    double distinct_losses = 0;  // Without those that another flow into its port has told of.
  };
  struct Carried {
    double packets = 0;
    int probes = 0;
  };
  using Entries = std::vector<Entry>;

  void Add(int stage, const Observation& observation, bool own_counters, double distinct_losses);
  static void DropLossesToBlocks(PortId port, double blocks, Entries& losses);
  std::vector<Finding> LossFindings(const Entries& entries, bool only_known_paths) const;
  Finding CorruptionFinding(const Entries& entries) const;
  Finding TransientFinding(const Entries& entries, bool strict) const;

  const Fabric& fabric_;
  const PathCache& paths_;
  std::vector<Carried> carried_;  // By link.
  std::map<std::tuple<Symptom, int, PortId, PortId, uint32_t, v1::Probe>, Entry> entries_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_SYMPTOM_LOG_H_
