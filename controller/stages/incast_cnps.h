#ifndef RAILCHECK_CONTROLLER_STAGES_INCAST_CNPS_H_
#define RAILCHECK_CONTROLLER_STAGES_INCAST_CNPS_H_

#include <array>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "controller/checks/behaviour.h"
#include "controller/stages/workload.h"

namespace railcheck {

// Incasts of two senders, in which each port that hides its ECN setting is a target and a sender.
// A port that counts no CNP is tried again with partners that have, and fails if it twice has none.
// A target that answers no mark fails at once. One that also hides its PFC setting, and has sent
// only in incasts that lost packets, is tried again with ports of its leaf that lost none.
class CnpTest {
 public:
  // `context` must outlive this.
  explicit CnpTest(const WorkloadContext& context);

  // It is finished when no port has more to show.
  Step Next();
  void Fold(const RoundResult& result);
  void NoteReadings(const v1::Readings& readings);

  bool has_subjects() const { return !subjects_.empty() || !left_out_.empty(); }
  CnpBehaviours Behaviours() const;

 private:
  enum Role : uint8_t { kTarget, kSender };

  // Of one port in one role.
  struct Record {
    bool works = false;
    int tries = 0;        // Incasts that were made for it.
    int misses = 0;       // Those of any kind in which it counted no CNP.
    int sole_misses = 0;  // Those of them whose other ports were known to work.
    bool ignored_marks = false;
  };

  // Of one port as a sender, in incasts within its leaf.
  struct Losses {
    bool clean = false;  // One of them lost nothing.
    int tries = 0;       // Those that were made for its losses.
    int lossy = 0;
    int sole = 0;  // The lossy ones whose other ports were clean.
  };

  using Trio = std::array<PortId, 3>;  // The target, and then the senders.

  bool IgnoresMarks(PortId port) const;
  bool Needs(PortId port, Role role) const;
  int Doubt(PortId partner, Role role, bool wants_proved) const;
  PortId Partner(PortId subject, PortId reaching, Role role, bool wants_proved,
                 const std::set<PortId>& busy) const;
  std::optional<Trio> TrioFor(PortId subject, Role role, const std::set<PortId>& busy) const;
  std::optional<Trio> TrioForLosses(PortId subject, const std::set<PortId>& busy) const;
  std::optional<Trio> TrioForPartners(SwitchId leaf, const std::set<PortId>& busy) const;
  Round RoundOfTrios() const;
  void ScoreLosses(const RoundResult& result);
  void Score(const Trio& trio, const std::map<PortId, const v1::Readings::Port*>& readings);

  const WorkloadContext& context_;
  std::set<PortId> subjects_;
  std::set<PortId> left_out_;        // They would be subjects, but have a fault.
  std::map<PortId, Losses> losses_;  // Of the subjects that hide their PFC setting.
  std::vector<PortId> ports_;        // Those that count CNPs, and have no fault.
  std::map<SwitchId, std::vector<PortId>> by_leaf_;
  std::vector<std::array<Record, 2>> records_;  // By port and role.
  std::set<SwitchId> marking_leaves_;
  std::map<SwitchId, int> partner_tries_;
  std::vector<Trio> trios_;  // Of the last round, until the reading after it.
  bool freshly_read_ = false;
  int rounds_ = 0;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_INCAST_CNPS_H_
