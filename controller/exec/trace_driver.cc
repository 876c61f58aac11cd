#include "controller/exec/trace_driver.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "common/log.h"
#include "common/text.h"
#include "controller/checks/inventory.h"
#include "controller/exec/orders.h"
#include "controller/model/traffic_class.h"
#include "controller/paths/trace_plan.h"

namespace railcheck {
namespace {

constexpr int kAttempts = 3;
constexpr double kWorthwhileShare = 0.1;
constexpr double kLinuxBurst = 6;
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
    if (std::ranges::find(order_, hop) == order_.end()) order_.push_back(hop);
  }
  const auto& answering = fabric.spec().routing().answering_hops();
  KeepWithin({answering.begin(), answering.end()});
}

void TraceDriver::KeepWithin(HopsByPlane hops) {
  most_hops_.merge(hops);
  for (size_t i = 0; i < traces_.size(); ++i) {
    if (!MayAsk(traces_[i], 0)) sent_[i] = true;  // It would have met silence.
  }
}

void TraceDriver::AskFarLeafFirst() {
  asks_far_leaf_first_ = !fabric_.spec().routing().answers_from_exit();
  if (asks_far_leaf_first_ && order_.size() == 2) order_ = {1, 0};
}

// Call it when the far leaves have answered.
void TraceDriver::SpareSpines() {
  // A leaf that answers from the port by which the answer leaves gives one asker one address.
  absl::flat_hash_map<std::pair<PortId, SwitchId>, const std::string*> answers;
  absl::flat_hash_set<SwitchId> names_inbound;
  for (const Trace& trace : traces_) {
    if (trace.hops.size() != 2 || trace.hops.back().empty()) continue;
    const SwitchId leaf = fabric_.port(trace.key.dst).leaf;
    if (*answers.try_emplace({trace.key.src, leaf}, &trace.hops.back()).first->second !=
        trace.hops.back())
      names_inbound.insert(leaf);
  }
  // A cable in the wrong port shows only in the spine's answer. So it is asked for each new link,
  // and for some traces of any, since such a cable passes for another.
  constexpr uint32_t kOneIn = 4;
  absl::flat_hash_set<LinkId> covered;
  for (size_t i = 0; i < traces_.size(); ++i) {
    const Trace& trace = traces_[i];
    if (trace.hops.size() != 2 || trace.hops.back().empty() ||
        !names_inbound.contains(fabric_.port(trace.key.dst).leaf))
      continue;
    const Path path = paths_.PathShownBy(trace);
    if (path.empty()) continue;
    bool is_new = false;
    for (const LinkId link : {path[1], path[2]})
      is_new |= !paths_.crossed().Confirms(link) && covered.insert(link).second;
    complete_[i] = !is_new && trace.key.label % kOneIn != 0;
    if (complete_[i]) spared_.push_back(static_cast<int>(i));
  }
}

// Call it when the spines have answered. A far leaf's crossed cables name the wrong spine.
bool TraceDriver::TakeBackUnconfirmed() {
  if (spared_.empty()) return false;
  absl::flat_hash_set<LinkId> confirmed;
  for (const Trace& trace : traces_) {
    if (trace.hops.size() != 2) continue;
    const LinkId last = fabric_.FindResponder(trace.hops.back()).inbound;
    if (last != kNone && fabric_.FindResponder(trace.hops.front()).node == fabric_.From(last))
      confirmed.insert(last);
  }
  bool any = false;
  for (const int i : std::exchange(spared_, {})) {
    const LinkId last = fabric_.FindResponder(traces_[i].hops.back()).inbound;
    if (last != kNone && (confirmed.contains(last) || paths_.crossed().Confirms(last))) continue;
    complete_[i] = false;
    any = true;
  }
  return any;
}

bool TraceDriver::MayAsk(const Trace& trace, int hop) const {
  const auto most = most_hops_.find(fabric_.port(trace.key.src).plane);
  return most == most_hops_.end() || hop < most->second;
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
  if (!MayAsk(trace, hop_)) return false;
  if (!sought_.empty() && (attempt_ > 0 || paths_.StraysFrom(trace, *sought_[index]))) return false;
  if (attempt_ > 0 || (hops_ == Hops::kNeeded && hop_ > 0))
    return sent_[index] && paths_.PathShownBy(trace).empty();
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
  double seconds = caution * busiest / fabric_.spec().icmp_replies_per_second();
  // Such switches also answer each port only once a second, after a short burst.
  if (fabric_.spec().routing().answers_from_exit() && (attempt_ > 0 || !sought_.empty())) {
    std::map<PortId, double> asked;
    for (const FlowKey& key : keys)
      seconds = std::max(seconds, std::min(kLinuxBurst, ++asked[key.src]));
  }
  return absl::Seconds(seconds);
}

void TraceDriver::Send(uint32_t id, const std::vector<int>& traces, Outbox& outbox) {
  const absl::Duration spread = Spread(traces);
  patience_ = spread + AnswerTimeout(stage_) + kTracedPatience;
  v1::TraceOrder blank;
  blank.set_id(id);
  blank.set_plain(plain_);
  blank.set_ttl(kFirstTracedHop + hop_);
  blank.set_traffic_class(TrafficClass(fabric_.spec()));
  if (stage_.probe().has_gid_index()) blank.set_gid_index(stage_.probe().gid_index());
  blank.set_spread_us(absl::ToInt64Microseconds(spread));
  blank.set_timeout_us(absl::ToInt64Microseconds(AnswerTimeout(stage_)));

  asked_ = TracePass(std::move(blank));
  for (const int i : traces) {
    const FlowKey& key = traces_[i].key;
    const Port& source = fabric_.port(key.src);
    asked_.Add(i, key, source.host, source.rail, FactsOf(key.dst), outbox, awaited_);
  }
}

bool TraceDriver::Proceed(uint32_t id, const std::function<bool(HostId)>& ready, Outbox& outbox) {
  while (true) {
    if (const std::vector<int> traces =
            TakeBackUnconfirmed() ? Unanswered(ready) : std::vector<int>();
        !traces.empty()) {
      Send(id, traces, outbox);
      return true;
    }
    if (++pass_ >= std::ssize(order_)) {
      pass_ = 0;
      if (++attempt_ == kAttempts || !any_answer_) return false;
      // What is silent twice has met a dead link, unless a slower pace has helped others.
      if (answered_again_ < kWorthwhileShare * asked_again_) return false;
    }
    hop_ = order_[pass_];
    if (attempt_ == 0 && pass_ == 2 && hops_ == Hops::kAll) {
      for (size_t i = 0; i < traces_.size(); ++i) complete_[i] = paths_.IsComplete(traces_[i]);
    }
    if (attempt_ == 0 && hop_ == 0 && asks_far_leaf_first_) SpareSpines();
    const std::vector<int> traces = Unanswered(ready);
    if (traces.empty()) continue;
    Send(id, traces, outbox);
    return true;
  }
}

void TraceDriver::Take(HostId host, const v1::Traced& answer) {
  if (!asked_.IsAnsweredBy(answer) || !awaited_.Remove(host)) return;
  const std::string error = asked_.Take(host, answer, [&](int trace, const std::string& address) {
    traces_[trace].hops[hop_] = address;
    sent_[trace] = true;
    any_answer_ |= !address.empty();
    asked_again_ += attempt_ > 0;
    answered_again_ += attempt_ > 0 && !address.empty();
  });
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
