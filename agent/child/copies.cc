#include "agent/child/copies.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <future>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "agent/probe/placement.h"
#include "agent/verbs/payload.h"
#include "common/collectives.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

v1::HostTest::Copies FittedTo(const GpuSet& gpus, v1::HostTest::Copies order) {
  order.set_bytes(std::min(order.bytes(), LargestGpuBuffer(gpus.LeastMemory())));
  return order;
}

// Bits a second. The first copy wakes the link, and is not timed.
absl::StatusOr<double> TimeCopies(const v1::HostTest::Copies& order,
                                  absl::FunctionRef<absl::Status()> copy) {
  constexpr int kFewestCopies = 3;
  RETURN_IF_ERROR(copy());
  const auto start = std::chrono::steady_clock::now();
  std::chrono::duration<double> elapsed{};
  int copies = 0;
  for (; copies < kFewestCopies || elapsed < std::chrono::microseconds(order.duration_us());
       ++copies) {
    RETURN_IF_ERROR(copy());
    elapsed = std::chrono::steady_clock::now() - start;
  }
  return 8.0 * order.bytes() * copies / elapsed.count();
}

// Bytes to send, and a place to see what has become of them.
class CopiedBytes {
 public:
  static absl::StatusOr<CopiedBytes> Make(Gpu& gpu, size_t bytes) {
    ASSIGN_OR_RETURN(PinnedMemory memory, gpu.AllocatePinned(2 * bytes));
    CopiedBytes made(std::move(memory), bytes);
    FillPayload(/*seed=*/1, made.sent());
    return made;
  }

  absl::Span<uint8_t> sent() const { return {memory_.get(), bytes_}; }
  absl::Span<uint8_t> returned() const { return {memory_.get() + bytes_, bytes_}; }

  // Leaves zeros, which the payload never has, for the next copy.
  absl::Status CheckReturned() const {
    const uint8_t* const first = sent().data();
    if (std::memcmp(first, returned().data(), bytes_) != 0) {
      return absl::DataLossError(absl::StrCat(
          "byte ", std::mismatch(first, first + bytes_, returned().data()).first - first, " of ",
          bytes_, " is wrong"));
    }
    std::memset(returned().data(), 0, bytes_);
    return absl::OkStatus();
  }

 private:
  CopiedBytes(PinnedMemory memory, size_t bytes) : memory_(std::move(memory)), bytes_(bytes) {}

  PinnedMemory memory_;
  size_t bytes_;
};

void AddCopy(Progress& progress, std::optional<int> from, std::optional<int> to, double bps,
             double link_bps = 0) {
  progress.Update([&](v1::HostTestResult& result) {
    v1::HostTestResult::Copy& copy = *result.add_copies();
    if (from) copy.set_from(*from);
    if (to) copy.set_to(*to);
    copy.set_bps(bps);
    copy.set_link_bps(link_bps);
  });
}

absl::Status CopyWithHost(const v1::HostTest::Copies& order, GpuSet& gpus, int index,
                          Progress& progress) {
  Gpu& gpu = gpus[index];
  progress.Begin("copying from the host", {index});
  ASSIGN_OR_RETURN(const CopiedBytes bytes, CopiedBytes::Make(gpu, order.bytes()));
  ASSIGN_OR_RETURN(const GpuBuffer buffer, GpuBuffer::Allocate(gpu, order.bytes()));
  RETURN_IF_ERROR(gpu.Clear(buffer.address(), order.bytes()));
  ASSIGN_OR_RETURN(const double in,
                   TimeCopies(order, [&] { return gpu.Write(buffer.address(), bytes.sent()); }));
  AddCopy(progress, std::nullopt, index, in);
  progress.Begin("copying to the host", {index});
  ASSIGN_OR_RETURN(const double out,
                   TimeCopies(order, [&] { return gpu.Read(buffer.address(), bytes.returned()); }));
  gpus.NoteLoaded(index);
  AddCopy(progress, index, std::nullopt, out);
  return bytes.CheckReturned();
}

}  // namespace

absl::Status RunHostCopies(const v1::HostTest& test, GpuSet& gpus, Progress& progress) {
  Placement placement;
  for (int index = 0; index < gpus.size(); ++index) {
    const v1::HostTest::Gpu& gpu = test.gpus(index);
    const bool placed = gpu.has_numa_node() && placement.CpuFor(gpu.pci_address(), gpu.numa_node());
    // A thread of its own, since a binding lasts.
    std::future<absl::Status> thread = std::async(std::launch::async, [&] {
      if (placed) placement.KeepThreadAndMemoryOn(gpu.numa_node());
      return CopyWithHost(FittedTo(gpus, test.host_copies()), gpus, index, progress);
    });
    RETURN_IF_ERROR(thread.get());
    progress.Update([&](v1::HostTestResult& result) {
      result.mutable_gpus(index)->set_copied_from_other_node(gpu.has_numa_node() && !placed);
    });
  }
  return absl::OkStatus();
}

absl::Status RunPeerCopies(const v1::HostTest& test, GpuSet& gpus, Progress& progress) {
  const v1::HostTest::Copies order = FittedTo(gpus, test.peer_copies());
  ASSIGN_OR_RETURN(const CopiedBytes bytes, CopiedBytes::Make(gpus[0], order.bytes()));
  std::vector<GpuBuffer> buffers;
  for (int index = 0; index < gpus.size(); ++index) {
    ASSIGN_OR_RETURN(GpuBuffer buffer, GpuBuffer::Allocate(gpus[index], order.bytes()));
    buffers.push_back(std::move(buffer));
  }
  for (int from = 0; from < gpus.size(); ++from) {
    progress.Begin("copying from the host", {from});
    RETURN_IF_ERROR(gpus[from].Write(buffers[from].address(), bytes.sent()));
    for (int to = 0; to < gpus.size(); ++to) {
      const double link_bps = to == from ? 0 : gpus.LinkBps(from, to);
      if (link_bps == 0) continue;
      progress.Begin("copying between GPUs", {from, to});
      RETURN_IF_ERROR(gpus[from].ReachPeer(gpus[to]));
      RETURN_IF_ERROR(gpus[to].Clear(buffers[to].address(), order.bytes()));
      const auto copy = [&] {
        return gpus[from].Copy(buffers[to].address(), buffers[from].address(), order.bytes());
      };
      ASSIGN_OR_RETURN(const double bps, TimeCopies(order, copy));
      AddCopy(progress, from, to, bps, link_bps);
      RETURN_IF_ERROR(gpus[to].Read(buffers[to].address(), bytes.returned()));
      RETURN_IF_ERROR(bytes.CheckReturned());
    }
    gpus.NoteLoaded(from);
  }
  return absl::OkStatus();
}

}  // namespace railcheck::agent
