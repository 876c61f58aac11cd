#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_EVIDENCE_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_EVIDENCE_H_

#include <array>
#include <vector>

#include "absl/types/span.h"
#include "controller/diagnosis/grade.h"

namespace railcheck {

// Something that a link must be seen to do.
struct Need {
  v1::Probe probe = v1::PROBE_UNSPECIFIED;
  double load_bps = 0;  // The wire rate to carry; bandwidth only.
  bool duplex = false;  // While its port is loaded the other way too.
};

// For each link, what has been asked of it and what it has been seen to do. A good measurement
// clears every link that it crossed, in a shared round too: contention only makes things worse. A
// link is in doubt while something that was asked of it has not been seen.
class Evidence {
 public:
  explicit Evidence(const Fabric& fabric) : fabric_(&fabric), links_(fabric.link_count()) {}

  // Takes the flows of one turn. A link is credited with the sum of what they carried over it.
  void Credit(absl::Span<const Observation> turn);

  void Ask(LinkId link, const Need& need);

  // Rare loss can pass a probe or two unseen, so a link on a lossy path needs several clean ones.
  void SuspectLoss(LinkId link, const Grade& grade);

  // One late link among a group's delays only the probes that happen to cross it. So the group
  // passes only after `probes` on different paths in a row.
  void AskManyPaths(LinkId group, int probes);
  int LatencyProbesOwed(LinkId link) const;
  // Asks no more of the link than `need`, which is all that can be tested. It then stays unfilled.
  void Settle(LinkId link, const Need& need);

  // Drops what the link has been seen to do, as it may have gone bad since.
  void Forget(LinkId link);

  // Drops what was asked of the link.
  void Excuse(LinkId link);

  // Whether it has been seen to do that, though it may still be suspected of loss.
  bool HasSeen(LinkId link, const Need& need) const;
  bool Meets(LinkId link, const Need& need) const;
  bool InDoubt(LinkId link) const { return links_[link].asked_anything && !Unmet(link).empty(); }
  // The highest rate that was ever asked of the link and that it has not been seen to carry, or 0.
  double UnfilledRate(LinkId link) const;
  // Whether a latency probe over it has been late or lost, whichever link was to blame.
  bool EverHeldUp(LinkId link) const { return links_[link].ever_held_up; }
  bool EverCarried(LinkId link) const { return links_[link].clean_probes > 0; }

  // In the order of kProbes, and duplex last.
  absl::InlinedVector<Need, 5> Unmet(LinkId link) const;

 private:
  // A rate for each bandwidth probe, and 1 for a latency probe; then the same in duplex.
  using Table = std::array<float, 8>;
  struct Record {
    Table asked{};
    Table wanted{};  // Before any was settled.
    Table seen{};
    bool asked_anything = false;
    int clean_probes = 0;
    int clean_probes_needed = 0;
    int probes_in_order = 0;  // Of the clean ones.
    int probes_in_order_needed = 0;
    int prompt_probes = 0;
    int prompt_probes_needed = 0;
    bool ever_held_up = false;
  };

  static int Slot(const Need& need) { return ProbeIndex(need.probe) + (need.duplex ? 4 : 0); }

  void CreditLatency(const Observation& observation);

  const Fabric* fabric_;
  std::vector<Record> links_;
  std::vector<float> carried_;  // Scratch space for Credit.
};

// Seeing none where 12 are expected happens six times in a million.
inline constexpr int kExpectedLosses = 12;

// How many clean probes it takes to rule out a loss that showed `losses` times in one.
int CleanProbesToRuleOut(uint32_t losses);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_EVIDENCE_H_
