#include "controller/switches/platforms.h"

#include <algorithm>

namespace railcheck {

namespace {

using enum SwitchFact;
using enum ReadWith;

// A leaf that a platform lacks does no harm, so those of OpenConfig and its variants share a list.
std::vector<GnmiLeaf> OpenConfigLeaves() {
  return {
      {"interfaces/interface/state/oper-status", kState},
      {"interfaces/interface/state/mtu", kMtu},
      {"interfaces/interface/state/ifindex", kIndex},
      {"interfaces/interface/state/transceiver", kModuleName},
      {"interfaces/interface/ethernet/state/port-speed", kSpeedName},
      {"interfaces/interface/state/counters/in-unicast-pkts", kInUnicast},
      {"interfaces/interface/state/counters/out-unicast-pkts", kOutUnicast},
      {"interfaces/interface/state/counters/in-octets", kInOctets},
      {"interfaces/interface/state/counters/out-octets", kOutOctets},
      {"interfaces/interface/state/counters/out-discards", kOutDiscards},
      {"interfaces/interface/state/counters/carrier-transitions", kLinkChanges},
      {"interfaces/interface/state/counters/in-fcs-errors", kFcsErrors},
      {"interfaces/interface/ethernet/state/counters/in-fcs-errors", kFcsErrors},
      {"interfaces/interface/ethernet/state/counters/in-crc-errors", kFcsErrors},
      {"interfaces/interface/phy/fec/state/rs-fec-uncorrectable-blocks", kUncorrectedBlocks},
      {"interfaces/interface/ethernet/phy/state/rs-fec-uncorrectable-blocks", kUncorrectedBlocks},
      {"interfaces/interface/ethernet/phys/phy/ingress/fec/state/uncorrected-codewords",
       kUncorrectedBlocks},
      {"interfaces/interface/ethernet/pfc/priorities/priority/state/in-frames", kPauseReceived},
      {"interfaces/interface/ethernet/pfc/priorities/priority/state/out-frames", kPauseSent},
      {"interfaces/interface/ethernet/pfc/watchdog/tx-queues/tx-queue/state/stuck-count",
       kQueueWatchdog},
      {"qos/interfaces/interface/switch-priority/state/counters/in-pause-pkts", kPauseReceived},
      {"qos/interfaces/interface/switch-priority/state/counters/out-pause-pkts", kPauseSent},
      {"qos/interfaces/interface/output/queues/queue/state/ecn-marked-pkts", kQueueMarked},
      {"qos/interfaces/interface/output/queues/queue/state/dropped-pkts", kQueueDropped},
      {"qos/interfaces/interface/output/queues/queue/state/no-buffer-uc-dropped-pkts",
       kQueueDropped},
      {"qos/interfaces/interface/output/queues/queue/state/wred-dropped-pkts", kQueueEarlyDropped},
      {"lldp/interfaces/interface/neighbors/neighbor/state/system-name", kNeighbourName},
      {"lldp/interfaces/interface/neighbors/neighbor/state/port-id", kNeighbourPort},
      {"lldp/interfaces/interface/neighbors/neighbor/state/port-id-type", kNeighbourPortType},
      {"lldp/interfaces/interface/neighbors/neighbor/state/port-description",
       kNeighbourDescription},
      {"components/component/transceiver/state/serial-no", kSerial},
      {"components/component/transceiver/state/serial-number", kSerial},
      {"components/component/transceiver/state/vendor", kVendor},
      {"components/component/transceiver/state/vendor-part", kPart},
      {"components/component/state/temperature/instant", kTemperature},
      {"components/component/transceiver/physical-channels/channel/state/input-power/instant",
       kRxDbm},
      {"components/component/transceiver/physical-channels/channel/state/output-power/instant",
       kTxDbm},
      {"components/component/transceiver/thresholds/threshold/state/input-power-lower", kRxLow},
      {"components/component/transceiver/thresholds/threshold/state/input-power-upper", kRxHigh},
      {"components/component/transceiver/thresholds/threshold/state/output-power-lower", kTxLow},
      {"components/component/transceiver/thresholds/threshold/state/output-power-upper", kTxHigh},
      {"components/component/transceiver/thresholds/threshold/state/module-temperature-lower",
       kTemperatureLow},
      {"components/component/transceiver/thresholds/threshold/state/module-temperature-upper",
       kTemperatureHigh},
      {"system/state/hostname", kSystemName},
      {"system/state/software-version", kVersion}};
}

GnmiPlatform OpenConfig(const char* name, int port, bool subscribes,
                        const std::vector<GnmiQuery>& more) {
  GnmiPlatform platform{
      name,
      port,
      subscribes,
      {{kCounters, "interfaces/interface[name]/state"},
       {kCounters, "interfaces/interface[name]/ethernet/state"},
       {kQueues, "qos/interfaces/interface[interface-id]/output/queues/queue[name]/state"},
       {kInventory, "lldp/interfaces/interface[name]/neighbors/neighbor[id]/state"},
       {kInventory, "components/component[name]/transceiver"},
       {kInventory, "components/component[name]/state/temperature"},
       {kInventory, "system/state"}},
      OpenConfigLeaves()};
  platform.queries.insert(platform.queries.end(), more.begin(), more.end());
  return platform;
}

GnmiPlatform Sonic() {
  using enum GnmiQuery::Reply;
  return {.name = "sonic",
          .port = 8080,
          .queries = {{kCounters, "PORT_TABLE", "APPL_DB", kByName},
                      {kCounters, "COUNTERS/Ethernet*", "COUNTERS_DB", kByAlias},
                      {kQueues, "COUNTERS/Ethernet*/Queues", "COUNTERS_DB", kByAlias},
                      {kQueues, "COUNTERS/Ethernet*/Pfcwd", "COUNTERS_DB", kByAlias},
                      {kInventory, "LLDP_ENTRY_TABLE", "APPL_DB", kByName},
                      {kInventory, "TRANSCEIVER_INFO", "STATE_DB", kByName},
                      {kInventory, "TRANSCEIVER_DOM_SENSOR", "STATE_DB", kByName},
                      {kInventory, "TRANSCEIVER_DOM_THRESHOLD", "STATE_DB", kByName},
                      {kInventory, "osversion/build", "OTHERS"}},
          .leaves = {{"oper_status", kState},
                     {"speed", kMegabits},
                     {"mtu", kMtu},
                     {"alias", kAlias},
                     {"flap_count", kLinkChanges},
                     {"SAI_PORT_STAT_IF_IN_UCAST_PKTS", kInUnicast},
                     {"SAI_PORT_STAT_IF_OUT_UCAST_PKTS", kOutUnicast},
                     {"SAI_PORT_STAT_IF_IN_OCTETS", kInOctets},
                     {"SAI_PORT_STAT_IF_OUT_OCTETS", kOutOctets},
                     {"SAI_PORT_STAT_IF_OUT_DISCARDS", kOutDiscards},
                     {"SAI_PORT_STAT_DOT3_STATS_FCS_ERRORS", kFcsErrors},
                     {"SAI_PORT_STAT_IF_IN_FEC_NOT_CORRECTABLE_FRAMES", kUncorrectedBlocks},
                     {"SAI_PORT_STAT_PFC_?_RX_PKTS", kPauseReceived},
                     {"SAI_PORT_STAT_PFC_?_TX_PKTS", kPauseSent},
                     {"SAI_QUEUE_STAT_WRED_ECN_MARKED_PACKETS", kQueueMarked},
                     {"SAI_QUEUE_STAT_DROPPED_PACKETS", kQueueDropped},
                     {"PFC_WD_QUEUE_STATS_DEADLOCK_DETECTED", kQueueWatchdog},
                     {"lldp_rem_sys_name", kNeighbourName},
                     {"lldp_rem_port_id", kNeighbourPort},
                     {"lldp_rem_port_id_subtype", kNeighbourPortType},
                     {"lldp_rem_port_desc", kNeighbourDescription},
                     {"serial", kSerial},
                     {"manufacturer", kVendor},
                     {"model", kPart},
                     {"temperature", kTemperature},
                     {"rx?power", kRxDbm},
                     {"tx?power", kTxDbm},
                     {"osversion/build/build_version", kVersion},
                     {"rxpowerlowalarm", kRxLow, kAlarmLevel},
                     {"rxpowerlowwarning", kRxLow, kWarningLevel},
                     {"rxpowerhighalarm", kRxHigh, kAlarmLevel},
                     {"rxpowerhighwarning", kRxHigh, kWarningLevel},
                     {"txpowerlowalarm", kTxLow, kAlarmLevel},
                     {"txpowerlowwarning", kTxLow, kWarningLevel},
                     {"txpowerhighalarm", kTxHigh, kAlarmLevel},
                     {"txpowerhighwarning", kTxHigh, kWarningLevel},
                     {"templowalarm", kTemperatureLow, kAlarmLevel},
                     {"templowwarning", kTemperatureLow, kWarningLevel},
                     {"temphighalarm", kTemperatureHigh, kAlarmLevel},
                     {"temphighwarning", kTemperatureHigh, kWarningLevel}}};
}

}  // namespace

const GnmiPlatform& GnmiPlatformOf(absl::string_view name) {
  static const std::array<GnmiPlatform, kGnmiPlatformNames.size()> platforms = {
      OpenConfig(
          "cumulus", 9339, /*subscribes=*/true,
          {{kCounters, "interfaces/interface[name]/phy/fec/state"},
           {kCounters, "interfaces/interface[name]/ethernet/phy/state"},
           {kCounters, "qos/interfaces/interface[interface-id]/switch-priority[priority]/state"}}),
      Sonic(),
      OpenConfig(
          "eos", 6030, /*subscribes=*/false,
          {{kCounters, "interfaces/interface[name]/ethernet/phys/phy[index]/ingress/fec/state"},
           {kCounters, "interfaces/interface[name]/ethernet/pfc/priorities"},
           {kQueues, "interfaces/interface[name]/ethernet/pfc/watchdog"}}),
      OpenConfig("openconfig", 9339, /*subscribes=*/true, {})};
  return *std::find_if(platforms.begin(), platforms.end() - 1,
                       [&](const GnmiPlatform& platform) { return name == platform.name; });
}

}  // namespace railcheck
