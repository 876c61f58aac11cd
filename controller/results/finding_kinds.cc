#include "controller/results/finding_kinds.h"

namespace railcheck {

// NOLINTNEXTLINE(readability-function-size): it is one table.
const std::vector<FindingGroup>& FindingGroups() {
  static const std::vector<FindingGroup> groups = {
      {"Probes",
       {
           {"low_bandwidth",
            "The part is slower than the limit with nothing else on its path. \"A path of\" two "
            "ports is a pair that is slow only together: look for a policer or a filter.",
            Aspect::kRate, true},
           {"high_latency",
            "Its median latency is above the limit. From the watch it is a warning.",
            Aspect::kDelay, true},
           {"packet_loss", "Sequence errors or timeouts repeat, or [add up](method.md#rare-loss).",
            Aspect::kRate, true},
           {"path_mtu",
            "Small messages pass and full-size packets do not, or a switch port's MTU is too "
            "small.",
            Aspect::kRate},
           {"unreachable", "Nothing passes, or routing never uses the uplink."},
           {"neighbour_unresolved", "ARP or neighbour discovery gets no answer."},
           {"corruption",
            "Wrong bytes arrived, even once. Suspect either end's NIC, PCIe link or memory.",
            Aspect::kRate},
           {"completion_error", "The NIC failed a request."},
           {"failed_sweep", "`railcheck probe` got an error at one message size."},
           {"gpu_path", "The port is bad from GPU memory, and good from host memory.",
            Aspect::kGpuRate, true},
           {"gpudirect_unavailable", "The port cannot use GPU memory.", Aspect::kGpuRate},
           {"missing_device", "The host lacks a rail's device."},
       }},
      {"Warnings",
       {
           {"transient",
            "The part was bad once, and good when retested. In `handover` it fails, unless it was "
            "only slow or late.",
            Aspect::kReach, true},
           {"latency_outlier",
            "The port is within the limit, and at 2.5 times the latency of similar ports.",
            Aspect::kDelay, true},
           {"regression",
            "A sweep found the port worse than the baseline in at least two figures, and within "
            "the limits."},
           {"disturbed",
            "The result was bad, but a job could have caused it. The parts stay untested."},
           {"slow_neighbour",
            "Resolving the next hop took longer than `first_contact`, as under ARP suppression. No "
            "retest can confirm it."},
           {"one_way_neighbour",
            "One end could not resolve its next hop, and the other could. It fails `handover`."},
           {"memlock",
            "The limit on locked memory kept the host from being tested, so the run is "
            "incomplete."},
           {"bad_gid_index", "The same, for the forced `gid_index`."},
           {"management_port", "The same, since the rail carries the default route."},
           {"setup_error",
            "The same, for another [error](../troubleshooting.md#an-agent-cannot-probe)."},
           {"agent_absent", "The host had no agent, so the run is incomplete."},
           {"agent_lost", "Its agent went away."},
           {"agent_unresponsive", "Its agent stopped answering."},
       }},
      {"Checks of hosts and switches",
       {
           {"link_down", "The port or uplink is not active."},
           {"link_speed", "Its speed is over 1% from the planned one.", Aspect::kReach, false,
            "link.speed"},
           {"low_mtu", "The path MTU is below `probe.mtu`."},
           {"netdev_mtu",
            "The netdev's MTU is not the expected one. It only warns against the majority."},
           {"no_gid", "The port has no routable RoCEv2 GID."},
           {"link_flap",
            "The link dropped during the run. It warns if its earlier drops exceed the median "
            "port's by more than five."},
           {"bond", "A member is down, or the cabling plans more."},
           {"virtual_function", "Warning: the rail is a VF, and on like hosts is not."},
           {"firmware",
            "It is not the expected one, or not that of most NICs with its board id. It warns if "
            "there is no majority."},
           {"board_id",
            "It is not the expected one. It only warns against the majority, as the next four do."},
           {"driver_version", "The same."},
           {"kernel", "The same."},
           {"rdma_core", "The same."},
           {"switch_version", "The same, within a tier."},
           {"pcie_link",
            "A PCIe link between the NIC and the CPU is too slow for the port's rate, or the NIC's "
            "link is below `expect`. One that trained low and still suffices is a warning."},
           {"pcie_shared",
            "Ports overfill [a shared link](method.md#shared-pcie-links) that `expect.shared_pcie` "
            "does not list."},
           {"pcie_acs",
            "ACS between the NIC and its GPU is [wrong for the layout](method.md#checks)."},
           {"pcie_errors",
            "An uncorrectable error came during the run. An earlier one, or over 10 corrected "
            "ones, is a warning."},
           {"gpu_affinity",
            "The NIC is further from a GPU than on like hosts. It warns if it shares a PCIe switch "
            "with no GPU, and like hosts are no better."},
           {"missing_gpu", "The host has fewer GPUs than expected, or than like hosts."},
           {"gpu_pcie_link",
            "A GPU's link is narrower than both ends can do. It warns if probes reach 90% anyway, "
            "or if a slower link made them fall short."},
           {"gpu_pcie_errors", "As `pcie_errors`, for a GPU's own links."},
           {"no_gpudirect", "There are GPUs, and neither dma-buf nor peer memory."},
           {"pfc_off", "PFC is off on `qos.priority`."},
           {"dscp",
            "`qos.dscp` is mapped to another priority, is not trusted, or is replaced by OFED."},
           {"ecn_off",
            "ECN or DCQCN is off on that priority, or the port counts no CNP under incast."},
           {"wrong_priority", "Most of the probes' bytes were counted on another priority."},
           {"link_errors",
            "FEC left errors, or CRC or FCS errors rose. A few that do not repeat, or that a "
            "cut-through switch may have passed on, are a warning."},
           {"high_ber", "The bit error rate before FEC is over `expect.raw_ber`."},
           {"icrc_errors", "The count of bad RDMA checksums rose."},
           {"pause_storm", "The NIC's pause watchdog fired."},
           {"pfc_watchdog", "A switch's PFC watchdog fired."},
           {"discards", "Warning: the NIC dropped packets on a lossless fabric."},
           {"optic_power",
            "A lane is beyond the module's own alarm level (-20 dBm if it has none), or the module "
            "is not at work. Its warning level warns."},
           {"optic_temperature", "The same, for its temperature."},
           {"miswired", "LLDP or a trace shows another far end than the cabling file."},
           {"wrong_rail",
            "With no planned cable: the port's leaf has four times as many ports of another rail."},
           {"oversubscription",
            "A leaf's planned ratio is above the expected one. It warns if the ratio is above 1:1 "
            "and above that of most leaves."},
           {"low_memlock", "Warning: the agent's locked memory is limited."},
           {"socket_buffers", "Warning: `rmem_max` or `wmem_max` is below like hosts'."},
           {"shared_subnet",
            "Warning: rails share a subnet and lack a routing table each, or have neither "
            "`arp_ignore` nor `arp_filter`."},
           {"management_route",
            "Warning: the default route, or that to the controller, uses a rail."},
       }},
      {"Workloads",
       {
           {"slow_allreduce", "A ring is under `duplex_bandwidth`, and no cable explains it."},
           {"failed_allreduce", "A ring stalled, or a sum was wrong."},
           {"slow_all_to_all", "A port is under `all_to_all`, or the senders under `fairness`."},
           {"low_bisection", "A leaf is under `bisection`."},
           {"uneven_ecmp",
            "Warning: at least 128 unpinned flows got under 80% of what a fair hash gives."},
           {"incast_lossy", "An incast lost packets: PFC is off, or has too little headroom."},
           {"pfc_without_ecn", "Senders were paused, and no packet was marked.", Aspect::kReach,
            false, "qos.ecn"},
           {"pause_spreading", "A bystander was paused, and kept less than `victim`."},
           {"incast_goodput", "The target received less than `incast`."},
           {"incast_unfair", "Warning: its senders were under `fairness`."},
           {"intermittent",
            "In a soak, flows fell under 70% for a sample. It fails if they stopped, or in "
            "`handover`."},
           {"overheating", "In a soak, a module passed its warning level. It fails `handover`.",
            Aspect::kReach, false, "optics.temperature"},
           {"outage", "In a failover, service was lost for longer than `outage`."},
           {"tenant_leak", "A packet reached another tenant."},
           {"frontend_slow", "TCP is under `frontend_bandwidth`."},
           {"frontend_late", "Its round trip is over `frontend_latency`."},
           {"frontend_unreachable", "No connection came about."},
           {"frontend_down", "The netdev is missing or down, or has no address."},
           {"frontend_shares_nic", "It is on the same card as a rail."},
       }},
      {"GPUs and storage",
       {
           {"slow_copy", "Copies between a GPU and its host are under a limit."},
           {"gpu_throttled",
            "Heat, a power brake or the hardware slowed it. This is not read on AMD's."},
           {"gpu_memory",
            "It has uncorrected ECC errors, or a row whose remapping waits or has failed."},
           {"gpu_driver", "Warning: its version is not that of like hosts."},
           {"gpu_hung", "A test made no progress for `hang`."},
           {"gpu_failed", "It got an error."},
           {"gpu_corruption", "It got wrong bytes."},
           {"fabric_manager", "The GPUs have not registered with it."},
           {"nvlink_down", "A GPU has fewer links up than it should."},
           {"nvlink_errors",
            "Under load it had an uncorrected error or a recovery, or over 100 corrected ones in "
            "each of two tries."},
           {"slow_nvlink", "A link's speed is below the others', or copies are under a limit."},
           {"nccl_slow", "A host or group is under a limit."},
           {"nccl_hung", "It made no progress."},
           {"nccl_failed", "It got an error."},
           {"nccl_corruption", "It got wrong values."},
           {"nccl_below_contract",
            "No host stands out, and all hosts together were under `min_bus` in two tries."},
           {"nccl_sockets", "NCCL fell back to TCP."},
           {"nccl_no_gpudirect",
            "It copied through host memory. This only warns if no like host does better and the "
            "rate is good."},
           {"nccl_unused_rail", "A rail's byte counter did not rise."},
           {"nccl_version", "The library is not that of the other hosts."},
           {"slow_storage", "A host is under a limit."},
           {"storage_hung", "It made no progress."},
           {"storage_failed", "It got an error, such as for a missing folder."},
           {"storage_corruption", "It read wrong bytes."},
           {"storage_not_mounted",
            "The folder is on a local drive, and a like host has it elsewhere. On every host's "
            "root it is a warning."},
       }},
  };
  return groups;
}

FindingKind KindNamed(absl::string_view name) {
  for (const FindingGroup& group : FindingGroups()) {
    for (const FindingKind& kind : group.kinds) {
      if (name == kind.name) return kind;
    }
  }
  return {};
}

}  // namespace railcheck
