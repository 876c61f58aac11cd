#ifndef RAILCHECK_CONTROLLER_JUDGE_CASEBOOK_H_
#define RAILCHECK_CONTROLLER_JUDGE_CASEBOOK_H_

#include <map>
#include <set>
#include <vector>

#include "controller/judge/convictions.h"
#include "controller/judge/evidence.h"
#include "controller/plan/path_book.h"

namespace railcheck {

// A part is convicted by this many uncontended retests, after the probe that raised the doubt.
inline constexpr int kRetestsToConvict = 4;

// The failed retests that no conviction accounts for yet, and what follows from them.
//
// A failure's candidates are the parts on its path that have not been seen to do what it asked of
// them. They shrink as other retests pass, so a failure that was ambiguous can convict later.
class Casebook {
 public:
  Casebook(const Fabric& fabric, PathBook& paths, Evidence& evidence, Convictions& convictions)
      : fabric_(fabric), paths_(paths), evidence_(evidence), convictions_(convictions) {}

  // Puts the links on a bad observation's path in doubt, unless they have been seen to do better.
  // Groups are included only on request: a shared round says nothing about them.
  void Accuse(const Observation& bad, bool groups);

  // The same, but first forgets what those links have been seen to do.
  void Reopen(const Observation& bad);

  // Takes a trial's bad results; none if it passed.
  void AddTrial(LinkId target, const std::vector<Observation>& bad);

  // Convicts each part that is the only candidate of enough failures. Where their paths must first
  // be traced again, it adds the keys instead, and convicts when it is next called.
  void ConvictCertain(std::vector<FlowKey>& retrace);

  // For when no retest can tell more: convicts the fewest parts that account for the failures, and
  // lists together those that account for the same ones.
  void ConvictLikeliest();

  int TrialsOf(LinkId link) const;
  int FailedTrialsOf(LinkId link) const;

  // The open failures that have `link` as a candidate, and how often each link was on their paths.
  struct History {
    int failures = 0;
    std::map<LinkId, int> companions;
  };
  std::map<LinkId, History> Histories() const;

  void Clear();

 private:
  struct Accusation {
    LinkId link = kNone;
    Need need;
  };
  struct Failure {
    int trial = 0;
    Observation observation;
    std::vector<Accusation> accusations;
    bool retraced = false;
  };
  struct Tally {
    int trials = 0;
    int failed = 0;
  };
  using Failures = std::vector<const Failure*>;

  std::vector<Accusation> AccusationsOf(const Observation& bad, double load_bps) const;
  void Press(const Observation& bad, const Accusation& accusation);
  std::vector<LinkId> OpenLinks(const Failure& failure) const;
  std::set<Part> Candidates(const Failure& failure) const;
  void DropAccounted();
  bool Suffices(const Part& part, const Failures& failures) const;
  bool RecheckCompanions(const Part& part, const Failures& failures);
  bool Retrace(const Failures& failures, std::vector<FlowKey>& keys);
  bool IsUncleared(const Part& whole, Symptom symptom) const;
  Conviction Convict(const std::vector<Part>& suspects, const Failures& failures) const;

  const Fabric& fabric_;
  PathBook& paths_;
  Evidence& evidence_;
  Convictions& convictions_;
  std::vector<Failure> failures_;
  std::map<LinkId, Tally> tallies_;
  std::set<LinkId> rechecked_;
  int next_trial_ = 0;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_JUDGE_CASEBOOK_H_
