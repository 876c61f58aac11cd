#include "controller/exec/trace_driver.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "common/log.h"
#include "common/text.h"
#include "controller/checks/inventory.h"
#include "controller/exec/orders.h"
#include "controller/paths/trace_plan.h"

namespace railcheck {
namespace {

constexpr int kAttempts = 3;
constexpr absl::Duration kTracedPatience = absl::Seconds(10);

}  // namespace

TraceDriver::TraceDriver(const Fabric& fabric, const Surveys& surveys, const PathCache& paths,
                         const v1::Stage& stage, const std::vector<FlowKey>& keys, Hops hops)
    : fabric_(fabric),
      surveys_(surveys),
      paths_(paths),
      stage_(stage),
      hops_(hops),
      sent_(keys.size()),
      complete_(keys.size()),
      awaited_(fabric.hosts().size()) {
  int longest = 0;
  traces_.reserve(keys.size());
  for (const FlowKey& key : keys) {
    const int length = fabric.UplinkHops(key.src, key.dst);
    traces_.push_back({key, std::vector<std::string>(length)});
    longest = std::max(longest, length);
  }
  if (longest > 2 && hops == Hops::kAll) order_ = {longest / 2 - 1, longest - 1};
  for (int hop = 0; hop < longest; ++hop) {
    if (std::find(order_.begin(), order_.end(), hop) == order_.end()) order_.push_back(hop);
  }
}

const v1::PortFacts& TraceDriver::FactsOf(PortId id) const {
  const Port& port = fabric_.port(id);
  const auto survey = surveys_.find(fabric_.host(port.host).name);
  const v1::PortFacts* facts =
      survey == surveys_.end() ? nullptr : FactsOfRail(survey->second, port.rail);
  return facts == nullptr ? v1::PortFacts::default_instance() : *facts;
}

bool TraceDriver::IsWanted(int index) const {
  const Trace& trace = traces_[index];
  if (complete_[index] || hop_ >= std::ssize(trace.hops) || !trace.hops[hop_].empty()) return false;
  if (attempt_ > 0 || (hops_ == Hops::kNeeded && hop_ > 0))
    return sent_[index] && !paths_.Pins(trace);
  return true;
}

std::vector<int> TraceDriver::Unanswered(const std::function<bool(HostId)>& ready) const {
  std::vector<int> unanswered;
  for (int i = 0; i < std::ssize(traces_); ++i) {
    if (IsWanted(i) && ready(fabric_.port(traces_[i].key.src).host)) unanswered.push_back(i);
  }
  return unanswered;
}

absl::Duration TraceDriver::Spread(const std::vector<int>& traces) const {
  std::vector<FlowKey> keys;
  keys.reserve(traces.size());
  for (const int i : traces) keys.push_back(traces_[i].key);
  const double busiest = BusiestAnswers(fabric_, keys, hop_);
  // What went unanswered may all belong to one switch that is stricter than the fabric file says.
  const double caution = attempt_ == 0 ? kTraceHeadroom : 2 * attempt_;
  return absl::Seconds(caution * busiest / fabric_.spec().icmp_replies_per_second());
}

void TraceDriver::Send(const std::vector<int>& traces, Outbox& outbox) {
  const absl::Duration spread = Spread(traces);
  patience_ = spread + AnswerTimeout(stage_) + kTracedPatience;
  v1::TraceOrder blank;
  blank.set_id(id_);
  blank.set_ttl(kFirstTracedHop + hop_);
  blank.set_traffic_class(TrafficClass(fabric_.spec()));
  if (stage_.probe().has_gid_index()) blank.set_gid_index(stage_.probe().gid_index());
  blank.set_spread_us(absl::ToInt64Microseconds(spread));
  blank.set_timeout_us(absl::ToInt64Microseconds(AnswerTimeout(stage_)));

  asked_.clear();
  absl::flat_hash_map<uint64_t, int> peer_of_pair;
  for (const int i : traces) {
    const FlowKey& key = traces_[i].key;
    const HostId host = fabric_.port(key.src).host;
    v1::TraceOrder& order = *outbox.To(host).mutable_trace();
    if (awaited_.Add(host)) order = blank;
    const auto [peer, added] =
        peer_of_pair.try_emplace(PairKey(key.src, key.dst), order.peers_size());
    if (added) {
      v1::TraceOrder::Peer& entry = *order.add_peers();
      entry.set_rail(fabric_.port(key.src).rail);
      *entry.mutable_gids() = FactsOf(key.dst).gids();
      asked_[host].emplace_back();
    }
    order.mutable_peers(peer->second)->add_flow_labels(key.label);
    asked_[host][peer->second].push_back(i);
  }
}

bool TraceDriver::Proceed(uint32_t id, const std::function<bool(HostId)>& ready, Outbox& outbox) {
  id_ = id;
  while (true) {
    if (++pass_ >= std::ssize(order_)) {
      pass_ = 0;
      if (++attempt_ == kAttempts || !any_answer_) return false;
    }
    hop_ = order_[pass_];
    if (attempt_ == 0 && pass_ == 2 && hops_ == Hops::kAll) {
      for (size_t i = 0; i < traces_.size(); ++i) complete_[i] = paths_.IsComplete(traces_[i]);
    }
    const std::vector<int> traces = Unanswered(ready);
    if (traces.empty()) continue;
    Send(traces, outbox);
    return true;
  }
}

void TraceDriver::Take(HostId host, const v1::Traced& answer) {
  if (answer.id() != id_ || !awaited_.Remove(host)) return;
  const std::vector<std::vector<int>>& asked = asked_[host];
  std::string error;
  for (const v1::Traced::Peer& peer : answer.peers()) {
    if (!peer.error().empty()) error = peer.error();
    if (peer.index() >= asked.size() || peer.addresses_size() != std::ssize(asked[peer.index()]))
      continue;
    for (int label = 0; label < peer.addresses_size(); ++label) {
      const int i = asked[peer.index()][label];
      traces_[i].hops[hop_] = peer.addresses(label);
      sent_[i] = true;
      any_answer_ |= !peer.addresses(label).empty();
    }
  }
  if (!error.empty())
    LogWarning(absl::StrCat(fabric_.host(host).name, " cannot trace paths: ", Printable(error)));
}

std::vector<Trace> TraceDriver::Finish() {
  for (size_t i = 0; i < traces_.size(); ++i) {
    if (!sent_[i]) traces_[i].hops.clear();
  }
  return std::move(traces_);
}

}  // namespace railcheck
