#include "agent/child/collectives.h"

#include <algorithm>
#include <barrier>
#include <bit>
#include <chrono>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "agent/child/collective_values.h"
#include "agent/child/nccl_library.h"
#include "common/collectives.h"
#include "common/status_macros.h"
#include "common/units.h"

namespace railcheck::agent {
namespace {

// What a host's ranks share. A call that waits for a GPU can also wait for another's NCCL kernel,
// so they meet between using NCCL and using memory.
struct LocalRanks {
  const v1::HostTest::Collectives& order;
  NcclLibrary& nccl;
  Progress& progress;
  NcclUniqueId id;
  std::vector<uint64_t> sizes;
  std::barrier<> meeting;
};

class Rank {
 public:
  Rank(LocalRanks& host, Gpu& gpu, int index)
      : host_(host), api_(host.nccl.api()), gpu_(gpu), index_(index) {}

  // It returns only if all went well. Freeing memory could wait for the ranks that have not failed.
  void Run() {
    const uint32_t rank = host_.order.first_rank() + index_;
    const uint64_t bytes = host_.sizes.back();
    const GpuBuffer input = Must(GpuBuffer::Allocate(gpu_, bytes));
    const GpuBuffer output = Must(GpuBuffer::Allocate(gpu_, bytes));
    input_ = input.address();
    output_ = output.address();
    CollectiveValues values = Must(CollectiveValues::Make(gpu_, rank, ranks()));
    Must(values.Fill(input_, bytes / sizeof(float)));
    Meet("joining the other ranks");
    Must(host_.nccl.Check(
        api_.join(&communicator_, static_cast<int>(ranks()), host_.id, static_cast<int>(rank)),
        "join the other ranks"));
    for (const int collective : host_.order.collectives()) {
      for (const uint64_t size : host_.sizes)
        Measure(static_cast<v1::Collective>(collective), size, values);
    }
    Meet("leaving the other ranks");
    Must(host_.nccl.Check(api_.leave(communicator_), "leave the other ranks"));
  }

 private:
  uint32_t ranks() const { return host_.order.ranks(); }

  void Must(const absl::Status& status) const {
    if (status.ok()) return;
    host_.progress.Update(
        [&](v1::HostTestResult& result) { host_.nccl.ReadLog(*result.mutable_nccl()); });
    host_.progress.End(status);
  }

  template <typename Value>
  Value Must(absl::StatusOr<Value> value) const {
    Must(value.status());
    return *std::move(value);
  }

  void Meet(const std::string& activity) {
    host_.meeting.arrive_and_wait();
    if (index_ == 0) host_.progress.Begin(activity);
  }

  void Measure(v1::Collective collective, uint64_t size, CollectiveValues& values) {
    const uint64_t bytes = CollectiveBytes(collective, size, ranks());
    const size_t count =
        bytes / sizeof(float) / (collective == v1::COLLECTIVE_ALL_REDUCE ? 1 : ranks());
    if (count == 0) return;
    host_.meeting.arrive_and_wait();
    Must(gpu_.Clear(output_, bytes));
    if (index_ == 0) {
      host_.progress.Update([&](v1::HostTestResult& result) {
        result.mutable_nccl()->set_latest(collective);
        host_.nccl.ReadLog(*result.mutable_nccl());
      });
    }
    Meet(absl::StrCat("running ", CollectiveName(collective), " of ", FormatSize(size)));
    // The first connects the ranks, and the second brings them into step.
    Repeat(collective, count, 1);
    Repeat(collective, count, 1);
    const auto start = std::chrono::steady_clock::now();
    Repeat(collective, count, host_.order.iterations());
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    host_.meeting.arrive_and_wait();
    Must(values.Check(collective, output_, count));
    host_.progress.Update([&](v1::HostTestResult& result) {
      host_.nccl.ReadLog(*result.mutable_nccl());
      auto& timings = *result.mutable_nccl()->mutable_timings();
      if (timings.empty() || timings.rbegin()->collective() != collective ||
          timings.rbegin()->size() != size)
        timings.Add();
      v1::HostTestResult::Timing& timing = *timings.rbegin();
      timing.set_collective(collective);
      timing.set_size(size);
      timing.set_bytes(bytes);
      timing.set_seconds(std::max(timing.seconds(), elapsed.count() / host_.order.iterations()));
    });
  }

  // A wait on the stream would never hear of a network's error.
  void Repeat(v1::Collective collective, size_t count, uint32_t times) {
    const std::string action = absl::StrCat("finish ", CollectiveName(collective));
    for (uint32_t i = 0; i < times; ++i) Must(host_.nccl.Check(Launch(collective, count), action));
    while (!Must(gpu_.IsIdle())) {
      int state = 0;
      Must(host_.nccl.Check(api_.async_error(communicator_, &state), action));
      if (state != kNcclInProgress) Must(host_.nccl.Check(state, action));
      std::this_thread::yield();
    }
  }

  int Launch(v1::Collective collective, size_t count) const {
    auto* const input = std::bit_cast<float*>(input_);
    auto* const output = std::bit_cast<float*>(output_);
    if (collective == v1::COLLECTIVE_ALL_GATHER)
      return api_.all_gather(input, output, count, kNcclFloat, communicator_, nullptr);
    if (collective != v1::COLLECTIVE_ALL_TO_ALL) {
      return (collective == v1::COLLECTIVE_ALL_REDUCE ? api_.all_reduce : api_.reduce_scatter)(
          input, output, count, kNcclFloat, kNcclSum, communicator_, nullptr);
    }
    int result = api_.begin_group();
    for (int peer = 0; peer < static_cast<int>(ranks()) && result == 0; ++peer) {
      result = api_.send(input + peer * count, count, kNcclFloat, peer, communicator_, nullptr);
      if (result == 0)
        result =
            api_.receive(output + peer * count, count, kNcclFloat, peer, communicator_, nullptr);
    }
    return result == 0 ? api_.end_group() : result;
  }

  LocalRanks& host_;
  const NcclApi& api_;
  Gpu& gpu_;
  const int index_;
  uint64_t input_ = 0;
  uint64_t output_ = 0;
  void* communicator_ = nullptr;
};

}  // namespace

absl::Status RunCollectives(const v1::HostTest& test, GpuSet& gpus, Progress& progress) {
  const v1::HostTest::Collectives& order = test.collectives();
  progress.Begin("loading NCCL");
  ASSIGN_OR_RETURN(NcclLibrary nccl, NcclLibrary::Load(test));
  LocalRanks host{order,
                  nccl,
                  progress,
                  {},
                  {order.sizes().begin(), order.sizes().end()},
                  std::barrier<>(gpus.size())};
  int version = 0;
  RETURN_IF_ERROR(nccl.Check(nccl.api().version(&version), "give its version"));
  if (order.first_rank() == 0) {
    RETURN_IF_ERROR(nccl.Check(nccl.api().make_id(&host.id), "listen for the other ranks"));
  } else {
    order.unique_id().copy(host.id.bytes.data(), host.id.bytes.size());
  }
  const bool is_alone = static_cast<int>(order.ranks()) == gpus.size();
  progress.Update([&](v1::HostTestResult& result) {
    result.mutable_nccl()->set_version(version);
    if (order.first_rank() == 0 && !is_alone)
      result.mutable_nccl()->set_unique_id(host.id.bytes.data(), host.id.bytes.size());
  });
  RETURN_IF_ERROR(gpus.Open());
  while (is_alone && host.sizes.size() > 1 &&
         host.sizes.back() > LargestGpuBuffer(gpus.LeastMemory()))
    host.sizes.pop_back();

  progress.Begin("filling the buffers");
  std::vector<std::jthread> threads;
  threads.reserve(gpus.size());
  for (int index = 0; index < gpus.size(); ++index)
    threads.emplace_back([&, index] { Rank(host, gpus[index], index).Run(); });
  threads.clear();
  for (int index = 0; index < gpus.size(); ++index) gpus.NoteLoaded(index);
  return absl::OkStatus();
}

}  // namespace railcheck::agent
