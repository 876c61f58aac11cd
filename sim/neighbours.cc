#include "sim/neighbours.h"

namespace railcheck::sim {

namespace {

constexpr absl::Duration kShortestContact = absl::Milliseconds(1);
constexpr uint64_t kContactSpreadUs = 3000;
constexpr absl::Duration kKernelPatience = absl::Seconds(1);

}  // namespace

Neighbours::Contact Neighbours::Resolve(PortId from, PortId to) {
  const bool silent = network_.Has(to, Fault::Kind::kSilent);
  const absl::Duration delay = network_.ArpDelay(to);
  if ((silent || delay > absl::ZeroDuration()) && tried_.emplace(from, to).second)
    return {.time = silent ? kKernelPatience : delay, .resolved = !silent};
  return {kShortestContact + absl::Microseconds(Mix(seed_, PairKey(from, to)) % kContactSpreadUs)};
}

}  // namespace railcheck::sim
