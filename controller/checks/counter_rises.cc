#include "controller/checks/counter_rises.h"

#include <algorithm>
#include <cmath>

namespace railcheck {
namespace {

const v1::Counter* FindSame(const v1::Counter& wanted, const Counters& counters) {
  const auto found = std::ranges::find_if(counters, [&](const v1::Counter& counter) {
    return counter.source() == wanted.source() && counter.name() == wanted.name();
  });
  return found == counters.end() ? nullptr : &*found;
}

}  // namespace

Rises::Rises(const Counters& before, const Counters& after) {
  constexpr uint32_t kWidestToWrap = 48;
  entries_.reserve(after.size());
  for (const v1::Counter& last : after) {
    Entry& entry = EntryOf(last.name());
    entry.read_once |= FindSame(last, before) == nullptr;
    entry.counted |= last.value() > 0;
  }
  for (const v1::Counter& first : before) {
    // An older agent takes Broadcom's count of the bits in frames for that of all bits.
    if (first.source() == "rx_bits") continue;
    Entry& entry = EntryOf(first.name());
    const v1::Counter* last = FindSame(first, after);
    if (last == nullptr) {
      entry.read_once = true;
      continue;
    }
    if (last->value() >= first.value()) {
      entry.Add(last->value() - first.value());
      continue;
    }
    const double range = std::ldexp(1, std::min(first.bits(), kWidestToWrap));
    if (first.bits() == kWidestToWrap && (last->value() == 0 || first.value() < range / 2)) {
      entry.read_once = true;
      continue;
    }
    if (first.bits() == 0 || first.bits() > kWidestToWrap || first.value() < range / 2) {
      NoteReset();
      return;
    }
    entry.Add(range - (first.value() - last->value()));
  }
}

void Rises::Add(const Rises& other) {
  assumed_bits_ += other.assumed_bits_;
  entries_.reserve(entries_.size() + other.entries_.size());
  for (const Entry& theirs : other.entries_) {
    Entry& entry = EntryOf(theirs.name);
    entry.read_once |= theirs.read_once;
    entry.counted |= theirs.counted;
    if (theirs.rise) entry.Add(*theirs.rise);
  }
  if (was_reset_ || other.was_reset_) NoteReset();
}

void Rises::ForEach(absl::FunctionRef<void(const std::string&, double)> visit) const {
  for (const Entry& entry : entries_) {
    if (entry.rise) visit(entry.name, *entry.rise);
  }
}

const Rises::Entry& Rises::Find(absl::string_view name) const {
  static const Entry* const blank = new Entry();
  const auto found = std::ranges::find(entries_, name, &Entry::name);
  return found == entries_.end() ? *blank : *found;
}

Rises::Entry& Rises::EntryOf(const std::string& name) {
  const auto found = std::ranges::find(entries_, name, &Entry::name);
  return found == entries_.end() ? entries_.emplace_back(Entry{.name = name}) : *found;
}

void Rises::NoteReset() {
  was_reset_ = true;
  for (Entry& entry : entries_) entry.rise.reset();
}

std::optional<double> Rises::PerBit(std::optional<double> errors) const {
  const double bits = Of("received_bits").value_or(assumed_bits_);
  return errors && bits > 0 ? std::optional(*errors / bits) : std::nullopt;
}

std::optional<double> Rises::RawBer() const { return PerBit(Of("corrected_bits")); }

std::optional<double> Rises::EffectiveBer() const { return PerBit(UncorrectedErrors()); }

// Both count the same events, in different units.
std::optional<double> Rises::UncorrectedErrors() const {
  return std::max(Of("symbol_errors"), Of("uncorrected_blocks"));
}

double Rises::UncorrectedBlocks() const {
  constexpr double kSymbolsOfABlock = 544;
  if (!UncorrectedErrors()) return Of("crc_errors").value_or(0);
  return std::max(Of("uncorrected_blocks").value_or(0),
                  std::ceil(Of("symbol_errors").value_or(0) / kSymbolsOfABlock));
}

double Rises::BlocksBeyondStandard() const {
  // IEEE 802.3 lets 6.2e-11 of the frames be lost, and a block of RS(544,514) has 5,140 bits.
  constexpr double kBlocksPerBit = 6.2e-11 / 5140;
  return UncorrectedBlocks() - kBlocksPerBit * Of("received_bits").value_or(assumed_bits_);
}

bool Rises::AreErrorsWithinStandard() const {
  constexpr double kBlocksOfOneBurst = 2;  // Two blocks are interleaved.
  return BlocksBeyondStandard() <= kBlocksOfOneBurst;
}

Rises RisesBetween(const v1::PortFacts& before, const v1::PortFacts& after) {
  Rises rises(before.counters(), after.counters());
  for (const v1::WireFacts& first : before.wires()) {
    for (const v1::WireFacts& last : after.wires()) {
      if (last.netdev() == first.netdev()) rises.Add(Rises(first.counters(), last.counters()));
    }
  }
  return rises;
}

}  // namespace railcheck
