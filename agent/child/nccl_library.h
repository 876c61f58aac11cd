#ifndef RAILCHECK_AGENT_CHILD_NCCL_LIBRARY_H_
#define RAILCHECK_AGENT_CHILD_NCCL_LIBRARY_H_

#include <string>

#include "absl/status/statusor.h"
#include "agent/child/nccl_api.h"
#include "agent/verbs/descriptor.h"
#include "railcheck/v1/host_test.pb.h"

namespace railcheck::agent {

// The host's own NCCL or RCCL, and its log. A process can have one, and must load it before it has
// any other thread.
class NcclLibrary {
 public:
  static absl::StatusOr<NcclLibrary> Load(const v1::HostTest& test);

  const NcclApi& api() const { return api_; }

  absl::Status Check(int result, absl::string_view action) const;

  // Adds what the log has said of the network since the last call. One thread calls it at a time.
  void ReadLog(v1::HostTestResult::Nccl& facts);

 private:
  explicit NcclLibrary(Descriptor log) : log_(std::move(log)) {}

  NcclApi api_;
  Descriptor log_;
  std::string unread_;  // The start of a line.
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_CHILD_NCCL_LIBRARY_H_
