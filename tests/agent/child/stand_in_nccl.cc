// Stands in for libnccl.so.2 and librccl.so.1. Ranks in any process of this machine exchange real
// bytes through shared memory, which the id names. Every call is done when it returns.
//
//   STAND_IN_NCCL_FAULT  in groups of more than two ranks: hang, crash, error, corrupt or slow.
//                        In any: sockets, or no_gpudirect.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <vector>

#include "agent/child/nccl_api.h"
#include "tests/agent/child/stand_in_setting.h"

namespace {

using railcheck::agent::NcclUniqueId;

constexpr int kSystemError = 2;
constexpr int kBadArgument = 4;
constexpr int kRemoteError = 6;
constexpr int kMostRanks = 16;
constexpr size_t kMostElements = 1 << 18;

struct Exchange {
  std::atomic<uint64_t> arrivals;
  float inputs[kMostRanks][kMostElements];
};

struct Communicator {
  Exchange* exchange;
  int ranks;
  int rank;
  uint64_t meetings = 0;

  bool Has(const char* fault) const {
    return ranks > 2 && StandInSetting("STAND_IN_NCCL_FAULT") == fault;
  }

  void Meet() {
    ++exchange->arrivals;
    for (meetings += ranks; exchange->arrivals < meetings;) usleep(200);
  }

  // `element(i)` gives the output once all inputs are in place.
  template <typename Element>
  int Run(const void* input, size_t inputs, void* output, size_t outputs, const Element& element) {
    if (inputs > kMostElements) return kBadArgument;
    while (Has("hang")) pause();
    if (Has("crash")) std::raise(SIGKILL);
    if (Has("error")) return kRemoteError;
    if (Has("slow")) usleep(20'000);
    std::copy_n(static_cast<const float*>(input), inputs, exchange->inputs[rank]);
    if (Has("corrupt")) exchange->inputs[rank][inputs - 1] += 2;
    Meet();
    for (size_t i = 0; i < outputs; ++i) static_cast<float*>(output)[i] = element(i);
    Meet();
    return 0;
  }

  float Sum(size_t index) const {
    float sum = 0;
    for (int sender = 0; sender < ranks; ++sender) sum += exchange->inputs[sender][index];
    return sum;
  }
};

// The sends and receives of the thread's group, by peer.
thread_local std::vector<const float*> sends;
thread_local std::vector<float*> receives;
thread_local size_t share = 0;
thread_local Communicator* grouped = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are NCCL's.
extern "C" {

int ncclGetVersion(int* version) {
  *version = 22707;
  return 0;
}

const char* ncclGetErrorString(int result) {
  return result == kRemoteError ? "remote process exited or there was a network error"
                                : "internal error";
}

int ncclGetUniqueId(NcclUniqueId* id) {
  const int file = memfd_create("stand-in NCCL", 0);
  std::snprintf(id->bytes.data(), id->bytes.size(), "/proc/%d/fd/%d", getpid(), file);
  return ftruncate(file, sizeof(Exchange)) == 0 ? 0 : kSystemError;
}

int ncclCommInitRank(void** communicator, int ranks, NcclUniqueId id, int rank) {
  const std::string fault = StandInSetting("STAND_IN_NCCL_FAULT");
  std::ofstream log(StandInSetting("NCCL_DEBUG_FILE"), std::ios::app);
  log << "NCCL INFO Using network " << (fault == "sockets" ? "Socket" : "IB") << "\n";
  if (ranks > 2)
    log << "NCCL INFO Channel 00/0 : 0[0] -> 2[0] [send] via NET/IB/0"
        << (fault == "no_gpudirect" ? "\n" : "/GDRDMA\n");
  log.close();
  const int file = open(id.bytes.data(), O_RDWR);
  void* const memory = mmap(nullptr, sizeof(Exchange), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  if (memory == MAP_FAILED || ranks > kMostRanks) return kSystemError;
  auto* const own = new Communicator{static_cast<Exchange*>(memory), ranks, rank};
  own->Meet();
  *communicator = own;
  return 0;
}

int ncclCommDestroy(Communicator* own) {
  delete own;
  return 0;
}

int ncclCommGetAsyncError(Communicator* /*own*/, int* result) { return *result = 0; }

int ncclAllReduce(const void* input, void* output, size_t count, int /*type*/, int /*operation*/,
                  Communicator* own, void* /*stream*/) {
  return own->Run(input, count, output, count, [&](size_t i) { return own->Sum(i); });
}

int ncclReduceScatter(const void* input, void* output, size_t count, int /*type*/,
                      int /*operation*/, Communicator* own, void* /*stream*/) {
  return own->Run(input, count * own->ranks, output, count,
                  [&](size_t i) { return own->Sum(own->rank * count + i); });
}

int ncclAllGather(const void* input, void* output, size_t count, int /*type*/, Communicator* own,
                  void* /*stream*/) {
  return own->Run(input, count, output, count * own->ranks,
                  [&](size_t i) { return own->exchange->inputs[i / count][i % count]; });
}

int ncclGroupStart() {
  sends.assign(kMostRanks, nullptr);
  receives.assign(kMostRanks, nullptr);
  return 0;
}

int ncclSend(const float* input, size_t count, int /*type*/, int peer, Communicator* own,
             void* /*stream*/) {
  sends[peer] = input;
  share = count;
  grouped = own;
  return 0;
}

int ncclRecv(float* output, size_t /*count*/, int /*type*/, int peer, Communicator* /*own*/,
             void* /*stream*/) {
  receives[peer] = output;
  return 0;
}

int ncclGroupEnd() {
  std::vector<float> all;
  for (int peer = 0; peer < grouped->ranks; ++peer)
    all.insert(all.end(), sends[peer], sends[peer] + share);
  const int result = grouped->Run(all.data(), all.size(), all.data(), all.size(), [](size_t i) {
    return grouped->exchange->inputs[i / share][grouped->rank * share + i % share];
  });
  for (int peer = 0; peer < grouped->ranks; ++peer)
    std::copy_n(&all[peer * share], share, receives[peer]);
  return result;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
