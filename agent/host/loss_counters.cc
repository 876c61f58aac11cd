#include "agent/host/loss_counters.h"

#include <algorithm>
#include <array>
#include <thread>

#include "absl/strings/numbers.h"
#include "agent/host/counter_names.h"
#include "agent/host/counters.h"
#include "agent/host/sysfs.h"

namespace railcheck::agent {
namespace {

enum Meaning { kSequenceErrors, kTimeouts, kOutOfSequence, kMeanings };

constexpr std::array<absl::string_view, kMeanings> kNames = {"sequence_naks", "timeouts",
                                                             "out_of_sequence"};

std::optional<uint64_t> ReadOpenCounter(const OpenFile& file) {
  const absl::StatusOr<std::string> text = file.ReadAt(/*offset=*/0, /*length=*/32);
  uint64_t value = 0;
  if (!text.ok() || !absl::SimpleAtoi(*text, &value)) return {};
  if (value == UINT64_MAX || value == UINT32_MAX) return {};  // Firmware's "invalid".
  return value;
}

std::optional<uint64_t> Difference(std::optional<uint64_t> before, std::optional<uint64_t> after) {
  if (!before || !after) return {};
  if (*after >= *before) return *after - *before;
  // A fall is a 32-bit counter that wrapped, or else a reset, which hides the rise.
  const auto wrapped = static_cast<uint32_t>(*after - *before);
  if (*before > UINT32_MAX || wrapped > INT32_MAX) return {};
  return wrapped;
}

}  // namespace

LossCounters::LossCounters(const std::string& port_folder, const FileReader& files) {
  const std::string folder = port_folder + "/";
  const std::string device_folder = port_folder.substr(0, port_folder.rfind("/ports/"));
  const NicDriver& driver = NicDriverOfDevice(files, device_folder);
  for (const CounterSource& source : FindPortCounters(
           driver, [&](const std::string& file) { return files.Exists(folder + file); })) {
    const size_t meaning = std::find(kNames.begin(), kNames.end(), source.name) - kNames.begin();
    if (meaning == kMeanings) continue;
    absl::StatusOr<std::unique_ptr<OpenFile>> file = files.Open(folder + source.source);
    if (!file.ok()) continue;
    counters_.push_back({meaning, source.counts_all_resends, *std::move(file)});
  }
  if (const auto cache_time = CounterCacheTime(files, port_folder)) {
    cache_time_ = *cache_time;
  } else {
    counters_.clear();
  }
}

LossCounters::Reading LossCounters::Read() const {
  Reading reading;
  for (const Counter& counter : counters_) {
    reading.values.push_back(ReadOpenCounter(*counter.file));
  }
  reading.time = std::chrono::steady_clock::now();
  return reading;
}

LossCounters::Reading LossCounters::ReadAfter(const Reading& earlier) const {
  if (!counters_.empty()) std::this_thread::sleep_until(earlier.time + cache_time_);
  return Read();
}

v1::CounterDeltas LossCounters::Rise(const Reading& before, const Reading& after) const {
  std::array<std::optional<uint64_t>, kMeanings> sums;
  std::array<bool, kMeanings> unreadable = {};
  for (size_t i = 0; i < counters_.size(); ++i) {
    const auto& [meaning, counts_all_resends, file] = counters_[i];
    const std::optional<uint64_t> rise = Difference(before.values[i], after.values[i]);
    unreadable[meaning] |= !rise;
    uint64_t count = rise.value_or(0);
    // Gaps in read data remain, as such a driver has no other counter for them.
    if (counts_all_resends) count -= std::min(count, sums[kSequenceErrors].value_or(0));
    sums[meaning] = sums[meaning].value_or(0) + count;
  }
  const auto known = [&](Meaning meaning) { return sums[meaning] && !unreadable[meaning]; };
  v1::CounterDeltas deltas;
  if (known(kSequenceErrors)) deltas.set_sequence_errors(*sums[kSequenceErrors]);
  if (known(kTimeouts)) deltas.set_timeouts(*sums[kTimeouts]);
  if (known(kOutOfSequence)) deltas.set_out_of_sequence(*sums[kOutOfSequence]);
  return deltas;
}

bool LossCounters::CountsEarlyTimeouts() const {
  return std::ranges::any_of(counters_, &Counter::counts_all_resends);
}

}  // namespace railcheck::agent
