#include "agent/child/gpu_set.h"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "agent/host/processes.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

// A count that fell was reset, which hides its rise.
void SetLinkErrors(const v1::GpuState& first, const v1::GpuState& last, v1::GpuState& state) {
  state.clear_uncorrected_link_errors();
  state.clear_corrected_link_errors();
  if (first.has_uncorrected_link_errors() && last.has_uncorrected_link_errors() &&
      last.uncorrected_link_errors() >= first.uncorrected_link_errors())
    state.set_uncorrected_link_errors(last.uncorrected_link_errors() -
                                      first.uncorrected_link_errors());
  if (first.has_corrected_link_errors() && last.has_corrected_link_errors() &&
      last.corrected_link_errors() >= first.corrected_link_errors())
    state.set_corrected_link_errors(last.corrected_link_errors() - first.corrected_link_errors());
}

}  // namespace

absl::StatusOr<GpuBuffer> GpuBuffer::Allocate(Gpu& gpu, size_t bytes) {
  ASSIGN_OR_RETURN(const uint64_t address, gpu.Allocate(bytes));
  return GpuBuffer(gpu, address);
}

absl::Status GpuSet::Open() {
  progress_.Begin("reading the state of the GPUs");
  ASSIGN_OR_RETURN(monitor_, test_.rocm() ? OpenAmdSmi(test_) : OpenNvml(test_));
  RETURN_IF_ERROR(CheckUnused());
  for (int index = 0; index < size(); ++index) first_.push_back(monitor_->Read(index));
  progress_.Update([&](v1::HostTestResult& result) {
    for (const v1::GpuState& state : first_)
      SetLinkErrors(state, state, *result.add_gpus() = state);
  });
  for (int index = 0; index < size(); ++index) {
    // With the first, the driver starts for them all.
    progress_.Begin("opening a GPU", index == 0 ? std::vector<int>() : std::vector{index});
    ASSIGN_OR_RETURN(std::unique_ptr<Gpu> gpu,
                     OpenGpu(test_.rocm(), test_.gpus(index).pci_address()));
    gpus_.push_back(std::move(gpu));
  }
  return absl::OkStatus();
}

uint64_t GpuSet::LeastMemory() const {
  return std::ranges::min_element(first_, {}, &v1::GpuState::memory_bytes)->memory_bytes();
}

void GpuSet::NoteLoaded(int index) {
  const v1::GpuState now = monitor_->Read(index);
  progress_.Update([&](v1::HostTestResult& result) {
    SetLinkErrors(first_[index], now, *result.mutable_gpus(index) = now);
  });
}

absl::Status GpuSet::Finish() {
  if (first_.empty()) return absl::OkStatus();
  for (int index = 0; index < size(); ++index) {
    const v1::GpuState last = monitor_->Read(index);
    progress_.Update([&](v1::HostTestResult& result) {
      v1::GpuState& state = *result.mutable_gpus(index);
      SetLinkErrors(first_[index], last, state);
      *state.mutable_links() = last.links();
    });
  }
  const absl::Status unused = CheckUnused();
  return absl::IsAborted(unused) ? unused : absl::OkStatus();
}

absl::Status GpuSet::CheckUnused() {
  if (!test_.yields_to_jobs()) return absl::OkStatus();
  ASSIGN_OR_RETURN(std::set<uint32_t> pids, monitor_->Processes());
  // The driver may give the host's numbers, which in a container are not the agent's own.
  size_t unseen = 0;
  if (pids.erase(getpid()) == 0 && !gpus_.empty()) ++unseen;
  if (pids.erase(getppid()) == 0 && test_.agent_holds_gpus()) ++unseen;
  std::vector<std::string> jobs;
  for (const uint32_t pid : pids) {
    const std::string name = ReadProcessOf(pid).value_or(Process()).name;
    if (std::ranges::none_of(test_.ignored_processes(), [&](const std::string& pattern) {
          return fnmatch(pattern.c_str(), name.c_str(), /*flags=*/0) == 0;
        }))
      jobs.push_back(name.empty() ? "another process" : name);
  }
  if (jobs.size() <= (InPidNamespace() ? unseen : 0)) return absl::OkStatus();
  return absl::AbortedError(absl::StrCat("a GPU is in use by ", jobs.front()));
}

}  // namespace railcheck::agent
