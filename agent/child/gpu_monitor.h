#ifndef RAILCHECK_AGENT_CHILD_GPU_MONITOR_H_
#define RAILCHECK_AGENT_CHILD_GPU_MONITOR_H_

#include <cstdint>
#include <memory>
#include <set>

#include "absl/status/statusor.h"
#include "railcheck/v1/host_test.pb.h"

namespace railcheck::agent {

// What the maker's management library says of a test's GPUs, which it numbers as the test does.
class GpuMonitor {
 public:
  virtual ~GpuMonitor() = default;

  // As it is now, with link errors as they have been counted so far.
  virtual v1::GpuState Read(int gpu) = 0;
  // What NVLink or xGMI offers one way, or 0 if only PCIe joins the two.
  virtual double LinkBps(int from, int to) = 0;
  // Those that compute on any of the GPUs.
  virtual absl::StatusOr<std::set<uint32_t>> Processes() = 0;
};

absl::StatusOr<std::unique_ptr<GpuMonitor>> OpenNvml(const v1::HostTest& test);
absl::StatusOr<std::unique_ptr<GpuMonitor>> OpenAmdSmi(const v1::HostTest& test);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_CHILD_GPU_MONITOR_H_
