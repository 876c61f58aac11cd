// Compiled, and never run, by vendor_headers_test.sh, which lists the calls in calls.inc.

#include <cuda.h>
#include <nccl.h>
#include <nvml.h>

#include <cstddef>
#include <type_traits>

#include "agent/child/nccl_api.h"
#include "agent/child/nvml_api.h"
#include "agent/verbs/cuda_api.h"

namespace railcheck::agent {

template <typename T>
concept Sized = requires {
  sizeof(T);
};

// Whether one can be passed for the other. A handle is a pointer to something without a size.
template <typename Ours, typename Theirs>
constexpr bool SameValue() {
  if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    using Our = std::remove_pointer_t<Ours>;
    using Their = std::remove_pointer_t<Theirs>;
    if constexpr (std::is_void_v<Our>) {
      return true;
    } else if constexpr (Sized<Their>) {
      return SameValue<Our, Their>();
    }
    return false;
  } else {
    return sizeof(Ours) == sizeof(Theirs) && std::is_pointer_v<Ours> == std::is_pointer_v<Theirs> &&
           std::is_class_v<Ours> == std::is_class_v<Theirs>;
  }
}

// It says which version it is, and is checked against that one below.
template <>
constexpr bool SameValue<NvmlFabric, nvmlGpuFabricInfoV_t>() {
  return true;
}

template <typename Ours, typename Theirs>
inline constexpr bool kSameCall = false;
template <typename OurResult, typename... Ours, typename TheirResult, typename... Theirs>
requires(sizeof...(Ours) == sizeof...(Theirs)) inline constexpr bool kSameCall<
    OurResult (*)(Ours...), TheirResult (*)(Theirs...)> = SameValue<OurResult, TheirResult>() &&
                                                          (SameValue<Ours, Theirs>() && ...);

static_assert(!kSameCall<int (*)(int*), int (*)(long*)> && !kSameCall<int (*)(int), int (*)()>);

#define SAME_CALL(ours, theirs) static_assert(kSameCall<decltype(ours), decltype(&theirs)>)
#include "calls.inc"

#define SAME_MEMBER(Ours, ours, Theirs, theirs)                     \
  static_assert(offsetof(Ours, ours) == offsetof(Theirs, theirs) && \
                sizeof(Ours::ours) == sizeof(Theirs::theirs))
SAME_MEMBER(NvmlField, field, nvmlFieldValue_t, fieldId);
SAME_MEMBER(NvmlField, scope, nvmlFieldValue_t, scopeId);
SAME_MEMBER(NvmlField, type, nvmlFieldValue_t, valueType);
SAME_MEMBER(NvmlField, result, nvmlFieldValue_t, nvmlReturn);
SAME_MEMBER(NvmlField, value, nvmlFieldValue_t, value);
SAME_MEMBER(NvmlMemory, total, nvmlMemory_t, total);
SAME_MEMBER(NvmlMemory, free, nvmlMemory_t, free);
SAME_MEMBER(NvmlMemory, used, nvmlMemory_t, used);
SAME_MEMBER(NvmlProcess, pid, nvmlProcessInfo_t, pid);
SAME_MEMBER(NvmlProcess, memory, nvmlProcessInfo_t, usedGpuMemory);
SAME_MEMBER(NvmlPci, domain, nvmlPciInfo_t, domain);
SAME_MEMBER(NvmlPci, bus, nvmlPciInfo_t, bus);
SAME_MEMBER(NvmlPci, device, nvmlPciInfo_t, device);
SAME_MEMBER(NvmlPci, address, nvmlPciInfo_t, busId);
SAME_MEMBER(NvmlFabric, version, nvmlGpuFabricInfo_v2_t, version);
SAME_MEMBER(NvmlFabric, status, nvmlGpuFabricInfo_v2_t, status);
SAME_MEMBER(NvmlFabric, state, nvmlGpuFabricInfo_v2_t, state);
SAME_MEMBER(NvmlFabric, health, nvmlGpuFabricInfo_v2_t, healthMask);

static_assert(sizeof(NvmlFabric) == sizeof(nvmlGpuFabricInfo_v2_t));
static_assert(NvmlFabric().version == nvmlGpuFabricInfo_v2);
static_assert(kCudaDmaBufSupported == CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED);
static_assert(kCudaDmaBufHandle == CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD);
static_assert(kCudaPcieMapping == CU_MEM_RANGE_FLAG_DMA_BUF_MAPPING_TYPE_PCIE);
static_assert(kCudaPortable == CU_MEMHOSTALLOC_PORTABLE);
static_assert(kCudaNotReady == CUDA_ERROR_NOT_READY);
static_assert(kNcclFloat == ncclFloat32);
static_assert(kNcclSum == ncclSum);
static_assert(kNcclInProgress == ncclInProgress);
static_assert(kNvmlNotSupported == NVML_ERROR_NOT_SUPPORTED);
static_assert(kNvmlNoPermission == NVML_ERROR_NO_PERMISSION);
static_assert(kNvmlNotFound == NVML_ERROR_NOT_FOUND);
static_assert(kNvmlMostLinks == NVML_NVLINK_MAX_LINKS);
static_assert(kNvmlRemoteSwitch == NVML_NVLINK_DEVICE_TYPE_SWITCH);
static_assert(kNvmlUncorrected == NVML_MEMORY_ERROR_TYPE_UNCORRECTED);
static_assert(kNvmlSinceDriverLoad == NVML_VOLATILE_ECC);
static_assert(kNvmlUnsignedInt == NVML_VALUE_TYPE_UNSIGNED_INT);
static_assert(kNvmlFabricNone == NVML_GPU_FABRIC_STATE_NOT_SUPPORTED);
static_assert(kNvmlFabricRegistered == NVML_GPU_FABRIC_STATE_COMPLETED);
static_assert(kNvmlSlowdown == nvmlClocksThrottleReasonHwSlowdown);
static_assert(kNvmlHeat ==
              (nvmlClocksEventReasonSwThermalSlowdown | nvmlClocksThrottleReasonHwThermalSlowdown));
static_assert(kNvmlPowerBrake == nvmlClocksThrottleReasonHwPowerBrakeSlowdown);
static_assert(kNvmlCommonLinkSpeed == NVML_FI_DEV_NVLINK_SPEED_MBPS_COMMON);
static_assert(kNvmlLinkCount == NVML_FI_DEV_NVLINK_LINK_COUNT);
static_assert(kNvmlLinkSpeed == NVML_FI_DEV_NVLINK_GET_SPEED);
static_assert(kNvmlUncorrectedLinkErrors[0] == NVML_FI_DEV_NVLINK_ERROR_DL_RECOVERY);
static_assert(kNvmlUncorrectedLinkErrors[1] ==
              NVML_FI_DEV_NVLINK_COUNT_LOCAL_LINK_INTEGRITY_ERRORS);
static_assert(kNvmlUncorrectedLinkErrors[2] == NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS);
static_assert(kNvmlCorrectedLinkErrors[0] == NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY);
static_assert(kNvmlCorrectedLinkErrors[1] == NVML_FI_DEV_NVLINK_ERROR_DL_CRC);
static_assert(kNvmlCorrectedLinkErrors[2] == NVML_FI_DEV_NVLINK_COUNT_RCV_ERRORS);

}  // namespace railcheck::agent
