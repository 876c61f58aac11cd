#ifndef RAILCHECK_AGENT_CHILD_GPU_SET_H_
#define RAILCHECK_AGENT_CHILD_GPU_SET_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/child/gpu_monitor.h"
#include "agent/child/progress.h"
#include "agent/verbs/gpu.h"

namespace railcheck::agent {

// A GPU's memory, which is freed with this.
class GpuBuffer {
 public:
  static absl::StatusOr<GpuBuffer> Allocate(Gpu& gpu, size_t bytes);

  uint64_t address() const { return owner_.get_deleter().address; }

 private:
  struct Free {
    void operator()(Gpu* gpu) const { gpu->Free(address); }
    uint64_t address;
  };

  GpuBuffer(Gpu& gpu, uint64_t address) : owner_(&gpu, Free{address}) {}

  std::unique_ptr<Gpu, Free> owner_;
};

// All the GPUs of a test, whose states it keeps in the test's result.
class GpuSet {
 public:
  // Both outlive this.
  GpuSet(const v1::HostTest& test, Progress& progress) : test_(test), progress_(progress) {}

  // It opens none if a job has one.
  absl::Status Open();

  int size() const { return test_.gpus_size(); }
  Gpu& operator[](int index) { return *gpus_[index]; }
  double LinkBps(int from, int to) { return monitor_->LinkBps(from, to); }
  uint64_t LeastMemory() const;

  // Call it as a load on the GPU ends.
  void NoteLoaded(int index);

  // Counts the errors that links have had since Open. It fails if a job has come meanwhile.
  absl::Status Finish();

 private:
  absl::Status CheckUnused();

  const v1::HostTest& test_;
  Progress& progress_;
  std::unique_ptr<GpuMonitor> monitor_;
  std::vector<v1::GpuState> first_;
  std::vector<std::unique_ptr<Gpu>> gpus_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_CHILD_GPU_SET_H_
