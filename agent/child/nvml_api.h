#ifndef RAILCHECK_AGENT_CHILD_NVML_API_H_
#define RAILCHECK_AGENT_CHILD_NVML_API_H_

#include <array>
#include <cstdint>

namespace railcheck::agent {

// What the agent uses of NVML. tests/deploy/vendor_headers.cc checks all of it against nvml.h.

inline constexpr int kNvmlNotSupported = 3;
inline constexpr int kNvmlNoPermission = 4;
inline constexpr int kNvmlNotFound = 6;

inline constexpr unsigned kNvmlMostLinks = 18;
inline constexpr int kNvmlRemoteSwitch = 2;
inline constexpr int kNvmlUncorrected = 1;
inline constexpr int kNvmlSinceDriverLoad = 0;
inline constexpr int kNvmlUnsignedInt = 1;  // The other types of the fields below are 64 bits wide.
inline constexpr uint8_t kNvmlFabricNone = 0;
inline constexpr uint8_t kNvmlFabricRegistered = 3;

inline constexpr uint64_t kNvmlSlowdown = 0x8;
inline constexpr uint64_t kNvmlHeat = 0x20 | 0x40;
inline constexpr uint64_t kNvmlPowerBrake = 0x80;

// Fields.
inline constexpr unsigned kNvmlCommonLinkSpeed = 90;
inline constexpr unsigned kNvmlLinkCount = 91;
inline constexpr unsigned kNvmlLinkSpeed = 164;
// Of each link. A GPU has those of Hopper and before, or those of Blackwell.
inline constexpr std::array<unsigned, 3> kNvmlUncorrectedLinkErrors = {162, 211, 215};
inline constexpr std::array<unsigned, 3> kNvmlCorrectedLinkErrors = {161, 163, 208};

struct NvmlField {
  unsigned field = 0;
  unsigned scope = 0;
  int64_t time = 0;
  int64_t latency = 0;
  int type = 0;
  int result = kNvmlNotSupported;
  uint64_t value = 0;
};

struct NvmlMemory {
  uint64_t total = 0;
  uint64_t free = 0;
  uint64_t used = 0;
};

struct NvmlProcess {
  unsigned pid = 0;
  uint64_t memory = 0;
  unsigned gpu_instance = 0;
  unsigned compute_instance = 0;
};

struct NvmlPci {
  std::array<char, 16> legacy_address{};
  unsigned domain = 0;
  unsigned bus = 0;
  unsigned device = 0;
  unsigned device_id = 0;
  unsigned subsystem_id = 0;
  std::array<char, 32> address{};
};

struct NvmlFabric {
  unsigned version = 0x02000024;
  std::array<uint8_t, 16> cluster{};
  int status = 0;
  unsigned clique = 0;
  uint8_t state = kNvmlFabricNone;
  unsigned health = 0;
};

// Each int is an nvmlReturn_t; 0 is success.
struct NvmlApi {
  int (*init)() = nullptr;
  const char* (*error_text)(int result) = nullptr;
  int (*driver_version)(char* text, unsigned length) = nullptr;
  int (*find_device)(const char* pci_address, void** device) = nullptr;
  int (*name)(void* device, char* text, unsigned length) = nullptr;
  int (*memory)(void* device, NvmlMemory* memory) = nullptr;
  int (*processes)(void* device, unsigned* count, NvmlProcess* processes) = nullptr;
  int (*throttling)(void* device, uint64_t* reasons) = nullptr;
  int (*memory_errors)(void* device, int type, int since, uint64_t* count) = nullptr;
  int (*remapped_rows)(void* device, unsigned* corrected, unsigned* uncorrected, unsigned* pending,
                       unsigned* failed) = nullptr;
  int (*pcie_generation)(void* device, unsigned* generation) = nullptr;
  int (*pcie_width)(void* device, unsigned* width) = nullptr;
  int (*max_pcie_generation)(void* device, unsigned* generation) = nullptr;
  int (*max_pcie_width)(void* device, unsigned* width) = nullptr;
  int (*fields)(void* device, int count, NvmlField* fields) = nullptr;
  int (*link_state)(void* device, unsigned link, int* up) = nullptr;
  int (*remote_type)(void* device, unsigned link, int* type) = nullptr;
  int (*remote_pci)(void* device, unsigned link, NvmlPci* pci) = nullptr;
  int (*fabric)(void* device, NvmlFabric* fabric) = nullptr;  // Null in older drivers.
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_CHILD_NVML_API_H_
