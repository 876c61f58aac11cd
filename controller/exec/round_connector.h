#ifndef RAILCHECK_CONTROLLER_EXEC_ROUND_CONNECTOR_H_
#define RAILCHECK_CONTROLLER_EXEC_ROUND_CONNECTOR_H_

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "controller/exec/flow_reports.h"
#include "controller/exec/label_search.h"
#include "controller/exec/outbox.h"
#include "controller/exec/round_context.h"
#include "controller/model/measurement.h"

namespace railcheck {

inline End EndOfSide(int side) { return side == 0 ? End::kSource : End::kDestination; }

// Prepares, steers and connects a round's queue pairs, and knows which connections still work.
class RoundConnector {
 public:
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

  // Connects `result.round`, and adds to `result` how that went. The references must outlive this.
  RoundConnector(RoundContext& context, const v1::Stage& stage, uint32_t number,
                 RoundResult& result);
  RoundConnector(const RoundConnector&) = delete;
  RoundConnector& operator=(const RoundConnector&) = delete;

  bool done() const { return phase_ == Phase::kDone; }
  bool may_take_timetable() const { return may_take_timetable_; }

  // As RoundDriver's.
  bool waiting() const { return search_ ? search_->tracer().waiting() : !awaited_.empty(); }
  bool traces_next() const { return steered_ && phase_ == Phase::kPreparing; }
  absl::Duration patience() const { return search_ ? search_->tracer().patience() : patience_; }
  std::vector<HostId> Stragglers() const {
    return search_ ? search_->tracer().Stragglers() : awaited_.List();
  }
  void Proceed();
  void Take(HostId host, v1::AgentMessage&& message);
  void Lose(HostId host, v1::Outcome outcome);

  const Link& link(int connection) const { return links_[connection]; }
  PortId PortAt(int connection, int side) const;
  HostId HostAt(int connection, int side) const { return hosts_[connection][side]; }
  // kNone if the host has no end of it.
  int SideOf(HostId host, uint32_t connection) const;
  // These give the connection a setback if it can no longer be used.
  bool IsAlive(int connection);
  void YieldToJobs(int connection);

  // Tells every agent that was asked to prepare the round to let it go.
  void Release();

 private:
  enum class Phase : uint8_t { kNew, kPreparing, kSteering, kConnecting, kDone };

  void SendPrepare();
  std::vector<LabelSearch::Target> SteeringTargets();
  bool Steer();
  void SendConnect();
  void ConnectEnd(int connection, int side);
  void ConnectWaitingInitiators();
  void TakePrepared(HostId host, v1::Prepared& answer);
  void TakeConnected(HostId host, const v1::Connected& answer);
  void EndWait();

  RoundContext& context_;
  const v1::Stage& stage_;
  const uint32_t number_;
  RoundResult& result_;
  std::vector<Link> links_;  // By connection, as the next is.
  std::vector<std::array<HostId, 2>> hosts_;
  const bool steered_;
  // These are by connection and side, in a steered round.
  std::map<std::pair<int, int>, std::vector<uint32_t>> queue_pairs_;
  std::map<std::pair<int, int>, std::vector<uint32_t>> labels_;
  std::vector<std::pair<int, int>> steered_ends_;  // By target of the search.
  std::unique_ptr<LabelSearch> search_;
  bool may_take_timetable_ = false;
  Phase phase_ = Phase::kNew;
  Awaited awaited_;
  std::vector<HostId> prepared_hosts_;
  absl::Duration patience_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_ROUND_CONNECTOR_H_
