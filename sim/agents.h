#ifndef RAILCHECK_SIM_AGENTS_H_
#define RAILCHECK_SIM_AGENTS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "railcheck/v1/agent.pb.h"
#include "sim/chance.h"
#include "sim/host_facts.h"
#include "sim/network.h"
#include "sim/switch_cpus.h"
#include "sim/traffic.h"

namespace railcheck::sim {

// Every host's agent, speaking agent.proto over a simulated network. It has no clock of its own.
class Agents {
 public:
  using Answer = std::pair<HostId, v1::AgentMessage>;

  // Orders to start or to trace that arrive within `settle` of the first are taken as one event.
  Agents(const Network& network, uint64_t seed, absl::Duration settle);

  void Receive(HostId host, v1::ControllerMessage message, absl::Time now);
  // When TakeAnswers next has work.
  absl::Time NextEvent() const;
  std::vector<Answer> TakeAnswers(absl::Time now);

 private:
  struct End {
    Attempt attempt;  // As if this end were the initiator.
    bool initiator = false;
    bool usable = true;
  };
  struct Round {
    v1::ProbeSettings settings;
    absl::flat_hash_map<uint32_t, End> ends;  // By connection.
  };
  struct Host {
    uint64_t epoch = 0;
    uint64_t run = 0;
    std::map<uint32_t, Round> rounds;
    v1::Survey survey;
    absl::Time surveyed;
    v1::Start turn;  // The latest.
    absl::Time report_due;
  };

  v1::AgentMessage& Reply(HostId host, absl::Time when);
  v1::Surveyed Survey(HostId host, absl::Time now);
  void Prepare(HostId host, const v1::Prepare& order, absl::Time now);
  void Connect(HostId host, const v1::Connect& order, absl::Time now);
  void RunStarts(absl::Time now);
  void Report(HostId host);
  void Stop(HostId host, uint32_t round, absl::Time now);
  void RunTraces(absl::Time now);

  const Network& network_;
  const absl::Duration settle_;
  Chance chance_;
  SwitchCpus switches_;
  std::vector<Host> hosts_;
  std::vector<PortUse> uses_;  // By port.
  std::vector<std::pair<HostId, v1::Start>> starts_;
  std::vector<std::pair<HostId, v1::TraceOrder>> traces_;
  TurnResult turn_;  // The latest.
  std::vector<int> attempt_of_flow_;
  absl::Time turn_start_;
  absl::Time settled_ = absl::InfiniteFuture();
  std::multimap<absl::Time, Answer> answers_;
};

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_AGENTS_H_
