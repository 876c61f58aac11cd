#include "tests/sim/rig.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "sim/frontend.h"
#include "tests/support/reports.h"

namespace railcheck {

Rig::Rig(const v1::FabricSpec& spec, const std::string& faults)
    : settings(spec.probe()),
      fabric_(spec),
      network_(fabric_, ScenarioOf(spec, faults).faults, 1),
      agents_(network_, 2, absl::ZeroDuration()) {
  Orders orders(fabric_.hosts().size());
  for (const Port& port : fabric_.ports()) {
    orders[port.host].mutable_survey()->add_rails()->set_rail(port.rail);
    orders[port.host].mutable_survey()->set_frontend(spec.frontend().netdev());
  }
  Exchange(std::move(orders));
}

std::vector<sim::Agents::Answer> Rig::Exchange(Orders orders, absl::Time until) {
  for (HostId host = 0; host < std::ssize(orders); ++host)
    agents_.Receive(host, std::move(orders[host]), now_);
  std::vector<sim::Agents::Answer> answers;
  while (agents_.NextEvent() < until) {
    now_ = std::max(now_, agents_.NextEvent());
    for (sim::Agents::Answer& answer : agents_.TakeAnswers(now_))
      answers.push_back(std::move(answer));
  }
  if (until != absl::InfiniteFuture()) now_ = until;
  return answers;
}

void Rig::WaitUntil(double seconds) {
  now_ = std::max(now_, absl::UnixEpoch() + absl::Seconds(seconds));
}

void Rig::SetUp(const std::vector<Flow>& flows, std::vector<Ends>& ends) {
  const auto end_at = [&](HostId host, uint32_t id) -> End& {
    return fabric_.port(flows[id].src).host == host ? ends[id].src : ends[id].dst;
  };
  Orders orders(fabric_.hosts().size());
  for (size_t id = 0; id < flows.size(); ++id) {
    for (const PortId port : {flows[id].src, flows[id].dst}) {
      v1::Prepare& prepare = *orders[fabric_.port(port).host].mutable_prepare();
      prepare.set_round(round_);
      *prepare.mutable_settings() = settings;
      v1::Prepare::End& end = *prepare.add_ends();
      end.set_connection(id);
      end.set_rail(fabric_.port(port).rail);
      end.set_initiator(port == flows[id].src);
      end.set_flow_label(id + 1);
      end.set_frontend(sim::IsTcp(flows[id].probe));
      if (end.initiator()) *end.mutable_ring() = flows[id].ring;
    }
  }
  Orders connects(fabric_.hosts().size());
  for (const auto& [host, answer] : Exchange(std::move(orders))) {
    for (const v1::Prepared::End& end : answer.prepared().ends()) {
      end_at(host, end.connection()).set_up = end.problem();
      const Flow& flow = flows[end.connection()];
      const HostId peer =
          fabric_.port(fabric_.port(flow.src).host == host ? flow.dst : flow.src).host;
      connects[peer].mutable_connect()->set_round(round_);
      v1::Connect::End& wanted = *connects[peer].mutable_connect()->add_ends();
      wanted.set_connection(end.connection());
      wanted.set_peer(end.endpoint());
    }
  }
  for (const auto& [host, answer] : Exchange(std::move(connects))) {
    for (const v1::Connected::End& end : answer.connected().ends()) {
      end_at(host, end.connection()).set_up = end.problem();
      end_at(host, end.connection()).contact_us = end.contact_us();
    }
  }
}

std::vector<Rig::Ends> Rig::Run(const std::vector<Flow>& flows, const Times& times) {
  ++round_;
  std::vector<Ends> ends(flows.size());
  SetUp(flows, ends);
  WaitUntil(1);
  Orders orders(fabric_.hosts().size());
  Orders stops(fabric_.hosts().size());
  for (size_t id = 0; id < flows.size(); ++id) {
    if (ends[id].src.set_up.outcome() != 0 || ends[id].dst.set_up.outcome() != 0) continue;
    for (const PortId port : {flows[id].src, flows[id].dst}) {
      stops[fabric_.port(port).host].mutable_stop()->set_round(round_);
      v1::Start& start = *orders[fabric_.port(port).host].mutable_start();
      start.set_round(round_);
      start.set_duration_us(times.seconds * 1e6);
      start.set_grace_us(50'000);
      start.set_interim_us(times.interim * 1e6);
      v1::Start::Flow& flow = *start.add_flows();
      flow.set_id(id);
      flow.set_connection(id);
      flow.set_probe(flows[id].probe);
      flow.set_margin_us(flows[id].margin_us);
      flow.set_interval_us(10'000);
    }
  }
  const auto keep = [&](const std::vector<sim::Agents::Answer>& answers) {
    for (const auto& [host, answer] : answers) {
      for (const v1::FlowResult& result : answer.report().flows()) {
        Ends& both = ends[result.id()];
        End& end = fabric_.port(flows[result.id()].src).host == host ? both.src : both.dst;
        (answer.report().interim() ? end.interims.emplace_back() : end.result) = result;
      }
    }
  };
  keep(Exchange(std::move(orders),
                times.stop > 0 ? now_ + absl::Seconds(times.stop) : absl::InfiniteFuture()));
  if (times.stop > 0) keep(Exchange(std::move(stops)));
  return ends;
}

v1::Surveyed Rig::Reread(HostId host) {
  Orders orders(host + 1);
  orders[host].set_reread(true);
  return Exchange(std::move(orders)).at(0).second.reread();
}

double Rig::Counter(PortId port, const std::string& name) {
  const v1::PortFacts facts =
      Reread(fabric_.port(port).host).rails(fabric_.port(port).rail).facts();
  for (const auto* counters : {&facts.counters(), &facts.wires(0).counters()}) {
    for (const v1::Counter& counter : *counters) {
      if (counter.name() == name) return counter.value();
    }
  }
  throw std::runtime_error("there is no counter " + name);
}

}  // namespace railcheck
