#include "controller/results/routing_notes.h"

#include "absl/strings/str_cat.h"
#include "common/host_list.h"

namespace railcheck {

namespace {

std::string AdaptiveLeaves(const v1::Routing& routing) {
  return CompressHostList({routing.adaptive_leaves().begin(), routing.adaptive_leaves().end()});
}

}  // namespace

void DescribeRouting(const v1::FabricSpec& spec, v1::Report& report) {
  const v1::Routing& routing = spec.routing();
  if (routing.balancing() != v1::Routing::BALANCING_UNTESTED)
    report.set_load_balancing(spec.adaptive_routing()              ? "adaptive"
                              : !routing.adaptive_leaves().empty() ? "mixed"
                              : routing.hashes_queue_pair()        ? "queue_pair"
                                                                   : "ecmp");
  if (routing.balancing() != v1::Routing::BALANCING_UNTESTED && spec.adaptive_routing()) {
    report.add_notes(
        "The switches route adaptively, so packets may arrive out of order, and gaps between "
        "leaves were not counted as loss.");
  } else if (routing.hashes_queue_pair() && !spec.adaptive_routing()) {
    report.add_notes(
        "The switches hash on the queue pair, so each one's path was traced by itself.");
  }
  if (!routing.adaptive_leaves().empty()) {
    report.add_notes(absl::StrCat("Flows keep to one link at some leaves, but not provably at ",
                                  AdaptiveLeaves(routing),
                                  ". Gaps in the flows of those were not counted as loss."));
  }
  if (routing.sprays_ece()) {
    report.add_notes(
        "The switches route adaptively only where queue pairs use ECE, as NCCL's do. So links were "
        "proved without it, and all-reduce, all-to-all and bisection ran with it.");
  }
  if (!routing.cables().empty()) {
    report.add_notes(
        "The cabling file has none of the addresses that answer traces, so uplinks and upper "
        "switches are named by those: "
        "uplink:LEAF/at-ADDRESS is the link on which ADDRESS answers.");
    if (!spec.switch_access().empty())
      report.add_notes(
          "Nothing tells which switch port such a link is, so the `switch` checks leave those "
          "uplinks out. Give `switch_access` for the switches at both ends.");
  }
}

void DescribeEce(const EceUse& use, v1::Report& report) {
  if (use.connections == 0) return;
  report.set_ece(use.agreed == 0 ? "none" : use.agreed < use.connections ? "some" : "all");
  if (use.agreed == 0) return;
  report.add_notes(
      use.agreed == use.connections
          ? "The probes agreed on ECE, as NCCL's queue pairs do."
          : "Some probes agreed on ECE, as NCCL's queue pairs do. The others had a NIC without it, "
            "or crossed switches that spray it or could not be tried with it.");
}

std::string WhyUnpinned(const v1::FabricSpec& spec) {
  const v1::Routing& routing = spec.routing();
  if (routing.balancing() == v1::Routing::BALANCING_UNPINNED) {
    return "flows that were traced to one link carried more than its rate, as under adaptive "
           "routing. Test with that turned off, or correct `uplink_speed`";
  }
  if (spec.adaptive_routing()) {
    return absl::StrCat("adaptive routing lets no flow keep to one link. Test with it turned off",
                        routing.balancing() == v1::Routing::BALANCING_UNTESTED
                            ? " and `load_balancing: ecmp`"
                            : "");
  }
  if (!routing.adaptive_leaves().empty()) {
    return absl::StrCat("flows were not shown to keep to one link at ", AdaptiveLeaves(routing),
                        ", as under adaptive routing. Test with that turned off there");
  }
  if (routing.unconfirmed()) {
    return "no leaf's ports could overfill an uplink, so nothing shows that flows follow their "
           "traces. Test with more hosts on each leaf, or say `load_balancing: ecmp` if that is so";
  }
  if (!spec.tenants().empty())
    return "the tenants' tunnels hide which link a flow takes. Test before the hosts are put in "
           "tenants";
  if (!routing.not_learned().empty()) {
    return absl::StrCat("the links could not be learned from traces: ", routing.not_learned(),
                        ". Give both ends of each its own address in the cabling file");
  }
  return "no trace showed which link a flow takes. Let the switches answer traces, on each link "
         "from its own address";
}

}  // namespace railcheck
