#ifndef RAILCHECK_CONTROLLER_MODEL_TRAFFIC_CLASS_H_
#define RAILCHECK_CONTROLLER_MODEL_TRAFFIC_CLASS_H_

#include <cstdint>

#include "railcheck/v1/fabric.pb.h"

namespace railcheck {

inline uint32_t TrafficClass(const v1::FabricSpec& spec) {
  constexpr uint32_t kEcnCapable = 2;
  return spec.qos().dscp() * 4 + kEcnCapable;
}

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MODEL_TRAFFIC_CLASS_H_
