#ifndef RAILCHECK_AGENT_CONTROL_BACKEND_H_
#define RAILCHECK_AGENT_CONTROL_BACKEND_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

// May be called on any thread, even before the call that it was given to returns.
template <typename Answer>
using Reply = std::function<void(Answer)>;

// Carries out one port's share of each order. One thread calls it, and no call blocks. The orders
// of a round take effect in the order given. Its destructor stops everything and frees it; no reply
// comes after that.
class PortBackend {
 public:
  virtual ~PortBackend() = default;

  // Each replies once, with an entry for each of the order's ends.
  virtual void Prepare(v1::Prepare order, Reply<v1::Prepared> reply) = 0;
  virtual void Connect(v1::Connect order, Reply<v1::Connected> reply) = 0;
  // Replies with any interim reports, and then with a final one that has a result for each flow.
  // `at_us` is by SteadyMicros here. Such turns run one after another, in the order given.
  virtual void Start(v1::Start order, Reply<v1::TurnReport> reply) = 0;
  virtual void Stop(uint32_t round) = 0;
  // The round's turns end without a report.
  virtual void Release(uint32_t round) = 0;
  // Replies once, with an entry for each of the order's peers, in their order.
  virtual void Trace(v1::TraceOrder order, Reply<v1::Traced> reply) = 0;
};

struct OpenedPort {
  std::unique_ptr<PortBackend> backend;  // Null if the port cannot be opened.
  absl::Status status;                   // A port that is down has both: it may come up.
};

// Keeps the watch, and sends its reports. One thread calls it, and no call blocks. Its destructor
// stops everything and frees it; no report or reply comes after that.
class WatchBackend {
 public:
  virtual ~WatchBackend() = default;

  virtual void Follow(v1::WatchOrder order) = 0;
  // Replies once, with an entry for each of the order's peers.
  virtual void Trace(v1::TraceOrder order, Reply<v1::Traced> reply) = 0;
};

// Its destructor stops the test; no reply comes after that.
class RunningHostTest {
 public:
  virtual ~RunningHostTest() = default;
};

using PortsByRail = std::map<uint32_t, v1::PortFacts>;

// A host's ports.
class HostBackend {
 public:
  virtual ~HostBackend() = default;

  // Every port that the agent may use, as it is now. Thread-safe.
  virtual std::vector<v1::PortFacts> ListPorts() = 0;
  // Adds the audit's facts to some of those, and returns the host's. `controller` is its IP
  // address, or empty. It can take seconds. Thread-safe.
  virtual v1::HostFacts Audit(const std::vector<v1::PortFacts*>& ports,
                              const std::string& controller) = 0;
  // The host outlives the port.
  virtual OpenedPort Open(const v1::PortFacts& port, uint32_t rail) = 0;

  // The north-south netdev as it is now, or why there is none. Thread-safe.
  virtual absl::StatusOr<v1::PortFacts> DescribeFrontend(const std::string& /*netdev*/) {
    return NoFrontend();
  }
  virtual OpenedPort OpenFrontend(const v1::PortFacts& /*port*/) { return {nullptr, NoFrontend()}; }

  // What else uses the ports. It counts their traffic for `window`, unless that is zero.
  // Thread-safe.
  virtual v1::Activity Observe(const PortsByRail& ports, const v1::Guard& /*guard*/,
                               std::chrono::microseconds /*window*/) {
    v1::Activity activity;
    for (const auto& [number, port] : ports) {
      v1::Activity::Rail& rail = *activity.add_rails();
      rail.set_rail(number);
      rail.set_processes_unknown("this agent cannot list them");
    }
    return activity;
  }
  // `controller` is as for Audit. The host outlives the watch.
  virtual absl::StatusOr<std::unique_ptr<WatchBackend>> OpenWatch(
      const std::string& /*controller*/, const Reply<v1::WatchReport>& /*report*/) {
    return absl::UnimplementedError("this agent cannot keep a watch");
  }

  // Replies once with the result, and before that with a collective's id if this host makes it.
  virtual std::unique_ptr<RunningHostTest> StartHostTest(const v1::HostTest& test,
                                                         const Reply<v1::HostTestResult>& reply) {
    v1::HostTestResult result;
    result.set_id(test.id());
    result.set_ending(v1::HostTestResult::ENDING_UNAVAILABLE);
    result.set_detail("this agent cannot test GPUs or storage");
    reply(std::move(result));
    return nullptr;
  }

 private:
  static absl::Status NoFrontend() {
    return absl::UnimplementedError("this agent cannot test a frontend");
  }
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_CONTROL_BACKEND_H_
