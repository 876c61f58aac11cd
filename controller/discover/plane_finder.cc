#include "controller/discover/plane_finder.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/disjoint_sets.h"
#include "controller/model/round.h"

namespace railcheck {
namespace {

constexpr int kAttemptsForTwoRails = 3;
constexpr uint32_t kRound = 1;
constexpr absl::Duration kReadTime = absl::Seconds(2);
// Each connection to a neighbour that cannot be resolved holds its port up for a second or more.
constexpr absl::Duration kPatience = absl::Seconds(90);

v1::Prepare BlankPrepare() {
  v1::Prepare order;
  order.set_round(kRound);
  order.set_traffic_class(kDiscoveryTrafficClass);
  order.set_allow_link_local(true);
  v1::ProbeSettings& settings = *order.mutable_settings();
  settings.set_duration_us(absl::ToInt64Microseconds(kReadTime));
  settings.set_message_size(1024);
  settings.set_queue_depth(1);
  settings.set_queue_pairs(1);
  settings.set_mtu(1024);
  settings.set_ack_timeout(16);
  settings.set_latency_samples(3);
  settings.set_event_completion(true);
  return order;
}

}  // namespace

PlaneFinder::PlaneFinder(Layout& layout) : layout_(layout) {
  std::vector<std::vector<int>> rails(layout.plane_of_rail.size());
  for (int port = 0; port < std::ssize(layout.ports); ++port) {
    if (layout.IsUsable(port)) rails[layout.ports[port].rail].push_back(port);
  }
  std::erase_if(rails, [](const std::vector<int>& ports) { return ports.empty(); });
  if (rails.size() < 2 || layout.direct) return;
  // A rail is tried against itself too, to tell one that is apart from one that is broken.
  for (size_t a = 0; a < rails.size(); ++a) {
    for (size_t b = a; b < rails.size(); ++b) {
      const size_t count = std::min<size_t>(kAttemptsForTwoRails, rails[a].size());
      for (size_t i = 0; i < count; ++i) {
        const size_t place = Mix(a, b) % rails[a].size() + i * rails[a].size() / count;
        const int from = rails[a][place % rails[a].size()];
        int to = rails[b][(place + 1) % rails[b].size()];
        if (layout.AgentOf(from) == layout.AgentOf(to))
          to = rails[b][(place + 2) % rails[b].size()];
        if (layout.AgentOf(from) != layout.AgentOf(to)) attempts_.push_back({.ports = {from, to}});
      }
    }
  }
}

std::optional<absl::Duration> PlaneFinder::Proceed(Outbox& outbox, Awaited& awaited) {
  if (step_ == Step::kRead) {
    std::set<HostId> hosts;
    for (const Attempt& attempt : attempts_) {
      for (const int port : attempt.ports) hosts.insert(layout_.AgentOf(port));
    }
    for (const HostId host : hosts) outbox.To(host).add_release(kRound);
    SetPlanes();
    return std::nullopt;
  }
  step_ = static_cast<Step>(static_cast<int>(step_) + 1);
  for (uint32_t id = 0; id < attempts_.size(); ++id) {
    const Attempt& attempt = attempts_[id];
    const auto is_ready = [&](int side) {
      return layout_.IsUsable(attempt.ports[side]) &&
             (step_ != Step::kConnect || !attempt.endpoints[side].empty()) &&
             (step_ != Step::kRead || attempt.connected[side]);
    };
    if (!is_ready(0) || !is_ready(1)) continue;
    for (const int side : {0, 1}) Order(id, side, outbox, awaited);
  }
  return kPatience;
}

void PlaneFinder::Order(uint32_t id, int side, Outbox& outbox, Awaited& awaited) const {
  const int port = attempts_[id].ports[side];
  v1::ControllerMessage& message = outbox.To(layout_.AgentOf(port));
  const bool first = awaited.Add(layout_.AgentOf(port));
  if (step_ == Step::kPrepare) {
    if (first) *message.mutable_prepare() = BlankPrepare();
    v1::Prepare::End& end = *message.mutable_prepare()->add_ends();
    end.set_connection(id);
    end.set_rail(layout_.ports[port].surveyed->rail());
    end.set_initiator(side == 0);
    end.set_flow_label(FlowLabel(Mix(id, side)));
  } else if (step_ == Step::kConnect) {
    message.mutable_connect()->set_round(kRound);
    v1::Connect::End& end = *message.mutable_connect()->add_ends();
    end.set_connection(id);
    end.set_peer(attempts_[id].endpoints[1 - side]);
  } else {
    v1::Start& start = *message.mutable_start();
    start.set_round(kRound);
    start.set_duration_us(absl::ToInt64Microseconds(kReadTime));
    start.set_grace_us(absl::ToInt64Microseconds(kReadTime / 4));
    v1::Start::Flow& flow = *start.add_flows();
    flow.set_id(id);
    flow.set_connection(id);
    flow.set_probe(v1::PROBE_READ_LAT);
  }
}

int PlaneFinder::SideOf(uint32_t attempt, HostId host) const {
  for (const int side : {0, 1}) {
    if (attempt < attempts_.size() && layout_.AgentOf(attempts_[attempt].ports[side]) == host)
      return side;
  }
  return kNone;
}

bool PlaneFinder::Take(HostId host, const v1::AgentMessage& message) {
  for (const v1::Prepared::End& end : message.prepared().ends()) {
    const int side = SideOf(end.connection(), host);
    if (side != kNone && !end.has_problem())
      attempts_[end.connection()].endpoints[side] = end.endpoint();
  }
  for (const v1::Connected::End& end : message.connected().ends()) {
    const int side = SideOf(end.connection(), host);
    if (side != kNone) attempts_[end.connection()].connected[side] = !end.has_problem();
  }
  for (const v1::FlowResult& flow : message.report().flows()) {
    if (SideOf(flow.id(), host) == 0) attempts_[flow.id()].reached = flow.latency().samples() > 0;
  }
  return (step_ == Step::kPrepare && message.has_prepared()) ||
         (step_ == Step::kConnect && message.has_connected()) ||
         (step_ == Step::kRead && message.has_report());
}

// Planes that are wrongly joined fail a run, and planes that are wrongly split go untested. So a
// rail that reached nothing, not even itself, joins the first one that works.
void PlaneFinder::SetPlanes() {
  const int rails = layout_.plane_of_rail.size();
  if (rails < 2 || layout_.direct) return;
  DisjointSets planes(rails);
  std::set<int> working;
  for (const Attempt& attempt : attempts_) {
    if (!attempt.reached) continue;
    planes.Join(layout_.ports[attempt.ports[0]].rail, layout_.ports[attempt.ports[1]].rail);
    for (const int port : attempt.ports) working.insert(layout_.ports[port].rail);
  }
  std::vector<int> doubtful;
  for (int rail = 0; rail < rails; ++rail) {
    if (working.contains(rail)) continue;
    doubtful.push_back(rail);
    planes.Join(rail, working.empty() ? 0 : *working.begin());
  }
  std::map<int, int> numbers;
  for (int rail = 0; rail < rails; ++rail)
    layout_.plane_of_rail[rail] = numbers.emplace(planes.Find(rail), numbers.size()).first->second;
  if (numbers.size() > 1) {
    layout_.notes.emplace_back(
        "Some rails could not reach each other, and are written as separate `planes`. If they "
        "should, remove that key: runs do not test across planes.");
  }
  if (!doubtful.empty()) {
    layout_.notes.push_back(absl::StrCat("No test read went through on rail ",
                                         absl::StrJoin(doubtful, ", "),
                                         ", so it is not known which other rails that reaches."));
  }
}

}  // namespace railcheck
