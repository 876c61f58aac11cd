#ifndef RAILCHECK_SIM_SWITCH_CPUS_H_
#define RAILCHECK_SIM_SWITCH_CPUS_H_

#include <map>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "controller/model/trace.h"
#include "sim/chance.h"
#include "sim/network.h"

namespace railcheck::sim {

// The switches' answers to packets whose time to live runs out. Each switch has a token bucket.
class SwitchCpus {
 public:
  explicit SwitchCpus(const Network& network);

  // The time from which outages count.
  void BeginRun(absl::Time now) { run_began_ = now; }

  // Where a packet's time to live runs out.
  struct Expiry {
    SwitchId at = kNone;       // Unless the packet gets to no such switch.
    absl::string_view answer;  // The address that the sender sees if the switch answers, or "".
  };
  // In any order. On a large fabric it is much faster to follow one host's packets after another's.
  Expiry Follow(FlowKey key, uint32_t ttl, absl::Time now, Chance& chance) const;
  // Whether the switch's limits let it answer. Call it in order of time.
  bool MayAnswer(SwitchId at, PortId sender, absl::Time now);

  // Both for one packet: who answers, or "".
  std::string Answer(const FlowKey& key, uint32_t ttl, absl::Time now, Chance& chance);

  // Whether the packet outlives the switches, and so gets to the other port.
  bool Arrives(const FlowKey& key, uint32_t ttl) const;

 private:
  struct Bucket {
    double tokens = 0;
    absl::Time filled = absl::InfinitePast();

    bool Take(double per_second, double burst, absl::Time now);
  };

  const Network& network_;
  std::vector<Bucket> buckets_;
  std::map<std::pair<SwitchId, PortId>, Bucket> askers_;
  absl::Time run_began_;
};

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_SWITCH_CPUS_H_
