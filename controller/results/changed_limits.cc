#include "controller/results/changed_limits.h"

#include <google/protobuf/util/message_differencer.h>

#include "controller/stages/profiles.h"
#include "controller/topology/part_names.h"

namespace railcheck {

bool IsAcceptedByChange(const Fabric& fabric, const v1::FabricSpec& then, const Finding& fault,
                        const std::function<bool()>& fails_check) {
  using google::protobuf::util::MessageDifferencer;
  const v1::FabricSpec& now = fabric.spec();
  const bool expects_the_same = MessageDifferencer::Equivalent(then.expect(), now.expect()) &&
                                MessageDifferencer::Equivalent(then.qos(), now.qos());
  if (!fault.checks.empty() && !expects_the_same && fails_check()) return true;
  if (fault.checks.empty() && !MeanTheSame(then.limits(), now.limits())) return true;
  if (fault.kind == "packet_loss" || fault.kind == "incast_lossy")
    return then.qos().lossless() && !now.qos().lossless();
  if (fault.kind == "frontend_slow") return now.frontend().link_bps() < then.frontend().link_bps();
  if (fault.kind != "low_bandwidth" && fault.kind != "link_speed" && fault.stage == kNone)
    return false;

  const Cables cables = CablesOf(fabric, fault.suspects);
  for (const v1::HostSpec& host : then.hosts()) {
    const HostId id = fabric.FindHost(host.name());
    for (const v1::PortSpec& port : host.ports()) {
      const PortId today = id == kNone ? kNone : fabric.FindPort(id, port.rail());
      if (cables.ports.contains(today) && (fabric.port(today).rate_bps < port.rate_bps() ||
                                           fabric.port(today).link_bps != port.link_bps()))
        return true;
    }
  }
  return !cables.uplinks.empty() && now.uplink_bps() < then.uplink_bps();
}

}  // namespace railcheck
