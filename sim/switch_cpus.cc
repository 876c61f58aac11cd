#include "sim/switch_cpus.h"

#include <algorithm>
#include <utility>

namespace railcheck::sim {

namespace {

constexpr uint32_t kPacketBytes = 64;
constexpr double kBurst = 20;
constexpr double kAskersBurst = 6;

}  // namespace

SwitchCpus::SwitchCpus(const Network& network)
    : network_(network), buckets_(network.fabric().switches().size()) {}

SwitchCpus::Expiry SwitchCpus::Follow(FlowKey key, uint32_t ttl, absl::Time now,
                                      Chance& chance) const {
  // A tunnel's own header has a time to live, so no switch sees the packet's run out.
  if (network_.IsTunnelledFrom(key.src)) return {};
  const auto drops = [&](const Crossing& crossing) {
    for (const Episode& episode : network_.episodes()) {
      if (episode.factor == 0 && episode.Covers(absl::ToDoubleSeconds(now - run_began_)) &&
          episode.IsOn(crossing.wire))
        return true;
    }
    return chance.Happens(network_.wire(crossing.wire).LossOf(kPacketBytes));
  };
  if (network_.SpraysFrom(key.src)) key.label = chance.Below(1 << 20);
  const Course out = network_.PacketCourse(key.src, key.dst, key.label, key.queue_pair);
  if (ttl == 0 || ttl >= out.size() || std::any_of(out.begin(), out.begin() + ttl, drops))
    return {};
  const SwitchId at = network_.wire(out[ttl - 1].wire).to;
  if (at == kNone) return {};
  const Course back = network_.AnswerCourse(at, key.src);
  if (back.empty() || std::any_of(back.begin(), back.end(), drops)) return {at};
  return {at, network_.AnswersFrom(network_.answers_as_linux() ? back.front().wire ^ 1
                                                               : out[ttl - 1].wire)};
}

bool SwitchCpus::MayAnswer(SwitchId at, PortId sender, absl::Time now) {
  return at != kNone &&
         buckets_[at].Take(network_.fabric().spec().icmp_replies_per_second(), kBurst, now) &&
         (!network_.answers_as_linux() || askers_[{at, sender}].Take(1, kAskersBurst, now));
}

std::string SwitchCpus::Answer(const FlowKey& key, uint32_t ttl, absl::Time now, Chance& chance) {
  const Expiry expiry = Follow(key, ttl, now, chance);
  return MayAnswer(expiry.at, key.src, now) ? std::string(expiry.answer) : "";
}

bool SwitchCpus::Arrives(const FlowKey& key, uint32_t ttl) const {
  const int hops = network_.fabric().UplinkHops(key.src, key.dst);
  return network_.IsTunnelledFrom(key.src) || std::cmp_greater_equal(ttl, kFirstTracedHop + hops);
}

bool SwitchCpus::Bucket::Take(double per_second, double burst, absl::Time now) {
  const double seconds = std::max(0.0, absl::ToDoubleSeconds(now - std::exchange(filled, now)));
  tokens = std::min(burst, tokens + seconds * per_second);
  if (tokens < 1) return false;
  --tokens;
  return true;
}

}  // namespace railcheck::sim
