#ifndef RAILCHECK_AGENT_VERBS_CUDA_API_H_
#define RAILCHECK_AGENT_VERBS_CUDA_API_H_

#include <cstddef>
#include <cstdint>

namespace railcheck::agent {

// Each is checked against cuda.h by tests/deploy/vendor_headers.cc.
inline constexpr int kCudaDmaBufSupported = 124;
inline constexpr int kCudaDmaBufHandle = 1;
inline constexpr uint64_t kCudaPcieMapping = 1;
inline constexpr unsigned kCudaPortable = 1;
inline constexpr int kCudaNotReady = 600;

// The calls of CUDA's driver API that the agent makes. Each returns a CUresult; 0 is success.
struct CudaApi {
  int (*get_error_name)(int result, const char** name) = nullptr;
  int (*init)(unsigned flags) = nullptr;
  int (*count_devices)(int* count) = nullptr;
  int (*get_device)(int* device, int ordinal) = nullptr;
  int (*find_device)(int* device, const char* pci_address) = nullptr;
  int (*get_attribute)(int* value, int attribute, int device) = nullptr;
  int (*retain_context)(void** context, int device) = nullptr;
  int (*release_context)(int device) = nullptr;
  int (*set_context)(void* context) = nullptr;
  int (*synchronise)() = nullptr;
  int (*allocate)(uint64_t* address, size_t bytes) = nullptr;
  int (*free)(uint64_t address) = nullptr;
  int (*copy_in)(uint64_t to, const void* from, size_t bytes) = nullptr;
  int (*copy_out)(void* to, uint64_t from, size_t bytes) = nullptr;
  int (*copy)(uint64_t to, uint64_t from, size_t bytes) = nullptr;
  int (*fill)(uint64_t address, unsigned char value, size_t bytes) = nullptr;
  int (*allocate_pinned)(void** memory, size_t bytes, unsigned flags) = nullptr;
  int (*free_pinned)(void* memory) = nullptr;
  int (*reach_peer)(void* context, unsigned flags) = nullptr;
  int (*query_stream)(void* stream) = nullptr;
  // Null before CUDA 11.7.
  int (*get_handle)(void* handle, uint64_t address, size_t bytes, int type,
                    uint64_t flags) = nullptr;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_VERBS_CUDA_API_H_
