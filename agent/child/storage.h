#ifndef RAILCHECK_AGENT_CHILD_STORAGE_H_
#define RAILCHECK_AGENT_CHILD_STORAGE_H_

#include "absl/status/status.h"
#include "agent/child/progress.h"

namespace railcheck::agent {

// Writes files in the folder, reads them in order, and reads them at random.
absl::Status RunStorage(const v1::HostTest::Storage& order, Progress& progress);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_CHILD_STORAGE_H_
