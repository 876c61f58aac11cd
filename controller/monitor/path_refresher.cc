#include "controller/monitor/path_refresher.h"

#include <algorithm>
#include <utility>

#include "controller/diagnosis/routing_experiments.h"
#include "controller/stages/patterns.h"

namespace railcheck {

namespace {

constexpr absl::Duration kShortestRest = absl::Seconds(2);
constexpr size_t kScouts = 8;

}  // namespace

PathRefresher::PathRefresher(const Fabric& fabric, const Surveys& surveys, MeshPlanner& planner,
                             Fleet& fleet, uint64_t epoch)
    : fabric_(fabric),
      surveys_(surveys),
      planner_(planner),
      fleet_(fleet),
      outbox_(*this, fabric.hosts().size(), epoch, /*run=*/1),
      stage_(DefaultStage(fabric.spec(), v1::PATTERN_UPLINKS)) {}

void PathRefresher::Send(HostId host, v1::ControllerMessage message) {
  v1::ControllerMessage order;
  order.set_epoch(message.epoch());
  *order.mutable_watch_trace() = std::move(*message.mutable_trace());
  fleet_.Send(host, std::move(order));
}

bool PathRefresher::Advance(absl::Time now, bool may_begin, const std::set<UplinkId>& missing) {
  bool learnt = false;
  while (true) {
    if (tracer_) {
      if (tracer_->waiting() && now < next_) return learnt;
      for (const HostId host : tracer_->Stragglers()) tracer_->Lose(host);
      if (tracer_->Proceed(
              ++last_id_, [this](HostId host) { return IsConnected(host); }, outbox_)) {
        outbox_.Flush();
        next_ = now + tracer_->patience();
        return learnt;
      }
      if (!after_scouting_.empty()) {
        EndScouting();
        continue;
      }
      if (planner_.Learn(tracer_->Finish())) settled_ = false;
      learnt |= !settled_;
      tracer_.reset();
      // The switches' CPUs rest for at least as long as they have answered.
      next_ = now + std::max(kShortestRest, settled_ ? now - began_ : kShortestRest);
    }
    if (!may_begin || (settled_ && now < next_)) return learnt;
    std::vector<FlowKey> keys = settled_ ? planner_.RefreshTraces(missing) : planner_.NextTraces();
    learnt |= !settled_;
    if (keys.empty()) {
      settled_ = true;
      next_ = now + kShortestRest;
      return learnt;
    }
    began_ = now;
    Begin(std::move(keys));
  }
}

void PathRefresher::Begin(std::vector<FlowKey> keys) {
  std::vector<FlowKey> scouts = RoutingExperiments::Scouts(fabric_, keys, kScouts);
  std::erase_if(scouts, [this](const FlowKey& key) {
    return planes_without_tunnels_.contains(fabric_.port(key.src).plane);
  });
  if (scouts.empty()) {
    tracer_.emplace(fabric_, surveys_, planner_.paths(), stage_, keys, TraceDriver::Hops::kNeeded);
    return;
  }
  tracer_.emplace(fabric_, surveys_, planner_.paths(), stage_, scouts).SendPlain();
  after_scouting_ = std::move(keys);
}

void PathRefresher::EndScouting() {
  HopsByPlane hops = RoutingExperiments::AnsweringHops(fabric_, tracer_->Finish());
  for (const FlowKey& key : after_scouting_) {
    if (const int plane = fabric_.port(key.src).plane; !hops.contains(plane))
      planes_without_tunnels_.insert(plane);
  }
  tracer_.emplace(fabric_, surveys_, planner_.paths(), stage_, std::exchange(after_scouting_, {}),
                  TraceDriver::Hops::kNeeded);
  tracer_->KeepWithin(std::move(hops));
}

void PathRefresher::Take(HostId host, const v1::Traced& answer) {
  if (tracer_) tracer_->Take(host, answer);
}

void PathRefresher::Lose(HostId host) {
  if (tracer_) tracer_->Lose(host);
}

}  // namespace railcheck
