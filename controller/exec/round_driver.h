#ifndef RAILCHECK_CONTROLLER_EXEC_ROUND_DRIVER_H_
#define RAILCHECK_CONTROLLER_EXEC_ROUND_DRIVER_H_

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "controller/exec/flow_reports.h"
#include "controller/exec/label_search.h"
#include "controller/exec/outbox.h"
#include "controller/exec/turn_timer.h"
#include "controller/model/measurement.h"
#include "controller/topology/fabric.h"

namespace railcheck {

// Takes one round through prepare, connect and its turns, and gathers a result for every flow.
class RoundDriver {
 public:
  // What the rounds of a run share.
  struct Context {
    const Fabric& fabric;
    Outbox& outbox;
    std::function<v1::Outcome(PortId)> obstacle;  // Why a port must be left out, or OK.
    std::function<v1::Outcome(HostId)> agent;     // The same for a host.
    std::vector<bool> has_connected;              // By port.
    const Clock& clock;
    std::function<bool()> expects_stalls;          // A link is known to be bad, and may be in use.
    std::function<bool(PortId, PortId)> is_clear;  // No job may be using a link between them.
    const Surveys& surveys;
    const PathCache& paths;
    TurnTimer timer;
    uint32_t next_trace = 1U << 31;  // Apart from the numbers of other traces.
    bool prefers_ece = false;        // Also in rounds that do not ask for it.

    std::function<bool(HostId)> HasAgent() const {
      return [this](HostId host) { return agent(host) == v1::OUTCOME_OK; };
    }
  };

  // `context` must outlive this.
  RoundDriver(Context& context, const v1::Stage& stage, uint32_t number, Round round);

  uint32_t number() const { return number_; }
  bool waiting() const { return search_ ? search_->tracer().waiting() : !awaited_.empty(); }
  // Its next phase traces paths, which no other round's load may disturb.
  bool traces_next() const { return steered_ && phase_ == Phase::kPreparing; }
  // Some connection's two NICs agreed on it.
  bool uses_ece() const { return result_.ece.agreed > 0; }
  bool set_up() const { return phase_ >= Phase::kTurns; }
  bool done() const {
    return phase_ == Phase::kTurns && !waiting() && to_recheck_.empty() &&
           turn_end_ == result_.round.flows.size();
  }
  bool is_retest() const { return result_.round.retest; }
  // It is set up, and has a bandwidth turn. Those come last.
  bool is_ready_to_load() const {
    return set_up() && !done() && IsBandwidth(result_.round.flows.back().probe);
  }
  bool is_probing() const { return phase_ == Phase::kTurns && waiting(); }

  // Sends the orders of the next phase or turn. Requires that it is neither waiting nor done.
  void Proceed();

  // Whether other rounds may be set up during the turn that has just started. Bandwidth probes
  // discard their first quarter, and latency probes would be disturbed.
  bool turn_hides_set_up() const { return hides_set_up_; }

  // How long the agents may take over what was last asked of them, and who has not answered.
  absl::Duration patience() const { return search_ ? search_->tracer().patience() : patience_; }
  std::vector<HostId> Stragglers() const {
    return search_ ? search_->tracer().Stragglers() : awaited_.List();
  }

  // Where stalls are expected, a screening round stops a latency turn when its sound flows are
  // over. Returns when to call this again.
  absl::Time StopStalledFlows();

  // Stops a long turn that has a flow in a job's way. An agent stops all its flows or none, and
  // their partners would then look bad, so none of the turn's flows counts. Requires is_probing().
  void StopForJobs();

  void Take(HostId host, v1::AgentMessage message);
  // Gives up on the host's connections, with AGENT_LOST, NO_REPORT or BUSY.
  void Lose(HostId host, v1::Outcome outcome);

  // Releases the round. Flows that have no result yet are cancelled.
  RoundResult Finish();

 private:
  enum class Phase : uint8_t { kNew, kPreparing, kSteering, kConnecting, kTurns };

  // Arrays hold the initiator, and then the target.
  struct Link {
    Setback setback;
    std::array<std::string, 2> endpoints;
    std::array<bool, 2> connected{};
    bool ipv6 = false;
    bool vlan = false;
    bool tcp = false;
    bool unreliable = false;
    std::array<uint32_t, 2> ece_options{};  // Offered; the target's become what it accepted.
    std::array<bool, 2> ece{};
    bool awaits_target = false;  // The initiator connects after it.
  };

  PortId PortAt(int connection, int side) const;
  HostId HostAt(int connection, int side) const {
    return context_.fabric.port(PortAt(connection, side)).host;
  }
  int SideOf(HostId host, uint32_t connection) const;
  bool IsAlive(int connection);
  void YieldToJobs(int connection);

  void SendPrepare();
  std::vector<LabelSearch::Target> SteeringTargets();
  bool Steer();
  void SendConnect();
  void ConnectEnd(int connection, int side);
  void ConnectWaitingInitiators();
  void StartTurn();
  void SendRecheck();
  void SendStop();
  void TakePrepared(HostId host, v1::Prepared& answer);
  void TakeConnected(HostId host, const v1::Connected& answer);
  void EndWait();
  std::vector<std::array<EndReport, 2>> EndReports() const;  // By flow of the turn.
  void CloseTurn();
  void TakeStories(HostId host, const v1::TurnReport& report);
  void Record(int flow, Measurement measurement, const Setback& setback);
  void RecordMemberLoads(int flow, const std::array<EndReport, 2>& ends);

  Context& context_;
  const v1::Stage stage_;  // With the round's own settings.
  const uint32_t number_;
  RoundResult result_;
  std::vector<Link> links_;  // By connection.
  const bool steered_;
  // These are by connection and side, in a steered round.
  std::map<std::pair<int, int>, std::vector<uint32_t>> queue_pairs_;
  std::map<std::pair<int, int>, std::vector<uint32_t>> labels_;
  std::vector<std::pair<int, int>> steered_ends_;  // By target of the search.
  std::unique_ptr<LabelSearch> search_;
  Phase phase_ = Phase::kNew;
  Awaited awaited_;
  std::vector<HostId> prepared_hosts_;
  absl::Duration patience_;
  size_t turn_begin_ = 0;  // The flows of the turn that was started last.
  size_t turn_end_ = 0;
  std::vector<int> started_;     // The connections that have a flow in it.
  std::vector<int> to_recheck_;  // Its flows whose targets must look at their buffers again.
  bool rechecked_ = false;
  absl::Time turn_over_;
  bool stopped_for_jobs_ = false;
  bool is_timed_ = false;
  bool hurries_ = false;
  bool hides_set_up_ = false;
  bool has_hidden_set_up_ = false;
  std::vector<std::pair<HostId, v1::TurnReport>> reports_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_ROUND_DRIVER_H_
