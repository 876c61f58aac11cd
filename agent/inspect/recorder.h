#ifndef RAILCHECK_AGENT_INSPECT_RECORDER_H_
#define RAILCHECK_AGENT_INSPECT_RECORDER_H_

#include <memory>
#include <vector>

#include "agent/host/kernel.h"
#include "agent/host/sysfs.h"
#include "railcheck/v1/bundle.pb.h"

namespace railcheck::agent {

struct Recording;

// Passes the readers' questions on to a host, and keeps the last answer to each. Questions about
// processes are passed on only. Thread-safe.
class HostRecorder {
 public:
  // `kernel` outlives this.
  HostRecorder(const Sysfs& sysfs, Kernel& kernel);

  // What to give the readers.
  const Sysfs& sysfs() const { return sysfs_; }
  const std::shared_ptr<Kernel>& kernel() const { return kernel_; }

  // All that was read, secrets too. `listed` are the ports before the audit, and `host` is
  // the audit's result.
  v1::Bundle Finish(const std::vector<v1::PortFacts>& listed, const v1::HostFacts& host) const;

 private:
  std::shared_ptr<Recording> recording_;
  Sysfs sysfs_;
  std::shared_ptr<Kernel> kernel_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_INSPECT_RECORDER_H_
