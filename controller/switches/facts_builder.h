#ifndef RAILCHECK_CONTROLLER_SWITCHES_FACTS_BUILDER_H_
#define RAILCHECK_CONTROLLER_SWITCHES_FACTS_BUILDER_H_

#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "railcheck/v1/switch.pb.h"

namespace railcheck {

// What a path or an OID stands for. Those with an item occur several times on a port.
enum class SwitchFact : uint8_t {
  kNone,
  // In the order of SwitchPort.Counters. The item of the last two is the priority.
  kInUnicast,
  kOutUnicast,
  kInOctets,
  kOutOctets,
  kOutDiscards,
  kFcsErrors,
  kUncorrectedBlocks,
  kLinkChanges,
  kPauseSent,
  kPauseReceived,
  // The item is the queue.
  kQueueMarked,
  kQueueDropped,
  kQueueEarlyDropped,
  kQueueWatchdog,
  kState,
  kSpeedName,  // As "SPEED_400GB".
  kMegabits,
  kMtu,
  kAlias,
  kIndex,
  kModuleName,  // Where the module is not known by its port's name.
  // The item is the neighbour.
  kNeighbourName,
  kNeighbourPort,
  kNeighbourPortType,
  kNeighbourDescription,
  // Of a module. The item is the lane, and for limits kAlarmLevel or kWarningLevel.
  kSerial,
  kVendor,
  kPart,
  kTemperature,
  kRxDbm,
  kTxDbm,
  kRxLow,
  kRxHigh,
  kTxLow,
  kTxHigh,
  kTemperatureLow,
  kTemperatureHigh,
  // Of the switch.
  kSystemName,
  kSystem,
  kVersion,
};

inline constexpr char kAlarmLevel[] = "CRITICAL";
inline constexpr char kWarningLevel[] = "WARNING";

// Gathers what one switch says, in any order. It bounds it, and drops what makes no sense.
class FactsBuilder {
 public:
  // `subject` is a port or a module. A later value replaces an earlier one.
  void Set(SwitchFact fact, absl::string_view subject, absl::string_view item,
           absl::string_view value);

  bool HasPort(absl::string_view name) const { return ports_.contains(std::string(name)); }
  // The port that has this alias, or else the same name.
  std::string NameOfAlias(absl::string_view alias) const;

  absl::StatusOr<v1::SwitchFacts> Build() const;

 private:
  using Values = std::map<std::pair<SwitchFact, std::string>, std::string>;

  const Values* ModuleOf(const std::string& name, const Values& port) const;

  std::map<std::string, Values> ports_;
  std::map<std::string, Values> modules_;
  Values own_;
  absl::flat_hash_map<std::string, std::string> names_;  // By alias.
  int count_ = 0;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SWITCHES_FACTS_BUILDER_H_
