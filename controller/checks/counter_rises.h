#ifndef RAILCHECK_CONTROLLER_CHECKS_COUNTER_RISES_H_
#define RAILCHECK_CONTROLLER_CHECKS_COUNTER_RISES_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "railcheck/v1/agent.pb.h"
#include "railcheck/v1/host.pb.h"

namespace railcheck {

using Counters = google::protobuf::RepeatedPtrField<v1::Counter>;

// How far counters rose between two readings, by their common names.
class Rises {
 public:
  Rises() = default;
  // A narrow counter that fell from its upper half has wrapped. Any other fall is a reset, which
  // spoils all that was read with it. But one of 48 bits can read 0 by mistake, and spoils only
  // itself.
  Rises(const Counters& before, const Counters& after);

  void Add(const Rises& other);
  // For a driver that does not count the bits that it received.
  void AssumeBits(double bits) { assumed_bits_ = bits; }

  bool was_reset() const { return was_reset_; }
  // Whether some source of the counter is in only one of the two readings.
  bool WasReadOnce(absl::string_view name) const { return Find(name).read_once; }
  // Whether some source of it was above 0 at the second reading.
  bool HasEverCounted(absl::string_view name) const { return Find(name).counted; }
  std::optional<double> Of(absl::string_view name) const { return Find(name).rise; }
  void ForEach(absl::FunctionRef<void(const std::string& name, double rise)> visit) const;

  // Shares of the received bits: those that FEC mended, and the errors that it left.
  std::optional<double> RawBer() const;
  std::optional<double> EffectiveBer() const;
  std::optional<double> UncorrectedErrors() const;
  // The fewest blocks that could hold those errors, or else the damaged frames.
  double UncorrectedBlocks() const;
  // Less those that the standard allows on average for as many bits, so it may be negative.
  double BlocksBeyondStandard() const;
  // Whether a link within its standard could have made those errors, or its damaged frames.
  bool AreErrorsWithinStandard() const;

 private:
  struct Entry {
    std::string name;
    std::optional<double> rise;
    bool read_once = false;
    bool counted = false;

    void Add(double more) { rise = rise.value_or(0) + more; }
  };

  const Entry& Find(absl::string_view name) const;  // A blank one if there is none.
  Entry& EntryOf(const std::string& name);
  void NoteReset();
  std::optional<double> PerBit(std::optional<double> errors) const;

  std::vector<Entry> entries_;  // Every port of a run has these, and a map is twice as large.
  double assumed_bits_ = 0;
  bool was_reset_ = false;
};

// Of a port and all its wires.
Rises RisesBetween(const v1::PortFacts& before, const v1::PortFacts& after);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CHECKS_COUNTER_RISES_H_
