#include "cli/launch/agent_launcher.h"

#include <poll.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "cli/interruption.h"
#include "cli/launch/briefing.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace railcheck {

namespace {

constexpr int kMostCopyingAtOnce = 32;
constexpr int kMostRetries = 5;
constexpr absl::Duration kTick = absl::Milliseconds(100);
constexpr absl::Duration kLeavingPatience = absl::Seconds(15);
constexpr absl::Duration kNewsInterval = absl::Seconds(5);

HostLaunch FailedLaunch(const absl::Status& why) {
  return {.stage = HostLaunch::Stage::kFailed, .reason = std::string{why.message()}};
}

}  // namespace

AgentLauncher::AgentLauncher(Setting setting, Client client)
    : setting_(std::move(setting)),
      client_(std::move(client)),
      log_(setting_.log, std::ios::app),
      pump_([this] { Pump(); }),
      follower_([this] { FollowController(); }) {}

AgentLauncher::~AgentLauncher() {
  leaving_ = true;
  pump_.join();
  follower_.join();
}

std::vector<std::string> AgentLauncher::WithoutObstacle(const std::vector<std::string>& hosts) {
  std::vector<std::string> reachable;
  for (const std::string& host : hosts) {
    if (std::string obstacle = setting_.launcher.ObstacleTo(host); obstacle.empty()) {
      reachable.push_back(host);
    } else {
      launches_[host] = {.stage = HostLaunch::Stage::kFailed, .reason = std::move(obstacle)};
    }
  }
  return reachable;
}

absl::Status AgentLauncher::Launch(const std::vector<std::string>& hosts) {
  std::unique_lock lock(mutex_);
  std::vector<std::string> reachable;
  for (const std::string& host : hosts) {
    if (launches_.try_emplace(host).second) reachable.push_back(host);
  }
  reachable = WithoutObstacle(reachable);
  while (!reachable.empty()) {
    std::cerr << absl::StrCat("starting ", Count(std::ssize(reachable), "agent"), " through ",
                              setting_.options.method, "\n");
    lock.unlock();  // The agents that have started must be kept alive meanwhile.
    const absl::Status reserved = setting_.launcher.Reserve(reachable, setting_.patience);
    lock.lock();
    if (reserved.ok()) {
      Enqueue(reachable, absl::ZeroDuration());
      reserved_.insert(reserved_.end(), reachable.begin(), reachable.end());
      break;
    }
    const std::vector<std::string> asked = std::exchange(reachable, WithoutObstacle(reachable));
    if (reachable.size() < asked.size()) continue;
    for (const std::string& host : asked) launches_[host] = FailedLaunch(reserved);
    break;
  }
  for (absl::Time news_due = absl::Now() + kNewsInterval; !WasInterrupted();) {
    const int64_t left = std::count_if(launches_.begin(), launches_.end(),
                                       [](const auto& host) { return !host.second.is_settled(); });
    if (left == 0) return absl::OkStatus();
    lock.unlock();
    if (absl::Now() >= news_due) {
      std::cerr << absl::StrCat("waiting for ", Count(left, "agent"), "\n");
      news_due += kNewsInterval;
    }
    absl::SleepFor(kTick / 2);
    lock.lock();
  }
  return absl::CancelledError("interrupted while the agents were starting; nothing was measured");
}

std::map<std::string, std::string> AgentLauncher::Failures() const {
  const std::lock_guard lock(mutex_);
  std::map<std::string, std::string> failures;
  for (const auto& [host, launch] : launches_) {
    if (launch.stage == HostLaunch::Stage::kFailed) failures[host] = launch.reason;
  }
  return failures;
}

std::vector<std::string> AgentLauncher::Reserved() const {
  const std::lock_guard lock(mutex_);
  return reserved_;
}

void AgentLauncher::Enqueue(const std::vector<std::string>& hosts, absl::Duration delay) {
  for (const std::string& host : hosts) turns_.push_back({host, absl::Now() + delay});
}

absl::Status AgentLauncher::Begin(const std::string& host) {
  ASSIGN_OR_RETURN(std::string briefing,
                   WriteBriefing(host, setting_.options, setting_.controller));
  const ChildCommand command = setting_.launcher.Reach(host);
  ASSIGN_OR_RETURN(std::unique_ptr<Child> child, Child::Start(command));
  sessions_.emplace_back(host, std::filesystem::path(command.words[0]).filename().string(),
                         std::move(child), std::move(briefing), setting_.tarballs,
                         setting_.patience, launches_[host], log_);
  return absl::OkStatus();
}

void AgentLauncher::BeginSessions() {
  int64_t copying = std::count_if(sessions_.begin(), sessions_.end(),
                                  [](const Session& session) { return session.is_copying(); });
  for (; copying < kMostCopyingAtOnce && !turns_.empty() && turns_[0].not_before <= absl::Now();
       turns_.pop_front(), ++copying) {
    const absl::Status begun = Begin(turns_[0].host);
    if (!begun.ok()) launches_[turns_[0].host] = FailedLaunch(begun);
  }
}

void AgentLauncher::RetryHosts() {
  std::vector<std::string> hosts;
  int retries = 0;
  for (auto& [host, launch] : launches_) {
    if (launch.stage != HostLaunch::Stage::kToBeRetried) continue;
    if (++retries_[host] > kMostRetries) {
      launch.stage = HostLaunch::Stage::kFailed;
      continue;
    }
    launch = {};
    hosts.push_back(host);
    retries = std::max(retries, retries_[host]);
  }
  Enqueue(hosts, absl::Seconds(retries));
}

void AgentLauncher::AdvanceSessions() {
  const std::lock_guard lock(mutex_);
  for (Session& session : sessions_) {
    if (leaving_) session.Dismiss();
    session.Advance(attached_.contains(session.host()));
  }
  sessions_.remove_if([](const Session& session) { return session.ended(); });
  log_.flush();
  if (leaving_) return;
  RetryHosts();
  BeginSessions();
}

void AgentLauncher::ExchangeUntil(absl::Time end) {
  while (absl::Now() < end) {
    std::vector<pollfd> interests;
    for (const Session& session : sessions_) {
      for (const pollfd& interest : session.Interests()) interests.push_back(interest);
    }
    poll(interests.data(), interests.size(),
         std::max<int64_t>(1, absl::ToInt64Milliseconds(end - absl::Now())));
    const std::lock_guard lock(mutex_);
    const pollfd* own = interests.data();
    for (Session& session : sessions_) {
      if (own[0].revents != 0 || own[1].revents != 0) session.Exchange();
      own += 2;
    }
  }
}

void AgentLauncher::Pump() {
  for (; !leaving_; ExchangeUntil(absl::Now() + kTick)) AdvanceSessions();
  for (const absl::Time end = absl::Now() + kLeavingPatience; absl::Now() < end;
       ExchangeUntil(absl::Now() + kTick / 4)) {
    AdvanceSessions();
    if (sessions_.empty()) return;
  }
  std::cerr << "some hosts do not answer; each ends its agent by itself within a minute\n";
  sessions_.clear();
}

void AgentLauncher::FollowController() {
  while (!leaving_) {
    std::set<std::string> attached;
    if (const absl::StatusOr<v1::ControllerStatus> status = client_.GetStatus(); status.ok()) {
      for (const v1::ControllerStatus::Agent& agent : status->agents()) {
        if (agent.state() == "connected") attached.insert(agent.host());
      }
    }
    {
      const std::lock_guard lock(mutex_);
      attached_ = std::move(attached);
    }
    absl::SleepFor(2 * kTick);
  }
}

}  // namespace railcheck
