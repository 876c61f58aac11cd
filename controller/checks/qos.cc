#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/units.h"
#include "controller/checks/check.h"

namespace railcheck {
namespace {

constexpr uint32_t kPriorities = 8;
constexpr double kFewestBytes = 1 << 20;  // Less is lost among other traffic.

bool Has(uint32_t mask, uint32_t priority) { return (mask >> priority & 1) != 0; }

bool IsMlx5(const PortView& port) { return port.facts->driver().starts_with("mlx5"); }

using WireRule = void (*)(const v1::Qos&, const PortView&, int wire, Sheet&);

template <WireRule kRule>
void ForEachWire(const Inventory& inventory, Sheet& sheet) {
  for (const PortView* port : inventory.ports) {
    if (!port->is_infiniband()) sheet.NoteIfNoWires(*port);
    for (int i = 0; i < port->facts->wires_size(); ++i) {
      if (port->is_infiniband()) {
        sheet.NotApplicable(port->PartOf(i));
      } else {
        kRule(inventory.fabric.spec().qos(), *port, i, sheet);
      }
    }
  }
}

void Pfc(const v1::Qos& qos, const PortView& port, int index, Sheet& sheet) {
  const v1::WireFacts& wire = port.facts->wires(index);
  const Part part = port.PartOf(index);
  if (!qos.lossless()) return sheet.NotApplicable(part);
  if (!wire.qos().has_pfc_priorities())
    return sheet.Missing(part, wire.unknowns(), {"qos", "pfc_priorities"});
  if (Has(wire.qos().pfc_priorities(), qos.priority())) return sheet.Pass(part);
  std::vector<int> flags;
  flags.reserve(kPriorities);
  for (uint32_t i = 0; i < kPriorities; ++i)
    flags.push_back(i == qos.priority() || Has(wire.qos().pfc_priorities(), i) ? 1 : 0);
  sheet.Fail({{part},
              absl::StrCat("PFC is off on priority ", qos.priority()),
              absl::StrCat("Run `",
                           IsMlx5(port) ? absl::StrCat("mlnx_qos -i ", wire.netdev(), " --pfc ",
                                                       absl::StrJoin(flags, ","))
                                        : absl::StrCat("dcb pfc set dev ", wire.netdev(),
                                                       " prio-pfc ", qos.priority(), ":on"),
                           "`, and make it permanent. If the fabric is lossy by design, set "
                           "`qos.lossless: false`.")});
}

void Dscp(const v1::Qos& qos, const PortView& port, int index, Sheet& sheet) {
  const v1::WireFacts& wire = port.facts->wires(index);
  const Part part = port.PartOf(index);
  if (!wire.qos().has_trusts_dscp())
    return sheet.Missing(part, wire.unknowns(), {"qos", "trusts_dscp"});
  const std::string map =
      IsMlx5(port) ? absl::StrCat("mlnx_qos -i ", wire.netdev(), " --trust dscp --dscp2prio set,",
                                  qos.dscp(), ",", qos.priority())
                   : absl::StrCat("dcb app replace dev ", wire.netdev(), " dscp-prio ", qos.dscp(),
                                  ":", qos.priority());
  const std::string action =
      absl::StrCat("Run `", map, "`, and make it permanent; or correct `qos` in the fabric file.");
  if (!wire.qos().trusts_dscp()) {
    // A VLAN tag can carry the priority instead.
    const bool tagged = !port.facts->gids().empty() && port.facts->gids(0).vlan();
    return tagged ? sheet.Pass(part)
                  : sheet.Fail({{part},
                                "the NIC does not trust DSCP, and has no VLAN to carry a priority",
                                action});
  }
  if (sheet.NoteIfUnread(part, wire.unknowns(), {"priority_of_dscp"})) return;
  const auto entry = wire.qos().priority_of_dscp().find(qos.dscp());
  if (entry == wire.qos().priority_of_dscp().end() && !IsMlx5(port))
    return sheet.Fail(
        {{part}, absl::StrCat("DSCP ", qos.dscp(), " is mapped to no priority"), action});
  // mlx5 maps a code point without an entry by its top three bits.
  const uint32_t priority =
      entry == wire.qos().priority_of_dscp().end() ? qos.dscp() / 8 : entry->second;
  if (priority == qos.priority()) return sheet.Pass(part);
  sheet.Fail({{part},
              absl::StrCat("DSCP ", qos.dscp(), " is mapped to priority ", priority, ", not ",
                           qos.priority()),
              action});
}

void Ecn(const v1::Qos& qos, const PortView& port, int index, Sheet& sheet) {
  const v1::WireFacts& wire = port.facts->wires(index);
  const Part part = port.PartOf(index);
  const bool deaf =
      wire.qos().has_ecn_priorities() && !Has(wire.qos().ecn_priorities(), qos.priority());
  const bool heedless =
      wire.qos().has_dcqcn_priorities() && !Has(wire.qos().dcqcn_priorities(), qos.priority());
  if (deaf || heedless) {
    return sheet.Fail({{part},
                       absl::StrCat(deaf && heedless ? "ECN and DCQCN are"
                                    : deaf           ? "ECN is"
                                                     : "DCQCN is",
                                    " off on priority ", qos.priority()),
                       IsMlx5(port) ? absl::StrCat("Run `echo 1 | tee /sys/class/net/",
                                                   wire.netdev(), "/ecn/roce_[nr]p/enable/",
                                                   qos.priority(), "`, and make it permanent.")
                                    : "Turn congestion control on with the NIC vendor's tool."});
  }
  if (wire.qos().has_ecn_priorities() && wire.qos().has_dcqcn_priorities()) return sheet.Pass(part);
  sheet.Missing(part, wire.unknowns(), {"qos", "ecn_priorities", "dcqcn_priorities"});
}

// The port's other traffic is not known, so it is the probes' bytes that are looked for.
void JudgePriority(const v1::Qos& qos, const PortView& port, Sheet& sheet) {
  const double sent = port.figures->sent_bytes;
  if (port.is_infiniband() || sent < kFewestBytes) return sheet.NotApplicable(port.part());
  if (port.after == nullptr) return sheet.NotReread(port.part());
  if (port.rises.was_reset()) return sheet.WasReset(port.part());
  // The other members of a bond would pass for all of it.
  for (const v1::PortFacts* facts : {port.facts, port.after}) {
    for (const v1::WireFacts& wire : facts->wires()) {
      if (sheet.NoteIfUnread(port.part(), wire.unknowns(), {"counters"})) return;
    }
  }
  std::vector<std::optional<double>> rises;
  rises.reserve(kPriorities);
  for (uint32_t i = 0; i < kPriorities; ++i)
    rises.push_back(port.rises.Of(absl::StrCat("sent_bytes_priority_", i)));
  const auto busiest = std::ranges::max_element(rises);
  if (!busiest->has_value()) {
    if (port.facts->wires().empty()) return sheet.NoteIfNoWires(port);
    if (!port.is_roce_hardware()) return sheet.NotApplicable(port.part());
    return sheet.Unknown(port.part(), "the driver counts no bytes by priority");
  }
  if (rises[qos.priority()] >= sent / 2) return sheet.Pass(port.part());
  if (*busiest < sent / 2)
    return sheet.Unknown(port.part(), "the probes' bytes were counted on no priority");
  sheet.Fail(
      {{port.part()},
       absl::StrCat("it sends on the wrong priority: ", busiest - rises.begin(), ", not ",
                    qos.priority()),
       "Check the NIC's DSCP trust and map, and that no forced traffic class overrides the "
       "sender's.",
       {absl::StrCat("the probes sent about ", FormatSize(sent), ", and priority ", qos.priority(),
                     " counted ", FormatSize(rises[qos.priority()].value_or(0)))}});
}

void Priority(const Inventory& inventory, Sheet& sheet) {
  for (const PortView* port : inventory.ports)
    JudgePriority(inventory.fabric.spec().qos(), *port, sheet);
}

}  // namespace

std::vector<Check> QosChecks() {
  return {
      {"qos.priority", "wrong_priority", Check::kSetting, Priority, {"packet_loss", "discards"}},
      {"qos.dscp",
       "dscp",
       Check::kSetting,
       ForEachWire<Dscp>,
       {"packet_loss", "discards", "wrong_priority"}},
      {"qos.pfc", "pfc_off", Check::kSetting, ForEachWire<Pfc>, {"packet_loss", "discards"}},
      {"qos.ecn", "ecn_off", Check::kSetting, ForEachWire<Ecn>}};
}

}  // namespace railcheck
