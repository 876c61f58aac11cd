#include "controller/exec/host_reader.h"

#include <algorithm>
#include <utility>

#include "controller/checks/counter_rises.h"
#include "controller/checks/inventory.h"

namespace railcheck {
namespace {

void AddRises(const v1::PortFacts& before, const v1::PortFacts& after, double seconds,
              v1::Readings::Port& reading) {
  const Rises rises = RisesBetween(before, after);
  std::optional<double> carrier_losses;
  for (const v1::WireFacts& first : before.wires()) {
    for (const v1::WireFacts& last : after.wires()) {
      if (last.netdev() == first.netdev() && first.has_link_downs() &&
          last.link_downs() >= first.link_downs())
        carrier_losses = carrier_losses.value_or(0) + last.link_downs() - first.link_downs();
    }
  }
  auto& all = *reading.mutable_rises();
  rises.ForEach([&](const std::string& name, double rise) { all[name] = rise; });
  // The PHY also counts drops that are too short for the kernel to see.
  if (carrier_losses) all["link_downs"] = std::max(all["link_downs"], *carrier_losses);
  if (!rises.was_reset() && !all.contains("received_bits"))
    all["received_bits"] = seconds * after.speed_gbps() * 1e9;
}

void AddTemperature(const v1::PortFacts& facts, v1::Readings::Port& reading) {
  for (const v1::WireFacts& wire : facts.wires()) {
    const v1::Module& optic = wire.module();
    if (!optic.has_temperature_c() ||
        (reading.has_temperature_c() && reading.temperature_c() >= optic.temperature_c()))
      continue;
    reading.set_temperature_c(optic.temperature_c());
    reading.clear_temperature_limit_c();
    if (optic.has_temperature_limits())
      reading.set_temperature_limit_c(optic.temperature_limits().high_warning());
  }
}

}  // namespace

void HostReader::Begin(const std::function<bool(HostId)>& ready, Outbox& outbox) {
  begun_ = true;
  for (HostId host = 0; host < std::ssize(fabric_.hosts()); ++host) {
    const auto survey = surveys_.find(fabric_.host(host).name);
    if (survey == surveys_.end() || !ready(host) || !survey->second.has_host()) continue;
    outbox.To(host).set_reread(true);
    awaited_.Add(host);
  }
}

void HostReader::Take(HostId host, v1::Surveyed facts, absl::Time now) {
  if (!awaited_.Remove(host)) return;
  auto& [earlier, then] = last_[host];
  for (const PortId port : fabric_.host(host).ports) {
    const v1::PortFacts* after = FactsOfRail(facts, fabric_.port(port).rail);
    if (after == nullptr) continue;
    v1::Readings::Port& reading = *readings_.add_ports();
    reading.set_port(port);
    AddTemperature(*after, reading);
    if (const v1::PortFacts* before = FactsOfRail(earlier, fabric_.port(port).rail))
      AddRises(*before, *after, absl::ToDoubleSeconds(now - then), reading);
  }
  earlier = std::move(facts);
  then = now;
}

v1::Readings HostReader::Finish(absl::Time time_of_day) {
  begun_ = false;
  readings_.set_unix_ms(absl::ToUnixMillis(time_of_day));
  return std::exchange(readings_, {});
}

}  // namespace railcheck
