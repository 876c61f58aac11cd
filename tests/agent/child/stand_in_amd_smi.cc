// Stands in for libamd_smi.so, with the stand-in HIP's two GPUs. Each has 1 MiB, a link that is up,
// one that is down and one that is disabled.
#include <array>
#include <cstdint>

namespace {

std::array<uint64_t, 2> addresses = {0x18 << 8, 0x2a << 8};

}  // namespace

extern "C" {

int amdsmi_init(uint64_t flags) { return flags == 2 ? 0 : 1; }

int amdsmi_get_processor_handle_from_bdf(uint64_t address, void** device) {
  *device = &addresses[address == addresses[0] ? 0 : 1];
  return address == addresses[0] || address == addresses[1] ? 0 : 1;
}

int amdsmi_get_gpu_memory_total(void* /*device*/, int /*type*/, uint64_t* bytes) {
  *bytes = 1 << 20;
  return 0;
}

int amdsmi_get_gpu_ecc_count(void* /*device*/, uint64_t /*block*/, uint64_t* counts) {
  counts[1] = 3;
  return 0;
}

int amdsmi_get_gpu_total_ecc_count(void* /*device*/, uint64_t* counts) {
  counts[1] = 4;
  return 0;
}

int amdsmi_get_minmax_bandwidth_between_processors(void* /*from*/, void* /*to*/, uint64_t* least,
                                                   uint64_t* most) {
  *least = 64'000;
  *most = 128'000;
  return 0;
}

int amdsmi_get_gpu_xgmi_link_status(void* /*device*/, uint32_t* status) {
  status[0] = 3;
  status[1] = 1;
  status[2] = 0;
  status[3] = 2;
  return 0;
}

}  // extern "C"
