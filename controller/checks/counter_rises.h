#ifndef RAILCHECK_CONTROLLER_CHECKS_COUNTER_RISES_H_
#define RAILCHECK_CONTROLLER_CHECKS_COUNTER_RISES_H_

#include <map>
#include <optional>
#include <set>
#include <string>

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
  bool WasReadOnce(const std::string& name) const { return read_once_.contains(name); }
  // Whether some source of it was above 0 at the second reading.
  bool HasEverCounted(const std::string& name) const { return counted_.contains(name); }
  const std::map<std::string, double, std::less<>>& all() const { return rises_; }
  std::optional<double> Of(const std::string& name) const;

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
  std::optional<double> PerBit(std::optional<double> errors) const;

  std::map<std::string, double, std::less<>> rises_;
  std::set<std::string> read_once_;
  std::set<std::string> counted_;
  double assumed_bits_ = 0;
  bool was_reset_ = false;
};

// Of a port and all its wires.
Rises RisesBetween(const v1::PortFacts& before, const v1::PortFacts& after);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CHECKS_COUNTER_RISES_H_
