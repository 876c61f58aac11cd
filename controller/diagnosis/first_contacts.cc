#include "controller/diagnosis/first_contacts.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/diagnosis/localiser.h"
#include "controller/topology/part_names.h"

namespace railcheck {
namespace {

constexpr size_t kMostKept = 8192;

}  // namespace

void FirstContacts::Fold(const RoundResult& result, const v1::Limits& limits) {
  if (result.contact_ms.empty()) return;
  for (size_t i = 0; i < result.round.flows.size(); ++i) {
    const Flow& flow = result.round.flows[i];
    const Measurement& measurement = result.measurements[i];
    if (!WasMeasured(measurement.outcome)) continue;
    const bool unresolved = measurement.outcome == v1::OUTCOME_NEIGHBOUR_UNRESOLVED;
    for (const End end : {End::kSource, End::kDestination}) {
      const Connection way = end == End::kSource ? result.round.ConnectionOf(flow)
                                                 : result.round.ConnectionOf(flow).Reversed();
      const int ms = result.contact_ms[2 * flow.connection + static_cast<int>(end)];
      if (unresolved) {
        if (measurement.end == end && one_way_.size() < kMostKept)
          one_way_[{way.src, way.dst}] = ms;
        continue;
      }
      longest_ms_[way.src] = std::max(longest_ms_[way.src], ms);
      if (ms * uint64_t{1000} > limits.first_contact_us() && slow_.size() < kMostKept)
        slow_.emplace(std::pair(way.src, way.dst), ms);
    }
  }
}

bool FirstContacts::WasOneWay(const Connection& pair) const {
  return one_way_.contains({pair.src, pair.dst}) || one_way_.contains({pair.dst, pair.src});
}

void FirstContacts::AddFinding(const Contacts& contacts, bool one_way,
                               const std::function<bool(PortId)>& convicted,
                               std::vector<Finding>& findings) const {
  Finding finding{.kind = one_way ? "one_way_neighbour" : "slow_neighbour",
                  .action =
                      "ARP suppression hides a host that has not spoken yet. Have the hosts "
                      "announce themselves (arp_notify, or a periodic arping), or let the leaves "
                      "flood for unknown addresses. Also check the switches' ARP rate limits."};
  std::vector<Trail> trails;
  for (const auto& [pair, ms] : contacts) {
    const auto [asker, asked] = pair;
    if (convicted(asker) || convicted(asked)) continue;
    trails.push_back({{Part::Port(asker), true}, {Part::Port(asked), false}});
    if (finding.evidence.size() == kEvidenceLines) continue;
    finding.evidence.push_back(
        absl::StrCat(PortName(fabric_, asker),
                     one_way ? " gave up on its next hop to " : " found its next hop to ",
                     PortName(fabric_, asked), " after ", FormatDuration(absl::Milliseconds(ms)),
                     one_way ? ", while the other way worked" : ""));
  }
  if (trails.empty()) return;
  finding.suspects = AllSuspects(Localise(trails, {}));
  finding.ports = PortsAmong(fabric_, finding.suspects);
  finding.summary =
      absl::StrCat("neighbours resolved ", one_way ? "in one direction only" : "slowly", " on ",
                   Count(trails.size(), "pair"), ", with ",
                   Phrases(fabric_, finding.suspects, "or"), " at one end");
  findings.push_back(std::move(finding));
}

std::vector<Finding> FirstContacts::Findings(const std::function<bool(PortId)>& convicted,
                                             bool one_way_fails) const {
  std::vector<Finding> findings;
  AddFinding(one_way_, /*one_way=*/true, convicted, findings);
  if (!findings.empty()) findings.front().fails = one_way_fails;
  AddFinding(slow_, /*one_way=*/false, convicted, findings);
  return findings;
}

}  // namespace railcheck
