#include "controller/results/summaries.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "controller/topology/part_names.h"

namespace railcheck {

namespace {

// Five significant digits, so that the JSON does not show a float's noise.
double Tidy(double value) {
  const double scale = std::pow(10, 4 - std::floor(std::log10(value)));
  return std::round(value * scale) / scale;
}

// Zero stands for a figure that was not measured.
double Lower(double a, double b) { return a > 0 && b > 0 ? std::min(a, b) : std::max(a, b); }

}  // namespace

v1::WorkloadResult Tidied(v1::WorkloadResult workload) {
  const auto tidy = [](google::protobuf::Map<std::string, double>& figures) {
    for (auto& [name, value] : figures) {
      if (value > 0 && value != std::floor(value)) value = Tidy(value);
    }
  };
  tidy(*workload.mutable_figures());
  for (v1::WorkloadResult::Row& row : *workload.mutable_rows()) tidy(*row.mutable_figures());
  return workload;
}

v1::HostCoverage HostsOf(const Fabric& fabric, const Scope& scope) {
  v1::HostCoverage hosts;
  hosts.set_total(fabric.hosts().size());
  hosts.set_selected(scope.subject_hosts().size());
  hosts.set_list(HostList(fabric, scope.subject_hosts()));
  hosts.set_borrowed(HostList(fabric, scope.borrowed_hosts()));
  std::map<std::string, std::vector<HostId>> by_reason;
  for (HostId host = 0; host < std::ssize(fabric.hosts()); ++host) {
    if (fabric.IsExcluded(host))
      by_reason[fabric.spec().hosts(host).exclusion_reason()].push_back(host);
  }
  for (const auto& [reason, excluded] : by_reason) {
    v1::HostCoverage::Exclusion& exclusion = *hosts.add_excluded();
    exclusion.set_hosts(HostList(fabric, excluded));
    exclusion.set_reason(reason);
  }
  return hosts;
}

v1::PortSummary PortSummaryOf(const Fabric& fabric, PortId port, const PortFigures& figures,
                              const Rises* rises) {
  using Summary = v1::PortSummary;
  Summary summary;
  summary.set_host(fabric.host(fabric.port(port).host).name);
  summary.set_rail(fabric.port(port).rail);
  const auto set = [&](void (Summary::*setter)(double), double value) {
    if (value > 0) (summary.*setter)(Tidy(value));
  };
  set(&Summary::set_write_send_gbps, figures.send_bps[0] / 1e9);
  set(&Summary::set_write_receive_gbps, figures.receive_bps[0] / 1e9);
  set(&Summary::set_read_send_gbps, figures.send_bps[1] / 1e9);
  set(&Summary::set_read_receive_gbps, figures.receive_bps[1] / 1e9);
  set(&Summary::set_write_latency_us, figures.latency_ns[0] / 1e3);
  set(&Summary::set_read_latency_us, figures.latency_ns[1] / 1e3);
  set(&Summary::set_gpu_send_gbps, figures.gpu_send_bps / 1e9);
  set(&Summary::set_gpu_receive_gbps, figures.gpu_receive_bps / 1e9);
  if (figures.set_up) {
    summary.set_mtu(figures.set_up->mtu);
    summary.set_read_depth(figures.set_up->read_depth);
    summary.set_inline_bytes(figures.set_up->inline_bytes);
    summary.set_gid_index(figures.set_up->gid_index);
  }
  if (rises == nullptr) return summary;
  rises->ForEach(
      [&](const std::string& name, double rise) { (*summary.mutable_counters())[name] = rise; });
  if (const auto ber = rises->RawBer()) summary.set_raw_ber(*ber > 0 ? Tidy(*ber) : 0);
  if (const auto ber = rises->EffectiveBer()) summary.set_effective_ber(*ber > 0 ? Tidy(*ber) : 0);
  return summary;
}

v1::UplinkSummary UplinkSummaryOf(const Fabric& fabric, UplinkId uplink, const PortTable& figures) {
  v1::UplinkSummary summary;
  summary.set_part(PartName(fabric, Part::Uplink(uplink)));
  summary.set_upper(fabric.node(fabric.uplinks()[uplink].upper).name);
  const LinkId upward = fabric.Upward(uplink);
  if (const double bps = figures.UplinkBps(upward); bps > 0) summary.set_up_gbps(Tidy(bps / 1e9));
  if (const double bps = figures.UplinkBps(Fabric::Opposite(upward)); bps > 0)
    summary.set_down_gbps(Tidy(bps / 1e9));
  return summary;
}

v1::RailSummary RailSummaryOf(int rail, const v1::Report& report) {
  v1::RailSummary summary;
  summary.set_rail(rail);
  std::array<std::vector<double>, 4> figures;
  for (const v1::PortSummary& port : report.ports()) {
    if (port.rail() != summary.rail()) continue;
    summary.set_ports(summary.ports() + 1);
    if (port.verdict() == "fail") summary.set_failed(summary.failed() + 1);
    if (port.verdict() == "untested") summary.set_untested(summary.untested() + 1);
    figures[0].push_back(Lower(port.write_send_gbps(), port.write_receive_gbps()));
    figures[1].push_back(Lower(port.read_send_gbps(), port.read_receive_gbps()));
    figures[2].push_back(port.write_latency_us());
    figures[3].push_back(port.read_latency_us());
  }
  summary.set_passed(summary.ports() - summary.failed() - summary.untested());
  constexpr std::array kSpreads = {
      &v1::RailSummary::mutable_write_gbps, &v1::RailSummary::mutable_read_gbps,
      &v1::RailSummary::mutable_write_latency_us, &v1::RailSummary::mutable_read_latency_us};
  for (size_t i = 0; i < figures.size(); ++i) {
    std::vector<double>& values = figures[i];
    std::erase(values, 0);
    if (values.empty()) continue;
    std::ranges::sort(values);
    v1::RailSummary::Spread& spread = *(summary.*kSpreads[i])();
    spread.set_min(values.front());
    spread.set_median(values[values.size() / 2]);
    spread.set_max(values.back());
  }
  return summary;
}

}  // namespace railcheck
