#ifndef RAILCHECK_CONTROLLER_EXEC_ROUTING_SURVEY_H_
#define RAILCHECK_CONTROLLER_EXEC_ROUTING_SURVEY_H_

#include <functional>
#include <optional>
#include <vector>

#include "controller/diagnosis/routing_experiments.h"
#include "controller/exec/path_survey.h"
#include "controller/exec/round_driver.h"
#include "controller/topology/scope.h"

namespace railcheck {

// In the store: what the latest run that could tell has found.
inline constexpr char kRoutingState[] = "routing";

// Before a run's first stage, finds out how the switches route: whether a trace always takes one
// path, whether the queue pair changes it, which links answer, and whether flows follow.
class RoutingSurvey {
 public:
  // Whether the run will send anything from one leaf to another.
  static bool IsNeeded(const Fabric& fabric, const Scope& scope, const v1::Profile& profile);

  // It takes the surveys from `record`, and adds its results there. The references must outlive
  // this.
  RoutingSurvey(v1::RunRecord& record, const Scope& scope, Outbox& outbox, const Clock& clock);

  // When to call it again at the latest, or nothing at its end.
  std::optional<absl::Time> Advance();
  void Take(HostId host, v1::AgentMessage message);
  // Nothing more is asked of the host.
  void Lose(HostId host);
  // For when a job has begun.
  void StopLoading();
  bool learns_links() const { return links_.has_value(); }

 private:
  enum class Phase : uint8_t {
    kNew,
    kContact,
    kScout,
    kRepeat,
    kLearn,
    kPin,
    kLoad,
    kApart,
    kEceLoad,
    kDone
  };

  std::vector<PortId> WorkingPorts() const;
  const v1::PortFacts* FactsOf(PortId port) const;
  void Rebuild();
  bool waiting() const;
  absl::Duration patience() const;
  std::vector<HostId> Stragglers() const;
  bool Proceed();
  void NextPhase();
  void BeginRound(Phase phase, Round round);
  RoundResult EndRound();
  void BeginTraces(const std::vector<FlowKey>& keys);
  std::vector<Trace> EndTraces();
  Round ContactRound() const;
  void AfterScouting();
  void AfterRepeat();
  void BeginLearning();
  void AfterLearning();
  void BeginPinning();
  void BeginLoad();
  v1::Routing::Balancing Balancing(const RoundResult& apart = {}) const;
  void AfterLoad();
  void AfterApart();
  void SetAside(v1::Routing::Balancing found, const RoutingExperiments::Leaves& leaves);
  void SortLeaves();

  v1::RunRecord& record_;
  v1::Routing& routing_;
  const Scope& scope_;
  Outbox& outbox_;
  const Clock& clock_;
  bool may_load_ = true;
  bool may_learn_ = true;
  bool has_ece_ = false;
  const Surveys& surveys_;
  const v1::FabricSpec as_built_;
  v1::Stage stage_;
  std::vector<bool> lost_;        // By host.
  std::optional<Fabric> fabric_;  // As far as it is known, as the next two are.
  std::optional<PathCache> paths_;
  std::optional<RoundDriver::Context> context_;
  std::optional<RoutingExperiments> experiments_;

  Phase phase_ = Phase::kNew;
  uint32_t next_number_ = 1U << 30;  // Apart from those of the run's own rounds and traces.
  absl::Time deadline_;
  std::vector<std::vector<Trace>> repeats_;
  std::vector<Trace> scouts_;
  std::vector<Trace> pins_;
  RoundResult together_;
  RoundResult apart_;
  int loads_ = 0;
  // Leaves that route adaptively are set aside, and the experiments begin again with the others.
  v1::Routing::Balancing found_aside_ = v1::Routing::BALANCING_UNTESTED;
  RoutingExperiments::Leaves aside_;
  RoutingExperiments::Leaves hashing_;
  int restarts_ = 0;

  // One of these three is at work.
  std::optional<RoundDriver> round_;
  std::optional<TraceDriver> tracer_;
  std::optional<PathSurvey> links_;
  Awaited links_awaited_;
  absl::Duration links_patience_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_ROUTING_SURVEY_H_
