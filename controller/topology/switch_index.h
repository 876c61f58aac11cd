#ifndef RAILCHECK_CONTROLLER_TOPOLOGY_SWITCH_INDEX_H_
#define RAILCHECK_CONTROLLER_TOPOLOGY_SWITCH_INDEX_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "controller/topology/fabric.h"
#include "controller/topology/scope.h"
#include "railcheck/v1/switch.pb.h"

namespace railcheck {

// One end of a cable, at a switch.
struct SwitchEnd {
  SwitchId node = kNone;
  std::string port;
};

// "leaf003 swp7".
std::string EndName(const Fabric& fabric, const SwitchEnd& end);

// The end of a host's cable.
SwitchEnd LeafEndOf(const Fabric& fabric, int cable);

// The switches that a run on `scope` crosses, and that can be read.
std::vector<std::string> SwitchesToRead(const Fabric& fabric, const Scope& scope);

// A reading of the switches, by the names of the cabling file.
class SwitchIndex {
 public:
  SwitchIndex(const Fabric& fabric, v1::SwitchReading reading);

  const v1::SwitchReading& reading() const { return reading_; }
  double seconds() const { return static_cast<double>(reading_.unix_ms()) / 1e3; }

  // Each is null if it was not read.
  const v1::SwitchFacts* FactsOf(SwitchId node) const;
  const v1::SwitchPort* Find(const SwitchEnd& end) const;

 private:
  struct Entry {
    int index = kNone;
    absl::flat_hash_map<std::string, int> ports;  // By name and alias, in lower case.
  };

  v1::SwitchReading reading_;
  std::vector<Entry> entries_;  // By switch.
};

// Where an uplink really runs.
struct UplinkEnds {
  enum class Lldp : uint8_t { kUnheard, kAsPlanned, kElsewhere };

  SwitchEnd lower;
  SwitchEnd upper;  // As the lower end hears it, or else as planned. Without a node if the plan is
                    // wrong and nothing corrects it.
  Lldp lldp = Lldp::kUnheard;
  std::string heard;  // In words, if it is elsewhere.
};

// By uplink. The index must be of an inventory.
std::vector<UplinkEnds> UplinksAsCabled(const Fabric& fabric, const SwitchIndex& index);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_TOPOLOGY_SWITCH_INDEX_H_
