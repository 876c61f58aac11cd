#include "tests/support/simulated_host.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <memory>
#include <utility>

#include "absl/time/clock.h"
#include "controller/model/probe.h"
#include "sim/host_facts.h"
#include "sim/port_facts.h"

namespace railcheck {

namespace {

class SimulatedPort final : public agent::PortBackend {
 public:
  SimulatedPort(SimulatedWorld& world, PortId port) : world_(world), port_(port) {}
  ~SimulatedPort() override {
    const std::scoped_lock lock(world_.mutex, world_.set_up_mutex);
    rounds_.clear();
    alive_.reset();
  }

  void Prepare(v1::Prepare order, agent::Reply<v1::Prepared> reply) override {
    Round& round = *(rounds_[order.round()] = std::make_shared<Round>());
    round.settings = order.settings();
    v1::Prepared answer;
    for (const v1::Prepare::End& end : order.ends()) {
      round.ends[end.connection()].order = end;
      v1::Endpoint endpoint;
      endpoint.add_queue_pairs(port_);
      endpoint.set_first_psn(end.flow_label());
      v1::Prepared::End& prepared = *answer.add_ends();
      prepared.set_connection(end.connection());
      prepared.set_endpoint(endpoint.SerializeAsString());
      Occupy(round, end, nics().create_seconds());
    }
    ReplyWhenDone(std::move(answer), std::move(reply));
  }

  void Connect(v1::Connect order, agent::Reply<v1::Connected> reply) override {
    Round& round = *rounds_.at(order.round());
    v1::Connected answer;
    for (const v1::Connect::End& end : order.ends()) {
      round.ends.at(end.connection()).peer.ParseFromString(end.peer());
      v1::Connected::End& connected = *answer.add_ends();
      connected.set_connection(end.connection());
      connected.set_mtu(round.settings.mtu());
      Occupy(round, round.ends.at(end.connection()).order, nics().connect_seconds());
    }
    ReplyWhenDone(std::move(answer), std::move(reply));
  }

  void Start(v1::Start order, agent::Reply<v1::TurnReport> reply) override {
    const std::shared_ptr<Round>& round = rounds_.at(order.round());
    SimulatedWorld::Player player{
        .settings = std::shared_ptr<const v1::ProbeSettings>(round, &round->settings),
        .reply = std::move(reply)};
    for (const v1::Start::Flow& flow : order.flows()) {
      const End& end = round->ends.at(flow.connection());
      player.cast.roles.push_back(
          {.flow = flow.id(), .connection = flow.connection(), .initiator = end.order.initiator()});
      player.attempts.push_back(AttemptOf(round->settings, end, flow));
    }
    if (order.at_us() == 0 || !IsLatency(order.flows(0).probe())) player.cast.ports = {port_};
    world_.Play(order, std::move(player));
  }

  void Stop(uint32_t /*round*/) override {}  // The turn reports at its usual time.

  void Release(uint32_t round) override {
    const auto released = rounds_.extract(round);
    if (released.empty()) return;
    for (const auto& [connection, end] : released.mapped()->ends)
      Occupy(*released.mapped(), end.order, nics().destroy_seconds());
  }

  void Trace(v1::TraceOrder order, agent::Reply<v1::Traced> reply) override {
    const std::lock_guard lock(world_.mutex);
    const auto answer = std::make_shared<v1::Traced>();
    int packets = 0;
    for (const v1::TraceOrder::Peer& peer : order.peers()) packets += peer.flow_labels_size();
    const double interval = order.spread_us() / 1e6 / std::max(packets, 1);
    double sent = interval * world_.chance.Between(0, 1);
    for (const v1::TraceOrder::Peer& peer : order.peers()) {
      v1::Traced::Peer& traced = *answer->add_peers();
      for (const uint32_t label : peer.flow_labels()) {
        world_.After(sent, [&world = world_, answer, address = traced.add_addresses(), src = port_,
                            dst = sim::PortOfGid(peer.gids(0)), label, ttl = order.ttl()] {
          *address = world.switches.Answer({src, dst, label}, ttl, absl::Now(), world.chance);
        });
        sent += interval;
      }
    }
    world_.After(order.spread_us() / 1e6,
                 [owner = std::weak_ptr(alive_), reply = std::move(reply), answer] {
                   if (!owner.expired()) reply(*answer);
                 });
  }

 private:
  struct End {
    v1::Prepare::End order;
    v1::Endpoint peer;  // Its queue pair number is its port, and its first number its label.
  };
  struct Round {
    v1::ProbeSettings settings;
    std::map<uint32_t, End> ends;
  };

  const sim::NicKind& nics() const { return world_.network.server().nics; }

  void Occupy(const Round& round, const v1::Prepare::End& end, double seconds_each) {
    const uint32_t queue_pairs =
        end.queue_pairs() > 0 ? end.queue_pairs() : round.settings.queue_pairs();
    occupied_until_ =
        std::max(occupied_until_, absl::Now()) + absl::Seconds(queue_pairs * seconds_each);
  }

  template <typename Answer>
  void ReplyWhenDone(Answer answer, agent::Reply<Answer> reply) {
    world_.AfterSetUp(absl::ToDoubleSeconds(occupied_until_ - absl::Now()),
                      [owner = std::weak_ptr(alive_), reply = std::move(reply),
                       answer = std::move(answer)]() mutable {
                        if (!owner.expired()) reply(std::move(answer));
                      });
  }

  sim::Attempt AttemptOf(const v1::ProbeSettings& settings, const End& end,
                         const v1::Start::Flow& flow) const {
    const v1::Ring& ring = end.order.ring();
    sim::Attempt attempt{.initiator = port_,
                         .target = static_cast<PortId>(end.peer.queue_pairs(0)),
                         .initiator_label = end.order.flow_label(),
                         .target_label = end.peer.first_psn(),
                         .spread = end.order.spread(),
                         .queue_pairs = end.order.queue_pairs() > 0 ? end.order.queue_pairs()
                                                                    : settings.queue_pairs(),
                         .queue_depth = end.order.queue_depth() > 0 ? end.order.queue_depth()
                                                                    : settings.queue_depth(),
                         .probe = flow.probe(),
                         .pace_bps = flow.pace_bps(),
                         .ring = {ring.rank(), ring.size(), ring.chunk_bytes(), ring.reduce()},
                         .margin_seconds = flow.margin_us() / 1e6};
    if (end.order.initiator()) return attempt;
    std::swap(attempt.initiator, attempt.target);
    std::swap(attempt.initiator_label, attempt.target_label);
    return attempt;
  }

  SimulatedWorld& world_;
  const PortId port_;
  std::map<uint32_t, std::shared_ptr<Round>> rounds_;
  absl::Time occupied_until_ = absl::InfinitePast();  // With queue pairs.
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

}  // namespace

std::vector<v1::PortFacts> SimulatedHost::ListPorts() {
  std::vector<v1::PortFacts> ports;
  for (const PortId port : world_.network.fabric().host(host_).ports)
    ports.push_back(sim::SurveyPort(world_.network, port).facts());
  return ports;
}

v1::HostFacts SimulatedHost::Audit(const std::vector<v1::PortFacts*>& ports,
                                   const std::string& /*controller*/) {
  // A NIC counts bits from the machine's start, whenever its agent started.
  const std::chrono::duration<double> uptime = std::chrono::steady_clock::now().time_since_epoch();
  for (v1::PortFacts* facts : ports) {
    const PortId port = sim::PortOfGid(facts->gids(0));
    std::unique_lock lock(world_.mutex);
    const sim::PortUse use{.seconds = uptime.count(), .counters = world_.CountersOf(port)};
    lock.unlock();
    *facts = sim::AuditPort(world_.network, port, use).facts();
  }
  return sim::HostFactsOf(world_.network, host_);
}

agent::OpenedPort SimulatedHost::Open(const v1::PortFacts& port, uint32_t /*rail*/) {
  return {std::make_unique<SimulatedPort>(world_, sim::PortOfGid(port.gids(0))), absl::OkStatus()};
}

}  // namespace railcheck
