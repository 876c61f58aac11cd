#include "sim/host_tests.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/units.h"
#include "sim/turn.h"

namespace railcheck::sim {
namespace {

using TestFault = Fault::Kind;

constexpr int kNvlinks = 18;
constexpr double kNvlinkBps = 8 * 26.5e9;
constexpr int kXgmiLinks = 7;
constexpr double kXgmiBps = 8 * 64e9;

v1::GpuState StateOfGpu(const Network& network, HostId host, const v1::HostTest& test, int gpu) {
  const auto has = [&](int index, TestFault kind) {
    return network.HostTestFault(Part::Gpu(host, index), kind).has_value();
  };
  const Fabric& fabric = network.fabric();
  v1::GpuState state;
  state.set_memory_bytes(uint64_t{80} << 30);
  state.set_driver_version(test.rocm() ? "6.12.12" : "580.65.06");
  state.set_uncorrected_memory_errors(has(gpu, TestFault::kGpuEcc) ? 2 : 0);
  state.set_uncorrected_link_errors(has(gpu, TestFault::kNvlinkErrors) ? 3 : 0);
  state.set_corrected_link_errors(0);
  if (test.rocm()) {
    // One link leads to each other GPU, and a bad GPU has lost them all.
    for (int other = 0; other < std::min(test.gpus_size(), kXgmiLinks + 1); ++other) {
      if (other != gpu)
        state.add_links()->set_up(!has(gpu, TestFault::kNvlinkDown) &&
                                  !has(other, TestFault::kNvlinkDown));
    }
    return state;
  }
  state.set_name("NVIDIA H100 80GB HBM3");
  state.set_max_pcie_generation(
      std::ilogb(PcieGts(fabric.port(fabric.host(host).ports.front()).link_bps)));
  state.set_max_pcie_width(network.server().pcie.socket_direct ? 8 : 16);
  state.set_pcie_generation(state.max_pcie_generation());
  state.set_pcie_width(state.max_pcie_width());
  state.set_switched(test.gpus_size() > 1);
  for (int index = 0; index < kNvlinks && state.switched(); ++index) {
    v1::GpuState::Link& link = *state.add_links();
    link.set_up(index > 0 || !has(gpu, TestFault::kNvlinkDown));
    if (link.up()) link.set_bps(kNvlinkBps);
  }
  return state;
}

HostTestAnswer RunCopies(const Network& network, HostId host, const v1::HostTest& test,
                         Chance& chance) {
  constexpr double kPciePayload = 0.86;
  HostTestAnswer answer = OpenGpus(network, host, test);
  if (answer.result.ending() != v1::HostTestResult::ENDING_DONE) return answer;
  const auto add = [&](double bps) {
    v1::HostTestResult::Copy* copy = answer.result.add_copies();
    copy->set_bps(Noisy(bps, 0.6, 0.9, chance));
    answer.after +=
        absl::Microseconds(test.host_copies().duration_us() + test.peer_copies().duration_us()) +
        absl::Milliseconds(100);
    return copy;
  };
  const Fabric& fabric = network.fabric();
  const double pcie_bps = kPciePayload * 1e9 *
                          PcieGts(fabric.port(fabric.host(host).ports.front()).link_bps) *
                          (network.server().pcie.socket_direct ? 8 : 16);
  for (int gpu = 0; gpu < test.gpus_size(); ++gpu) {
    if (test.has_host_copies()) {
      const double bps =
          pcie_bps * network.HostTestFault(Part::Gpu(host, gpu), TestFault::kSlowCopy).value_or(1);
      add(bps)->set_to(gpu);
      add(0.96 * bps)->set_from(gpu);
      continue;
    }
    for (int to = 0; to < test.gpus_size(); ++to) {
      const double link_bps = to == gpu ? 0 : PeerLinkBps(test, answer.result, gpu, to);
      if (link_bps == 0) continue;
      v1::HostTestResult::Copy& copy = *add(PeerCopyBps(network, answer, test, gpu, to));
      copy.set_from(gpu);
      copy.set_to(to);
      copy.set_link_bps(link_bps);
    }
  }
  return answer;
}

}  // namespace

HostTestAnswer OpenGpus(const Network& network, HostId host, const v1::HostTest& test) {
  const auto has = [&](TestFault kind) {
    return network.HostTestFault(Part::Host(host), kind).has_value();
  };
  HostTestAnswer answer{.host = host, .after = absl::Milliseconds(200)};
  v1::HostTestResult& result = answer.result;
  result.set_id(test.id());
  if (test.has_collectives() && has(TestFault::kNoNccl)) {
    result.set_ending(v1::HostTestResult::ENDING_UNAVAILABLE);
    result.set_detail(
        "libnccl.so.2: cannot open shared object file; install NCCL (libnccl2), or add its folder "
        "to the agent's LD_LIBRARY_PATH");
  } else if (test.yields_to_jobs() && has(TestFault::kGpuInUse)) {
    result.set_ending(v1::HostTestResult::ENDING_BUSY);
    result.set_detail("a GPU is in use by train");
  } else {
    result.set_ending(v1::HostTestResult::ENDING_DONE);
    answer.after += absl::Seconds(test.gpus_size());
    for (int gpu = 0; gpu < test.gpus_size(); ++gpu)
      *result.add_gpus() = StateOfGpu(network, host, test, gpu);
  }
  return answer;
}

double PeerLinkBps(const v1::HostTest& test, const v1::HostTestResult& opened, int from, int to) {
  const auto up = [&](int gpu) {
    return std::ranges::count_if(opened.gpus(gpu).links(), &v1::GpuState::Link::up);
  };
  if (!test.rocm()) return kNvlinkBps * up(from);
  return up(from) > 0 && up(to) > 0 ? kXgmiBps : 0;
}

double PeerCopyBps(const Network& network, const HostTestAnswer& opened, const v1::HostTest& test,
                   int from, int to) {
  const auto factor = [&](int gpu) {
    return network.HostTestFault(Part::Gpu(opened.host, gpu), TestFault::kSlowNvlink).value_or(1);
  };
  return 0.76 *
         std::min(PeerLinkBps(test, opened.result, from, to),
                  PeerLinkBps(test, opened.result, to, from)) *
         std::min(factor(from), factor(to));
}

void TimeOut(const v1::HostTest& test, const char* activity, HostTestAnswer& answer) {
  const absl::Duration patience = absl::Microseconds(test.patience_us());
  answer.after = patience + absl::Seconds(test.gpus_size());
  answer.result.set_ending(v1::HostTestResult::ENDING_TIMED_OUT);
  answer.result.set_activity(activity);
  answer.result.set_detail("it made no progress for " + FormatDuration(patience));
}

void HostTests::Stop(HostId host) {
  arrived_.erase(host);
  std::erase_if(joining_, [&](const auto& group) { return group.second.contains(host); });
}

std::vector<HostTestAnswer> HostTests::Run() {
  std::vector<HostTestAnswer> answers;
  HostTestOrders storage;
  std::vector<HostTestOrders> groups;
  for (const auto& [host, test] : std::exchange(arrived_, {})) {
    if (test.has_storage()) {
      storage[host] = test;
      continue;
    }
    if (!test.has_collectives()) {
      answers.push_back(RunCopies(network_, host, test, chance_));
      continue;
    }
    HostTestAnswer opened = OpenGpus(network_, host, test);
    if (opened.result.ending() != v1::HostTestResult::ENDING_DONE) {
      answers.push_back(std::move(opened));
      continue;
    }
    const v1::HostTest::Collectives& order = test.collectives();
    const std::string id = order.first_rank() == 0 ? absl::StrCat(++ids_) : order.unique_id();
    HostTestOrders& group = joining_[id];
    group[host] = test;
    if (group.size() * test.gpus_size() == order.ranks()) {
      groups.push_back(std::move(joining_.extract(id).mapped()));
    } else if (order.first_rank() == 0) {
      v1::HostTestResult& interim =
          answers.emplace_back(HostTestAnswer{.host = host, .after = absl::Milliseconds(200)})
              .result;
      interim.set_id(test.id());
      interim.mutable_nccl()->set_unique_id(id);
    }
  }
  std::ranges::move(RunStorage(network_, storage, chance_), std::back_inserter(answers));
  std::ranges::move(RunCollectives(network_, groups, chance_), std::back_inserter(answers));
  return answers;
}

}  // namespace railcheck::sim
