// What the bandwidth loop itself costs: the real worker and flow, over a verbs layer that walks
// each work request and completes it at once. 800G at 4 KiB leaves 41 ns a message.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <future>

#include "agent/probe/probes.h"
#include "agent/probe/worker.h"
#include "common/status_macros.h"
#include "tests/agent/fake_verbs.h"

namespace railcheck::agent {
namespace {

constexpr double kLimitNanos = 20;
constexpr uint32_t kMessageBytes = 4096;

// Only the worker touches it while a flow runs.
struct InstantNic {
  static constexpr size_t kRing = 1024;
  uint64_t descriptors[kRing][4];
  uint64_t completions[kRing];
  uint64_t posted = 0;
  uint64_t signalled = 0;
  uint64_t polled = 0;
} nic;

// Copies what a provider would copy into its send queue.
int PostSend(ibv_qp* /*qp*/, ibv_send_wr* request, ibv_send_wr** /*rejected*/) {
  for (; request != nullptr; request = request->next) {
    uint64_t* descriptor = nic.descriptors[nic.posted++ % InstantNic::kRing];
    descriptor[0] = request->wr.rdma.remote_addr;
    descriptor[1] = uint64_t{request->wr.rdma.rkey} << 32 | request->opcode;
    descriptor[2] = request->sg_list->addr;
    descriptor[3] = uint64_t{request->sg_list->lkey} << 32 | request->sg_list->length;
    benchmark::DoNotOptimize(descriptor);
    if ((request->send_flags & IBV_SEND_SIGNALED) != 0) {
      nic.completions[nic.signalled++ % InstantNic::kRing] = request->wr_id;
    }
  }
  return 0;
}

int PollCq(ibv_cq* /*cq*/, int most, ibv_wc* completions) {
  int count = 0;
  for (; count < most && nic.polled < nic.signalled; ++count) {
    completions[count] = {.wr_id = nic.completions[nic.polled++ % InstantNic::kRing]};
  }
  return count;
}

// The fabric file's defaults, but for the message size.
v1::Prepare DefaultRound() {
  v1::Prepare round;
  v1::ProbeSettings& settings = *round.mutable_settings();
  settings.set_message_size(kMessageBytes);
  settings.set_queue_depth(128);
  settings.set_queue_pairs(4);
  settings.set_mtu(4096);
  round.add_ends()->set_initiator(true);
  return round;
}

// Returns the seconds that one write-bandwidth flow took.
absl::StatusOr<double> RunFlow() {
  FakeFabric fabric;
  const std::unique_ptr<FakeVerbs> verbs = FakeVerbs::Create(fabric);
  verbs->nics["nic"].gids = {{0, "10.0.0.1"}};
  ASSIGN_OR_RETURN(const std::unique_ptr<Device> device, Device::Open(*verbs, "nic"));
  device->context()->ops.post_send = PostSend;
  device->context()->ops.poll_cq = PollCq;
  BufferPool buffers(*device);
  const LocalPort port{*device, 1, buffers, [](const GidEntry& /*gid*/) { return false; }};
  const v1::Prepare round = DefaultRound();
  ASSIGN_OR_RETURN(const auto connection, Connection::Create(port, round, round.ends(0)));
  RETURN_IF_ERROR(connection->Connect(connection->endpoint()).status());
  const Ticks duration = TicksFromMicros(200'000);
  ASSIGN_OR_RETURN(const auto flow, MakeFlow(*connection, {.probe = v1::PROBE_WRITE_BW,
                                                           .duration = duration,
                                                           .grace = duration}));
  ASSIGN_OR_RETURN(Doorbell doorbell, Doorbell::Create());
  std::promise<void> done;
  Worker worker(*device, std::move(doorbell), [] {});

  const auto began = std::chrono::steady_clock::now();
  worker.Run({.flows = {flow.get()}, .on_done = [&done] { done.set_value(); }});
  done.get_future().wait();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - began;
  const v1::FlowResult result = flow->Finish();
  if (result.has_problem()) return absl::InternalError(result.problem().detail());
  return elapsed.count();
}

std::vector<double> nanos_per_message;

void BandwidthLoop(benchmark::State& state) {
  while (state.KeepRunning()) {
    nic.posted = 0;
    const absl::StatusOr<double> seconds = RunFlow();
    if (!seconds.ok()) return state.SkipWithError(seconds.status().ToString().c_str());
    state.SetIterationTime(*seconds / nic.posted);
    nanos_per_message.push_back(*seconds * 1e9 / nic.posted);
  }
}
BENCHMARK(BandwidthLoop)->UseManualTime()->Iterations(9);

}  // namespace
}  // namespace railcheck::agent

int main(int argc, char** argv) {
  using railcheck::agent::kLimitNanos;
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  std::vector<double>& runs = railcheck::agent::nanos_per_message;
  if (runs.empty()) return 1;
  std::sort(runs.begin(), runs.end());
  const double median = runs[runs.size() / 2];
  std::printf("bandwidth loop: %.2f ns a message (median of %zu; the limit is %.0f)\n", median,
              runs.size(), kLimitNanos);
  return median <= kLimitNanos ? 0 : 1;
}
