#include "controller/server/metrics/part_metrics.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "common/exit_code.h"
#include "controller/ops/open_findings.h"
#include "controller/stages/figures.h"
#include "controller/topology/part_names.h"

namespace railcheck {

namespace {

constexpr int kMostFindingSeries = 2000;
constexpr std::array kStates = {"untested", "pass", "warn", "fail"};  // The gravest last.

int Gravity(const std::string& state) {
  return static_cast<int>(std::ranges::find(kStates, state) - kStates.begin()) % kStates.size();
}

Labels LabelsOfPort(const Fabric& fabric, PortId id) {
  return {{"host", fabric.host(fabric.port(id).host).name},
          {"rail", std::to_string(fabric.port(id).rail)}};
}

Labels LabelsOfUplink(const Fabric& fabric, UplinkId id) {
  const Uplink& uplink = fabric.uplinks()[id];
  return {{"leaf", fabric.node(uplink.lower).name},
          {"port", uplink.lower_port},
          {"upper", fabric.node(uplink.upper).name}};
}

std::string LeafName(const Fabric& fabric, const FabricHealth& fabric_health, PortId port) {
  return fabric_health.leaves[port] == kNone ? "" : fabric.node(fabric_health.leaves[port]).name;
}

void AddResult(const Store::PortResult& result, const Labels& labels, MetricSheet& sheet) {
  const v1::PortSummary& port = result.summary;
  const auto rate = [&](bool known, double gbps, const char* op, const char* direction) {
    if (!known) return;
    sheet.Set("port_bandwidth_bytes_per_second",
              With(labels, {{"op", op}, {"direction", direction}}), gbps * 1e9 / 8);
  };
  rate(port.has_write_send_gbps(), port.write_send_gbps(), "write", "send");
  rate(port.has_write_receive_gbps(), port.write_receive_gbps(), "write", "receive");
  rate(port.has_read_send_gbps(), port.read_send_gbps(), "read", "send");
  rate(port.has_read_receive_gbps(), port.read_receive_gbps(), "read", "receive");
  for (const auto& [direction, gbps] :
       {std::pair("send", port.gpu_send_gbps()), std::pair("receive", port.gpu_receive_gbps())}) {
    if (gbps > 0)
      sheet.Set("port_gpu_bandwidth_bytes_per_second", With(labels, {{"direction", direction}}),
                gbps * 1e9 / 8);
  }
  if (port.has_first_contact_ms())
    sheet.Set("port_first_contact_seconds", labels, port.first_contact_ms() / 1e3);
  const auto latency = [&](bool known, double microseconds, const char* op) {
    if (!known) return;
    sheet.Set("port_latency_seconds", With(labels, {{"op", op}}), microseconds / 1e6);
  };
  latency(port.has_write_latency_us(), port.write_latency_us(), "write");
  latency(port.has_read_latency_us(), port.read_latency_us(), "read");
  for (const char* verdict : {"pass", "warn", "fail", "untested"}) {
    sheet.Set("port_verdict", With(labels, {{"verdict", verdict}}),
              port.verdict() == verdict ? 1 : 0);
  }
  sheet.Set("port_last_run_timestamp_seconds", labels, static_cast<double>(result.ended));
}

// The gravest open finding on each cable.
struct Marks {
  Marks(const Fabric& fabric, const FabricHealth& fabric_health)
      : ports(fabric.ports().size()), uplinks(fabric.uplinks().size()) {
    for (const v1::OpenFinding& open : fabric_health.findings.findings()) {
      Cables cables;
      cables.Add(fabric, open.part());
      const int gravity = Gravity(open.finding().severity());
      for (const PortId port : cables.ports) ports[port] = std::max(ports[port], gravity);
      for (const UplinkId uplink : cables.uplinks)
        uplinks[uplink] = std::max(uplinks[uplink], gravity);
    }
  }

  std::vector<int> ports;
  std::vector<int> uplinks;
};

// The ports or uplinks of one leaf or rail.
struct Crowd {
  void AddStates(const std::string& name, const Labels& labels, MetricSheet& sheet) const {
    for (size_t i = 0; i < kStates.size(); ++i)
      sheet.Set(name, With(labels, {{"state", kStates[i]}}), states[i]);
  }

  void AddRates(const std::string& name, const Labels& labels, MetricSheet& sheet) const {
    if (rates.empty()) return;
    for (const auto& [statistic, gbps] :
         {std::pair("min", *std::ranges::min_element(rates)), std::pair("median", Median(rates))})
      sheet.Set(name, With(labels, {{"statistic", statistic}}), gbps * 1e9 / 8);
  }

  std::array<int, kStates.size()> states{};
  std::vector<double> rates;
};

void AddPorts(const Fabric& fabric, const FabricHealth& fabric_health, const Marks& marks,
              MetricSheet& sheet) {
  std::map<std::string, Crowd> leaves;
  std::map<int, Crowd> rails;
  for (PortId id = 0; id < std::ssize(fabric.ports()); ++id) {
    if (fabric.IsExcluded(fabric.port(id).host)) continue;
    const Labels labels = LabelsOfPort(fabric, id);
    const std::string leaf = LeafName(fabric, fabric_health, id);
    sheet.Set("port_info",
              With(labels, {{"leaf", leaf},
                            {"device", fabric.port(id).selector},
                            {"part", PartName(fabric, Part::Port(id))}}),
              1);
    sheet.Set("port_last_tested_timestamp_seconds", labels,
              static_cast<double>(fabric_health.results->TestedAt(id)));
    const std::optional<Store::PortResult>& result = fabric_health.results->ports[id];
    if (result) AddResult(*result, labels, sheet);
    const v1::PortSummary& summary = result ? result->summary : v1::PortSummary::default_instance();
    for (Crowd* crowd : {&leaves[leaf], &rails[fabric.port(id).rail]}) {
      ++crowd->states[std::max(marks.ports[id], Gravity(summary.verdict()))];
      if (summary.has_write_send_gbps() && summary.has_write_receive_gbps())
        crowd->rates.push_back(std::min(summary.write_send_gbps(), summary.write_receive_gbps()));
    }
  }
  leaves.erase("");
  for (const auto& [leaf, crowd] : leaves) {
    crowd.AddStates("leaf_ports", {{"leaf", leaf}}, sheet);
    crowd.AddRates("leaf_bandwidth_bytes_per_second", {{"leaf", leaf}}, sheet);
  }
  for (const auto& [rail, crowd] : rails) {
    crowd.AddStates("rail_ports", {{"rail", std::to_string(rail)}}, sheet);
    crowd.AddRates("rail_bandwidth_bytes_per_second", {{"rail", std::to_string(rail)}}, sheet);
  }
}

void AddUplinks(const Fabric& fabric, const FabricHealth& fabric_health, const Marks& marks,
                MetricSheet& sheet) {
  std::map<std::string, Crowd> leaves;
  for (UplinkId id = 0; id < std::ssize(fabric.uplinks()); ++id) {
    const Labels labels = LabelsOfUplink(fabric, id);
    const Store::UplinkResult result =
        fabric_health.results->uplinks[id].value_or(Store::UplinkResult());
    sheet.Set("uplink_failed", labels, marks.uplinks[id] == Gravity("fail") ? 1 : 0);
    sheet.Set("uplink_last_tested_timestamp_seconds", labels, static_cast<double>(result.ended));
    for (const auto& [direction, gbps] : {std::pair("up", result.summary.up_gbps()),
                                          std::pair("down", result.summary.down_gbps())}) {
      if (gbps > 0)
        sheet.Set("uplink_bandwidth_bytes_per_second", With(labels, {{"direction", direction}}),
                  gbps * 1e9 / 8);
    }
    ++leaves[fabric.node(fabric.uplinks()[id].lower).name]
          .states[std::max(marks.uplinks[id], Gravity(result.summary.verdict()))];
  }
  for (const auto& [leaf, crowd] : leaves) crowd.AddStates("leaf_uplinks", {{"leaf", leaf}}, sheet);
}

Labels PlaceOf(const Fabric& fabric, const FabricHealth& fabric_health, const Part& part) {
  switch (part.kind) {
    case Part::Kind::kPort:
      return With(LabelsOfPort(fabric, part.index),
                  {{"leaf", LeafName(fabric, fabric_health, part.index)}});
    case Part::Kind::kHost:
    case Part::Kind::kGpu:
      return {{"host", fabric.host(part.index).name}};
    case Part::Kind::kUplink:
      return {{"leaf", fabric.node(fabric.uplinks()[part.index].lower).name}};
    case Part::Kind::kRail:
      return {{"rail", std::to_string(part.index)}};
    default:
      return fabric.node(part.index).tier == 0 ? Labels{{"leaf", fabric.node(part.index).name}}
                                               : Labels();
  }
}

void AddFindings(const Fabric& fabric, const FabricHealth& fabric_health, MetricSheet& sheet) {
  std::map<std::pair<std::string, std::string>, int> counts;
  std::set<std::array<std::string, 3>> listed;  // Two checks can give one kind.
  for (const v1::OpenFinding& open : fabric_health.findings.findings()) {
    const v1::ReportFinding& finding = open.finding();
    ++counts[{finding.severity(), open.source()}];
    if (listed.size() == kMostFindingSeries ||
        !listed.insert({open.part(), finding.kind(), open.source()}).second)
      continue;
    std::optional<Part> part = FindWholePart(fabric, open.part());
    if (const SwitchId below = SwitchBelow(fabric, open.part()); !part && below != kNone)
      part = Part::Switch(below);
    sheet.Set("finding_info",
              With(part ? PlaceOf(fabric, fabric_health, *part) : Labels(),
                   {{"part", open.part()},
                    {"kind", finding.kind()},
                    {"severity", finding.severity()},
                    {"source", open.source()},
                    {"run", open.run()},
                    {"waived", finding.has_waiver() ? "true" : ""}}),
              1);
  }
  for (const char* severity : {"fail", "warn"}) {
    for (const char* source : {kFromRun, kFromWatch})
      sheet.Set("findings", {{"severity", severity}, {"source", source}},
                counts[{severity, source}]);
  }
}

// Only held parts have a series, since there are few of them.
void AddHolds(const Fabric& fabric, const FabricHealth& fabric_health, MetricSheet& sheet) {
  for (const Part& part : fabric_health.held) {
    if (part.kind == Part::Kind::kPort) {
      sheet.Set("port_held", LabelsOfPort(fabric, part.index), 1);
    } else if (part.kind == Part::Kind::kUplink) {
      sheet.Set("uplink_held", LabelsOfUplink(fabric, part.index), 1);
    } else {
      sheet.Set("switch_held", {{"switch", fabric.node(part.index).name}}, 1);
    }
  }
}

void AddReading(const PortReading& reading, const Labels& labels, MetricSheet& sheet) {
  const auto set = [&](const std::string& name, std::optional<double> value) {
    if (value) sheet.Set(name, labels, *value);
  };
  for (size_t i = 0; i < kWatchedCounters.size(); ++i)
    set(absl::StrCat("port_", kWatchedCounters[i], "_total"), reading.counters[i]);
  set("port_raw_bit_error_ratio", reading.raw_ber);
  set("port_effective_bit_error_ratio", reading.effective_ber);
  set("port_optic_temperature_celsius", reading.temperature_c);
  set("port_optic_receive_watts", reading.receive_watts);
  set("port_optic_transmit_watts", reading.transmit_watts);
}

void AddSwitches(const Fabric& fabric, const SwitchView& view, MetricSheet& sheet) {
  Labels labels;
  const auto set = [&](const char* name, std::optional<double> value) {
    if (value) sheet.Set(name, labels, *value);
  };
  for (SwitchId id = 0; id < std::ssize(view.switches); ++id) {
    const SwitchView::Node& node = view.switches[id];
    labels = {{"switch", fabric.node(id).name}};
    set("switch_readable", node.readable);
    set("switch_ports_down", node.ports_down);
    set("switch_fcs_errors_total", node.errors);
    set("switch_pause_sent_total", node.pauses);
    set("switch_discards_total", node.discards);
    set("switch_ecn_marked_total", node.marks);
    set("switch_watchdog_events_total", node.watchdog_events);
    set("switch_optic_temperature_celsius", node.hottest_optic_c);
    if (!node.version.empty())
      sheet.Set("switch_info", With(labels, {{"version", node.version}}), 1);
  }
  for (UplinkId id = 0; id < std::ssize(view.uplinks); ++id) {
    const SwitchView::Link& link = view.uplinks[id];
    labels = LabelsOfUplink(fabric, id);
    set("uplink_up", link.up);
    set("uplink_fcs_errors_total", link.errors);
    set("uplink_pause_sent_total", link.pauses);
    set("uplink_optic_receive_watts", link.receive_watts);
  }
}

void AddPackets(const char* part, const Mesh::Packets& packets, const Labels& labels,
                MetricSheet& sheet) {
  sheet.Set(absl::StrCat(part, "_watch_packets_total"), labels, static_cast<double>(packets.sent));
  sheet.Set(absl::StrCat(part, "_watch_lost_packets_total"), labels,
            static_cast<double>(packets.lost));
}

}  // namespace

void AddHealth(const Fabric& fabric, const FabricHealth& fabric_health, MetricSheet& sheet) {
  const Marks marks(fabric, fabric_health);
  AddPorts(fabric, fabric_health, marks, sheet);
  AddUplinks(fabric, fabric_health, marks, sheet);
  AddFindings(fabric, fabric_health, sheet);
  AddHolds(fabric, fabric_health, sheet);
  for (HostId host = 0; host < std::ssize(fabric_health.hosts); ++host) {
    if (fabric.IsExcluded(host)) continue;
    const v1::HostHealth& health = fabric_health.hosts[host];
    const Labels labels = {{"host", health.host()}};
    sheet.Set("host_health", labels, NagiosStatus(health.status()));
    sheet.Set("host_held", labels, health.held() ? 1 : 0);
    sheet.Set("host_drained", labels, health.drained() ? 1 : 0);
  }
}

void AddWatch(const Fabric& fabric, const WatchView& view, MetricSheet& sheet) {
  sheet.Set("watch_paused", {}, view.status.state() == "paused" ? 1 : 0);
  sheet.Set("watch_paths", {}, view.status.paths());
  for (const auto& [part, count] :
       {std::pair("ports", view.status.ports()), std::pair("uplinks", view.status.uplinks())})
    sheet.Set("watch_covered", {{"part", part}}, count);
  for (PortId id = 0; id < std::ssize(view.ports); ++id) {
    if (fabric.IsExcluded(fabric.port(id).host)) continue;
    const WatchView::Port& port = view.ports[id];
    const Labels labels = LabelsOfPort(fabric, id);
    if (port.up) sheet.Set("port_up", labels, *port.up ? 1 : 0);
    AddPackets("port", port.packets, labels, sheet);
    if (port.round_trip_seconds > 0)
      sheet.Set("port_watch_round_trip_seconds", labels, port.round_trip_seconds);
    AddReading(port.reading, labels, sheet);
  }
  for (UplinkId id = 0; id < std::ssize(view.uplinks); ++id)
    AddPackets("uplink", view.uplinks[id], LabelsOfUplink(fabric, id), sheet);
  AddSwitches(fabric, view.switches, sheet);
}

}  // namespace railcheck
