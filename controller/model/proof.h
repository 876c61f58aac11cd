#ifndef RAILCHECK_CONTROLLER_MODEL_PROOF_H_
#define RAILCHECK_CONTROLLER_MODEL_PROOF_H_

#include <bitset>
#include <cstdint>
#include <string>

namespace railcheck {

// Bandwidth probes send full-size packets and check them, so a rate also proves the MTU and the
// payload.
enum class Aspect : uint8_t { kReach, kRate, kGpuRate, kDelay };
inline constexpr const char* kAspectNames[] = {"reach", "rate", "gpu_rate", "delay"};

// What a run proved of one port or uplink.
struct Proof {
  bool planned = true;
  bool measured = false;  // Its probes ran, well or badly.
  bool failed = false;
  bool group_only =
      false;              // All of this holds for its leaf's uplinks together, and not for itself.
  std::string shortfall;  // Why it is neither proved nor failed.
  std::bitset<std::size(kAspectNames)> passed;
  uint64_t stages = 0;  // A bit for each stage of the profile that it has been through.
  double loss_free_packets = 0;

  static uint64_t StageBit(int stage) { return stage < 64 ? uint64_t{1} << stage : 0; }
  bool HasBeenThrough(int stage) const { return (stages & StageBit(stage)) != 0; }
  bool Passed(Aspect aspect) const { return passed[static_cast<int>(aspect)]; }
  void Pass(Aspect aspect) { passed.set(static_cast<int>(aspect)); }
  bool IsDecided() const { return failed || (measured && shortfall.empty()); }
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MODEL_PROOF_H_
