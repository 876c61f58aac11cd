// Stands in for libnvidia-ml.so.1. Any address is a GPU of 1 MiB, with two NVLinks to a switch.
//
//   STAND_IN_NVML_PID    a process that has every GPU
//   STAND_IN_NVML_FAULT  of the second GPU: link_down, link_errors, ecc, hot or unregistered
#include <algorithm>
#include <cstdio>
#include <deque>

#include "agent/child/nvml_api.h"
#include "tests/agent/child/stand_in_setting.h"

namespace {

namespace api = railcheck::agent;

std::deque<std::string> devices;
uint64_t recoveries = 1000;

bool Has(void* device, const char* fault) {
  return devices.size() > 1 && device == &devices[1] &&
         StandInSetting("STAND_IN_NVML_FAULT") == fault;
}

template <typename Value>
int Give(Value* place, Value value) {
  *place = value;
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are NVML's.
extern "C" {

int nvmlInit_v2() { return 0; }
const char* nvmlErrorString(int /*result*/) { return "Unknown Error"; }
int nvmlSystemGetDriverVersion(char* text, unsigned length) {
  return std::snprintf(text, length, "580.1") < 0;
}
int nvmlDeviceGetName(void* /*device*/, char* text, unsigned length) {
  return std::snprintf(text, length, "Stand-in") < 0;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char* address, void** device) {
  const auto found = std::ranges::find(devices, address);
  return Give<void*>(device, found == devices.end() ? &devices.emplace_back(address) : &*found);
}

int nvmlDeviceGetMemoryInfo(void* /*device*/, api::NvmlMemory* memory) {
  return Give(memory, {.total = 1 << 20});
}

int nvmlDeviceGetComputeRunningProcesses_v3(void* /*device*/, unsigned* count,
                                            api::NvmlProcess* processes) {
  const std::string pid = StandInSetting("STAND_IN_NVML_PID");
  if (!pid.empty()) processes[0].pid = std::stoi(pid);
  return Give(count, pid.empty() ? 0U : 1U);
}

// A healthy one is idle, and at its power cap.
int nvmlDeviceGetCurrentClocksThrottleReasons(void* device, uint64_t* reasons) {
  return Give<uint64_t>(reasons, Has(device, "hot") ? 0x48 : 0x5);
}

int nvmlDeviceGetTotalEccErrors(void* device, int /*type*/, int /*since*/, uint64_t* count) {
  return Give<uint64_t>(count, Has(device, "ecc") ? 2 : 0);
}

int nvmlDeviceGetRemappedRows(void* device, unsigned* /*corrected*/, unsigned* /*uncorrected*/,
                              unsigned* pending, unsigned* /*failed*/) {
  return Give(pending, Has(device, "ecc") ? 1U : 0U);
}

int nvmlDeviceGetCurrPcieLinkGeneration(void* /*device*/, unsigned* value) {
  return Give(value, 5U);
}
int nvmlDeviceGetCurrPcieLinkWidth(void* /*device*/, unsigned* value) { return Give(value, 16U); }
int nvmlDeviceGetMaxPcieLinkGeneration(void* /*device*/, unsigned* value) {
  return Give(value, 5U);
}
int nvmlDeviceGetMaxPcieLinkWidth(void* /*device*/, unsigned* value) { return Give(value, 16U); }

int nvmlDeviceGetFieldValues(void* device, int /*count*/, api::NvmlField* field) {
  constexpr uint64_t kLeftOver = uint64_t{7} << 32;  // Beside a value of 32 bits.
  if (field->field == api::kNvmlLinkCount || field->field == api::kNvmlLinkSpeed) {
    *field = {.type = api::kNvmlUnsignedInt,
              .result = 0,
              .value = kLeftOver | (field->field == api::kNvmlLinkCount ? 2 : 25'000)};
  } else if (field->field == api::kNvmlUncorrectedLinkErrors[0]) {
    *field = {.type = 3, .result = 0, .value = Has(device, "link_errors") ? ++recoveries : 1000};
  }
  return 0;
}

int nvmlDeviceGetNvLinkState(void* device, unsigned link, int* up) {
  return link >= 2 ? api::kNvmlNotSupported
                   : Give(up, link == 0 && Has(device, "link_down") ? 0 : 1);
}

int nvmlDeviceGetNvLinkRemoteDeviceType(void* /*device*/, unsigned /*link*/, int* type) {
  return Give(type, api::kNvmlRemoteSwitch);
}
int nvmlDeviceGetNvLinkRemotePciInfo_v2(void* /*device*/, unsigned /*link*/,
                                        api::NvmlPci* /*pci*/) {
  return api::kNvmlNotSupported;
}

int nvmlDeviceGetGpuFabricInfoV(void* device, api::NvmlFabric* fabric) {
  return Give<uint8_t>(&fabric->state,
                       Has(device, "unregistered") ? 2 : api::kNvmlFabricRegistered);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
