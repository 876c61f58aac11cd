#ifndef RAILCHECK_TESTS_CONTROLLER_DISCOVERY_SITE_H_
#define RAILCHECK_TESTS_CONTROLLER_DISCOVERY_SITE_H_

#include <gmock/gmock.h>

#include <functional>
#include <set>
#include <string>
#include <utility>

#include "controller/config/fabric_file.h"
#include "controller/discover/discovery.h"
#include "sim/agents.h"
#include "sim/host_facts.h"
#include "sim/port_facts.h"
#include "tests/support/made_fabric.h"
#include "tests/support/reports.h"

namespace railcheck {

inline const sim::Shape kTwoTier = {.hosts = 12, .rails = 2, .hosts_per_leaf = 4, .spines = 4};
inline const sim::Shape kThreeTier = {.hosts = 16,
                                      .rails = 2,
                                      .hosts_per_leaf = 4,
                                      .spines = 4,
                                      .leaves_per_pod = 4,
                                      .cores_per_spine = 4};

inline v1::PortFacts& FactsOf(v1::Surveyed& survey, int rail) {
  return *survey.mutable_rails(rail)->mutable_facts();
}

// Discovers a simulated fabric in virtual time. A test may rewrite what the agents say.
class Site : private Fleet, private Clock, private SwitchReader {
 public:
  explicit Site(const v1::FabricSpec& built, const std::string& faults = "")
      : scenario_(ScenarioOf(built, faults)),
        fabric_(built),
        network_(fabric_, scenario_.faults, Mix(scenario_.seed, 1)),
        agents_(network_, 2, absl::Milliseconds(1)) {}

  std::function<void(HostId, v1::Surveyed&)> edit_survey = [](HostId, v1::Surveyed&) {};
  std::function<void(HostId, std::string&)> edit_address = [](HostId, std::string&) {};
  // Returns whether the host's agent goes away instead.
  std::function<bool(HostId, const v1::AgentMessage&)> vanishes = [](const auto&...) {
    return false;
  };

  // Throws if it fails, or if its files are not valid.
  void Discover(const std::string& hosts = "") {
    v1::DiscoverRequest request;
    request.set_hosts(hosts);
    v1::FabricSpec known;
    *known.mutable_switch_access() = fabric_.spec().switch_access();
    const auto discovery = Discovery::Create({known, *this, *this, *this, 1, 1}, request).value();
    for (HostId host = 0; host < std::ssize(fabric_.hosts()); ++host) {
      v1::Hello hello;
      hello.set_host(fabric_.host(host).name);
      const v1::Surveyed survey = Survey(host);
      for (const v1::Surveyed::Rail& rail : survey.rails()) *hello.add_ports() = rail.facts();
      if (IsConnected(host)) discovery->OnAttach(host, hello);
    }
    for (absl::Time next = discovery->Advance(); !discovery->ended(); next = discovery->Advance()) {
      now_ = std::max(now_, std::min(next, agents_.NextEvent()));
      for (auto& [host, answer] : agents_.TakeAnswers(now_)) Deliver(host, answer, *discovery);
    }
    found_ = discovery->result().value();
    const TempFolder folder;
    folder.Write("cabling.csv", found_.cabling_file());
    spec_ = LoadFabricFile(folder.Write("fabric.yaml", found_.fabric_file())).value();
  }

  v1::Report RunOnFiles(const std::string& profile = "quick") {
    scenario_.told = spec_;
    scenario_.request.set_profile(profile);
    return sim::Simulate(scenario_).value().report;
  }

  const v1::Discovered& found() const { return found_; }
  const v1::FabricSpec& spec() const { return spec_; }
  double seconds() const { return absl::ToDoubleSeconds(now_ - absl::UnixEpoch()); }
  double share_unanswered() const { return 1.0 * unanswered_ / traced_; }
  const std::set<HostId>& in_run() const { return in_run_; }

 private:
  bool IsConnected(HostId host) const override { return network_.IsUp(host); }
  std::future<v1::SwitchReading> Read(const SwitchOrder& order) override {
    return agents_.switch_counters().Read(order, now_);
  }
  absl::Time Now() const override { return now_; }
  absl::Time TimeOfDay() const override { return now_; }

  void Send(HostId host, v1::ControllerMessage message) override {
    if (message.has_survey()) {
      message.mutable_survey()->clear_rails();
      in_run_.insert(host);
    }
    if (message.end_run()) in_run_.erase(host);
    agents_.Receive(host, std::move(message), now_);
  }

  // Each port is at its rail's number, as the simulator expects.
  v1::Surveyed Survey(HostId host) const {
    v1::Surveyed survey;
    *survey.mutable_host() = sim::HostFactsOf(network_, host);
    for (int rail = 0; rail < fabric_.rail_count(); ++rail) {
      const PortId port = fabric_.FindPort(host, rail);
      v1::Surveyed::Rail& surveyed = *survey.add_rails();
      if (port == kNone) continue;
      surveyed = sim::AuditPort(network_, port, {});
    }
    edit_survey(host, survey);
    return survey;
  }

  void Deliver(HostId host, v1::AgentMessage answer, Discovery& discovery) {
    if (vanishes(host, answer)) return discovery.OnDetach(host);
    if (answer.has_surveyed()) *answer.mutable_surveyed() = Survey(host);
    for (int i = 0; i < answer.traced().peers_size(); ++i) {
      for (std::string& address : *answer.mutable_traced()->mutable_peers(i)->mutable_addresses()) {
        ++traced_;
        unanswered_ += address.empty() ? 1 : 0;
        edit_address(host, address);
      }
    }
    discovery.OnMessage(host, std::move(answer));
  }

  sim::Scenario scenario_;
  const Fabric fabric_;
  const sim::Network network_;
  sim::Agents agents_;
  absl::Time now_ = absl::UnixEpoch();
  std::set<HostId> in_run_;
  int traced_ = 0;
  int unanswered_ = 0;
  v1::Discovered found_;
  v1::FabricSpec spec_;
};

MATCHER_P(HasNote, text, "") {
  return ExplainMatchResult(testing::Contains(testing::HasSubstr(text)), arg.notes(),
                            result_listener);
}

}  // namespace railcheck

#endif  // RAILCHECK_TESTS_CONTROLLER_DISCOVERY_SITE_H_
