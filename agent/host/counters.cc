#include "agent/host/counters.h"

#include <algorithm>
#include <ctime>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "agent/host/counter_names.h"
#include "agent/host/unknowns.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

v1::Counter MakeCounter(const CounterSource& source, uint64_t value) {
  v1::Counter counter;
  counter.set_name(source.name);
  counter.set_source(source.source.substr(source.source.find('/') + 1));
  counter.set_value(value * source.unit);
  counter.set_bits(value >> (source.bits - 1) > 1 ? 64 : source.bits);
  return counter;
}

absl::StatusOr<v1::Counter> ReadCounter(const Sysfs& sysfs, const std::string& folder,
                                        const CounterSource& source) {
  ASSIGN_OR_RETURN(const uint64_t value, sysfs.ReadUnsigned(folder + source.source));
  // Firmware gives all ones for "invalid", and InfiniBand's narrow counters stop there.
  if (value == UINT64_MAX || value == UINT32_MAX || value == UINT64_MAX >> (64 - source.bits)) {
    return absl::OutOfRangeError(
        absl::StrCat(source.source,
                     source.bits < 32 ? " has stopped at its maximum, " : " is invalid: ", value));
  }
  return MakeCounter(source, value);
}

bool IsBytes(const std::string& name) { return name == "sent_bytes" || name == "received_bytes"; }

std::vector<CounterSource> SourcesOf(const Sysfs& sysfs, const v1::PortFacts& port) {
  const std::string folder = sysfs.PortFolder(port.device(), port.port()) + "/";
  return FindPortCounters(NicDriverOfDevice(sysfs, port),
                          [&](const std::string& file) { return sysfs.Exists(folder + file); });
}

// A function that may not read the port's counters still lists them.
bool AreStuckAtZero(const NicDriver& driver, const DriverStatistics& statistics) {
  const auto has_moved = [&](const char* name) {
    return name != nullptr && statistics.contains(name) && statistics.at(name) > 0;
  };
  return !has_moved(driver.port_bytes) && std::ranges::any_of(driver.function_bytes, has_moved);
}

bool AreCountersWithheld(const v1::WireFacts& wire) {
  return std::ranges::any_of(wire.unknowns(), [](const v1::Unknown& unknown) {
    return unknown.fact() == "counters" && unknown.by_design();
  });
}

}  // namespace

bool HasCounter(const Counters& counters, const std::string& name) {
  return std::any_of(counters.begin(), counters.end(),
                     [&](const v1::Counter& counter) { return counter.name() == name; });
}

Counters NameStatistics(const NicDriver& driver, const DriverStatistics& statistics) {
  Counters counters;
  if (AreStuckAtZero(driver, statistics)) return counters;
  const auto valid = [&](const std::string& source) {
    return statistics.contains(source) && statistics.at(source) != UINT64_MAX;
  };
  for (const CounterSource& source : FindDriverCounters(driver, valid)) {
    counters.Add(MakeCounter(source, statistics.at(source.source)));
  }
  return counters;
}

std::optional<std::chrono::nanoseconds> CounterCacheTime(const FileReader& files,
                                                         const std::string& port_folder) {
  const int64_t lifespan_ms = files.ReadNumber(port_folder + "/hw_counters/lifespan").value_or(10);
  if (lifespan_ms <= 0) return std::chrono::nanoseconds(0);
  if (lifespan_ms > 100) return std::nullopt;
  // The cache lasts to the end of its last jiffy.
  timespec jiffy{};
  clock_getres(CLOCK_MONOTONIC_COARSE, &jiffy);
  return std::chrono::milliseconds(lifespan_ms) + std::chrono::nanoseconds(jiffy.tv_nsec);
}

absl::StatusOr<Counters> ReadPortBytes(const Sysfs& sysfs, const v1::PortFacts& port) {
  const std::string folder = sysfs.PortFolder(port.device(), port.port()) + "/";
  Counters counters;
  for (const CounterSource& source : SourcesOf(sysfs, port)) {
    if (!IsBytes(source.name)) continue;
    ASSIGN_OR_RETURN(*counters.Add(), ReadCounter(sysfs, folder, source));
  }
  return counters;
}

void AddPortCounters(const Sysfs& sysfs, v1::PortFacts& port) {
  std::set<std::string> on_wires;
  for (const v1::WireFacts& wire : port.wires()) {
    for (const v1::Counter& counter : wire.counters()) on_wires.insert(counter.name());
  }
  const std::string folder = sysfs.PortFolder(port.device(), port.port()) + "/";
  Unknowns unreadable;
  absl::Status first_error;
  const bool withheld = std::ranges::any_of(port.wires(), AreCountersWithheld);
  for (const CounterSource& source : SourcesOf(sysfs, port)) {
    const bool standard = source.source.starts_with("counters/");
    // InfiniBand's counters of errors come from the register that this function may not read.
    if (withheld && standard && !IsBytes(source.name)) continue;
    const bool on_a_wire = on_wires.contains(source.name);
    // What the RDMA engine discards, the wire has counted as good.
    const bool adds_to_wire = on_a_wire && !standard && source.name == "discards";
    if (on_a_wire && !adds_to_wire && !IsBytes(source.name)) continue;
    absl::StatusOr<v1::Counter> counter = ReadCounter(sysfs, folder, source);
    first_error.Update(counter.status());
    if (counter.ok()) {
      v1::Counter* place =
          adds_to_wire ? port.mutable_wires(0)->add_counters() : port.add_counters();
      *place = *std::move(counter);
    } else if (!on_a_wire || adds_to_wire) {
      AddUnknown(unreadable, "counters." + source.name, counter.status(), kFilePrivilege);
    }
  }
  if (port.counters().empty()) {
    // The wires' counters alone would pass for all of them.
    if (!on_wires.empty()) port.mutable_unknowns()->MergeFrom(unreadable);
    first_error.Update(absl::NotFoundError("the RDMA device has no counter that railcheck knows"));
    return AddUnknown(*port.mutable_unknowns(), "counters", first_error, kFilePrivilege);
  }
  port.mutable_unknowns()->MergeFrom(unreadable);
  const auto repeated = [&](const v1::Counter& counter) {
    return HasCounter(port.counters(), counter.name());
  };
  for (v1::WireFacts& wire : *port.mutable_wires()) {
    Counters& counters = *wire.mutable_counters();
    counters.erase(std::remove_if(counters.begin(), counters.end(), repeated), counters.end());
  }
}

}  // namespace railcheck::agent
