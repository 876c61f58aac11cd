#include "controller/results/counted_uplinks.h"

#include <cmath>
#include <map>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "controller/model/wire.h"
#include "controller/topology/part_names.h"

namespace railcheck {

void AddCountedProof(const Fabric& fabric, const CounterTest& counters, const Faults& faults,
                     UplinkId uplink, int stage, Proof& proof) {
  const LinkId link = fabric.Upward(uplink);
  if (faults.IsConvicted(link)) return;
  if (counters.losses().IsSuspect(uplink)) proof.shortfall = counters.WhyUnproved(uplink);
  if (counters.WhyUnproved(uplink) != nullptr) return;
  if (proof.group_only) {
    // A bad link beside it spoils their group's test.
    if (faults.MayExplain({.out = {fabric.Enclosing(link)}})) {
      proof.failed = false;
      proof.shortfall.clear();
    }
    if (proof.failed || !proof.shortfall.empty()) return;
    proof.group_only = false;
    proof.loss_free_packets = 0;
    proof.stages |= Proof::StageBit(stage);
    proof.Pass(Aspect::kRate);
  }
  proof.loss_free_packets += counters.losses().LossFreePackets(uplink);
}

void DescribeCounting(const Fabric& fabric, const CounterTest& counters,
                      const v1::ProbeSettings& probe, Results& results) {
  const auto gbps = [&](LinkId link) {
    return std::round(counters.rates().BestRate(link) *
                      PayloadShare({probe.mtu(), probe.message_size()}) / 1e5) /
           1e4;
  };
  int proved = 0;
  std::map<std::string, std::vector<UplinkId>> unproved;
  for (auto& [uplink, summary] : results.uplinks) {
    const LinkId upward = fabric.Upward(uplink);
    if (gbps(upward) > 0) summary.set_up_gbps(gbps(upward));
    if (gbps(Fabric::Opposite(upward)) > 0) summary.set_down_gbps(gbps(Fabric::Opposite(upward)));
    if (results.coverage.parts().at(Part::Uplink(uplink)).failed) continue;
    if (const char* why = counters.WhyUnproved(uplink)) {
      unproved[why].push_back(uplink);
    } else {
      summary.add_proved_by("switch_counters");
      ++proved;
    }
  }
  if (proved > 0)
    results.report.add_notes(
        absl::StrCat("The switches' counters proved ", Count(proved, "uplink"), " one by one."));
  for (const auto& [why, uplinks] : unproved) {
    results.report.add_notes(absl::StrCat(
        "The switches' counters could not prove ", Count(uplinks.size(), "uplink"), ", such as ",
        PartName(fabric, Part::Uplink(uplinks.front())), ": ", why, "."));
  }
}

}  // namespace railcheck
