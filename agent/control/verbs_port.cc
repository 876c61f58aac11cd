// Three queues of work serve a port, so that the slow never waits in front of the urgent:
//   setup_   creates, connects and destroys connections; it can block for seconds
//   turns_   builds flows, reads counters, checks payloads and reports
//   worker_  measures
#include "agent/control/verbs_port.h"

#include <atomic>
#include <chrono>
#include <deque>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "agent/control/controller_clock.h"
#include "agent/control/port_turn.h"
#include "agent/control/task_queue.h"
#include "agent/host/nic_drivers.h"
#include "agent/probe/tracer.h"
#include "agent/probe/worker.h"
#include "agent/verbs/event_watcher.h"
#include "agent/verbs/problem.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

using SharedConnection = PortTurn::SharedConnection;
using Task = std::function<void()>;

// What a port holds for one round. Thread-safe.
class Round {
 public:
  explicit Round(TaskQueue& turns) : turns_(turns) {}

  SharedConnection Find(uint32_t id) {
    const std::lock_guard lock(mutex_);
    if (const auto found = connections_.find(id); found != connections_.end()) return found->second;
    return absl::NotFoundError("the connection is not prepared, or its round was released");
  }

  void Store(uint32_t id, SharedConnection connection) {
    const std::lock_guard lock(mutex_);
    if (!released_) connections_.insert_or_assign(id, std::move(connection));
  }

  // Starts and stops wait for the set-up of their own round, and of no other.
  void BeginSetup() {
    const std::lock_guard lock(mutex_);
    ++setups_;
  }
  void EndSetup() {
    const std::lock_guard lock(mutex_);
    if (--setups_ > 0) return;
    for (Task& task : std::exchange(waiting_, {})) turns_.Post(std::move(task));
  }
  void AfterSetup(Task task) {
    const std::lock_guard lock(mutex_);
    if (setups_ > 0) {
      waiting_.push_back(std::move(task));
    } else {
      turns_.Post(std::move(task));
    }
  }

  void Release() {
    const std::lock_guard lock(mutex_);
    released_ = true;
    waiting_.clear();
    connections_.clear();
  }
  bool released() const { return released_; }

 private:
  TaskQueue& turns_;
  std::mutex mutex_;
  std::map<uint32_t, SharedConnection> connections_;
  int setups_ = 0;
  std::vector<Task> waiting_;
  std::atomic<bool> released_ = false;
};

struct PortParts {
  std::unique_ptr<Device> device;
  int number;
  uint32_t rail;
  Doorbell worker_doorbell;
  Doorbell watcher_doorbell;
  Doorbell tracer_doorbell;
  GpuOpener open_gpu;
  Task place_worker = [] {};
  Task place_setup = [] {};
};

class VerbsPort final : public PortBackend {
 public:
  VerbsPort(PortParts parts, const v1::PortFacts& facts, const Sysfs& sysfs)
      : device_(std::move(parts.device)),
        rail_(parts.rail),
        sysfs_(sysfs),
        counters_(sysfs.PortFolder(device_->name(), parts.number), sysfs),
        bond_(sysfs, facts),
        stop_tracing_(std::move(parts.tracer_doorbell)),
        buffers_(*device_, std::move(parts.open_gpu)),
        local_{*device_,
               parts.number,
               buffers_,
               [this](const auto& gid) { return IsVlan(gid); },
               [this](Task task) { setup_.Post(std::move(task)); },
               NicDriverOfDevice(sysfs, facts).uc_works},
        worker_(*device_, std::move(parts.worker_doorbell), std::move(parts.place_worker)),
        watcher_(*device_, std::move(parts.watcher_doorbell), [this] { worker_.Wake(); }) {
    setup_.Post(std::move(parts.place_setup));
  }

  ~VerbsPort() override {
    stop_tracing_.Ring();
    traces_.reset();
    while (!rounds_.empty()) Release(rounds_.begin()->first);
    // Each hands its last work to the next. The worker quits in turn, so that none reaches it
    // later.
    turns_.Post([this] {
      timetable_.clear();
      worker_.Quit();
    });
    turns_.Finish();
    setup_.Finish();
  }

  void Prepare(v1::Prepare order, Reply<v1::Prepared> reply) override {
    const std::shared_ptr<Round> round = RoundOf(order.round());
    round->BeginSetup();
    setup_.Post([this, round, order = std::move(order), reply = std::move(reply)] {
      v1::Prepared answer;
      for (const auto& end : order.ends()) *answer.add_ends() = PrepareEnd(*round, order, end);
      round->EndSetup();
      reply(std::move(answer));
    });
  }

  void Connect(v1::Connect order, Reply<v1::Connected> reply) override {
    const std::shared_ptr<Round> round = RoundOf(order.round());
    round->BeginSetup();
    setup_.Post([round, order = std::move(order), reply = std::move(reply)] {
      v1::Connected answer;
      for (const auto& end : order.ends()) *answer.add_ends() = ConnectEnd(*round, end);
      reply(std::move(answer));
      round->EndSetup();
    });
  }

  void Start(v1::Start order, Reply<v1::TurnReport> reply) override {
    const std::shared_ptr<Round> round = RoundOf(order.round());
    round->AfterSetup([this, round, order = std::move(order), reply = std::move(reply)] {
      if (round->released()) return;
      if (order.at_us() == 0) return RunTurn(round, order, MakeTurn(*round, order), reply, [] {});
      timetable_.push_back({round, order, reply});
      FollowTimetable();
    });
  }

  void Stop(uint32_t number) override {
    const auto round = rounds_.find(number);
    if (round == rounds_.end()) return;
    round->second->AfterSetup([this, number] { worker_.Stop(number); });
  }

  void Release(uint32_t number) override {
    const auto round = rounds_.find(number);
    if (round == rounds_.end()) return;
    round->second->Release();
    rounds_.erase(round);
    turns_.Post([this, number] {
      worker_.Abandon(number);
      FollowTimetable();
    });
  }

  void Trace(v1::TraceOrder order, Reply<v1::Traced> reply) override {
    if (!traces_) traces_.emplace();
    traces_->Post([this, order = std::move(order), reply = std::move(reply)] {
      std::vector<GidEntry> gids =
          device_->QueryGids(local_.number).value_or(std::vector<GidEntry>());
      MarkVlans(sysfs_, device_->name(), local_.number, gids);
      reply(TracePaths(order, gids, stop_tracing_));
    });
  }

 private:
  struct TimedTurn {
    std::shared_ptr<Round> round;
    v1::Start order;
    Reply<v1::TurnReport> reply;
    std::shared_ptr<PortTurn> turn = nullptr;  // Made as soon as the turn before has ended.
  };

  std::shared_ptr<Round> RoundOf(uint32_t number) {
    std::shared_ptr<Round>& round = rounds_[number];
    if (round == nullptr) round = std::make_shared<Round>(turns_);
    return round;
  }

  bool IsVlan(const GidEntry& gid) {
    if (const auto known = vlans_.find(gid.ifindex); known != vlans_.end()) return known->second;
    const auto netdev = sysfs_.NetdevOfGid(device_->name(), local_.number, gid.index);
    if (!netdev) return false;
    return vlans_[gid.ifindex] = sysfs_.IsVlan(*netdev);
  }

  // Whichever thread lets go of the connection last, the set-up thread destroys it.
  SharedConnection CreateConnection(const v1::Prepare& order, const v1::Prepare::End& end) {
    ASSIGN_OR_RETURN(std::unique_ptr<Connection> connection,
                     Connection::Create(local_, order, end));
    return std::shared_ptr<Connection>(connection.release(), [this](Connection* unused) {
      setup_.Post([unused] { delete unused; });
    });
  }

  v1::Prepared::End PrepareEnd(Round& round, const v1::Prepare& order,
                               const v1::Prepare::End& end) {
    SharedConnection connection = absl::CancelledError("the round was released");
    if (!round.released()) connection = CreateConnection(order, end);
    v1::Prepared::End answer;
    answer.set_connection(end.connection());
    if (connection.ok()) {
      answer.set_endpoint((*connection)->endpoint().SerializeAsString());
      answer.set_ece_options((*connection)->endpoint().ece().options());
      if (order.steered()) *answer.mutable_queue_pairs() = (*connection)->endpoint().queue_pairs();
    } else {
      *answer.mutable_problem() = ToProblem(connection.status());
    }
    round.Store(end.connection(), std::move(connection));
    return answer;
  }

  static absl::StatusOr<v1::Connected::End> TryConnect(const SharedConnection& connection,
                                                       const v1::Connect::End& end) {
    RETURN_IF_ERROR(connection.status());
    v1::Endpoint peer;
    if (!peer.ParseFromString(end.peer())) {
      return absl::InvalidArgumentError("the peer's endpoint cannot be parsed");
    }
    if (end.has_ece_options()) peer.mutable_ece()->set_options(end.ece_options());
    if (peer.ece().options() == 0) peer.clear_ece();
    return (*connection)->Connect(peer, {end.flow_labels().begin(), end.flow_labels().end()});
  }

  static v1::Connected::End ConnectEnd(Round& round, const v1::Connect::End& end) {
    const SharedConnection connection = round.Find(end.connection());
    const absl::StatusOr<v1::Connected::End> used = TryConnect(connection, end);
    v1::Connected::End answer = used.value_or(v1::Connected::End());
    answer.set_connection(end.connection());
    if (connection.ok()) answer.set_contact_us((*connection)->contact_us());
    if (!used.ok()) {
      *answer.mutable_problem() = ToProblem(used.status());
      round.Store(end.connection(), used.status());
    }
    return answer;
  }

  std::shared_ptr<PortTurn> MakeTurn(Round& round, const v1::Start& order) {
    std::vector<SharedConnection> connections;
    for (const auto& flow : order.flows()) connections.push_back(round.Find(flow.connection()));
    return std::make_shared<PortTurn>(order, std::move(connections), rail_, counters_, bond_);
  }

  // Begins the next turn if it is due, or else has itself called when it is.
  void FollowTimetable() {
    for (; !in_timed_turn_ && !timetable_.empty(); timetable_.pop_front()) {
      auto& [round, order, reply, turn] = timetable_.front();
      if (round->released()) continue;
      if (turn == nullptr) {
        turn = MakeTurn(*round, order);
        turns_.PostAt(
            std::chrono::steady_clock::time_point(std::chrono::microseconds(order.at_us())),
            [this] { FollowTimetable(); });
      }
      const int64_t late_us = SteadyMicros() - order.at_us();
      if (late_us < 0) return;
      if (std::cmp_greater(late_us, order.most_late_us())) {
        reply(turn->Miss());
        continue;
      }
      in_timed_turn_ = true;
      RunTurn(round, order, turn, reply, [this] {
        in_timed_turn_ = false;
        FollowTimetable();
      });
    }
  }

  void RunTurn(const std::shared_ptr<Round>& round, const v1::Start& order,
               const std::shared_ptr<PortTurn>& turn, const Reply<v1::TurnReport>& reply,
               const Task& then) {
    WorkerTurn work{order.round(), turn->flows(), TicksFromMicros(order.interim_us())};
    work.on_interim = [this, round, turn, reply](std::vector<v1::FlowResult> results) {
      turns_.Post([round, turn, reply, results = std::move(results)]() mutable {
        if (!round->released()) reply(turn->Interim(std::move(results)));
      });
    };
    work.on_done = [this, round, turn, reply, then] {
      turns_.Post([round, turn, reply, then] {
        v1::TurnReport report = round->released() ? v1::TurnReport() : turn->Finish();
        // The reply may look for jobs first, which the next turn must not wait for.
        then();
        if (!round->released()) reply(std::move(report));
      });
    };
    worker_.Run(std::move(work));
  }

  const std::unique_ptr<Device> device_;
  const uint32_t rail_;
  const Sysfs& sysfs_;
  const LossCounters counters_;
  const BondCounters bond_;
  const Doorbell stop_tracing_;
  BufferPool buffers_;              // The set-up thread's.
  std::map<uint32_t, bool> vlans_;  // By ifindex; the set-up thread's.
  const LocalPort local_;
  std::map<uint32_t, std::shared_ptr<Round>> rounds_;  // The caller's.

  std::deque<TimedTurn> timetable_;  // As the next, the thread's that builds flows.
  bool in_timed_turn_ = false;
  TaskQueue setup_;
  TaskQueue turns_;
  Worker worker_;
  EventWatcher watcher_;
  std::optional<TaskQueue> traces_;  // Started by the first trace.
};

}  // namespace

absl::StatusOr<std::unique_ptr<PortBackend>> OpenVerbsPort(std::unique_ptr<Device> device,
                                                           const v1::PortFacts& port, uint32_t rail,
                                                           const Sysfs& sysfs, Placement& placement,
                                                           GpuOpener open_gpu) {
  TicksPerSecond();  // Calibrates now, and not in the first turn.
  ASSIGN_OR_RETURN(Doorbell worker_doorbell, Doorbell::Create());
  ASSIGN_OR_RETURN(Doorbell watcher_doorbell, Doorbell::Create());
  ASSIGN_OR_RETURN(Doorbell tracer_doorbell, Doorbell::Create());
  PortParts parts{
      std::move(device),          static_cast<int>(port.port()), rail,
      std::move(worker_doorbell), std::move(watcher_doorbell),   std::move(tracer_doorbell),
      std::move(open_gpu)};
  const int node = port.has_numa_node() ? port.numa_node() : -1;
  if (const auto cpu = placement.CpuFor(absl::StrCat(port.device(), ":", port.port()), node)) {
    parts.place_worker = [&placement, cpu] { placement.PinThread(*cpu); };
    // The set-up thread is the first to touch every buffer and queue.
    parts.place_setup = [&placement, node] { placement.KeepThreadAndMemoryOn(node); };
  }
  return std::make_unique<VerbsPort>(std::move(parts), port, sysfs);
}

}  // namespace railcheck::agent
