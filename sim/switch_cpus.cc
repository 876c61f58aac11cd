#include "sim/switch_cpus.h"

#include <algorithm>
#include <utility>

namespace railcheck::sim {

namespace {

constexpr uint32_t kPacketBytes = 64;
constexpr double kBurst = 20;

}  // namespace

SwitchCpus::SwitchCpus(const Network& network)
    : network_(network), buckets_(network.fabric().switches().size()) {}

std::string SwitchCpus::Answer(PortId src, PortId dst, uint32_t label, uint32_t ttl, absl::Time now,
                               Chance& chance) {
  // A tunnel's own header has a time to live, so no switch sees the packet's run out.
  if (network_.is_tunnelled()) return "";
  const auto drops = [&](const Crossing& crossing) {
    for (const Episode& episode : network_.episodes()) {
      if (episode.factor == 0 && episode.Covers(absl::ToDoubleSeconds(now - run_began_)) &&
          episode.IsOn(crossing.wire))
        return true;
    }
    return chance.Happens(network_.wire(crossing.wire).LossOf(kPacketBytes));
  };
  if (network_.fabric().spec().adaptive_routing()) label = chance.Below(1 << 20);
  const Course out = network_.PacketCourse(src, dst, label);
  if (ttl == 0 || ttl >= out.size() || std::any_of(out.begin(), out.begin() + ttl, drops))
    return "";
  const Wire& last = network_.wire(out[ttl - 1].wire);
  if (last.to == kNone || !TakeToken(last.to, now)) return "";
  const Course back = network_.AnswerCourse(last.to, src);
  return back.empty() || std::any_of(back.begin(), back.end(), drops)
             ? ""
             : network_.AnswersFrom(out[ttl - 1].wire);
}

bool SwitchCpus::TakeToken(SwitchId node, absl::Time now) {
  Bucket& bucket = buckets_[node];
  const double seconds =
      std::max(0.0, absl::ToDoubleSeconds(now - std::exchange(bucket.filled, now)));
  bucket.tokens = std::min(
      kBurst, bucket.tokens + seconds * network_.fabric().spec().icmp_replies_per_second());
  if (bucket.tokens < 1) return false;
  --bucket.tokens;
  return true;
}

}  // namespace railcheck::sim
