#include "controller/monitor/port_reading.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "controller/checks/counter_rises.h"

namespace railcheck {

namespace {

constexpr double kDarkDbm = -40;

void AddUp(const Counters& counters, PortReading& reading) {
  for (const v1::Counter& counter : counters) {
    const size_t index =
        std::ranges::find(kWatchedCounters, counter.name()) - kWatchedCounters.begin();
    if (index < kWatchedCounters.size())
      reading.counters[index] = reading.counters[index].value_or(0) + counter.value();
  }
}

void AddOptic(const v1::Module& optic, PortReading& reading) {
  if (optic.has_temperature_c())
    reading.temperature_c = std::max(reading.temperature_c, std::optional(optic.temperature_c()));
  for (const v1::Module::Lane& lane : optic.lanes()) {
    if (lane.has_rx_dbm()) KeepWeakestLit(lane.rx_dbm(), reading.receive_watts);
    if (lane.has_tx_dbm()) KeepWeakestLit(lane.tx_dbm(), reading.transmit_watts);
  }
}

}  // namespace

void KeepWeakestLit(double dbm, std::optional<double>& watts) {
  const double lane = dbm <= kDarkDbm ? 0 : std::pow(10, dbm / 10) / 1e3;
  if (watts.value_or(0) == 0 || (lane > 0 && lane < *watts)) watts = lane;
}

PortReading ReadingOf(const v1::PortFacts& facts, const v1::PortFacts* before, double seconds) {
  constexpr size_t kLinkDowns = 2;
  static_assert(std::string_view(kWatchedCounters[kLinkDowns]) == "link_downs");
  PortReading reading;
  reading.facts = std::make_shared<const v1::PortFacts>(facts);
  AddUp(facts.counters(), reading);
  std::optional<double> carrier_losses;
  for (const v1::WireFacts& wire : facts.wires()) {
    AddUp(wire.counters(), reading);
    AddOptic(wire.module(), reading);
    if (wire.has_link_downs()) carrier_losses = carrier_losses.value_or(0) + wire.link_downs();
  }
  // The PHY's own count also has the drops that are too short for the kernel to see.
  if (!reading.counters[kLinkDowns]) reading.counters[kLinkDowns] = carrier_losses;
  if (before == nullptr) return reading;
  Rises rises = RisesBetween(*before, facts);
  rises.AssumeBits(seconds * facts.speed_gbps() * 1e9);
  reading.raw_ber = rises.RawBer();
  reading.effective_ber = rises.EffectiveBer();
  return reading;
}

}  // namespace railcheck
