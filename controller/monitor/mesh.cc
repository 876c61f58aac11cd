#include "controller/monitor/mesh.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/log.h"
#include "common/text.h"
#include "controller/topology/part_names.h"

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

void Mesh::Register(ProbeSession& session) {
  session.id = ++last_id_;
  session.ends = {};
  session.replace_at = absl::InfiniteFuture();
  session.running = session.probes[0].running = session.probes[1].running = false;
  for (const int side : {0, 1}) of_host_[HostAt(session, side)][session.id] = &session;
  Touch(session);
}

void Mesh::Unregister(const ProbeSession& session) {
  for (const int side : {0, 1}) of_host_[HostAt(session, side)].erase(session.id);
  Touch(session);
}

void Mesh::Follow(absl::Time now) {
  std::erase_if(sessions_, [&](const auto& entry) {
    if (planner_.probe_pairs().contains(entry.first)) return false;
    Unregister(entry.second);
    return true;
  });
  for (const auto& [probe_pair, added] : planner_.probe_pairs()) {
    const auto [entry, is_new] = sessions_.try_emplace(probe_pair);
    ProbeSession& session = entry->second;
    if (is_new) {
      session.probes = {ProbePath{.key = probe_pair.out, .back = &session.probes[1]},
                        ProbePath{.key = probe_pair.back}};
      Register(session);
    }
    for (ProbePath& probe : session.probes) {
      Path path = planner_.PathOf(probe.key);
      if (path == probe.path) continue;
      probe.path = std::move(path);
      probe.since = now;
      probe.losses.clear();
    }
  }
}

void Mesh::Tick(absl::Time now) {
  if (std::exchange(unpinned_, false)) Follow(now);
  for (auto& [probe_pair, session] : sessions_) {
    const auto is_long_dead = [&, began = session.began](const ProbePath& probe) {
      return probe.running && probe.dead && now - std::max(probe.heard, began) >= kLongestDead;
    };
    if (now >= session.replace_at || std::ranges::any_of(session.probes, is_long_dead)) {
      Unregister(session);
      Register(session);
    }
    for (ProbePath& probe : session.probes) {
      while (!probe.losses.empty() && probe.losses.front().time < now - kLossWindow)
        probe.losses.pop_front();
    }
    if (now - session.period_began < kRoundTripPeriod) continue;
    session.period_began = now;
    session.probes[0].round_trip_ns = std::exchange(session.shortest_ns, 0);
  }
}

void Mesh::Abandon(HostId host) {
  for (const auto& [id, session] : std::exchange(of_host_[host], {})) {
    Unregister(*session);
    Register(*session);
  }
}

void Mesh::ForgetLosses(const std::set<LinkId>& links, absl::Time now) {
  if (links.empty()) return;
  for (auto& [probe_pair, session] : sessions_) {
    for (ProbePath& probe : session.probes) {
      if (std::ranges::none_of(probe.path, [&](LinkId link) { return links.contains(link); }))
        continue;
      probe.losses.clear();
      probe.since = now;
    }
  }
}

void Mesh::TakeSetUp(ProbeSession& session, int side, const v1::WatchReport::Beat& said,
                     absl::Time now) {
  End& end = session.ends[side];
  if (said.unpinned()) unpinned_ |= planner_.Unpin(session.probes[side].key.src);
  if (end.endpoint.empty() && !said.endpoint().empty()) {
    end.endpoint = said.endpoint();
    changed_.insert(HostAt(session, 1 - side));
  }
  end.said.set_connected(said.connected());
  if (!session.ends[0].said.connected() || !session.ends[1].said.connected()) return;
  session.running = session.probes[0].running = session.probes[1].running = true;
  session.began = session.period_began = now;
  Touch(session);
}

void Mesh::TakeProblem(ProbeSession& session, int side, const v1::Problem& problem,
                       absl::Time now) {
  session.replace_at = now + kReplacementPause;
  session.probes[0].running = session.probes[1].running = false;
  const v1::Outcome outcome = problem.outcome();
  ProbePath& probe = session.probes[side];
  probe.dead |= outcome == v1::OUTCOME_NEIGHBOUR_UNRESOLVED || outcome == v1::OUTCOME_NO_GID ||
                outcome == v1::OUTCOME_NO_ROUTE;
  if (logged_.emplace(probe.key.src, outcome).second) {
    LogWarning(absl::StrCat("the watch cannot use a path from ", PortName(fabric_, probe.key.src),
                            ", and tries again: ", Printable(problem.detail())));
  }
}

void Mesh::TakeArrivals(ProbeSession& session, int side, const v1::WatchReport::Beat& said,
                        bool counts, absl::Time now) {
  End& end = session.ends[side];
  ProbePath& probe = session.probes[1 - side];
  const bool has_heard = said.heard_up_to() > end.said.heard_up_to();
  // The sender's count is from an earlier report than this one, unless this one was held up.
  const uint64_t missing = Rise(said.heard_up_to(), session.ends[1 - side].said.sent());
  const uint64_t overdue = !has_heard && missing >= kMissingWhenDead ? missing - 1 : 0;
  const Packets more{.sent = Rise(end.settled, said.heard_up_to() + overdue),
                     .lost = Rise(end.settled_lost, said.lost() + overdue)};
  end.settled += more.sent;
  end.settled_lost += more.lost;
  const uint64_t skipped = Rise(end.said.lost(), said.lost());
  const uint64_t skipped_full = Rise(end.said.lost_full(), said.lost_full());

  end.said = said;
  if (!counts) return;

  for (const LinkId link : probe.path) {
    const LinkKind kind = fabric_.KindOf(link);
    if (kind != LinkKind::kPort && kind != LinkKind::kUplink) continue;
    Packets& total = (kind == LinkKind::kPort ? ports_ : uplinks_)[fabric_.PartOf(link).index];
    total.sent += more.sent;
    total.lost += more.lost;
  }
  if (skipped > 0 && !probe.dead)
    probe.losses.push_back(
        {now, static_cast<uint32_t>(skipped), static_cast<uint32_t>(skipped_full)});
  if (has_heard) probe.heard = now;
  probe.dead = overdue > 0 || (probe.dead && !has_heard);
  if (said.round_trip_ns() == 0) return;
  if (session.shortest_ns == 0 || said.round_trip_ns() < session.shortest_ns)
    session.shortest_ns = said.round_trip_ns();
  uint64_t& shown = session.probes[0].round_trip_ns;
  if (shown == 0 || said.round_trip_ns() < shown) shown = said.round_trip_ns();
}

void Mesh::Take(HostId host, const v1::WatchReport& report,
                const std::function<bool(PortId)>& counts, absl::Time now) {
  for (const v1::WatchReport::Beat& said : report.beats()) {
    const auto found = of_host_[host].find(said.id());
    if (found == of_host_[host].end() || found->second->replace_at != absl::InfiniteFuture())
      continue;
    ProbeSession& session = *found->second;
    const int side = HostAt(session, 0) == host ? 0 : 1;
    if (said.has_problem()) {
      TakeProblem(session, side, said.problem(), now);
    } else if (!session.running) {
      TakeSetUp(session, side, said, now);
    } else {
      TakeArrivals(session, side, said,
                   counts(session.probes[0].key.src) && counts(session.probes[1].key.src), now);
    }
  }
}

void Mesh::AddSessions(HostId host, bool paused, v1::WatchOrder& order) const {
  for (const auto& [id, session] : of_host_[host]) {
    const int side = HostAt(*session, 0) == host ? 0 : 1;
    const FlowKey& key = session->probes[side].key;
    v1::WatchOrder::Beat& wanted = *order.add_beats();
    wanted.set_id(id);
    wanted.set_rail(fabric_.port(key.src).rail);
    wanted.set_initiator(side == 0);
    wanted.set_flow_label(key.label);
    wanted.set_peer(session->ends[1 - side].endpoint);
    wanted.set_running(session->running && !paused);
  }
}

std::vector<const ProbePath*> Mesh::Probes() const {
  std::vector<const ProbePath*> probes;
  probes.reserve(2 * sessions_.size());
  for (const auto& [probe_pair, session] : sessions_) {
    for (const ProbePath& probe : session.probes) probes.push_back(&probe);
  }
  return probes;
}

}  // namespace railcheck
