#include "controller/exec/path_survey.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "controller/config/ip_address.h"
#include "controller/model/round.h"
#include "controller/model/trace.h"

namespace railcheck {
namespace {

constexpr int kMostHops = 6;  // Four tiers.
constexpr int kScouts = 2;    // Flows of each pair of leaves, each traced twice.
constexpr int kMostScoutings = 3;
constexpr int kLabelsOfTwoPorts = 4;

// Once every known link has carried this many flows, one that has carried none is very unlikely.
constexpr int kEnoughSightings = 5;
constexpr int kFewestFlows = 24;  // Of a pair of leaves, as the next one is.
constexpr int kMostFlows = 2048;
constexpr absl::Duration kMostTime = absl::Minutes(10);

constexpr double kHeadroom = 1.1;  // Hashing is not quite even.
constexpr double kMostCaution = 8;

constexpr absl::Duration kAnswersPatience = absl::Seconds(10);
constexpr int kInFlight = 64;  // An agent's port holds back further packets until some time out.

}  // namespace

PathSurvey::PathSurvey(Setting setting)
    : setting_(std::move(setting)),
      hop_(kMostHops),
      pass_(setting_.blank.id()),
      widths_(kMostHops, 1) {
  // Leaves come in the order of their first host, so that near ones are likely to share a pod.
  std::map<int, std::map<int, std::vector<int>>> planes;
  for (int id = 0; id < std::ssize(setting_.ports); ++id) {
    if (!setting_.ports[id].facts->gids().empty())
      planes[setting_.ports[id].plane][LeafOf(id)].push_back(id);
  }
  for (auto& [plane, leaves] : planes) {
    std::vector<std::vector<int>> ports_by_leaf;
    for (auto& [leaf, ports] : leaves) ports_by_leaf.push_back(std::move(ports));
    PairLeaves(ports_by_leaf);
  }
}

// Two near partners tie a spine's links to each other, and a far one crosses the upper tiers.
void PathSurvey::PairLeaves(const std::vector<std::vector<int>>& ports_by_leaf) {
  const size_t count = ports_by_leaf.size();
  const auto has_only = [&](size_t leaf, HostId host) {
    return std::ranges::all_of(ports_by_leaf[leaf], [&](int port) { return HostOf(port) == host; });
  };
  for (const size_t step : std::set<size_t>{1, 2, count / 2}) {
    for (size_t from = 0; from < count; ++from) {
      size_t to = (from + step) % count;
      const HostId host = HostOf(ports_by_leaf[from].front());
      // A host cannot trace to itself, so its own leaf gives way to the next host's.
      if (to != from && has_only(from, host) && has_only(to, host))
        to = (to + setting_.rails) % count;
      if (to != from) pairs_.push_back({ports_by_leaf[from], ports_by_leaf[to]});
    }
  }
}

void PathSurvey::AddFlow(int pair, bool repeats) {
  if (repeats) {
    flows_.push_back(Flow(flows_.back()));
    flows_.back().repeats = true;
    return;
  }
  LeafPair& leaves = pairs_[pair];
  const int number = leaves.flows++;
  const uint64_t turn = pair + (scouting_ ? number : number / kLabelsOfTwoPorts);
  const int src = leaves.senders[turn % leaves.senders.size()];
  int dst = leaves.receivers[Mix(pair, turn) % leaves.receivers.size()];
  // A host would deliver a packet for its own other port without the fabric.
  for (size_t i = 0; i < leaves.receivers.size() && HostOf(src) == HostOf(dst); ++i)
    dst = leaves.receivers[i];
  if (HostOf(src) == HostOf(dst)) dst = kNone;
  flows_.push_back(
      {pair, src, dst, FlowLabel(Mix(pair, number)), false, std::vector<std::string>(kMostHops)});
}

bool PathSurvey::BeginScouting() {
  const bool any_answer = std::ranges::any_of(pairs_, [](auto& pair) { return pair.length > 0; });
  if (scoutings_ == kMostScoutings || (scoutings_ > 0 && !any_answer)) return false;
  caution_ = 1 << scoutings_++;
  for (int pair = 0; pair < std::ssize(pairs_); ++pair) {
    for (int i = 0; i < 2 * kScouts && !pairs_[pair].HasLength(); ++i) AddFlow(pair, i % 2 == 1);
  }
  return flows_.size() > batch_begin_;
}

// The pairs whose paths cross a link that has been seen only a few times.
std::vector<bool> PathSurvey::OpenPairs() const {
  // A loopback address may stand for a different link at each leaf.
  const auto link_of = [&](const Flow& flow, int hop) {
    return std::pair<int, absl::string_view>(hop == 0 ? LeafOf(flow.src) : kNone, flow.hops[hop]);
  };
  absl::flat_hash_map<std::pair<int, absl::string_view>, int> crossings;
  for (const Flow& flow : flows_) {
    for (int hop = 0; hop < kMostHops && !flow.repeats; ++hop) ++crossings[link_of(flow, hop)];
  }
  std::vector<bool> open(pairs_.size());
  for (const Flow& flow : flows_) {
    const LeafPair& pair = pairs_[flow.pair];
    for (int hop = 0; hop < pair.length && pair.HasLength(); ++hop) {
      if (pair.flows < kFewestFlows ||
          (!flow.hops[hop].empty() && crossings[link_of(flow, hop)] < kEnoughSightings))
        open[flow.pair] = true;
    }
  }
  return open;
}

// Scouts that all died on the way down can make a switch above the leaves look like the last one.
void PathSurvey::LengthenPaths() {
  absl::flat_hash_set<absl::string_view> on_the_way;
  for (const Flow& flow : flows_) {
    for (int hop = 0; hop + 1 < pairs_[flow.pair].length; ++hop) {
      if (!flow.hops[hop].empty()) on_the_way.insert(flow.hops[hop]);
    }
  }
  for (const Flow& flow : flows_) {
    LeafPair& pair = pairs_[flow.pair];
    if (pair.HasLength() && pair.length < kMostHops &&
        on_the_way.contains(flow.hops[pair.length - 1]))
      pair.length += 2;
  }
}

bool PathSurvey::BeginSampling() {
  LengthenPaths();
  if (std::exchange(scouting_, false)) caution_ = 1;
  const std::vector<bool> open = OpenPairs();
  for (int pair = 0; pair < std::ssize(pairs_); ++pair) {
    const int flows = pairs_[pair].flows;
    if (!open[pair]) continue;
    if (flows >= kMostFlows || spent_ >= kMostTime) {
      cut_short_ = true;
      continue;
    }
    const int total = std::min(kMostFlows, flows < kFewestFlows ? 4 * flows : 2 * flows);
    while (pairs_[pair].flows < total) AddFlow(pair, false);
  }
  if (flows_.size() == batch_begin_) return false;
  MeasureWidths();
  return true;
}

// A few flows make one switch look like many, so a width is trusted only as far as they go.
void PathSurvey::MeasureWidths() {
  const absl::StatusOr<SwitchGraph> graph = Infer();
  if (!graph.ok()) return;
  for (int hop = 0; hop < kMostHops; ++hop) {
    std::map<int, std::map<int, int>> answers;  // By leaf, and by switch.
    for (const Flow& flow : flows_) {
      const auto owner = graph->owners.find(flow.hops[hop]);
      if (owner != graph->owners.end() && !flow.repeats && hop + 1 < pairs_[flow.pair].length)
        ++answers[LeafOf(flow.src)][owner->second];
    }
    std::vector<int> widths;
    for (const auto& [leaf, by_switch] : answers) {
      int total = 0;
      for (const auto& [node, count] : by_switch) total += count;
      widths.push_back(std::clamp<int>(total / 2, 1, by_switch.size()));
    }
    std::ranges::sort(widths);
    if (!widths.empty()) widths_[hop] = widths[widths.size() / 2];
  }
}

// Only scouts go one hop past the last answer, which is to the other port.
std::vector<int> PathSurvey::FlowsToTrace() const {
  std::vector<int> flows;
  for (size_t i = batch_begin_; i < flows_.size(); ++i) {
    const Flow& flow = flows_[i];
    if (hop_ < pairs_[flow.pair].length + (scouting_ ? 1 : 0) && flow.dst != kNone &&
        setting_.ready(HostOf(flow.src)))
      flows.push_back(i);
  }
  return flows;
}

absl::Duration PathSurvey::Spread(const std::vector<int>& flows) const {
  std::map<int, double> answers;  // By leaf; kNone for each switch above them.
  for (const int i : flows) {
    if (!scouting_ && hop_ + 1 == pairs_[flows_[i].pair].length) {
      ++answers[LeafOf(flows_[i].dst)];
    } else {
      answers[kNone] += 1.0 / widths_[hop_];
    }
  }
  double busiest = 0;
  for (const auto& [node, count] : answers) busiest = std::max(busiest, count);
  return absl::Seconds(kHeadroom * caution_ * busiest / setting_.replies_per_second);
}

void PathSurvey::Send(const std::vector<int>& flows, absl::Duration spread, Outbox& outbox,
                      Awaited& awaited) {
  v1::TraceOrder blank = setting_.blank;
  blank.set_id(++pass_);
  blank.set_ttl(kFirstTracedHop + hop_);
  blank.set_plain(scouting_);
  blank.set_spread_us(absl::ToInt64Microseconds(spread));
  asked_ = TracePass(std::move(blank));
  for (const int i : flows) {
    const Flow& flow = flows_[i];
    asked_.Add(i, {flow.src, flow.dst, flow.label}, HostOf(flow.src), setting_.ports[flow.src].rail,
               *setting_.ports[flow.dst].facts, outbox, awaited);
  }
  sent_ = flows.size();
}

std::optional<absl::Duration> PathSurvey::Proceed(Outbox& outbox, Awaited& awaited) {
  // Many lost answers mean that the switches are stricter, or fewer, than was thought.
  if (!scouting_ && 4 * answered_ < 3 * sent_) caution_ = std::min(kMostCaution, 2 * caution_);
  sent_ = answered_ = 0;
  std::vector<int> flows;
  while (flows.empty()) {
    if (++hop_ >= kMostHops) {
      hop_ = 0;
      batch_begin_ = flows_.size();
      if (!(scouting_ && BeginScouting()) && !BeginSampling()) return std::nullopt;
    }
    flows = FlowsToTrace();
  }
  const absl::Duration spread = Spread(flows);
  if (spent_ + spread > kMostTime) {
    cut_short_ = true;
    return std::nullopt;
  }
  spent_ += spread + timeout();
  Send(flows, spread, outbox, awaited);
  std::map<int, int> by_port;
  int most = 0;
  for (const int i : flows) most = std::max(most, ++by_port[flows_[i].src]);
  return spread + timeout() * (1 + most / kInFlight) + kAnswersPatience;
}

bool PathSurvey::Take(HostId host, const v1::AgentMessage& message) {
  if (!message.has_traced() || !asked_.IsAnsweredBy(message.traced())) return false;
  const std::string error =
      asked_.Take(host, message.traced(), [&](int index, const std::string& answer) {
        absl::StatusOr<std::string> address = CanonicalIpAddress(answer);
        if (!address.ok()) return;
        Flow& flow = flows_[index];
        flow.hops[hop_] = *std::move(address);
        pairs_[flow.pair].length = std::max(pairs_[flow.pair].length, hop_ + 1);
        ++answered_;
      });
  if (!error.empty()) error_ = Printable(error);
  return true;
}

absl::StatusOr<SwitchGraph> PathSurvey::Infer() const {
  std::vector<TracedPath> paths;
  for (const Flow& flow : flows_) {
    const LeafPair& pair = pairs_[flow.pair];
    if (!pair.HasLength() || flow.dst == kNone) continue;
    paths.push_back({LeafOf(flow.src),
                     LeafOf(flow.dst),
                     PairKey(flow.src, flow.dst),
                     {flow.hops.begin(), flow.hops.begin() + pair.length}});
  }
  if (!paths.empty()) return InferSwitches(setting_.leaves, paths);
  if (pairs_.empty()) {
    return absl::NotFoundError(
        "no two leaves have ports to trace between: up, with a routable address, and not bonded "
        "across two leaves");
  }
  if (!error_.empty()) return absl::NotFoundError(absl::StrCat("an agent says: ", error_));
  return absl::NotFoundError(
      "the switches did not answer traced packets, as in a bridged or VXLAN fabric");
}

bool PathSurvey::adaptive() const {
  int compared = 0;
  int differed = 0;
  for (size_t i = 1; i < flows_.size(); ++i) {
    if (!flows_[i].repeats || flows_[i].hops[0].empty() || flows_[i - 1].hops[0].empty()) continue;
    ++compared;
    differed += flows_[i].hops[0] != flows_[i - 1].hops[0] ? 1 : 0;
  }
  return 8 * differed > compared;
}

}  // namespace railcheck
