#ifndef RAILCHECK_CONTROLLER_EXEC_PATH_SURVEY_H_
#define RAILCHECK_CONTROLLER_EXEC_PATH_SURVEY_H_

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "controller/exec/agent_step.h"
#include "controller/exec/trace_pass.h"
#include "controller/paths/switch_graph.h"

namespace railcheck {

// Traces flows between leaves, in growing batches, until they reveal no new link. Each pass asks
// for one hop, no faster than the busiest switch may answer, as far as the switches are known.
class PathSurvey : public AgentStep {
 public:
  struct LeafPort {
    HostId host = kNone;
    int rail = 0;
    int plane = 0;
    int leaf = 0;
    const v1::PortFacts* facts = nullptr;  // They must outlive the survey.
  };
  struct Setting {
    std::vector<LeafPort> ports;
    int leaves = 0;  // Their numbers are below this.
    int rails = 0;
    std::function<bool(HostId)> ready;
    v1::TraceOrder blank;             // With the traffic class, the GID index and the timeout.
    double replies_per_second = 100;  // A fabric file's default.
  };

  explicit PathSurvey(Setting setting);

  std::optional<absl::Duration> Proceed(Outbox& outbox, Awaited& awaited) override;
  bool Take(HostId host, const v1::AgentMessage& message) override;

  absl::StatusOr<SwitchGraph> Infer() const;
  int flows() const { return flows_.size(); }
  bool cut_short() const { return cut_short_; }
  // Packets of one flow took different paths.
  bool adaptive() const;

 private:
  struct LeafPair {
    std::vector<int> senders;  // The ports on each of the two.
    std::vector<int> receivers;
    int length = 0;  // The hops to the last answer.
    int flows = 0;

    // A path that goes up and down again. Any other lost some answers.
    bool HasLength() const { return length > 0 && length % 2 == 0; }
  };
  struct Flow {
    int pair = 0;
    int src = 0;
    int dst = 0;
    uint32_t label = 0;
    bool repeats = false;  // It is the one before it, once more.
    std::vector<std::string> hops;
  };

  int LeafOf(int port) const { return setting_.ports[port].leaf; }
  HostId HostOf(int port) const { return setting_.ports[port].host; }
  absl::Duration timeout() const { return absl::Microseconds(setting_.blank.timeout_us()); }
  void PairLeaves(const std::vector<std::vector<int>>& ports_by_leaf);
  void AddFlow(int pair, bool repeats);
  bool BeginScouting();
  bool BeginSampling();
  void LengthenPaths();
  std::vector<bool> OpenPairs() const;
  void MeasureWidths();
  std::vector<int> FlowsToTrace() const;
  absl::Duration Spread(const std::vector<int>& flows) const;
  void Send(const std::vector<int>& flows, absl::Duration spread, Outbox& outbox, Awaited& awaited);

  const Setting setting_;
  std::vector<LeafPair> pairs_;
  std::vector<Flow> flows_;
  size_t batch_begin_ = 0;
  int scoutings_ = 0;
  bool scouting_ = true;  // The batch finds how long paths are.
  int hop_;
  uint32_t pass_;
  TracePass asked_;
  int sent_ = 0;  // In this pass, as the next one is.
  int answered_ = 0;
  double caution_ = 1;
  std::vector<int> widths_;  // By hop: the switches that share its packets.
  absl::Duration spent_;
  bool cut_short_ = false;
  std::string error_;  // An agent's.
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_PATH_SURVEY_H_
