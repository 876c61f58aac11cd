#include "controller/discover/discovery.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/host_list.h"
#include "common/hostfile.h"
#include "common/status_macros.h"
#include "common/survey_time.h"
#include "common/text.h"
#include "controller/discover/found_files.h"
#include "controller/discover/found_firmware.h"
#include "controller/discover/found_names.h"
#include "controller/discover/found_uplinks.h"
#include "controller/discover/host_cables.h"
#include "controller/discover/nic_choice.h"
#include "controller/discover/rail_choice.h"
#include "controller/exec/lldp_wait.h"

namespace railcheck {
namespace {

constexpr double kDefaultWaitSeconds = 5;  // An agent that lost its stream is back within three.
constexpr absl::Duration kLldpPatience = absl::Seconds(45);

// The layout must be cabled, and outlive the survey.
PathSurvey::Setting PathsToSurvey(const Layout& layout) {
  PathSurvey::Setting setting{.leaves = static_cast<int>(layout.leaves.size()),
                              .rails = static_cast<int>(layout.plane_of_rail.size())};
  std::map<HostId, const FoundHost*> hosts;
  for (int id = 0; id < std::ssize(layout.ports); ++id) {
    const FoundPort& port = layout.ports[id];
    const bool has_one_leaf = std::ranges::all_of(port.cables, [&](const FoundCable& cable) {
      return cable.leaf == port.cables.front().leaf && !cable.guessed;
    });
    if (!has_one_leaf || !layout.IsUsable(id)) continue;
    setting.ports.push_back({layout.AgentOf(id), static_cast<int>(port.surveyed->rail()),
                             layout.plane_of_rail[port.rail], port.cables.front().leaf,
                             &port.surveyed->facts()});
    hosts[layout.AgentOf(id)] = &layout.hosts[port.host];
  }
  setting.ready = [hosts = std::move(hosts)](HostId host) { return !hosts.at(host)->lost; };
  setting.blank.set_traffic_class(kDiscoveryTrafficClass);
  setting.blank.set_timeout_us(500'000);
  return setting;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Discovery>> Discovery::Create(const DiscoverySetting& setting,
                                                             const v1::DiscoverRequest& request) {
  const double wait = request.has_wait_for_agents_seconds() ? request.wait_for_agents_seconds()
                                                            : kDefaultWaitSeconds;
  if (!std::isfinite(wait) || wait < 0) {
    return absl::InvalidArgumentError(
        "the time to wait for agents must be finite, and not negative");
  }
  std::set<std::string> wanted;
  if (!request.hosts().empty()) {
    ASSIGN_OR_RETURN(const std::vector<std::string> names, ExpandGivenHosts(request.hosts()));
    wanted.insert(names.begin(), names.end());
  } else {
    for (const v1::HostSpec& host : setting.fabric.hosts()) wanted.insert(host.name());
  }
  return std::unique_ptr<Discovery>(new Discovery(setting, wanted, absl::Seconds(wait)));
}

Discovery::Discovery(DiscoverySetting setting, const std::set<std::string>& wanted,
                     absl::Duration wait)
    : setting_(std::move(setting)),
      wanted_(wanted.begin(), wanted.end()),
      deadline_(setting_.clock.Now() + wait) {
  for (int i = 0; i < std::ssize(wanted_); ++i) finder_.Add(wanted_[i], i);
  // They may be in use, or under repair, so they get no order.
  for (const v1::HostSpec& host : setting_.fabric.hosts()) {
    if (!host.excluded() || !wanted.contains(host.name())) continue;
    excluded_before_.insert(host.name());
    const std::string reason = PlainText(host.exclusion_reason());
    layout_.excluded[reason.empty() ? "excluded before discover" : reason].push_back(host.name());
  }
}

void Discovery::OnAttach(HostId host, const v1::Hello& hello) {
  if (phase_ != Phase::kWaiting || excluded_before_.contains(hello.host())) return;
  const std::optional<int> wanted = finder_.Find(hello.host());
  if (!wanted_.empty() && !wanted) return unwanted_.push_back(hello.host());
  Agent& agent = agents_[host] = {.name = hello.host(), .wanted = wanted};
  for (int i = 0; i < hello.ports_size(); ++i) {
    const std::string selector = SelectorOf(hello.ports(i));
    if (selector.empty()) continue;
    v1::Survey::Rail& rail = *agent.order.add_rails();
    rail.set_rail(i);
    rail.set_selector(selector);
  }
}

void Discovery::OnDetach(HostId host) {
  if (!agents_.contains(host)) return;
  if (phase_ == Phase::kWaiting) {
    agents_.erase(host);
    return;
  }
  // Orders for the old stream must not reach an agent that takes its place.
  outbox_->Discard(host);
  agents_[host].asked = false;
  Lose(host);
}

// What the host has said is kept.
void Discovery::Lose(HostId host) {
  awaited_.Remove(host);
  for (FoundHost& found : layout_.hosts) found.lost = found.lost || found.agent == host;
}

void Discovery::OnMessage(HostId host, v1::AgentMessage message) {
  if (message.epoch() != setting_.epoch || message.run() != setting_.run ||
      !agents_.contains(host) || !agents_[host].asked)
    return;
  if (phase_ == Phase::kReaching || phase_ == Phase::kTracing) {
    if (paths_ ? paths_->Take(host, message) : planes_->Take(host, message)) awaited_.Remove(host);
  } else if (message.has_surveyed()) {
    agents_[host].survey = std::move(*message.mutable_surveyed());
    awaited_.Remove(host);
  }
}

std::vector<std::string> Discovery::AbsentHosts() const {
  std::vector<bool> present(wanted_.size());
  for (const auto& [host, agent] : agents_) {
    if (agent.wanted) present[*agent.wanted] = true;
  }
  std::vector<std::string> absent;
  for (size_t i = 0; i < wanted_.size(); ++i) {
    if (!present[i] && !excluded_before_.contains(wanted_[i])) absent.push_back(wanted_[i]);
  }
  return absent;
}

std::vector<HostId> Discovery::HostsAwaitingLldp() const {
  std::vector<HostId> hosts;
  for (const auto& [host, agent] : agents_) {
    if (agent.asked && agent.survey && AwaitsLldp(*agent.survey)) hosts.push_back(host);
  }
  return hosts;
}

absl::Time Discovery::Advance() {
  while (!ended()) {
    const bool complete =
        phase_ == Phase::kWaiting
            ? !wanted_.empty() && AbsentHosts().empty()
            : phase_ != Phase::kPausing && phase_ != Phase::kCrawling && awaited_.empty();
    if (!complete && setting_.clock.Now() < deadline_) return deadline_;
    for (const HostId host : awaited_.List()) Lose(host);
    TakeStep();
    if (outbox_) outbox_->Flush();
  }
  return absl::InfiniteFuture();
}

void Discovery::TakeStep() {
  switch (phase_) {
    case Phase::kWaiting:
      return BeginSurveys();
    case Phase::kSurveying:
      if (HostsAwaitingLldp().empty() || setting_.clock.Now() >= lldp_deadline_)
        return BeginSteps();
      phase_ = Phase::kPausing;
      deadline_ = setting_.clock.Now() + kLldpPause;
      return;
    case Phase::kPausing:
      return Survey(HostsAwaitingLldp());
    case Phase::kReaching:
      if (Proceed(*planes_)) return;
      if (!NeedsUplinks(layout_)) return Finish();
      if (setting_.fabric.switch_access().empty()) return BeginTracing();
      phase_ = Phase::kCrawling;
      crawl_.emplace(setting_.fabric, setting_.switches, setting_.clock, layout_);
      return Crawl();
    case Phase::kCrawling:
      return Crawl();
    case Phase::kTracing:
      if (!Proceed(*paths_)) Finish();
      return;
    case Phase::kEnded:
      return;
  }
}

void Discovery::BeginSurveys() {
  const size_t size = agents_.empty() ? 0 : agents_.rbegin()->first + 1;
  outbox_.emplace(setting_.fleet, size, setting_.epoch, setting_.run);
  awaited_ = Awaited(size);
  lldp_deadline_ = setting_.clock.Now() + kLldpPatience;
  std::vector<HostId> hosts;
  hosts.reserve(agents_.size());
  for (const auto& [host, agent] : agents_) hosts.push_back(host);
  Survey(hosts);
}

void Discovery::Survey(const std::vector<HostId>& hosts) {
  phase_ = Phase::kSurveying;
  int most_ports = 0;
  for (const HostId host : hosts) {
    *outbox_->To(host).mutable_survey() = agents_[host].order;
    agents_[host].asked = true;
    awaited_.Add(host);
    most_ports = std::max(most_ports, agents_[host].order.rails_size());
  }
  deadline_ = setting_.clock.Now() + SurveyPatience(most_ports);
}

void Discovery::ListHosts() {
  std::map<std::string, HostId, NaturalOrder> hosts;
  for (const std::string& name : AbsentHosts()) hosts[name] = kNone;
  for (const auto& [host, agent] : agents_) hosts[agent.name] = host;
  // A fabric file ignores letter case in names. Of two spellings, one that answered goes first.
  std::set<std::string> spellings;
  std::vector<std::string> twins;
  for (const bool answered : {true, false}) {
    for (const auto& [name, host] : hosts) {
      if (answered != (host != kNone && agents_[host].survey.has_value())) continue;
      if (!spellings.insert(absl::AsciiStrToLower(name)).second) {
        twins.push_back(name);
      } else if (answered) {
        layout_.hosts.push_back(
            {name, host, *std::move(agents_[host].survey), !agents_[host].asked});
      } else {
        layout_.excluded["its agent did not answer discover"].push_back(name);
      }
    }
  }
  NoteNames(layout_, "Left out, since another host's name differs only in letter case: ", twins);
  NoteNames(layout_, "Connected, but not in --hosts: ", unwanted_);
  std::vector<std::string> refused;
  refused.reserve(setting_.refused_agents.size());
  for (const std::string& name : setting_.refused_agents) refused.push_back(PlainText(name));
  NoteNames(
      layout_,
      setting_.fabric.hosts().empty()
          ? "The controller refused these agents for their names; give them --name: "
          : "The controller refused agents that its fabric file lacks. Start it without --fabric "
            "to discover them too: ",
      refused);
}

void Discovery::BeginSteps() {
  ListHosts();
  if (layout_.hosts.empty()) {
    return End(absl::AbortedError(
        absl::StrCat("no agent answered; start railcheck-agent on each host, and look at "
                     "`railcheck status`",
                     layout_.notes.empty() ? "" : ". ", absl::StrJoin(layout_.notes, " "))));
  }
  if (const absl::Status chosen = ChooseRails(layout_); !chosen.ok()) return End(chosen);
  PlaceHostCables(layout_);
  phase_ = Phase::kReaching;
  planes_.emplace(layout_);
}

bool Discovery::Proceed(AgentStep& step) {
  const std::optional<absl::Duration> patience = step.Proceed(*outbox_, awaited_);
  if (patience) deadline_ = setting_.clock.Now() + *patience;
  return patience.has_value();
}

void Discovery::Crawl() {
  if (const std::optional<absl::Time> until = crawl_->Advance()) {
    deadline_ = *until;
    return;
  }
  absl::StatusOr<FoundUplinks> uplinks = crawl_->Result(layout_);
  if (uplinks.ok()) return Finish(*std::move(uplinks));
  layout_.notes.push_back(
      absl::StrCat("The switches did not give the uplinks: ", uplinks.status().message(), "."));
  BeginTracing();
}

void Discovery::BeginTracing() {
  phase_ = Phase::kTracing;
  paths_.emplace(PathsToSurvey(layout_));
}

void Discovery::Finish(FoundUplinks uplinks) {
  if (paths_)
    uplinks = NameUplinks({paths_->Infer(), paths_->adaptive(), paths_->cut_short()}, layout_);
  std::vector<std::string> all_excluded;
  for (const auto& [reason, hosts] : layout_.excluded) {
    std::vector<std::string> newly = hosts;
    std::erase_if(newly, [&](const std::string& name) { return excluded_before_.contains(name); });
    NoteNames(layout_,
              absl::StrCat("Under `exclude`, and not tested by any run, since ", reason, ": "),
              newly);
    all_excluded.insert(all_excluded.end(), newly.begin(), newly.end());
  }
  layout_.firmware = ChooseFirmware(layout_);
  v1::Discovered found = WriteFoundFiles(layout_, uplinks);
  absl::StrAppend(found.mutable_fabric_file(), SwitchAccessKey(setting_.fabric));
  for (std::string& name : all_excluded) found.add_excluded_hosts(std::move(name));
  End(std::move(found));
}

void Discovery::End(absl::StatusOr<v1::Discovered> result) {
  for (const auto& [host, agent] : agents_) {
    if (agent.asked) outbox_->To(host).set_end_run(true);
  }
  if (outbox_) outbox_->Flush();
  agents_.clear();
  result_ = std::move(result);
  phase_ = Phase::kEnded;
}

std::string Discovery::Activity() const {
  switch (phase_) {
    case Phase::kWaiting:
      return wanted_.empty()
                 ? "waiting for agents"
                 : absl::StrCat("waiting for ", Count(std::ssize(AbsentHosts()), "agent"));
    case Phase::kSurveying:
    case Phase::kPausing:
      return HostsAwaitingLldp().empty() ? "surveying hosts" : "listening for LLDP, up to 35 s";
    case Phase::kReaching:
      return "finding which rails reach each other";
    case Phase::kCrawling:
      return "reading switches";
    case Phase::kTracing:
      return absl::StrCat("tracing ", Count(paths_->flows(), "path"));
    case Phase::kEnded:
      break;
  }
  return "ended";
}

}  // namespace railcheck
