#ifndef RAILCHECK_CONTROLLER_MODEL_MEASURES_H_
#define RAILCHECK_CONTROLLER_MODEL_MEASURES_H_

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>
#include <string>

namespace railcheck {

// What tells how bad a fault is.
enum class Quantity : uint8_t {
  kRateShare,
  kRateUnderLoss,
  kLossShare,
  kWriteLatency,
  kReadLatency,
  kLinkSpeed,
  kMtu,
  kWorkloadShare,
  kVictimShare,
  kDipShare,
  kOutage,
  kFrontendLatency,
  kPcieRate,
  kGpuPcieLanes,
  kGpus,
  kBondMembers,
  kLinkDrops,
  kPcieErrors,
  kBadChecksums,
  kPauseStorms,
  kLinkErrors,
  kRawBer,
  kRxLight,
  kTxLight,
  kPeakLight,
  kTemperature,
};

struct QuantityInfo {
  const char* name;  // In reports and waivers files. It is stored.
  const char* noun;
  const char* unit;  // With "%", the figure is a share of 1.
  bool more_is_worse;
  // Noise may move a figure by this share of itself, and by `slack` beyond that.
  double noise;
  double slack = 0;
};

// In the order of Quantity.
inline constexpr QuantityInfo kQuantities[] = {
    {"rate_share", "the rate", "%", false, 0.05},
    {"rate_under_loss", "the rate under loss", "%", false, 0.5, 0.05},
    {"loss_share", "the loss", "%", true, 3},
    {"write_latency_us", "the write latency", " us", true, 0.25, 2},
    {"read_latency_us", "the read latency", " us", true, 0.25, 2},
    {"link_gbps", "the link's speed", " Gb/s", false, 0.01},
    {"mtu_bytes", "the MTU", " bytes", false, 0},
    {"workload_share", "the workload's rate", "%", false, 0.1},
    {"victim_share", "the victim's rate", "%", false, 0.1, 0.05},
    {"dip_share", "the rate in a dip", "%", false, 0.2},
    {"outage_seconds", "the outage", " s", true, 0.5, 0.1},
    {"frontend_latency_us", "the round trip", " us", true, 0.5},
    {"pcie_gbps", "the PCIe link's rate", " Gb/s", false, 0.01},
    {"gpu_pcie_lanes", "the GPU's PCIe width", " lanes", false, 0},
    {"gpus", "the number of GPUs", "", false, 0},
    {"bond_members", "the number of working members", "", false, 0},
    {"link_drops_per_hour", "the rate of link drops", " an hour", true, 3, 2},
    {"pcie_errors_per_hour", "the rate of PCIe errors", " an hour", true, 3, 2},
    {"bad_checksums_per_hour", "the rate of bad checksums", " an hour", true, 3, 2},
    {"pause_storms_per_hour", "the rate of pause storms", " an hour", true, 3, 2},
    {"link_errors_per_hour", "the rate of link errors", " an hour", true, 3, 2},
    {"raw_ber", "the bit error rate before FEC", "", true, 2},
    {"rx_dbm", "the received light", " dBm", false, 0, 1},
    {"tx_dbm", "the sent light", " dBm", false, 0, 1},
    {"peak_dbm", "the brightest light", " dBm", true, 0, 1},
    {"temperature_c", "the temperature", " C", true, 0, 5},
};
static_assert(std::ssize(kQuantities) == static_cast<int>(Quantity::kTemperature) + 1);

inline const QuantityInfo& InfoOf(Quantity quantity) {
  return kQuantities[static_cast<int>(quantity)];
}

// A fault without degrees, such as a link that is down, has none.
using Measures = std::map<Quantity, double>;

// By more than `noises` times what noise explains.
inline bool IsWorseThan(Quantity quantity, double figure, double other, double noises = 1) {
  const QuantityInfo& info = InfoOf(quantity);
  const double margin = noises * (info.noise * other + info.slack);
  return info.more_is_worse ? figure > other + margin : figure < other - margin;
}

inline void KeepWorst(const Measures& from, Measures& into) {
  for (const auto& [quantity, figure] : from) {
    double& kept = into.try_emplace(quantity, figure).first->second;
    kept = InfoOf(quantity).more_is_worse ? std::max(kept, figure) : std::min(kept, figure);
  }
}

// Whether a finding that lasts should be stated anew, for better or for worse.
inline bool HasMoved(const Measures& stated, const Measures& now) {
  constexpr double kNoises = 0.25;
  return std::ranges::any_of(now, [&](const auto& one) {
    const auto old = stated.find(one.first);
    return old == stated.end() || IsWorseThan(one.first, one.second, old->second, kNoises) ||
           IsWorseThan(one.first, old->second, one.second, kNoises);
  });
}

// One or two events show no rate, so they count as so many in an hour at least.
inline double PerHour(double events, double seconds) {
  constexpr double kHour = 3600;
  return events * kHour / (events > 2 && seconds > 0 ? seconds : std::max(seconds, kHour));
}

// These two convert from and to a message's map by name.
template <typename ByName>
Measures MeasuresIn(const ByName& by_name) {
  Measures measures;
  for (int i = 0; i < std::ssize(kQuantities) && !by_name.empty(); ++i) {
    if (const auto found = by_name.find(std::string(kQuantities[i].name)); found != by_name.end())
      measures[static_cast<Quantity>(i)] = found->second;
  }
  return measures;
}

template <typename ByName>
void WriteMeasures(const Measures& measures, ByName& by_name) {
  for (const auto& [quantity, figure] : measures)
    by_name[std::string(InfoOf(quantity).name)] = figure;
}

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MODEL_MEASURES_H_
