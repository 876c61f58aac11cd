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
#include "sim/host_tests.h"
#include "sim/neighbours.h"
#include "sim/network.h"
#include "sim/port_facts.h"
#include "sim/switch_cpus.h"
#include "sim/switch_facts.h"
#include "sim/traffic.h"
#include "sim/turn_reports.h"
#include "sim/watchers.h"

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

  // The host's stream has ended.
  void Disconnect(HostId host, absl::Time now);
  const SwitchCounters& switch_counters() const { return switch_counters_; }
  // A NIC would count each as a damaged packet.
  int traces_at_nics() const { return traces_at_nics_; }
  const Watchers& watchers() const { return watchers_; }

 private:
  struct End {
    Attempt attempt;  // As if this end were the initiator.
    bool initiator = false;
    bool usable = true;
    bool frontend = false;
    bool offers_ece = false;
  };
  struct Round {
    v1::ProbeSettings settings;
    bool steered = false;
    absl::flat_hash_map<uint32_t, End> ends;  // By connection.
    int turns_left = 0;                       // Of its timetable.
    v1::TimetableReport report;
  };
  struct Host {
    uint64_t epoch = 0;
    uint64_t run = 0;
    std::map<uint32_t, Round> rounds;
    v1::Survey survey;
    absl::Time surveyed;
    bool gpus_started = false;
    Cast cast;              // In the latest turn; without roles if it has no part in that.
    absl::Time report_due;  // Never, while a turn without a duration runs.
  };
  using Starts = std::vector<std::pair<HostId, v1::Start>>;
  // The latest turn.
  struct Play {
    v1::ProbeSettings probe;
    absl::Time start;
    double seconds = 0;
    double grace_seconds = 0;
    absl::Duration interim;
    absl::Time next_interim = absl::InfiniteFuture();
    bool is_timed = false;
    std::vector<HostId> hosts;
    TurnResult result;
  };

  // Answers that fall due close together reach the controller together, as they would in a batch.
  static absl::Duration RoundedUp(double seconds) {
    return absl::Ceil(absl::Seconds(seconds), absl::Milliseconds(1));
  }
  v1::AgentMessage& Reply(HostId host, absl::Time when);
  void Open(HostId host, const v1::ControllerMessage& message, absl::Time now);
  // How long the agent's own readers wait for fresh counters.
  absl::Duration WaitOf(HostId host) const;
  v1::Surveyed Survey(HostId host, absl::Time now) const {
    return Read(host, hosts_[host].survey, hosts_[host].surveyed, now);
  }
  // What counts with time has done so from `since`.
  v1::Surveyed Read(HostId host, const v1::Survey& survey, absl::Time since, absl::Time now) const;
  PortUse UseOf(PortId port, absl::Time since, absl::Time now) const;
  bool IsBusy(HostId host) const;
  v1::Activity ActivityOf(HostId host) const;
  // What the latest turn has added to a port's counters by `now`.
  void AddTurnSoFar(PortId port, absl::Time now, PortCounters& counters) const;
  // Ends a host's part in the latest turn, and keeps what its ports have counted.
  void Leave(HostId host, absl::Time now);
  void Prepare(HostId host, const v1::Prepare& order, absl::Time now);
  void Connect(HostId host, const v1::Connect& order, absl::Time now);
  // When the port is done with this work on queue pairs, which waits behind what it has already.
  absl::Time Occupy(PortId port, double seconds, absl::Time now);
  void Release(HostId host, uint32_t round, absl::Time now);
  void Follow(HostId host, v1::Timetable timetable, absl::Time now);
  void DropTimetables(HostId host);
  void WarnOfAJob(HostId host, absl::Time now);
  void AddToTimetableReport(HostId host, v1::TurnReport report, absl::Time due);
  void RunStarts(Starts starts, absl::Time now);
  std::vector<Attempt> CastTurn(const Starts& starts);
  std::vector<uint32_t> LabelsAt(PortId port, uint32_t round, uint32_t connection) const;
  TurnSettings PlaySettings() const;
  void SendInterims();
  void Report(HostId host);
  void Stop(HostId host, uint32_t round, absl::Time now);
  void RunTraces(absl::Time now);
  void RunHostTests(absl::Time now);

  const Network& network_;
  const absl::Duration settle_;
  Chance chance_;
  SwitchCpus switches_;
  SwitchCounters switch_counters_;
  int traces_at_nics_ = 0;
  Neighbours neighbours_;
  std::vector<Host> hosts_;
  std::vector<PortCounters> counters_;  // By port, of all the turns before the latest.
  std::optional<std::pair<uint64_t, uint64_t>> run_;  // With its epoch.
  absl::Time run_began_;
  absl::Duration ahead_;                    // Of the controller's clock.
  std::vector<absl::Time> occupied_until_;  // By port.
  Starts starts_;
  std::map<absl::Time, Starts> timetable_;
  std::vector<std::pair<HostId, v1::ControllerMessage>> traces_;
  Watchers watchers_;
  HostTests host_tests_;
  std::optional<absl::Time> watched_since_;
  Play play_;
  uint32_t next_queue_pair_ = 1;
  absl::Time settled_ = absl::InfiniteFuture();
  std::multimap<absl::Time, Answer> answers_;
};

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_AGENTS_H_
