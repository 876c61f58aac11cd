#include "controller/diagnosis/symptom_log.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/text.h"
#include "controller/diagnosis/fault_isolator.h"
#include "controller/diagnosis/localiser.h"
#include "controller/diagnosis/wording.h"
#include "controller/model/votes.h"
#include "controller/topology/part_names.h"

namespace railcheck {

namespace {

constexpr size_t kMostEntries = 65536;  // For each symptom. By then the fabric has failed.
constexpr double kStrayRate = 1e-13;    // A lossless fabric has no strays.
// An uncorrected block spoils its interleaved twin too, and each can span two frames.
constexpr double kPacketsOfABlock = 4;

// The links that failing findings name, and the groups that hold them.
class FailingLinks {
 public:
  explicit FailingLinks(const Fabric& fabric) : fabric_(fabric), links_(fabric.link_count()) {}

  void Add(const Finding& finding) {
    if (!finding.fails) return;
    for (const Part& part : CablesOf(fabric_, finding.suspects).Parts()) {
      for (const LinkId link : {fabric_.LinkOf(part), Fabric::Opposite(fabric_.LinkOf(part))}) {
        links_[link] = any_ = true;
        if (part.kind == Part::Kind::kUplink) links_[fabric_.Enclosing(link)] = true;
      }
    }
  }
  bool any() const { return any_; }
  bool LieOn(const Route& route) const {
    const auto fails = [&](LinkId link) { return links_[link]; };
    return std::ranges::any_of(route.out, fails) || std::ranges::any_of(route.back, fails);
  }

 private:
  const Fabric& fabric_;
  std::vector<bool> links_;
  bool any_ = false;
};

}  // namespace

void SymptomLog::Add(int stage, const Observation& observation, bool own_counters,
                     double distinct_losses) {
  const Connection& ends = observation.route.connection;
  const Symptom symptom = observation.grade.symptom;
  if (entries_.size() >= kMostEntries * static_cast<size_t>(symptom)) return;
  Entry& entry =
      entries_
          .try_emplace({symptom, stage, ends.src, ends.dst, ends.src_label, observation.flow.probe},
                       Entry{observation, stage})
          .first->second;
  entry.own_counters &= own_counters;
  ++entry.probes;
  entry.packets += observation.grade.packets;
  entry.lost += observation.grade.gaps;
  entry.distinct_losses += distinct_losses;
}

void SymptomLog::AddTransient(const Observation& observation) {
  Add(kNone, observation, /*own_counters=*/true, observation.grade.losses);
}

void SymptomLog::Fold(int stage, const std::vector<Observation>& observations) {
  std::map<std::pair<int, LinkId>, int> flows;      // By turn and port. Few rounds need it.
  std::map<std::pair<int, LinkId>, uint32_t> told;  // Gaps, by turn and receiving port.
  for (const Observation& observation : observations) {
    const Grade& grade = observation.grade;
    if (grade.packets > 0 && grade.gaps == 0) {
      for (const LinkId link : observation.route.out) {
        carried_[link].packets += grade.packets;
        ++carried_[link].probes;
      }
    }
    if (!KeepsByItself(grade) ||
        (grade.symptom <= Symptom::kLoss && !fabric_.spec().qos().lossless()))
      continue;
    if (flows.empty()) {
      for (const Observation& other : observations) {
        for (const LinkId port : {other.route.out.front(), other.route.out.back()})
          ++flows[{other.flow.turn, port}];
      }
    }
    const int turn = observation.flow.turn;
    uint32_t& most = told[{turn, observation.route.out.back()}];
    const uint32_t distinct = std::max(grade.gaps, most) - most;
    most += distinct;
    Add(stage, observation,
        flows[{turn, observation.route.out.front()}] == 1 &&
            flows[{turn, observation.route.out.back()}] == 1,
        distinct);
  }
}

// All of them or none: more than the blocks can have cost have another cause.
void SymptomLog::DropLossesToBlocks(PortId port, double blocks, Entries& losses) {
  const auto enters = [port](const Entry& entry) {
    const Connection& ends = entry.example.route.connection;
    // A read's requests go against its payload.
    return ends.dst == port || (ends.src == port && IsRead(entry.example.flow.probe));
  };
  double packets = 0;
  // A sender's count of gaps is in each of its flows, wherever they lead.
  std::map<std::pair<int, PortId>, double> echoes;  // By stage and sender.
  for (const Entry& entry : losses) {
    if (!enters(entry)) continue;
    packets += entry.distinct_losses;
    if (!entry.own_counters)
      echoes[{entry.stage, entry.example.route.connection.src}] += entry.lost;
  }
  if (packets > kPacketsOfABlock * blocks) return;
  std::erase_if(losses, [&](const Entry& entry) {
    const auto echo = echoes.find({entry.stage, entry.example.route.connection.src});
    return enters(entry) ||
           (!entry.own_counters && echo != echoes.end() && entry.lost <= echo->second);
  });
}

std::vector<Finding> SymptomLog::LossFindings(const Entries& entries, bool only_known_paths) const {
  std::vector<PathLoss> paths;
  std::vector<const Entry*> sources;
  for (const Entry& entry : entries) {
    const Path& path = entry.example.route.out;
    const bool is_known = fabric_.KindOf(path[1]) <= LinkKind::kUplink;
    // A read's requests, which may be what was lost, go the other way.
    if (entry.lost == 0 || !entry.own_counters || IsRead(entry.example.flow.probe) ||
        (only_known_paths && !is_known))
      continue;
    paths.push_back({path, entry.packets, entry.lost});
    sources.push_back(&entry);
  }
  if (paths.empty()) return {};
  for (LinkId link = 0; link < fabric_.link_count(); ++link)
    paths.push_back({{link}, carried_[link].packets, 0, carried_[link].probes});
  const auto probes_of = [&](const std::vector<int>& cases) {
    int probes = 0;
    for (const int index : cases) probes += sources[index]->probes;
    return probes;
  };

  std::vector<Finding> findings;
  for (const LossCulprit& culprit : LocaliseLoss(
           fabric_, paths, kStrayRate,
           [&](const std::vector<int>& cases) { return probes_of(cases) >= kRetestsToConvict; })) {
    Fault fault{
        .suspects = culprit.suspects, .members = culprit.suspects, .symptom = Symptom::kLoss};
    fault.facts.push_back(absl::StrFormat(
        "%s of about %.1e packets were lost, in %s; that is too rare for a short retest to show",
        Thousands(culprit.lost), culprit.packets, Count(probes_of(culprit.cases), "probe")));
    fault.measures[Quantity::kLossShare] = culprit.lost / culprit.packets;
    Votes<int> stages;
    for (const int index : culprit.cases) {
      fault.facts.push_back(Describe(fabric_, sources[index]->example));
      stages.Add(sources[index]->stage, sources[index]->probes);
    }
    Finding& finding = findings.emplace_back(FindingOf(fabric_, fault));
    finding.stage = stages.winner();
    // Each way must carry what makes the loss all but sure to show; but no more than the test that
    // found it did, with room for noise.
    finding.packets_to_clear = culprit.packets * std::min(0.4, kExpectedLosses / culprit.lost);
  }
  return findings;
}

Finding SymptomLog::CorruptionFinding(const Entries& entries) const {
  // RoCE checks every packet on the wire, so it is one of the two ends.
  std::vector<Trail> ends;
  Fault fault{
      .symptom = Symptom::kCorrupt,
      .facts = {"it did not come back in the retests, but wrong bytes are never transient"}};
  for (const Entry& entry : entries) {
    const Connection& connection = entry.example.route.connection;
    ends.push_back({{Part::Port(connection.src), true}, {Part::Port(connection.dst), false}});
    fault.facts.push_back(Describe(fabric_, entry.example));
  }
  fault.suspects = fault.members = AllSuspects(Localise(ends, {}));
  Finding finding = FindingOf(fabric_, fault);
  finding.stage = entries.front().stage;
  return finding;
}

Finding SymptomLog::TransientFinding(const Entries& entries, bool strict) const {
  const Symptom symptom = entries.front().example.grade.symptom;
  Finding finding{.fails = strict && symptom > Symptom::kDelay, .kind = "transient"};
  finding.summary = absl::StrCat(Count(entries.size(), "pair"), " showed ", NounOf(symptom),
                                 ", and no retest brought that back");
  finding.action = finding.fails ? "A fault that comes and goes is not fit to hand over. Clean and "
                                   "reseat these ports' cables, and soak them."
                                 : "Nothing to repair yet. If the same port comes up in another "
                                   "run, treat it as a fault that comes and goes.";
  std::map<PortId, int> by_port;
  for (const Entry& entry : entries) {
    ++by_port[entry.example.route.connection.src];
    ++by_port[entry.example.route.connection.dst];
    if (finding.evidence.size() < kEvidenceLines)
      finding.evidence.push_back(Describe(fabric_, entry.example));
  }
  std::set<std::pair<int, PortId>> ranked;
  for (const auto& [port, count] : by_port) ranked.emplace(-count, port);
  for (const auto& [rank, port] : ranked) {
    // Those that came up about as often as the commonest.
    if (finding.suspects.size() == kEvidenceLines || 2 * rank >= ranked.begin()->first) break;
    finding.suspects.push_back(Part::Port(port));
  }
  return finding;
}

SymptomLog::Outcome SymptomLog::Conclude(const std::vector<Finding>& known, bool strict,
                                         const std::map<PortId, double>& stray_blocks) const {
  FailingLinks failing(fabric_);
  FailingLinks corrupting(fabric_);
  for (const Finding& finding : known) {
    failing.Add(finding);
    if (SymptomOfKind(finding.kind) >= Symptom::kCorrupt || finding.kind == "gpu_path" ||
        finding.stage != kNone)
      corrupting.Add(finding);
  }
  Outcome outcome;
  std::map<Symptom, Entries> open;
  for (const auto& [key, stored] : entries_) {
    Entry& entry = open[stored.example.grade.symptom].emplace_back(stored);
    // Its labels may have been traced since.
    if (entry.example.follows_labels)
      entry.example.route = paths_.RouteOf(entry.example.route.connection);
    if (entry.lost > 0) outcome.losses[entry.stage].packets += entry.lost;
  }
  const auto drop_explained = [&] {
    for (auto& [symptom, entries] : open) {
      const FailingLinks& causes = symptom == Symptom::kCorrupt ? corrupting : failing;
      std::erase_if(entries, [&](const Entry& entry) {
        const bool explained = causes.LieOn(entry.example.route) ||
                               (entry.lost > 0 && !entry.own_counters && causes.any());
        if (explained && entry.lost > 0) outcome.losses[entry.stage].is_fault = true;
        return explained;
      });
    }
  };
  drop_explained();
  for (const auto& [port, blocks] : stray_blocks)
    DropLossesToBlocks(port, blocks, open[Symptom::kLoss]);
  // A lossy uplink also accounts for the untraced flows that may have crossed it.
  for (const bool only_known_paths : {true, false}) {
    for (Finding& finding : LossFindings(open[Symptom::kLoss], only_known_paths))
      failing.Add(outcome.findings.emplace_back(std::move(finding)));
    drop_explained();
  }
  for (const auto& [symptom, entries] : open) {
    if (entries.empty()) continue;
    outcome.findings.push_back(symptom == Symptom::kCorrupt ? CorruptionFinding(entries)
                                                            : TransientFinding(entries, strict));
  }
  return outcome;
}

}  // namespace railcheck
