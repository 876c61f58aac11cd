#ifndef RAILCHECK_CONTROLLER_EXEC_HOST_READER_H_
#define RAILCHECK_CONTROLLER_EXEC_HOST_READER_H_

#include <functional>

#include "absl/time/time.h"
#include "common/survey_time.h"
#include "controller/exec/outbox.h"
#include "controller/topology/fabric.h"
#include "railcheck/v1/store.pb.h"

namespace railcheck {

// Reads the hosts between a workload's rounds, and says what has changed at each port.
class HostReader {
 public:
  // The references must outlive this.
  HostReader(const Fabric& fabric, const Surveys& surveys)
      : fabric_(fabric), surveys_(surveys), awaited_(fabric.hosts().size()) {}

  void Begin(const std::function<bool(HostId)>& ready, Outbox& outbox);
  absl::Duration patience() const { return SurveyPatience(fabric_.rail_count()); }
  bool begun() const { return begun_; }
  bool waiting() const { return !awaited_.empty(); }
  std::vector<HostId> Stragglers() const { return awaited_.List(); }

  void Take(HostId host, v1::Surveyed facts, absl::Time now);
  void Lose(HostId host) { awaited_.Remove(host); }

  // A host's first reading has no rises.
  v1::Readings Finish(absl::Time time_of_day);

 private:
  const Fabric& fabric_;
  const Surveys& surveys_;
  Awaited awaited_;
  bool begun_ = false;
  v1::Readings readings_;
  std::map<HostId, std::pair<v1::Surveyed, absl::Time>> last_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_HOST_READER_H_
