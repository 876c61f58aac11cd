#include "controller/exec/round_connector.h"

#include <algorithm>
#include <utility>

#include "controller/exec/orders.h"
#include "controller/model/probe.h"
#include "controller/stages/patterns.h"

namespace railcheck {
namespace {

constexpr absl::Duration kSetUpPatience = absl::Seconds(10);
// An unresolved neighbour blocks a port's set-up for two seconds, one connection after another.
constexpr absl::Duration kPatiencePerEnd = absl::Milliseconds(2500);
// A host's GPUs start one after another, and take seconds each if their driver has to wake them.
constexpr absl::Duration kGpuStartPatience = absl::Minutes(2);

}  // namespace

RoundConnector::RoundConnector(RoundContext& context, const v1::Stage& stage, uint32_t number,
                               RoundResult& result)
    : context_(context),
      stage_(stage),
      number_(number),
      result_(result),
      links_(result_.round.connections.size()),
      steered_(context.fabric.spec().routing().hashes_queue_pair() &&
               PinsPaths(stage, result.round)),
      awaited_(context.fabric.hosts().size()) {
  hosts_.reserve(links_.size());
  for (const Connection& ports : result_.round.connections)
    hosts_.push_back({context.fabric.port(ports.src).host, context.fabric.port(ports.dst).host});
  for (const Flow& flow : result_.round.flows) {
    links_[flow.connection].tcp = IsTcp(flow.probe);
    links_[flow.connection].unreliable = flow.probe == v1::PROBE_HEARTBEAT;
  }
}

PortId RoundConnector::PortAt(int connection, int side) const {
  const Connection& ports = result_.round.connections[connection];
  return side == 0 ? ports.src : ports.dst;
}

int RoundConnector::SideOf(HostId host, uint32_t connection) const {
  if (connection >= links_.size()) return kNone;
  if (HostAt(connection, 0) == host) return 0;
  return HostAt(connection, 1) == host ? 1 : kNone;
}

void RoundConnector::YieldToJobs(int connection) {
  Link& link = links_[connection];
  if (!link.tcp && !context_.is_clear(PortAt(connection, 0), PortAt(connection, 1)))
    link.setback.Add(v1::OUTCOME_BUSY, End::kBoth);
}

bool RoundConnector::IsAlive(int connection) {
  YieldToJobs(connection);
  Setback& setback = links_[connection].setback;
  for (int side = 0; side < 2 && setback.ok(); ++side) {
    // On the frontend a port only stands for its host.
    setback.Add(links_[connection].tcp ? context_.agent(HostAt(connection, side))
                                       : context_.obstacle(PortAt(connection, side)),
                EndOfSide(side));
  }
  return setback.ok();
}

void RoundConnector::Proceed() {
  if (phase_ == Phase::kNew) {
    SendPrepare();
  } else if (phase_ <= Phase::kSteering) {
    if (!steered_ || !Steer()) SendConnect();
  } else {
    ConnectWaitingInitiators();
  }
  if (!waiting()) EndWait();
}

void RoundConnector::SendPrepare() {
  phase_ = Phase::kPreparing;
  const Fabric& fabric = context_.fabric;
  std::vector<double> offered(links_.size());
  for (const Flow& flow : result_.round.flows)
    offered[flow.connection] = std::max(offered[flow.connection], flow.offered_bps);
  v1::Prepare blank = BlankPrepare(fabric, stage_, number_);
  blank.set_steered(steered_);
  blank.set_ece(result_.round.Settings().ece() ||
                (context_.prefers_ece && EceKeepsPaths(fabric, result_.round)));
  const bool is_matrix = PatternOf(stage_).subject == Subject::kPairs;
  const bool all_take_them =
      is_matrix && std::ranges::all_of(context_.surveys, [](const auto& survey) {
        return survey.second.takes_timetables();
      });
  may_take_timetable_ = all_take_them && SuitsTimetable(stage_.probe(), result_.round);
  const absl::Duration grace = may_take_timetable_
                                   ? TimetableGrace(stage_.probe(), result_.round)
                                   : Grace(absl::Microseconds(stage_.probe().duration_us()));
  std::vector<int> ends(fabric.ports().size());
  const std::vector<Purpose> purposes = PurposesOf(result_.round);
  const std::vector<bool> halved = HalvedConnections(fabric, result_.round);
  for (int i = 0; i < std::ssize(links_); ++i) {
    if (!IsAlive(i)) continue;
    const Connection& connection = result_.round.connections[i];
    for (const int side : {0, 1}) {
      const HostId host = HostAt(i, side);
      if (awaited_.Add(host)) {
        *context_.outbox.ToWithout(host, &v1::ControllerMessage::has_prepare).mutable_prepare() =
            blank;
        prepared_hosts_.push_back(host);
      }
      v1::Prepare::End& end = *context_.outbox.To(host).mutable_prepare()->add_ends();
      end = PrepareEnd(fabric, connection, i, side == 0);
      end.set_halves(halved[i]);
      // Many rounds of a matrix are connected at once, and all their memory is locked.
      if (all_take_them && connection.spread) end.set_landings(stage_.probe().queue_pairs());
      end.set_queue_depth(QueueDepth(stage_, connection, offered[i], grace));
      if (!purposes.empty()) AddPurpose(result_.round.Settings(), purposes[i], end);
      ++ends[PortAt(i, side)];
    }
  }
  patience_ = kSetUpPatience + kPatiencePerEnd * *std::ranges::max_element(ends);
  if (stage_.probe().gpu_memory()) patience_ += kGpuStartPatience;
}

std::vector<LabelSearch::Target> RoundConnector::SteeringTargets() {
  std::vector<LabelSearch::Target> targets;
  for (int i = 0; i < std::ssize(links_); ++i) {
    const Connection& connection = result_.round.connections[i];
    if (connection.spread || links_[i].tcp || !IsAlive(i)) continue;
    const size_t count = std::min(queue_pairs_[{i, 0}].size(), queue_pairs_[{i, 1}].size());
    for (const int side : {0, 1}) {
      const Connection way = side == 0 ? connection : connection.Reversed();
      const Path* path = context_.paths.Find({way.src, way.dst, way.src_label});
      if (path == nullptr || context_.paths.WaysAlong(*path) == 1) continue;
      if (count == 0) links_[i].setback.Add(v1::OUTCOME_NOT_STEERED, EndOfSide(side));
      // Of unreliable queue pairs, the agents keep the last that both offer.
      for (size_t pair = links_[i].unreliable ? count - 1 : 0; pair < count; ++pair) {
        targets.push_back({{way.src, way.dst, 0, queue_pairs_[{i, 1 - side}][pair]}, *path});
        steered_ends_.emplace_back(i, side);
      }
    }
  }
  return targets;
}

// Returns whether it has sent traces, and so is not finished.
bool RoundConnector::Steer() {
  if (std::exchange(phase_, Phase::kSteering) == Phase::kPreparing) {
    search_ = std::make_unique<LabelSearch>(context_.fabric, context_.surveys, context_.paths,
                                            stage_, SteeringTargets(), number_);
  }
  if (search_->Proceed(context_.next_trace++, context_.HasAgent(), context_.outbox)) return true;
  for (size_t i = 0; i < steered_ends_.size(); ++i) {
    const auto [connection, side] = steered_ends_[i];
    const uint32_t label = search_->targets()[i].key.label;
    labels_[steered_ends_[i]].push_back(label);
    if (label == 0 && IsAlive(connection))
      links_[connection].setback.Add(v1::OUTCOME_NOT_STEERED, EndOfSide(side));
  }
  search_.reset();
  return false;
}

// In ECE the target chooses among the initiator's options, and the initiator takes its choice. Two
// NICs that offer the same have nothing to settle, and connect at once.
void RoundConnector::SendConnect() {
  phase_ = Phase::kConnecting;
  for (int i = 0; i < std::ssize(links_); ++i) {
    if (!IsAlive(i)) continue;
    const auto [offered, own] = links_[i].ece_options;
    links_[i].awaits_target = offered != 0 && own != 0 && offered != own;
    if (!links_[i].awaits_target) ConnectEnd(i, 0);
    ConnectEnd(i, 1);
  }
}

void RoundConnector::ConnectWaitingInitiators() {
  for (int i = 0; i < std::ssize(links_); ++i) {
    if (links_[i].awaits_target && IsAlive(i)) ConnectEnd(i, 0);
    links_[i].awaits_target = false;
  }
}

void RoundConnector::ConnectEnd(int connection, int side) {
  const HostId host = HostAt(connection, side);
  if (awaited_.Add(host)) {
    context_.outbox.ToWithout(host, &v1::ControllerMessage::has_connect)
        .mutable_connect()
        ->set_round(number_);
  }
  Link& link = links_[connection];
  v1::Connect::End& end = *context_.outbox.To(host).mutable_connect()->add_ends();
  end.set_connection(connection);
  end.set_peer(std::move(link.endpoints[1 - side]));
  if (side == 0 && link.awaits_target) end.set_ece_options(link.ece_options[1]);
  if (const auto labels = labels_.find({connection, side}); labels != labels_.end())
    end.mutable_flow_labels()->Add(labels->second.begin(), labels->second.end());
}

void RoundConnector::Take(HostId host, v1::AgentMessage&& message) {
  if (search_) return search_->tracer().Take(host, message.traced());
  const auto expected = [&](Phase phase, uint32_t round) {
    return phase_ == phase && round == number_ && awaited_.Remove(host);
  };
  if (message.has_prepared() && expected(Phase::kPreparing, message.prepared().round())) {
    TakePrepared(host, *message.mutable_prepared());
  } else if (message.has_connected() && expected(Phase::kConnecting, message.connected().round())) {
    TakeConnected(host, message.connected());
  } else {
    return;
  }
  if (!waiting()) EndWait();
}

void RoundConnector::TakePrepared(HostId host, v1::Prepared& answer) {
  for (v1::Prepared::End& end : *answer.mutable_ends()) {
    const int side = SideOf(host, end.connection());
    if (side == kNone) continue;
    Link& link = links_[end.connection()];
    if (end.has_problem()) link.setback.Add(end.problem(), EndOfSide(side));
    link.endpoints[side] = std::move(*end.mutable_endpoint());
    link.ece_options[side] = end.ece_options();
    if (steered_)
      queue_pairs_[{end.connection(), side}] = {end.queue_pairs().begin(), end.queue_pairs().end()};
  }
}

void RoundConnector::TakeConnected(HostId host, const v1::Connected& answer) {
  for (const v1::Connected::End& end : answer.ends()) {
    const int side = SideOf(host, end.connection());
    if (side == kNone) continue;
    Link& link = links_[end.connection()];
    if (!link.tcp) {
      result_.contact_ms.resize(2 * links_.size());
      result_.contact_ms[2 * end.connection() + side] = end.contact_us() / 1000;
    }
    if (end.has_problem()) {
      link.setback.Add(end.problem(), EndOfSide(side));
      continue;
    }
    link.connected[side] = true;
    link.ipv6 |= end.ipv6();
    link.vlan |= end.vlan();
    link.ece[side] = end.ece();
    link.ece_options[side] = end.ece_options();
    if (link.connected[1 - side] && !link.tcp && !link.unreliable) {
      ++result_.ece.connections;
      result_.ece.agreed += link.ece[0] && link.ece[1] ? 1 : 0;
    }
    const PortId port = PortAt(end.connection(), side);
    if (context_.has_connected[port] || result_.round.workload) continue;
    context_.has_connected[port] = true;
    result_.set_ups.push_back(
        {port, end.mtu(), end.read_depth(), end.inline_bytes(), end.gid_index()});
  }
}

void RoundConnector::Lose(HostId host, v1::Outcome outcome) {
  for (int i = 0; i < std::ssize(links_); ++i) {
    if (const int side = SideOf(host, i); side != kNone)
      links_[i].setback.Add(outcome, EndOfSide(side));
  }
  if (search_) search_->tracer().Lose(host);
  if (awaited_.Remove(host) && !waiting()) EndWait();
}

void RoundConnector::EndWait() {
  if (std::ranges::any_of(links_, &Link::awaits_target)) {
    for (Link& link : links_) {
      if (link.awaits_target && link.setback.ok() && !link.connected[1])
        link.setback.Add(v1::OUTCOME_NO_REPORT, End::kDestination);
    }
    return;
  }
  for (Link& link : links_) {
    for (int side = 0; side < 2 && link.setback.ok(); ++side) {
      const bool answered =
          phase_ == Phase::kPreparing ? !link.endpoints[side].empty() : link.connected[side];
      if (!answered) link.setback.Add(v1::OUTCOME_NO_REPORT, EndOfSide(side));
    }
  }
  if (phase_ == Phase::kConnecting) phase_ = Phase::kDone;
}

void RoundConnector::Release() {
  for (const HostId host : prepared_hosts_) context_.outbox.To(host).add_release(number_);
}

}  // namespace railcheck
