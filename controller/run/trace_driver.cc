#include "controller/run/trace_driver.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "common/log.h"
#include "common/text.h"
#include "controller/run/orders.h"

namespace railcheck {
namespace {

constexpr int kAttempts = 3;
constexpr double kHeadroom = 1.1;  // Hashing is not quite even.
constexpr absl::Duration kTracedPatience = absl::Seconds(10);

// A switch answers from its CPU, which is far slower than its ports.
absl::Duration AnswerTimeout(const v1::Stage& stage) {
  return std::clamp(absl::Nanoseconds(stage.limits().write_latency_ns()) * 25,
                    absl::Milliseconds(100), absl::Seconds(2));
}

}  // namespace

TraceDriver::TraceDriver(const Fabric& fabric, const Surveys& surveys, const PathBook& paths,
                         const v1::Stage& stage, const std::vector<FlowKey>& keys, Hops hops)
    : fabric_(fabric),
      surveys_(surveys),
      paths_(paths),
      stage_(stage),
      hops_(hops),
      sent_(keys.size()),
      awaited_(fabric.hosts().size()) {
  for (const FlowKey& key : keys) {
    const int length = fabric.UplinkHops(key.src, key.dst);
    traces_.push_back({key, std::vector<std::string>(length)});
    longest_ = std::max(longest_, length);
  }
}

const v1::PortFacts& TraceDriver::FactsOf(PortId id) const {
  const Port& port = fabric_.port(id);
  if (const auto survey = surveys_.find(fabric_.host(port.host).name); survey != surveys_.end()) {
    for (const v1::Surveyed::Rail& rail : survey->second.rails()) {
      if (static_cast<int>(rail.rail()) == port.rail) return rail.facts();
    }
  }
  return v1::PortFacts::default_instance();
}

std::vector<int> TraceDriver::Unanswered(const std::function<bool(HostId)>& ready) const {
  std::vector<int> unanswered;
  for (int i = 0; i < std::ssize(traces_); ++i) {
    const Trace& trace = traces_[i];
    if (hop_ < std::ssize(trace.hops) && trace.hops[hop_].empty() &&
        ready(fabric_.port(trace.key.src).host) &&
        ((attempt_ == 0 && (hop_ == 0 || hops_ == Hops::kAll)) ||
         (sent_[i] && !paths_.Pins(trace)))) {
      unanswered.push_back(i);
    }
  }
  return unanswered;
}

absl::Duration TraceDriver::Spread(const std::vector<int>& traces) const {
  std::map<std::pair<SwitchId, SwitchId>, int> between;
  for (const int i : traces)
    ++between[{fabric_.port(traces_[i].key.src).leaf, fabric_.port(traces_[i].key.dst).leaf}];
  std::map<SwitchId, double> answers;
  for (const auto& [leaves, count] : between) {
    std::map<SwitchId, double> front = {{leaves.first, count}};
    for (int hop = 0; hop <= hop_; ++hop) {
      for (const auto& [at, packets] : std::exchange(front, {})) {
        const std::vector<LinkId> choices = fabric_.NextLinks(at, leaves.second);
        for (const LinkId link : choices) front[fabric_.To(link)] += packets / choices.size();
      }
    }
    for (const auto& [node, packets] : front) answers[node] += packets;
  }
  double busiest = 0;
  for (const auto& [node, packets] : answers) busiest = std::max(busiest, packets);
  // What went unanswered may all belong to one switch that is stricter than the fabric file says.
  const double caution = attempt_ == 0 ? kHeadroom : 2 * attempt_;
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
    if (++hop_ >= longest_) {
      hop_ = 0;
      if (++attempt_ == kAttempts || !any_answer_) return false;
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
