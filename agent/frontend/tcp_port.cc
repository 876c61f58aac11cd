// One thread carries out the orders, in their order, and each flow runs on a thread of its own.
#include "agent/frontend/tcp_port.h"

#include <atomic>
#include <list>
#include <map>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "agent/control/gather.h"
#include "agent/control/task_queue.h"
#include "agent/frontend/tcp_connection.h"
#include "agent/verbs/problem.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

// What the frontend holds for one round. Only Release is thread-safe.
class Round {
 public:
  ~Round() { Release(); }

  v1::Prepared::End Prepare(const absl::StatusOr<v1::PortFacts>& port, const v1::Prepare& order,
                            const v1::Prepare::End& wanted) {
    auto& connection = ends_[wanted.connection()].connection;
    connection = port.ok() ? TcpConnection::Create(*port, order, wanted) : port.status();
    v1::Prepared::End answer;
    answer.set_connection(wanted.connection());
    if (connection.ok()) {
      answer.set_endpoint((*connection)->endpoint().SerializeAsString());
    } else {
      *answer.mutable_problem() = ToProblem(connection.status());
    }
    return answer;
  }

  v1::Connected::End Connect(const v1::Connect::End& wanted) {
    const absl::StatusOr<v1::Connected::End> used = TryConnect(wanted);
    v1::Connected::End answer = used.value_or(v1::Connected::End());
    answer.set_connection(wanted.connection());
    if (!used.ok()) *answer.mutable_problem() = ToProblem(used.status());
    return answer;
  }

  void Start(const v1::Start& order, const Reply<v1::TurnReport>& reply) {
    const auto report = std::make_shared<Gather<v1::TurnReport>>(
        v1::TurnReport(), order.flows_size(), [this, reply](v1::TurnReport whole) {
          if (!released_) reply(std::move(whole));
        });
    const absl::StatusOr<Schedule*> schedule = AddSchedule(order);
    for (const v1::Start::Flow& flow : order.flows()) {
      const Finish finish = [report, id = flow.id()](const absl::Status& status,
                                                     v1::FlowResult result) {
        result.set_id(id);
        if (!status.ok()) *result.mutable_problem() = ToProblem(status);
        v1::TurnReport part;
        *part.add_flows() = std::move(result);
        report->Add(0, part);
      };
      const absl::Status begun =
          schedule.ok() ? BeginFlow(flow, **schedule, finish) : schedule.status();
      if (!begun.ok()) finish(begun, {});
    }
  }

  void Stop() {
    const std::lock_guard lock(mutex_);
    for (Schedule& schedule : schedules_) schedule.Halt();
  }

  void Release() {
    released_ = true;
    Stop();
  }

 private:
  using Finish = std::function<void(const absl::Status&, v1::FlowResult)>;

  struct End {
    absl::StatusOr<std::unique_ptr<TcpConnection>> connection =
        absl::NotFoundError("the connection is not prepared, or its round was released");
    std::atomic<bool> busy = false;
  };

  absl::StatusOr<v1::Connected::End> TryConnect(const v1::Connect::End& wanted) {
    auto& connection = ends_[wanted.connection()].connection;
    RETURN_IF_ERROR(connection.status());
    v1::Endpoint peer;
    absl::StatusOr<v1::Connected::End> used =
        peer.ParseFromString(wanted.peer())
            ? (*connection)->Connect(peer)
            : absl::InvalidArgumentError("the peer's endpoint cannot be parsed");
    if (!(*connection)->connected()) connection = used.status();
    return used;
  }

  absl::StatusOr<Schedule*> AddSchedule(const v1::Start& order) {
    ASSIGN_OR_RETURN(Doorbell doorbell, Doorbell::Create());
    const std::lock_guard lock(mutex_);
    if (released_) return absl::CancelledError("the round was released");
    return &schedules_.emplace_back(order, std::move(doorbell));
  }

  absl::Status BeginFlow(const v1::Start::Flow& flow, const Schedule& schedule,
                         const Finish& finish) {
    End& end = ends_[flow.connection()];
    RETURN_IF_ERROR(end.connection.status());
    if (!(*end.connection)->connected()) {
      return absl::FailedPreconditionError("the connection is not connected");
    }
    if (end.busy.exchange(true)) {
      return absl::FailedPreconditionError("the connection is running another probe");
    }
    try {
      flows_.emplace_back([&end, flow, &schedule, finish] {
        v1::FlowResult result;
        const absl::Status status = (*end.connection)->Run(flow, schedule, result);
        end.busy = false;
        finish(status, std::move(result));
      });
    } catch (const std::system_error& error) {
      end.busy = false;
      return NoThread(error);
    }
    return absl::OkStatus();
  }

  std::map<uint32_t, End> ends_;
  std::atomic<bool> released_ = false;
  std::mutex mutex_;
  std::list<Schedule> schedules_;    // Under `mutex_`.
  std::vector<std::jthread> flows_;  // Last, so that they are joined before the rest goes.
};

class TcpPort final : public PortBackend {
 public:
  TcpPort(const FrontendSources& sources, std::string netdev)
      : sources_(sources), netdev_(std::move(netdev)) {}

  ~TcpPort() override {
    while (!rounds_.empty()) Release(rounds_.begin()->first);
  }

  void Prepare(v1::Prepare order, Reply<v1::Prepared> reply) override {
    Round& round = RoundOf(order.round());
    orders_.Post([this, &round, order = std::move(order), reply = std::move(reply)] {
      const absl::StatusOr<v1::PortFacts> port = UsablePort();
      v1::Prepared answer;
      for (const auto& end : order.ends()) *answer.add_ends() = round.Prepare(port, order, end);
      reply(std::move(answer));
    });
  }

  void Connect(v1::Connect order, Reply<v1::Connected> reply) override {
    Round& round = RoundOf(order.round());
    orders_.Post([&round, order = std::move(order), reply = std::move(reply)] {
      v1::Connected answer;
      for (const auto& end : order.ends()) *answer.add_ends() = round.Connect(end);
      reply(std::move(answer));
    });
  }

  void Start(v1::Start order, Reply<v1::TurnReport> reply) override {
    Round& round = RoundOf(order.round());
    orders_.Post([&round, order = std::move(order), reply = std::move(reply)] {
      round.Start(order, reply);
    });
  }

  void Stop(uint32_t number) override {
    const auto round = rounds_.find(number);
    if (round != rounds_.end()) orders_.Post([&round = *round->second] { round.Stop(); });
  }

  void Release(uint32_t number) override {
    auto entry = rounds_.extract(number);
    if (entry.empty()) return;
    entry.mapped()->Release();
    // It goes after the orders that refer to it, and on the thread that may wait for its flows.
    orders_.Post([round = entry.mapped().release()] { delete round; });
  }

  void Trace(v1::TraceOrder order, Reply<v1::Traced> reply) override {
    v1::Traced answer;
    for (int i = 0; i < order.peers_size(); ++i) {
      answer.add_peers()->set_error("paths are not traced on the frontend");
    }
    reply(std::move(answer));
  }

 private:
  Round& RoundOf(uint32_t number) {
    std::unique_ptr<Round>& round = rounds_[number];
    if (round == nullptr) round = std::make_unique<Round>();
    return *round;
  }

  absl::StatusOr<v1::PortFacts> UsablePort() const {
    ASSIGN_OR_RETURN(v1::PortFacts port, ReadFrontend(sources_, netdev_));
    RETURN_IF_ERROR(CheckFrontend(port));
    return port;
  }

  const FrontendSources& sources_;
  const std::string netdev_;
  std::map<uint32_t, std::unique_ptr<Round>> rounds_;  // The caller's.
  TaskQueue orders_;
};

}  // namespace

std::unique_ptr<PortBackend> OpenTcpPort(const FrontendSources& sources,
                                         const std::string& netdev) {
  TicksPerSecond();  // Calibrates now, and not in the first turn.
  return std::make_unique<TcpPort>(sources, netdev);
}

}  // namespace railcheck::agent
