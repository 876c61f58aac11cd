#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/units.h"
#include "controller/checks/check.h"
#include "controller/model/nic_traits.h"
#include "controller/model/skipped_checks.h"

namespace railcheck {
namespace {

constexpr uint32_t kPriorities = 8;
constexpr double kFewestBytes = 1 << 20;  // Less is lost among other traffic.

bool Has(uint32_t mask, uint32_t priority) { return (mask >> priority & 1) != 0; }

using WireRule = void (*)(const Inventory&, const PortView&, int wire, Sheet&);

template <WireRule kRule>
void ForEachWire(const Inventory& inventory, Sheet& sheet) {
  for (const PortView* port : inventory.ports) {
    if (!port->is_infiniband()) sheet.NoteIfNoWires(*port);
    for (int i = 0; i < port->facts->wires_size(); ++i) {
      if (port->is_infiniband()) {
        sheet.NotApplicable(port->PartOf(i));
      } else {
        kRule(inventory, *port, i, sheet);
      }
    }
  }
}

std::optional<uint32_t> PriorityOfDscp(const PortView& port, const v1::QosFacts& facts,
                                       uint32_t dscp) {
  if (facts.priority_of_dscp().contains(dscp)) return facts.priority_of_dscp().at(dscp);
  if (TraitsOf(*port.facts).has_default_dscp_map()) return dscp / 8;
  return std::nullopt;
}

std::string DscpMapCommand(const v1::Qos& qos, const PortView& port, const std::string& netdev) {
  if (!TraitsOf(*port.facts).has_mlnx_qos())
    return absl::StrCat("dcb app replace dev ", netdev, " dscp-prio ", qos.dscp(), ":",
                        qos.priority());
  // It refuses the two options together.
  return absl::StrCat("mlnx_qos -i ", netdev, " --trust dscp && mlnx_qos -i ", netdev,
                      " --dscp2prio set,", qos.dscp(), ",", qos.priority());
}

// Another code point is only a warning while the NIC gives it the right priority.
Observation ForcedClassDefect(const v1::Qos& qos, const PortView& port, int index) {
  constexpr uint32_t kEcnCapable = 2;
  const v1::PortFacts& facts = *port.facts;
  const uint32_t dscp = facts.forced_traffic_class() / 4;
  const v1::QosFacts& own = facts.wires(index).qos();
  return {.parts = {port.PartOf(index)},
          .problem = absl::StrCat("the driver forces DSCP ", dscp, " on every queue pair, not ",
                                  qos.dscp()),
          .action = absl::StrCat(
              "Run `echo ", 4 * qos.dscp() + kEcnCapable, " > /sys/class/infiniband/",
              facts.device(), "/tc/", facts.port(),
              "/traffic_class`, and make it permanent; or correct `qos` in the fabric file."),
          .fails = !own.trusts_dscp() || PriorityOfDscp(port, own, dscp) != qos.priority()};
}

void Dscp(const Inventory& inventory, const PortView& port, int index, Sheet& sheet) {
  const v1::Qos& qos = inventory.fabric.spec().qos();
  const v1::WireFacts& wire = port.facts->wires(index);
  const Part part = port.PartOf(index);
  if (port.facts->has_forced_traffic_class() &&
      port.facts->forced_traffic_class() / 4 != qos.dscp())
    return sheet.Fail(ForcedClassDefect(qos, port, index));
  if (!wire.qos().has_trusts_dscp())
    return sheet.Missing(part, wire.unknowns(), {"qos", "trusts_dscp"});
  // ice refuses a DSCP map while the firmware's LLDP agent is on.
  const v1::Unknown* silence = FindUnknown(wire.unknowns(), {"neighbour"});
  const std::string first =
      port.facts->traits().family() == "irdma" && silence != nullptr && silence->by_design()
          ? absl::StrCat("`ethtool --set-priv-flags ", wire.netdev(), " fw-lldp-agent off`, then ")
          : std::string();
  const std::string action =
      absl::StrCat("Run ", first, "`", DscpMapCommand(qos, port, wire.netdev()),
                   "`, and make it permanent; or correct `qos` in the fabric file.");
  if (!wire.qos().trusts_dscp()) {
    // A VLAN tag can carry the priority instead.
    if (port.facts->gids().empty() || !port.facts->gids(0).vlan())
      return sheet.Fail(
          {{part}, "the NIC does not trust DSCP, and has no VLAN to carry a priority", action});
    if (TraitsOf(*port.facts).ignores_service_level())
      return sheet.Unknown(part,
                           "without a DSCP map this NIC takes its priority from the VLAN's egress "
                           "map, which is not read");
  } else {
    if (sheet.NoteIfUnread(part, wire.unknowns(), {"priority_of_dscp"})) return;
    const std::optional<uint32_t> priority = PriorityOfDscp(port, wire.qos(), qos.dscp());
    if (!priority)
      return sheet.Fail(
          {{part}, absl::StrCat("DSCP ", qos.dscp(), " is mapped to no priority"), action});
    if (*priority != qos.priority())
      return sheet.Fail({{part},
                         absl::StrCat("DSCP ", qos.dscp(), " is mapped to priority ", *priority,
                                      ", not ", qos.priority()),
                         action});
  }
  if (!sheet.NoteIfUnread(part, port.facts->unknowns(), {"forced_traffic_class"})) sheet.Pass(part);
}

bool CanBeCongested(const Inventory& inventory, PortId port) {
  int senders = 0;
  for (const PortView* other : inventory.ports) {
    if (inventory.fabric.CanReach(other->id, port) && ++senders == 2) return true;
  }
  return false;
}

bool CountsCnps(const PortView& port) {
  return std::ranges::any_of(port.facts->counters(), [](const v1::Counter& counter) {
    return counter.name().starts_with("cnp_");
  });
}

CnpBehaviour BehaviourOf(const Inventory& inventory, const PortView& port) {
  return inventory.cnps.contains(port.id) ? inventory.cnps.at(port.id) : CnpBehaviour();
}

// Where the setting cannot be seen, for the reason `hidden`.
void JudgeCnps(const Inventory& inventory, const PortView& port, const std::string& hidden,
               Sheet& sheet) {
  const CnpBehaviour seen = BehaviourOf(inventory, port);
  const bool deaf = seen.sends == CnpBehaviour::kFails;
  const bool heedless = seen.handles == CnpBehaviour::kFails;
  if (deaf || heedless) {
    return sheet.Fail(
        {{port.part()},
         absl::StrCat("congestion control is off: under incast it ",
                      deaf && heedless ? "neither sends nor handles CNPs"
                      : deaf           ? "sends no CNP"
                                       : "handles no CNP"),
         absl::StrCat(TraitsOf(*port.facts).how_to_enable_ecn(),
                      " If it is on, check that the switch port marks ECN and passes CNPs."),
         {seen.ignores_marks ? "it counted packets that the switch had marked"
                             : "the other ports of those incasts take their part in others"}});
  }
  if (seen.sends == CnpBehaviour::kWorks && seen.handles == CnpBehaviour::kWorks)
    return sheet.SettledByBehaviour(
        port.part(), hidden + ", but under incast the port sent CNPs and handled them");
  if (!CanBeCongested(inventory, port.id))
    return sheet.CannotShow(port.part(), hidden + ", and an incast needs two ports that reach it");
  if (!CountsCnps(port)) return sheet.Unknown(port.part(), hidden + ", and counts no CNPs");
  // That fault fails the run. If it is waived, the port is accepted without the workloads.
  if (seen.left_out)
    return sheet.CannotShow(port.part(),
                            hidden + ", and another fault kept the port out of the incasts");
  sheet.Unknown(port.part(),
                hidden + ", and no incast has shown that the port sends CNPs and handles them");
}

void Ecn(const Inventory& inventory, const PortView& port, int index, Sheet& sheet) {
  const v1::Qos& qos = inventory.fabric.spec().qos();
  const v1::WireFacts& wire = port.facts->wires(index);
  const Part part = port.PartOf(index);
  const bool deaf =
      wire.qos().has_ecn_priorities() && !Has(wire.qos().ecn_priorities(), qos.priority());
  const bool heedless =
      wire.qos().has_dcqcn_priorities() && !Has(wire.qos().dcqcn_priorities(), qos.priority());
  if (deaf || heedless) {
    const v1::NicTraits traits = TraitsOf(*port.facts);
    return sheet.Fail(
        {{part},
         absl::StrCat(deaf && heedless ? "ECN and DCQCN are"
                      : deaf           ? "ECN is"
                                       : "DCQCN is",
                      " off on priority ", qos.priority()),
         traits.has_mlnx_qos()
             ? absl::StrCat("Run `echo 1 | tee /sys/class/net/", wire.netdev(),
                            "/ecn/roce_[nr]p/enable/", qos.priority(), "`, and make it permanent.")
             : traits.how_to_enable_ecn()});
  }
  if (wire.qos().has_ecn_priorities() && wire.qos().has_dcqcn_priorities()) return sheet.Pass(part);
  const v1::Unknown* unknown =
      FindUnknown(wire.unknowns(), {"qos", "ecn_priorities", "dcqcn_priorities"});
  if (unknown == nullptr) return sheet.NotApplicable(part);
  if (!unknown->by_design()) return sheet.Unread(part, *unknown);
  // The members of a bond share one count of CNPs.
  if (index == 0) JudgeCnps(inventory, port, unknown->reason(), sheet);
}

// Where only frames are counted, the probes' are full ones.
std::optional<double> BytesOnPriority(const PortView& port, uint32_t priority) {
  if (const auto bytes = port.rises.Of(absl::StrCat("sent_bytes_priority_", priority)))
    return bytes;
  const std::optional<double> frames =
      port.rises.Of(absl::StrCat("sent_frames_priority_", priority));
  return frames ? std::optional(*frames * port.facts->active_mtu()) : std::nullopt;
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
  for (uint32_t i = 0; i < kPriorities; ++i) rises.push_back(BytesOnPriority(port, i));
  const auto busiest = std::ranges::max_element(rises);
  if (!busiest->has_value()) {
    if (port.facts->wires().empty()) return sheet.NoteIfNoWires(port);
    if (!port.is_roce_hardware()) return sheet.NotApplicable(port.part());
    if (sheet.NoteIfUnread(port.part(), port.facts->unknowns(), {"counters.sent_bytes_priority_0"}))
      return;
    return sheet.Unknown(port.part(), "the driver counts no bytes by priority");
  }
  if (rises[qos.priority()] >= sent / 2) return sheet.Pass(port.part());
  if (*busiest == 0 && TraitsOf(*port.facts).priority_bytes_may_stay_zero())
    return sheet.CannotShow(port.part(), "the NIC's counts of bytes by priority stay at 0");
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

bool FailsPriority(const v1::FabricSpec& spec, const PortView& port) {
  if (IsSkipped(spec, "qos.priority")) return false;
  Sheet sheet([](const Part&) { return true; });
  JudgePriority(spec.qos(), port, sheet);
  return !sheet.defects().empty();
}

void JudgeHiddenPfc(const Inventory& inventory, const PortView& port, int index, Sheet& sheet) {
  const v1::FabricSpec& spec = inventory.fabric.spec();
  const CnpBehaviour::Shown lossless = BehaviourOf(inventory, port).is_lossless;
  // The members of a bond are tested together, and a wrong priority is the more exact finding.
  if (lossless == CnpBehaviour::kFails && index == 0 && !FailsPriority(spec, port)) {
    return sheet.Fail(
        {{port.part()},
         "it loses packets under incast: PFC is off, or it sends on a lossy priority",
         absl::StrCat("Where the port's QoS is set (the hypervisor, the DPU or the vendor's tool), "
                      "turn PFC on for priority ",
                      spec.qos().priority(), " and map DSCP ", spec.qos().dscp(),
                      " to it. If that is so, check PFC on its switch port."),
         {"the other ports of those incasts lose none without it"}});
  }
  if (lossless == CnpBehaviour::kInDoubt) return sheet.Unknown(port.PartOf(index), kPfcInDoubt);
  const Unknowns& unknowns = port.facts->wires(index).unknowns();
  const v1::Unknown* unknown = FindUnknown(unknowns, {"qos", "pfc_priorities"});
  if (lossless == CnpBehaviour::kWorks && unknown != nullptr && unknown->by_design())
    return sheet.SettledByBehaviour(port.PartOf(index), unknown->reason());
  sheet.Missing(port.PartOf(index), unknowns, {"qos", "pfc_priorities"});
}

void Pfc(const Inventory& inventory, const PortView& port, int index, Sheet& sheet) {
  const v1::Qos& qos = inventory.fabric.spec().qos();
  const v1::WireFacts& wire = port.facts->wires(index);
  const Part part = port.PartOf(index);
  if (!qos.lossless()) return sheet.NotApplicable(part);
  if (!wire.qos().has_pfc_priorities()) return JudgeHiddenPfc(inventory, port, index, sheet);
  if (Has(wire.qos().pfc_priorities(), qos.priority())) return sheet.Pass(part);
  std::vector<int> flags;
  flags.reserve(kPriorities);
  for (uint32_t i = 0; i < kPriorities; ++i)
    flags.push_back(i == qos.priority() || Has(wire.qos().pfc_priorities(), i) ? 1 : 0);
  sheet.Fail({{part},
              absl::StrCat("PFC is off on priority ", qos.priority()),
              absl::StrCat("Run `",
                           TraitsOf(*port.facts).has_mlnx_qos()
                               ? absl::StrCat("mlnx_qos -i ", wire.netdev(), " --pfc ",
                                              absl::StrJoin(flags, ","))
                               : absl::StrCat("dcb pfc set dev ", wire.netdev(), " prio-pfc ",
                                              qos.priority(), ":on"),
                           "`, and make it permanent. If the fabric is lossy by design, set "
                           "`qos.lossless: false`.")});
}

}  // namespace

std::vector<Check> QosChecks() {
  return {
      {"qos.priority",
       "the priority on which traffic travels",
       "wrong_priority",
       Check::kSetting,
       Priority,
       {"packet_loss", "discards"}},
      {"qos.dscp",
       "the NICs' DSCP mapping",
       "dscp",
       Check::kSetting,
       ForEachWire<Dscp>,
       {"packet_loss", "discards", "wrong_priority"}},
      {"qos.pfc",
       "whether PFC is on at the NICs",
       "pfc_off",
       Check::kSetting,
       ForEachWire<Pfc>,
       {"packet_loss", "discards"}},
      {"qos.ecn", "whether ECN is on at the NICs", "ecn_off", Check::kSetting, ForEachWire<Ecn>}};
}

}  // namespace railcheck
