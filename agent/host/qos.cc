#include "agent/host/qos.h"

#include <linux/dcbnl.h>
#include <linux/rtnetlink.h>

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/strings/substitute.h"
#include "agent/host/nic_drivers.h"
#include "agent/host/unknowns.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

constexpr int kPriorities = 8;
constexpr int kDscps = 64;

absl::StatusOr<std::string> AskDcb(Kernel& kernel, const std::string& netdev) {
  NetlinkMessage request(NETLINK_ROUTE, RTM_GETDCB, BytesOf(dcbmsg{.cmd = DCB_CMD_IEEE_GET}));
  const absl::StatusOr<NetlinkReplies> replies =
      kernel.Ask(request.PutText(DCB_ATTR_IFNAME, netdev));
  if (!replies.ok()) return Cannot("read the DCB settings", replies.status());
  return replies->empty() ? "" : replies->front();
}

void AddDscpMap(const Attributes& table, v1::QosFacts& qos) {
  for (const absl::string_view bytes : table.All(DCB_ATTR_IEEE_APP)) {
    const std::optional<dcb_app> app = ValueIn<dcb_app>(bytes);
    if (!app || app->selector != IEEE_8021QAZ_APP_SEL_DSCP || app->protocol >= kDscps ||
        app->priority >= kPriorities) {
      continue;
    }
    // Of several entries for one DSCP, drivers take the highest priority.
    uint32_t& priority = (*qos.mutable_priority_of_dscp())[app->protocol];
    priority = std::max<uint32_t>(priority, app->priority);
  }
}

// `folder` has a file for each priority.
absl::StatusOr<uint32_t> EnabledPriorities(const Sysfs& sysfs, const std::string& folder) {
  uint32_t mask = 0;
  for (int priority = 0; priority < kPriorities; ++priority) {
    ASSIGN_OR_RETURN(const uint64_t enabled,
                     sysfs.ReadUnsigned(absl::StrCat(folder, "/", priority)));
    if (enabled != 0) mask |= 1U << priority;
  }
  return mask;
}

// `file` is one switch for all priorities.
absl::StatusOr<uint32_t> AllPrioritiesOrNone(const Sysfs& sysfs, const std::string& file) {
  ASSIGN_OR_RETURN(const std::string text, sysfs.ReadText(file));
  uint32_t enabled = 0;
  if (!absl::SimpleHexAtoi(text, &enabled)) return Unexpected(file, text);
  return enabled != 0 ? (1U << kPriorities) - 1 : 0U;
}

}  // namespace

void AddPriorities(const Sysfs& sysfs, Kernel& kernel, v1::WireFacts& wire) {
  Unknowns& unknowns = *wire.mutable_unknowns();
  const absl::StatusOr<std::string> dcb = AskDcb(kernel, wire.netdev());
  const std::string reply = dcb.value_or("");
  const Attributes ieee = Attributes(reply, sizeof(dcbmsg)).Nested(DCB_ATTR_IEEE);
  const NicDriver& driver = NicDriverOfNetdev(sysfs, wire.netdev());
  const bool lacks_dcb = absl::IsUnimplemented(dcb.status()) &&
                         (driver.may_lack_dcb || IsGuestFunction(sysfs, wire.netdev()));
  const auto add_unknown = [&](const char* fact, const char* reason_if_answered) {
    if (lacks_dcb)
      return AddBeyondHardware(unknowns, fact, "the driver is not shown the port's QoS");
    if (dcb.ok() && driver.is_known() && !driver.trusts_dscp_only_with_map)
      return AddBeyondHardware(unknowns, fact, reason_if_answered);
    AddUnknown(unknowns, fact, dcb.ok() ? absl::NotFoundError(reason_if_answered) : dcb.status());
  };

  v1::QosFacts qos;
  if (const auto pfc = ieee.Value<ieee_pfc>(DCB_ATTR_IEEE_PFC)) {
    qos.set_pfc_priorities(pfc->pfc_en);
  } else {
    add_unknown("pfc_priorities", "the driver does not report PFC");
  }

  AddDscpMap(ieee.Nested(DCB_ATTR_IEEE_APP_TABLE), qos);
  const std::string folder = sysfs.NetdevFolder(wire.netdev());
  const std::optional<std::string> ofed_trust = sysfs.ReadLine(folder + "/qos/trust");
  const bool mapped = !qos.priority_of_dscp().empty();
  constexpr char kInFirmware[] = "the kernel has no DSCP map, and the NIC's firmware may have one";
  if (ofed_trust == "dscp" || ofed_trust == "pcp") {
    qos.set_trusts_dscp(ofed_trust == "dscp");
  } else if (mapped || (dcb.ok() && driver.trusts_dscp_only_with_map)) {
    qos.set_trusts_dscp(mapped);
  } else {
    add_unknown("trusts_dscp", kInFirmware);
  }
  if (!mapped && (!qos.has_trusts_dscp() || qos.trusts_dscp())) {
    add_unknown("priority_of_dscp", kInFirmware);
  }
  if (qos.ByteSizeLong() > 0) wire.mutable_qos()->MergeFrom(qos);
}

bool FirmwareRunsLldp(Kernel& kernel, const std::string& netdev) {
  const std::string reply = AskDcb(kernel, netdev).value_or("");
  const uint8_t mode = Attributes(reply, sizeof(dcbmsg)).Value<uint8_t>(DCB_ATTR_DCBX).value_or(0);
  return mode != 0 && (mode & DCB_CAP_DCBX_HOST) == 0;
}

// The upstream mlx5 driver's cc_params in debugfs tune congestion control, but do not say whether
// it is on.
void AddCongestionControl(const Sysfs& sysfs, const v1::PortFacts& port, v1::WireFacts& wire) {
  const char* const own = NicDriverOfDevice(sysfs, port).ecn_file;
  const std::string file =
      own == nullptr
          ? ""
          : absl::StrCat(sysfs.root(), "/", absl::Substitute(own, port.device(), port.port()));
  const std::string folder = sysfs.NetdevFolder(wire.netdev()) + "/ecn";
  const bool by_priority = sysfs.Exists(folder);
  const auto read = [&](const char* fact, const char* role) -> std::optional<uint32_t> {
    if (!by_priority && (own == nullptr || !sysfs.Exists(file))) {
      AddBeyondHardware(*wire.mutable_unknowns(), fact,
                        "the driver does not show whether congestion control is on");
      return std::nullopt;
    }
    const absl::StatusOr<uint32_t> mask =
        by_priority ? EnabledPriorities(sysfs, folder + role) : AllPrioritiesOrNone(sysfs, file);
    if (mask.ok()) return *mask;
    AddUnknown(*wire.mutable_unknowns(), fact, mask.status(), kFilePrivilege);
    return std::nullopt;
  };
  if (const auto mask = read("ecn_priorities", "/roce_np/enable"))
    wire.mutable_qos()->set_ecn_priorities(*mask);
  if (const auto mask = read("dcqcn_priorities", "/roce_rp/enable"))
    wire.mutable_qos()->set_dcqcn_priorities(*mask);
}

void AddForcedTrafficClass(const Sysfs& sysfs, v1::PortFacts& port) {
  const std::string file =
      absl::StrCat(sysfs.DeviceFolder(port.device()), "/tc/", port.port(), "/traffic_class");
  if (!sysfs.Exists(file)) return;
  const absl::StatusOr<std::string> text = sysfs.ReadAll(file);
  if (!text.ok())
    return AddUnknown(*port.mutable_unknowns(), "forced_traffic_class", text.status(),
                      kFilePrivilege);
  // Rules for single addresses may follow.
  absl::string_view line = absl::string_view(*text).substr(0, text->find('\n'));
  uint32_t forced = 0;
  if (absl::ConsumePrefix(&line, "Global tclass=") && absl::SimpleAtoi(line, &forced))
    port.set_forced_traffic_class(forced);
}

}  // namespace railcheck::agent
