#ifndef RAILCHECK_CONTROLLER_CHECKS_INVENTORY_H_
#define RAILCHECK_CONTROLLER_CHECKS_INVENTORY_H_

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "controller/checks/behaviour.h"
#include "controller/checks/counter_rises.h"
#include "controller/diagnosis/port_figures.h"
#include "controller/diagnosis/switch_readings.h"
#include "controller/topology/as_built.h"
#include "controller/topology/fabric.h"

namespace railcheck {

// One port's facts, at the start of a run and, if they were read again, at its end.
struct PortView {
  PortId id = kNone;
  const Port* plan = nullptr;
  const v1::HostFacts* host = nullptr;
  const v1::PortFacts* facts = nullptr;
  const v1::PortFacts* after = nullptr;
  const PortFigures* figures = nullptr;
  Rises rises;                    // Of the device and all its wires.
  std::vector<Rises> wire_rises;  // By wire.
  double seconds = 0;             // From `facts` to `after`.

  Part part() const { return Part::Port(id); }
  // The port, or a bond's member.
  Part PartOf(int wire) const;
  const v1::WireFacts* WireAfter(int wire) const;
  bool is_up() const { return facts->state() == "active"; }
  bool is_infiniband() const { return facts->link_layer() == "InfiniBand"; }
  bool is_roce_hardware() const;
  // Ports with the same key should be alike in all that the server's design decides.
  std::string Slot() const;
};

struct HostView {
  HostId id = kNone;
  const v1::HostFacts* facts = nullptr;
  std::vector<PortView> ports;
  const v1::HostFacts* after = nullptr;  // Null if they were not read again.
  double seconds = 0;                    // Until then.

  Part part() const { return Part::Host(id); }
};

// A cable as its switches see it, at the start of a run and at its end.
struct CableView {
  struct End {
    SwitchEnd place;
    const v1::SwitchPort* first = nullptr;  // Each is null if it was not read.
    const v1::SwitchPort* last = nullptr;
  };

  Part part;
  std::vector<End> ends;  // Those at switches that the run tried to read.
};

// All that the checks look at. Borrowed hosts are in it, since they count towards a majority.
struct Inventory {
  const Fabric& fabric;
  const std::vector<LldpNeighbor>& neighbors;
  uint32_t path_mtu = 0;  // The largest that the profile expects.
  std::vector<HostView> hosts;
  std::vector<const PortView*> ports;
  const SwitchReadings* switches = nullptr;  // Null if none was read.
  std::vector<CableView> cables;             // Those of the run that end at one of them.
  bool any_model = false;                    // Some host knows its model.
  CnpBehaviours cnps;
  LinkReloads reloads;
  bool is_of_a_run = true;  // Otherwise no set-up of probes reports a wrong speed.

  double seconds() const { return hosts.empty() ? 0 : hosts[0].seconds; }
  const v1::Expectations& expect() const { return fabric.spec().expect(); }
  // Whether the host's model is unknown where others' is known. Its like cannot then be told, and
  // it would be its own majority.
  bool IsOfUnknownModel(const v1::HostFacts& host) const { return any_model && !host.has_model(); }
};

// Null if the host has no such port, or could not describe it.
const v1::PortFacts* FactsOfRail(const v1::Surveyed& survey, int rail);

// `after` may be null, and was read `seconds` later. The arguments must outlive the view.
HostView ViewOf(const Fabric& fabric, HostId host, const v1::Surveyed& before,
                const v1::Surveyed* after, double seconds, const PortTable& figures);

// Counts the values of one fact within each class of like hardware.
template <typename Value>
class Census {
 public:
  struct Majority {
    Value value;
    int count = 0;
    int total = 0;
  };

  void Add(const std::string& like, const Value& value) { ++counts_[like][value]; }

  // The value of more than half of them.
  std::optional<Majority> Of(const std::string& like) const {
    const auto found = counts_.find(like);
    if (found == counts_.end()) return std::nullopt;
    Majority most;
    for (const auto& [value, count] : found->second) {
      if (count > most.count) most = {value, count, most.total};
      most.total += count;
    }
    return 2 * most.count > most.total ? std::optional(most) : std::nullopt;
  }

 private:
  std::map<std::string, std::map<Value, int>> counts_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CHECKS_INVENTORY_H_
