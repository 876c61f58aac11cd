#ifndef RAILCHECK_SIM_CHANCE_H_
#define RAILCHECK_SIM_CHANCE_H_

#include <cstdint>
#include <random>

namespace railcheck::sim {

// Seeded random numbers.
class Chance {
 public:
  explicit Chance(uint64_t seed) : engine_(seed) {}

  double Between(double low, double high) {
    return std::uniform_real_distribution<>(low, high)(engine_);
  }
  int Below(size_t limit) { return static_cast<int>(engine_() % limit); }
  bool Happens(double probability) { return probability > 0 && Between(0, 1) < probability; }
  double Normal(double mean, double deviation) { return mean + deviation * normal_(engine_); }
  uint64_t Count(double mean) {
    return mean > 0 ? std::poisson_distribution<uint64_t>(mean)(engine_) : 0;
  }

 private:
  std::mt19937_64 engine_;
  std::normal_distribution<> normal_;
};

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_CHANCE_H_
