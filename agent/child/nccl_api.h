#ifndef RAILCHECK_AGENT_CHILD_NCCL_API_H_
#define RAILCHECK_AGENT_CHILD_NCCL_API_H_

#include <array>
#include <cstddef>

namespace railcheck::agent {

// What the agent uses of NCCL and RCCL. tests/deploy/vendor_headers.cc checks it against nccl.h.

inline constexpr int kNcclFloat = 7;
inline constexpr int kNcclSum = 0;
inline constexpr int kNcclInProgress = 7;

struct NcclUniqueId {
  std::array<char, 128> bytes{};
};

// Each int is an ncclResult_t; 0 is success.
struct NcclApi {
  using Reduce = int (*)(const void* send, void* receive, size_t count, int type, int operation,
                         void* communicator, void* stream);

  int (*version)(int* version) = nullptr;
  const char* (*error_text)(int result) = nullptr;
  const char* (*last_error)(void* communicator) = nullptr;  // Null before 2.13.
  int (*make_id)(NcclUniqueId* id) = nullptr;
  int (*join)(void** communicator, int ranks, NcclUniqueId id, int rank) = nullptr;
  int (*leave)(void* communicator) = nullptr;
  int (*async_error)(void* communicator, int* result) = nullptr;
  Reduce all_reduce = nullptr;
  Reduce reduce_scatter = nullptr;
  int (*all_gather)(const void* send, void* receive, size_t count, int type, void* communicator,
                    void* stream) = nullptr;
  int (*send)(const void* buffer, size_t count, int type, int peer, void* communicator,
              void* stream) = nullptr;
  int (*receive)(void* buffer, size_t count, int type, int peer, void* communicator,
                 void* stream) = nullptr;
  int (*begin_group)() = nullptr;
  int (*end_group)() = nullptr;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_CHILD_NCCL_API_H_
