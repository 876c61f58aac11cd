#include "agent/child/child_main.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "agent/child/collectives.h"
#include "agent/child/copies.h"
#include "agent/child/gpu_set.h"
#include "agent/child/progress.h"
#include "agent/child/storage.h"
#include "agent/host/processes.h"
#include "agent/verbs/descriptor.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

absl::Status RunOnGpus(const v1::HostTest& test, GpuSet& gpus, Progress& progress) {
  const v1::HostTest::Collectives& collectives = test.collectives();
  const bool is_whole = test.has_collectives()
                            ? !collectives.sizes().empty() && collectives.iterations() > 0 &&
                                  collectives.first_rank() + test.gpus_size() <= collectives.ranks()
                            : test.host_copies().bytes() + test.peer_copies().bytes() > 0;
  if (!is_whole || test.gpus().empty())
    return absl::NotFoundError("this agent does not know the test; upgrade it");
  if (test.has_collectives()) return RunCollectives(test, gpus, progress);
  RETURN_IF_ERROR(gpus.Open());
  return (test.has_host_copies() ? RunHostCopies : RunPeerCopies)(test, gpus, progress);
}

// NCCL has a socket for each rank that it sends to.
void RaiseOpenFilesToHardLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

void RunAsChild() {
  prctl(PR_SET_NAME, kAgentProcessName);
  RaiseOpenFilesToHardLimit();
  Progress progress(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
  // Libraries print, which must not break into a line of progress.
  const Descriptor nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
  dup2(nowhere.get(), STDOUT_FILENO);
  dup2(nowhere.get(), STDERR_FILENO);

  v1::HostTest test;
  if (!test.ParseFromFileDescriptor(STDIN_FILENO))
    progress.End(absl::NotFoundError("the test's order was cut off"));
  if (test.has_storage()) progress.End(RunStorage(test.storage(), progress));
  GpuSet gpus(test, progress);
  const absl::Status status = RunOnGpus(test, gpus, progress);
  const absl::Status finished = gpus.Finish();
  progress.End(finished.ok() || absl::IsDataLoss(status) ? status : finished);
}

}  // namespace railcheck::agent
