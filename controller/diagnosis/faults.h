#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_FAULTS_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_FAULTS_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "controller/diagnosis/grade.h"

namespace railcheck {

// A confirmed fault.
struct Fault {
  std::vector<Part> suspects;
  std::vector<Part> members;  // The ports and uplinks that it puts out of the test.
  Symptom symptom = Symptom::kNone;
  bool upward = false;  // The directions in which it was seen; upward is a port's sending.
  bool downward = false;
  bool other_way_passed = false;
  bool elsewhere = false;  // Every link on the failing paths passed its own test.
  std::vector<Observation> retests;
  std::vector<std::string> facts;  // Evidence that is not a probe's result.
  double packets_to_clear = 0;     // Of loss that a probe may be too short to show.
  Measures measures;               // Those of its `facts`.
};

// A fault of one port or uplink.
inline Fault CableFault(const Part& cable, Symptom symptom, std::vector<std::string> facts = {}) {
  return {.suspects = {cable}, .members = {cable}, .symptom = symptom, .facts = std::move(facts)};
}

// Whether it lies above all its leaves' groups, in a spine that no flow could be pinned to.
inline bool IsAboveGroups(const Fault& fault) {
  return !fault.members.empty() && fault.members.front().kind == Part::Kind::kUplinkGroup &&
         fault.suspects.front().kind == Part::Kind::kSwitch &&
         fault.suspects.front().index != fault.members.front().index;
}

// The faults confirmed so far, and what they account for.
class Faults {
 public:
  explicit Faults(const Fabric& fabric) : fabric_(fabric), symptoms_(fabric.link_count()) {}

  void Add(Fault fault);
  // The uplink leads to another switch than is planned, which unbalances its leaf's whole group.
  void NoteMiswired(UplinkId uplink);
  // Takes back the conviction of a whole switch, which is then not convicted again.
  void Acquit(const Part& node);
  bool IsAcquitted(const Part& node) const { return acquitted_.contains(node); }
  // Takes back the faults with this symptom that were charged only to these groups of uplinks.
  void Withdraw(const std::set<Part>& groups, Symptom symptom);

  // Takes back the fault of a pair that is slow by itself, and returns its retests.
  std::vector<Observation> WithdrawPair(PortId a, PortId b);

  // Beside a bad uplink, a leaf's other links may be late, which no counter would show. They are
  // timed by the partners that had no late flow.
  void SetPromptPartners(SwitchId leaf, std::set<SwitchId> partners) {
    prompt_partners_[leaf] = std::move(partners);
  }
  bool IsUntimed(const Uplink& uplink) const;
  // Whether flows to the partner can cross a leaf's uplink, by the faults that are known now.
  bool Reaches(const Uplink& uplink, SwitchId partner) const;

  // Where NICs count no loss, it shows as a low rate, a delay or a stall of full-size packets. This
  // says whether the cable has been convicted of one of those.
  bool MayBeLoss(const Part& cable) const;
  // Such faults of the cable become loss, with the evidence of `loss`.
  void RestateAsLoss(const Part& cable, const Fault& loss);

  const std::vector<Fault>& all() const { return all_; }
  // The same, less those of groups and of paths that a link convicted since then accounts for.
  std::vector<Fault> Current() const;

  bool IsConvicted(LinkId link) const { return symptoms_[link] != Symptom::kNone; }
  bool IsDead(PortId port) const { return dead_.contains(port); }
  bool AnyUplink() const { return !tainted_.empty(); }
  // Whether a link that flows may still cross drops or delays them.
  bool HoldsUpSmallPackets() const { return holds_up_; }

  // Whether the route crosses a convicted part that can spoil this probe.
  bool Explain(const Route& route, v1::Probe probe) const;

  // Whether an untraced route may cross a convicted uplink.
  bool MayExplain(const Route& route) const;
  // The same, for one that can stop a flow or lose its packets.
  bool MayStop(const Route& route) const;
  bool IsLate(const Part& part) const;

 private:
  void Reindex();
  double ShareAccountedFor(const Fault& fault, const std::vector<Fault>& others) const;

  const Fabric& fabric_;
  std::vector<Fault> all_;
  std::vector<Symptom> symptoms_;  // By link.
  bool holds_up_ = false;
  std::set<Part> acquitted_;
  std::map<SwitchId, std::set<SwitchId>> prompt_partners_;
  std::set<PortId> dead_;
  // Groups and opaque links that hold a miswired uplink, and those that hold such or a convicted
  // one.
  std::set<LinkId> unbalanced_;
  std::set<LinkId> tainted_;
  std::set<LinkId> lossy_;  // Those whose convicted uplink loses some packets, or all.
};

// How bad a low rate, a delay or a loss is, for comparing it with another of its symptom; or else
// 0.
double SeverityOf(const Grade& grade);
double SeverityOf(const Fault& fault);  // Typical of its retests.
Measures MeasuresOf(const Fault& fault);
// Whether one cause is unlikely to give both.
bool IsMuchWorse(Symptom symptom, double severity, double other);

// The ports and uplinks of a host, a switch or a rail.
std::vector<Part> MembersOf(const Fabric& fabric, const Part& whole);

// The rail, switches and host that a port, an uplink or a group belongs to.
std::vector<Part> WholesOf(const Fabric& fabric, const Part& member);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_FAULTS_H_
