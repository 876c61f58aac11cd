#include "controller/exec/round_driver.h"

#include <algorithm>
#include <utility>

#include "controller/exec/orders.h"
#include "controller/model/probe.h"
#include "controller/model/wire.h"
#include "controller/stages/patterns.h"

namespace railcheck {
namespace {

constexpr absl::Duration kSetUpPatience = absl::Seconds(10);
// An unresolved neighbour blocks a port's set-up for two seconds, one connection after another.
constexpr absl::Duration kPatiencePerEnd = absl::Milliseconds(2500);
// A host's GPUs start one after another, and take seconds each if their driver has to wake them.
constexpr absl::Duration kGpuStartPatience = absl::Minutes(2);
constexpr absl::Duration kReportPatience = absl::Seconds(5);
// A turn that ends this soon is not stopped for a job, which would cost all its other results.
constexpr absl::Duration kSoonOver = absl::Seconds(1);

constexpr uint64_t kRecheckUs = 1000;

End EndOf(int side) { return side == 0 ? End::kSource : End::kDestination; }

// A recheck's counters cover no traffic, and a target that could not look again clears nothing.
void KeepWhatWasSeen(v1::TurnReport& recheck) {
  recheck.clear_counters();
  auto& flows = *recheck.mutable_flows();
  const auto did_not_look = [](const v1::FlowResult& flow) {
    return flow.has_problem() && flow.problem().outcome() != v1::OUTCOME_CORRUPT;
  };
  flows.erase(std::remove_if(flows.begin(), flows.end(), did_not_look), flows.end());
}

}  // namespace

RoundDriver::RoundDriver(Context& context, const v1::Stage& stage, uint32_t number, Round round)
    : context_(context),
      stage_(StageOfRound(stage, round)),
      number_(number),
      result_{.round = std::move(round)},
      links_(result_.round.connections.size()),
      // A matrix takes whatever paths it is hashed to.
      steered_(context.fabric.spec().routing().hashes_queue_pair() &&
               (is_retest() || PatternOf(stage).schedule == nullptr)),
      awaited_(context.fabric.hosts().size()) {
  result_.measurements.resize(result_.round.flows.size(), {.outcome = v1::OUTCOME_CANCELLED});
  for (const Flow& flow : result_.round.flows) {
    links_[flow.connection].tcp = IsTcp(flow.probe);
    links_[flow.connection].unreliable = flow.probe == v1::PROBE_HEARTBEAT;
  }
}

PortId RoundDriver::PortAt(int connection, int side) const {
  const Connection& ports = result_.round.connections[connection];
  return side == 0 ? ports.src : ports.dst;
}

int RoundDriver::SideOf(HostId host, uint32_t connection) const {
  if (connection >= links_.size()) return kNone;
  if (HostAt(connection, 0) == host) return 0;
  return HostAt(connection, 1) == host ? 1 : kNone;
}

void RoundDriver::YieldToJobs(int connection) {
  Link& link = links_[connection];
  if (!link.tcp && !context_.is_clear(PortAt(connection, 0), PortAt(connection, 1)))
    link.setback.Add(v1::OUTCOME_BUSY, End::kBoth);
}

bool RoundDriver::IsAlive(int connection) {
  YieldToJobs(connection);
  Setback& setback = links_[connection].setback;
  for (int side = 0; side < 2 && setback.ok(); ++side) {
    // On the frontend a port only stands for its host.
    setback.Add(links_[connection].tcp ? context_.agent(HostAt(connection, side))
                                       : context_.obstacle(PortAt(connection, side)),
                EndOf(side));
  }
  return setback.ok();
}

void RoundDriver::Proceed() {
  if (phase_ == Phase::kNew) {
    SendPrepare();
  } else if (phase_ <= Phase::kSteering) {
    if (!steered_ || !Steer()) SendConnect();
  } else if (phase_ == Phase::kConnecting) {
    ConnectWaitingInitiators();
  } else if (!to_recheck_.empty()) {
    SendRecheck();
  } else {
    StartTurn();
  }
  if (!waiting()) EndWait();
}

void RoundDriver::SendPrepare() {
  phase_ = Phase::kPreparing;
  const Fabric& fabric = context_.fabric;
  std::vector<double> offered(links_.size());
  for (const Flow& flow : result_.round.flows)
    offered[flow.connection] = std::max(offered[flow.connection], flow.offered_bps);
  v1::Prepare blank = BlankPrepare(fabric, stage_, number_);
  blank.set_steered(steered_);
  blank.set_ece(result_.round.Settings().ece() ||
                (context_.prefers_ece && EceKeepsPaths(fabric, result_.round)));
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
      end.set_queue_depth(QueueDepth(stage_, connection, offered[i]));
      if (!purposes.empty()) AddPurpose(result_.round.Settings(), purposes[i], end);
      ++ends[PortAt(i, side)];
    }
  }
  patience_ = kSetUpPatience + kPatiencePerEnd * *std::ranges::max_element(ends);
  if (stage_.probe().gpu_memory()) patience_ += kGpuStartPatience;
}

std::vector<LabelSearch::Target> RoundDriver::SteeringTargets() {
  std::vector<LabelSearch::Target> targets;
  for (int i = 0; i < std::ssize(links_); ++i) {
    const Connection& connection = result_.round.connections[i];
    if (connection.spread || links_[i].tcp || !IsAlive(i)) continue;
    const size_t count = std::min(queue_pairs_[{i, 0}].size(), queue_pairs_[{i, 1}].size());
    for (const int side : {0, 1}) {
      const Connection way = side == 0 ? connection : connection.Reversed();
      const Path* path = context_.paths.Find({way.src, way.dst, way.src_label});
      if (path == nullptr || context_.paths.WaysAlong(*path) == 1) continue;
      if (count == 0) links_[i].setback.Add(v1::OUTCOME_NOT_STEERED, EndOf(side));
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
bool RoundDriver::Steer() {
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
      links_[connection].setback.Add(v1::OUTCOME_NOT_STEERED, EndOf(side));
  }
  search_.reset();
  return false;
}

// In ECE the target chooses among the initiator's options, and the initiator takes its choice. Two
// NICs that offer the same have nothing to settle, and connect at once.
void RoundDriver::SendConnect() {
  phase_ = Phase::kConnecting;
  for (int i = 0; i < std::ssize(links_); ++i) {
    if (!IsAlive(i)) continue;
    const auto [offered, own] = links_[i].ece_options;
    links_[i].awaits_target = offered != 0 && own != 0 && offered != own;
    if (!links_[i].awaits_target) ConnectEnd(i, 0);
    ConnectEnd(i, 1);
  }
}

void RoundDriver::ConnectWaitingInitiators() {
  for (int i = 0; i < std::ssize(links_); ++i) {
    if (links_[i].awaits_target && IsAlive(i)) ConnectEnd(i, 0);
    links_[i].awaits_target = false;
  }
}

void RoundDriver::ConnectEnd(int connection, int side) {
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

void RoundDriver::StartTurn() {
  const std::vector<Flow>& flows = result_.round.flows;
  turn_begin_ = turn_end_;
  const Flow& first = flows[turn_begin_];
  while (turn_end_ < flows.size() && flows[turn_end_].turn == first.turn) ++turn_end_;
  hides_set_up_ = !has_hidden_set_up_ && (IsBandwidth(first.probe) || turn_end_ == flows.size());
  has_hidden_set_up_ |= hides_set_up_;

  const v1::ProbeSettings& settings = stage_.probe();
  const absl::Duration duration = absl::Microseconds(settings.duration_us());
  patience_ = duration + Grace(duration) + kReportPatience;
  turn_over_ = context_.clock.Now() + duration;
  stopped_for_jobs_ = rechecked_ = false;
  started_.clear();
  v1::Start blank;
  blank.set_round(number_);
  blank.set_turn(first.turn);
  blank.set_duration_us(settings.duration_us());
  blank.set_interim_us(result_.round.Settings().interim_us());
  if (result_.round.workload)
    result_.began_unix_ms = absl::ToUnixMillis(context_.clock.TimeOfDay());

  // A retest's few flows answer sooner than a whole fabric's would.
  is_timed_ = IsLatency(first.probe) && !is_retest() && !result_.round.workload;
  hurries_ = is_timed_ && context_.expects_stalls();
  if (is_timed_)
    context_.timer.Begin(first.probe, settings.latency_samples(), context_.clock.Now());
  blank.set_grace_us(absl::ToInt64Microseconds(hurries_ ? HurriedGrace(stage_) : Grace(duration)));
  for (size_t id = turn_begin_; id < turn_end_; ++id) {
    const Flow& flow = flows[id];
    if (!IsAlive(flow.connection)) continue;
    started_.push_back(flow.connection);
    const Link& link = links_[flow.connection];
    for (const int side : {0, 1}) {
      const HostId host = HostAt(flow.connection, side);
      if (awaited_.Add(host)) *context_.outbox.To(host).mutable_start() = blank;
      v1::Start::Flow& order = *context_.outbox.To(host).mutable_start()->add_flows();
      order.set_id(id);
      order.set_connection(flow.connection);
      order.set_probe(flow.probe);
      order.set_interval_us(result_.round.Settings().heartbeat_us());
      // Latency under load is taken in the middle of the load, as the rates are.
      if (IsLatency(flow.probe) && IsBandwidth(first.probe))
        order.set_margin_us(settings.duration_us() / 4);
      // A spread flow's queue pairs would each be held to an equal part, which hashing does not
      // give them.
      const double share =
          result_.round.ConnectionOf(flow).spread ? 0 : result_.round.Settings().pace_share();
      const double payload_bps =
          (share > 0 ? share : 1) * flow.offered_bps *
          PayloadShare({settings.mtu(), settings.message_size(), link.ipv6, link.vlan});
      if (flow.paced || share > 0) order.set_pace_bps(payload_bps);
      if (IsBandwidth(flow.probe)) order.set_expected_bps(payload_bps);
    }
  }
}

// A target looks at its buffer when its own time is up, which may be before the first write of an
// initiator that started late. Now the initiator has reported, so what is missing is really lost.
void RoundDriver::SendRecheck() {
  rechecked_ = true;
  hides_set_up_ = false;
  patience_ = kReportPatience;
  for (const int id : std::exchange(to_recheck_, {})) {
    const Flow& flow = result_.round.flows[id];
    if (!IsAlive(flow.connection)) continue;
    const HostId host = HostAt(flow.connection, 1);
    awaited_.Add(host);
    v1::Start& start = *context_.outbox.To(host).mutable_start();
    start.set_round(number_);
    start.set_turn(flow.turn);
    start.set_duration_us(kRecheckUs);
    v1::Start::Flow& order = *start.add_flows();
    order.set_id(id);
    order.set_connection(flow.connection);
    order.set_probe(flow.probe);
  }
}

void RoundDriver::SendStop() {
  for (const HostId host : Stragglers())
    context_.outbox.ToWithout(host, &v1::ControllerMessage::has_start)
        .mutable_stop()
        ->set_round(number_);
}

void RoundDriver::StopForJobs() {
  if (stopped_for_jobs_ || context_.clock.Now() + kSoonOver >= turn_over_) return;
  stopped_for_jobs_ = std::ranges::any_of(started_, [&](int connection) {
    YieldToJobs(connection);
    return links_[connection].setback.outcome == v1::OUTCOME_BUSY;
  });
  if (stopped_for_jobs_) SendStop();
}

absl::Time RoundDriver::StopStalledFlows() {
  if (!hurries_ || !waiting()) return absl::InfiniteFuture();
  if (context_.clock.Now() < context_.timer.due()) return context_.timer.due();
  hurries_ = false;
  SendStop();
  for (size_t id = turn_begin_; id < turn_end_; ++id) {
    Flow& flow = result_.round.flows[id];
    flow.hurried = awaited_.contains(HostAt(flow.connection, 0)) ||
                   awaited_.contains(HostAt(flow.connection, 1));
  }
  return absl::InfiniteFuture();
}

void RoundDriver::Take(HostId host, v1::AgentMessage message) {
  if (search_) return search_->tracer().Take(host, message.traced());
  const auto expected = [&](Phase phase, uint32_t round) {
    return phase_ == phase && round == number_ && awaited_.Remove(host);
  };
  if (message.has_report() && result_.round.workload && phase_ == Phase::kTurns &&
      awaited_.contains(host))
    TakeStories(host, message.report());
  if (message.has_prepared() && expected(Phase::kPreparing, message.prepared().round())) {
    TakePrepared(host, *message.mutable_prepared());
  } else if (message.has_connected() && expected(Phase::kConnecting, message.connected().round())) {
    TakeConnected(host, message.connected());
  } else if (message.has_report() && !message.report().interim() && turn_end_ > 0 &&
             static_cast<int>(message.report().turn()) == result_.round.flows[turn_begin_].turn &&
             expected(Phase::kTurns, message.report().round())) {
    if (is_timed_) context_.timer.Note(message.report(), context_.clock.Now());
    if (rechecked_) KeepWhatWasSeen(*message.mutable_report());
    reports_.emplace_back(host, std::move(*message.mutable_report()));
  } else {
    return;
  }
  if (!waiting()) EndWait();
}

void RoundDriver::TakeStories(HostId host, const v1::TurnReport& report) {
  for (const v1::FlowResult& said : report.flows()) {
    if (said.id() < turn_begin_ || said.id() >= turn_end_) continue;
    const Flow& flow = result_.round.flows[said.id()];
    const int side = SideOf(host, flow.connection);
    if (side != kNone)
      AddToStory(flow.probe, said, EndOf(side), report.interim(), result_.stories[said.id()]);
  }
}

void RoundDriver::TakePrepared(HostId host, v1::Prepared& answer) {
  for (v1::Prepared::End& end : *answer.mutable_ends()) {
    const int side = SideOf(host, end.connection());
    if (side == kNone) continue;
    Link& link = links_[end.connection()];
    if (end.has_problem()) link.setback.Add(end.problem(), EndOf(side));
    link.endpoints[side] = std::move(*end.mutable_endpoint());
    link.ece_options[side] = end.ece_options();
    if (steered_)
      queue_pairs_[{end.connection(), side}] = {end.queue_pairs().begin(), end.queue_pairs().end()};
  }
}

void RoundDriver::TakeConnected(HostId host, const v1::Connected& answer) {
  for (const v1::Connected::End& end : answer.ends()) {
    const int side = SideOf(host, end.connection());
    if (side == kNone) continue;
    Link& link = links_[end.connection()];
    if (!link.tcp) {
      result_.contact_ms.resize(2 * links_.size());
      result_.contact_ms[2 * end.connection() + side] = end.contact_us() / 1000;
    }
    if (end.has_problem()) {
      link.setback.Add(end.problem(), EndOf(side));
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

void RoundDriver::Lose(HostId host, v1::Outcome outcome) {
  for (int i = 0; i < std::ssize(links_); ++i) {
    if (const int side = SideOf(host, i); side != kNone)
      links_[i].setback.Add(outcome, EndOf(side));
  }
  if (search_) search_->tracer().Lose(host);
  if (awaited_.Remove(host) && !waiting()) EndWait();
}

void RoundDriver::EndWait() {
  if (phase_ == Phase::kTurns) return CloseTurn();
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
      if (!answered) link.setback.Add(v1::OUTCOME_NO_REPORT, EndOf(side));
    }
  }
  if (phase_ == Phase::kConnecting) phase_ = Phase::kTurns;
}

// A later report of a flow replaces an earlier one.
std::vector<std::array<EndReport, 2>> RoundDriver::EndReports() const {
  const std::vector<Flow>& flows = result_.round.flows;
  std::vector<std::array<EndReport, 2>> ends(turn_end_ - turn_begin_);
  for (const auto& [host, report] : reports_) {
    for (const v1::FlowResult& result : report.flows()) {
      if (result.id() < turn_begin_ || result.id() >= turn_end_) continue;
      const int connection = flows[result.id()].connection;
      const int side = SideOf(host, connection);
      if (side == kNone) continue;
      EndReport& end = ends[result.id() - turn_begin_][side];
      end.result = &result;
      const uint32_t rail = context_.fabric.port(PortAt(connection, side)).rail;
      for (const v1::CounterDeltas& counters : report.counters()) {
        if (counters.rail() == rail) end.counters = &counters;
      }
    }
  }
  return ends;
}

void RoundDriver::CloseTurn() {
  const std::vector<Flow>& flows = result_.round.flows;
  const std::vector<std::array<EndReport, 2>> ends = EndReports();
  for (size_t id = turn_begin_; id < turn_end_ && !rechecked_ && !stopped_for_jobs_; ++id) {
    const auto& [src, dst] = ends[id - turn_begin_];
    if (src.result != nullptr && dst.result != nullptr && LacksPayload(src, dst))
      to_recheck_.push_back(id);
  }
  if (!to_recheck_.empty()) return;
  for (size_t id = turn_begin_; id < turn_end_; ++id) {
    const auto& [src, dst] = ends[id - turn_begin_];
    YieldToJobs(flows[id].connection);
    // An agent that went away during the turn spoils even a result that was reported.
    Setback setback = links_[flows[id].connection].setback;
    if (stopped_for_jobs_) setback.Add(v1::OUTCOME_BUSY, End::kBoth);
    if (setback.outcome == v1::OUTCOME_BUSY) result_.stories.erase(id);
    if (setback.ok() && (src.result == nullptr || dst.result == nullptr)) {
      setback.Add(v1::OUTCOME_NO_REPORT, EndOf(src.result == nullptr ? 0 : 1));
    }
    const Measurement measurement =
        setback.ok() ? JoinReports(flows[id].probe, src, dst, setback) : Measurement();
    Record(id, measurement, setback);
    RecordMemberLoads(id, ends[id - turn_begin_]);
  }
  reports_.clear();
}

void RoundDriver::Record(int flow, Measurement measurement, const Setback& setback) {
  if (!WasMeasured(setback.outcome)) measurement = {};
  const Link& link = links_[result_.round.flows[flow].connection];
  measurement.outcome = setback.outcome;
  measurement.end = setback.end;
  measurement.ipv6 = link.ipv6;
  measurement.vlan = link.vlan;
  result_.measurements[flow] = measurement;
  if (!setback.detail.empty()) result_.details[flow] = setback.detail;
}

void RoundDriver::RecordMemberLoads(int id, const std::array<EndReport, 2>& ends) {
  const Flow& flow = result_.round.flows[id];
  if (!is_retest() || !IsBandwidth(flow.probe)) return;
  for (const int side : {0, 1}) {
    if (ends[side].counters == nullptr || ends[side].counters->members().empty()) continue;
    const bool sends = (side == 0) != PayloadReturns(flow.probe);
    MemberLoad& load =
        result_.member_loads.emplace_back(MemberLoad{id, PortAt(flow.connection, side)});
    for (const v1::CounterDeltas::Member& member : ends[side].counters->members()) {
      load.bytes.push_back(sends ? member.sent_bytes() : member.received_bytes());
    }
  }
}

RoundResult RoundDriver::Finish() {
  for (const HostId host : prepared_hosts_) context_.outbox.To(host).add_release(number_);
  std::erase_if(result_.stories, [](const auto& story) { return TellsNothing(story.second); });
  return std::move(result_);
}

}  // namespace railcheck
