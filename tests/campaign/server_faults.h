#ifndef RAILCHECK_TESTS_CAMPAIGN_SERVER_FAULTS_H_
#define RAILCHECK_TESTS_CAMPAIGN_SERVER_FAULTS_H_

#include <set>
#include <vector>

#include "sim/fault.h"

namespace railcheck {

// How a model of server shows the campaign's faults.
struct ServerSight {
  std::set<sim::Fault::Kind> unseen;  // Nothing that it has can show them.
  // Their own check is beyond it, but another check or a probe must still name the part.
  std::set<sim::Fault::Kind> indirect;
  bool pins_paths = true;  // If not, a late uplink can be named only by its group.
};

// `server` is an index into sim::kServerModels.
ServerSight SightOf(int server);

void LeaveOutUnseen(const ServerSight& sight, std::vector<sim::Fault>& faults);

}  // namespace railcheck

#endif  // RAILCHECK_TESTS_CAMPAIGN_SERVER_FAULTS_H_
