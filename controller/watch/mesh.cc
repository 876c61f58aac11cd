#include "controller/watch/mesh.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/log.h"
#include "common/text.h"
#include "controller/fabric/part_names.h"

namespace railcheck {

namespace {

// One may be in flight, and the next lost by chance.
constexpr uint64_t kMissingWhenDead = 3;
constexpr absl::Duration kReplacementPause = absl::Seconds(3);
// Queue pairs keep the addresses that they were made with, and a repair may have changed those.
constexpr absl::Duration kLongestDead = absl::Seconds(30);
constexpr absl::Duration kRoundTripPeriod = absl::Seconds(30);

// An agent's counts never fall, but they are not taken on trust.
uint64_t Rise(uint64_t before, uint64_t after) { return after - std::min(before, after); }

}  // namespace

void Mesh::Register(Beat& beat) {
  beat.id = ++last_id_;
  beat.ends = {};
  beat.replace_at = absl::InfiniteFuture();
  beat.running = beat.lanes[0].running = beat.lanes[1].running = false;
  for (const int side : {0, 1}) of_host_[HostAt(beat, side)][beat.id] = &beat;
  Touch(beat);
}

void Mesh::Unregister(const Beat& beat) {
  for (const int side : {0, 1}) of_host_[HostAt(beat, side)].erase(beat.id);
  Touch(beat);
}

void Mesh::Follow(absl::Time now) {
  std::erase_if(beats_, [&](const auto& entry) {
    if (planner_.strands().contains(entry.first)) return false;
    Unregister(entry.second);
    return true;
  });
  for (const auto& [strand, added] : planner_.strands()) {
    const auto [entry, is_new] = beats_.try_emplace(strand);
    Beat& beat = entry->second;
    if (is_new) {
      beat.lanes = {Lane{.key = strand.out, .back = &beat.lanes[1]}, Lane{.key = strand.back}};
      Register(beat);
    }
    for (Lane& lane : beat.lanes) {
      Path path = planner_.PathOf(lane.key);
      if (path == lane.path) continue;
      lane.path = std::move(path);
      lane.since = now;
      lane.losses.clear();
    }
  }
}

void Mesh::Tick(absl::Time now) {
  if (std::exchange(unpinned_, false)) Follow(now);
  for (auto& [strand, beat] : beats_) {
    const auto is_long_dead = [&, began = beat.began](const Lane& lane) {
      return lane.running && lane.dead && now - std::max(lane.heard, began) >= kLongestDead;
    };
    if (now >= beat.replace_at || std::any_of(beat.lanes.begin(), beat.lanes.end(), is_long_dead)) {
      Unregister(beat);
      Register(beat);
    }
    for (Lane& lane : beat.lanes) {
      while (!lane.losses.empty() && lane.losses.front().time < now - kLossWindow)
        lane.losses.pop_front();
    }
    if (now - beat.period_began < kRoundTripPeriod) continue;
    beat.period_began = now;
    beat.lanes[0].round_trip_ns = std::exchange(beat.shortest_ns, 0);
  }
}

void Mesh::Abandon(HostId host) {
  for (const auto& [id, beat] : std::exchange(of_host_[host], {})) {
    Unregister(*beat);
    Register(*beat);
  }
}

void Mesh::ForgetLosses(const std::set<LinkId>& links, absl::Time now) {
  if (links.empty()) return;
  for (auto& [strand, beat] : beats_) {
    for (Lane& lane : beat.lanes) {
      if (std::none_of(lane.path.begin(), lane.path.end(),
                       [&](LinkId link) { return links.contains(link); }))
        continue;
      lane.losses.clear();
      lane.since = now;
    }
  }
}

void Mesh::TakeSetUp(Beat& beat, int side, const v1::WatchReport::Beat& said, absl::Time now) {
  End& end = beat.ends[side];
  if (said.unpinned()) unpinned_ |= planner_.Unpin(beat.lanes[side].key.src);
  if (end.endpoint.empty() && !said.endpoint().empty()) {
    end.endpoint = said.endpoint();
    changed_.insert(HostAt(beat, 1 - side));
  }
  end.said.set_connected(said.connected());
  if (!beat.ends[0].said.connected() || !beat.ends[1].said.connected()) return;
  beat.running = beat.lanes[0].running = beat.lanes[1].running = true;
  beat.began = beat.period_began = now;
  Touch(beat);
}

void Mesh::TakeProblem(Beat& beat, int side, const v1::Problem& problem, absl::Time now) {
  beat.replace_at = now + kReplacementPause;
  beat.lanes[0].running = beat.lanes[1].running = false;
  const v1::Outcome outcome = problem.outcome();
  Lane& lane = beat.lanes[side];
  lane.dead |= outcome == v1::OUTCOME_NEIGHBOUR_UNRESOLVED || outcome == v1::OUTCOME_NO_GID ||
               outcome == v1::OUTCOME_NO_ROUTE;
  if (logged_.emplace(lane.key.src, outcome).second) {
    LogWarning(absl::StrCat("the watch cannot use a path from ", PortName(fabric_, lane.key.src),
                            ", and tries again: ", Printable(problem.detail())));
  }
}

void Mesh::TakeArrivals(Beat& beat, int side, const v1::WatchReport::Beat& said, bool counts,
                        absl::Time now) {
  End& end = beat.ends[side];
  Lane& lane = beat.lanes[1 - side];
  const bool has_heard = said.heard_up_to() > end.said.heard_up_to();
  // The sender's count is from an earlier report than this one, unless this one was held up.
  const uint64_t missing = Rise(said.heard_up_to(), beat.ends[1 - side].said.sent());
  const uint64_t overdue = !has_heard && missing >= kMissingWhenDead ? missing - 1 : 0;
  const Packets more{.sent = Rise(end.settled, said.heard_up_to() + overdue),
                     .lost = Rise(end.settled_lost, said.lost() + overdue)};
  end.settled += more.sent;
  end.settled_lost += more.lost;
  const uint64_t skipped = Rise(end.said.lost(), said.lost());
  const uint64_t skipped_full = Rise(end.said.lost_full(), said.lost_full());

  end.said = said;
  if (!counts) return;

  for (const LinkId link : lane.path) {
    const LinkKind kind = fabric_.KindOf(link);
    if (kind != LinkKind::kPort && kind != LinkKind::kUplink) continue;
    Packets& total = (kind == LinkKind::kPort ? ports_ : uplinks_)[fabric_.PartOf(link).index];
    total.sent += more.sent;
    total.lost += more.lost;
  }
  if (skipped > 0 && !lane.dead)
    lane.losses.push_back(
        {now, static_cast<uint32_t>(skipped), static_cast<uint32_t>(skipped_full)});
  if (has_heard) lane.heard = now;
  lane.dead = overdue > 0 || (lane.dead && !has_heard);
  if (said.round_trip_ns() == 0) return;
  if (beat.shortest_ns == 0 || said.round_trip_ns() < beat.shortest_ns)
    beat.shortest_ns = said.round_trip_ns();
  uint64_t& shown = beat.lanes[0].round_trip_ns;
  if (shown == 0 || said.round_trip_ns() < shown) shown = said.round_trip_ns();
}

void Mesh::Take(HostId host, const v1::WatchReport& report,
                const std::function<bool(PortId)>& counts, absl::Time now) {
  for (const v1::WatchReport::Beat& said : report.beats()) {
    const auto found = of_host_[host].find(said.id());
    if (found == of_host_[host].end() || found->second->replace_at != absl::InfiniteFuture())
      continue;
    Beat& beat = *found->second;
    const int side = HostAt(beat, 0) == host ? 0 : 1;
    if (said.has_problem()) {
      TakeProblem(beat, side, said.problem(), now);
    } else if (!beat.running) {
      TakeSetUp(beat, side, said, now);
    } else {
      TakeArrivals(beat, side, said, counts(beat.lanes[0].key.src) && counts(beat.lanes[1].key.src),
                   now);
    }
  }
}

void Mesh::AddBeats(HostId host, bool paused, v1::WatchOrder& order) const {
  for (const auto& [id, beat] : of_host_[host]) {
    const int side = HostAt(*beat, 0) == host ? 0 : 1;
    const FlowKey& key = beat->lanes[side].key;
    v1::WatchOrder::Beat& wanted = *order.add_beats();
    wanted.set_id(id);
    wanted.set_rail(fabric_.port(key.src).rail);
    wanted.set_initiator(side == 0);
    wanted.set_flow_label(key.label);
    wanted.set_peer(beat->ends[1 - side].endpoint);
    wanted.set_running(beat->running && !paused);
  }
}

std::vector<const Lane*> Mesh::Lanes() const {
  std::vector<const Lane*> lanes;
  lanes.reserve(2 * beats_.size());
  for (const auto& [strand, beat] : beats_) {
    for (const Lane& lane : beat.lanes) lanes.push_back(&lane);
  }
  return lanes;
}

}  // namespace railcheck
