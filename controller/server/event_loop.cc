#include "controller/server/event_loop.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "common/log.h"
#include "common/status_macros.h"

namespace railcheck {

namespace {

// Agents know a discovery as a run. The store's numbers stay far below this.
constexpr uint64_t kFirstDiscovery = 1'000'000'000;

// A longer gap between two turns of the loop than kStall means that the process was frozen or busy.
// What the agents said meanwhile must arrive before any of them is held to a deadline.
constexpr absl::Duration kLongestNap = absl::Milliseconds(500);
constexpr absl::Duration kStall = absl::Seconds(2);
constexpr absl::Duration kTimeToCatchUp = absl::Milliseconds(300);
// Every turn of the loop looks at every host, so messages are left to gather between two.
constexpr absl::Duration kTurnSpacingPerHost = absl::Microseconds(8);

absl::Status Stopping() { return absl::UnavailableError("the controller is stopping"); }

}  // namespace

EventLoop::EventLoop(const Fabric& fabric, Store& store, StatusSnapshot& snapshot,
                     std::function<void()> on_news)
    : fabric_(fabric),
      snapshot_(snapshot),
      epoch_(absl::ToUnixMicros(absl::Now())),
      agents_(fabric.hosts().size()),
      on_news_(std::move(on_news)),
      commands_([this](Task task) { Post(std::move(task)); }),
      switches_(fabric.spec()),
      manager_({.fabric = fabric,
                .store = store,
                .fleet = *this,
                .clock = *this,
                .switches = switches_,
                .epoch = epoch_},
               commands_, *this, Mix(std::random_device()(), epoch_)) {}

absl::Status EventLoop::Load() {
  RETURN_IF_ERROR(manager_.Load());
  snapshot_.PostRuns(manager_.Progress());  // Their watchers are back as soon as it listens.
  return absl::OkStatus();
}

void EventLoop::Start() {
  last_turn_ns_ = absl::ToUnixNanos(Now());
  thread_ = std::thread([this] { Loop(); });
  pthread_setname_np(thread_.native_handle(), "event-loop");
}

void EventLoop::OnRunEnd(v1::RunProgress last) {
  LogInfo(absl::StrCat("run ", last.run(), ": ", last.report().headline()));
  snapshot_.PostEnd(std::move(last));
}

void EventLoop::OnHealth(std::shared_ptr<const FabricHealth> fabric_health) {
  snapshot_.PostHealth(std::move(fabric_health));
  on_news_();
}

EventLoop::~EventLoop() { Shutdown(/*end_runs=*/false); }

void EventLoop::Attach(HostId host, const std::shared_ptr<AgentStream>& stream, v1::Hello hello,
                       std::string address) {
  const bool posted =
      Post([this, host, stream, hello = std::move(hello), address = std::move(address)] {
        const std::string& name = hello.host();
        if (host >= std::ssize(agents_)) agents_.resize(host + 1);
        if (IsConnected(host)) {
          const absl::Status why = absl::AlreadyExistsError(
              absl::StrCat("another agent is attached as ", name,
                           "; stop that one, or give each host its own --name"));
          if (snapshot_.PostRefusal(name, why))
            LogWarning(absl::StrCat("refused the agent at ", address, ": ", why.message()));
          // If the first died with its host, this makes the host reset its connection.
          Send(host, {});
          return stream->Close(why);
        }
        LogDebug(absl::StrCat(name, " attached from ", address));
        agents_[host] = {stream, hello};
        snapshot_.PostAgent(host, hello, address, stream->CertificateExpiry());
        manager_.OnAttach(host);
        if (discovery_ != nullptr) discovery_->OnAttach(host, hello);
      });
  if (!posted) stream->Close(Stopping());
}

void EventLoop::Detach(HostId host, std::shared_ptr<AgentStream> stream) {
  Post([this, host, stream = std::move(stream)] {
    if (agents_[host].stream != stream) return;
    LogInfo(absl::StrCat("the agent on ", agents_[host].hello.host(), " went away"));
    std::exchange(agents_[host].stream, nullptr)->Close(absl::OkStatus());
    snapshot_.RemoveAgent(host);
    manager_.OnDetach(host);
    if (discovery_ != nullptr) discovery_->OnDetach(host);
  });
}

void EventLoop::Deliver(HostId host, std::shared_ptr<AgentStream> stream,
                        v1::AgentMessage message) {
  std::vector<v1::AgentMessage> spent;
  {
    const absl::MutexLock lock(&mutex_);
    spent.swap(spent_);
  }
  Post([this, host, stream = std::move(stream), message = std::move(message)]() mutable {
    if (agents_[host].stream != stream) return;
    if (std::exchange(agents_[host].silent, false)) snapshot_.PostSilence(host, false);
    if (discovery_ != nullptr && !IsForTheWatch(message))
      return discovery_->OnMessage(host, std::move(message));
    manager_.OnMessage(host, std::move(read_.emplace_back(std::move(message))));
  });
}

template <typename Answer>
absl::StatusOr<Answer> EventLoop::Ask(const std::function<absl::StatusOr<Answer>()>& question) {
  absl::StatusOr<Answer> answer;
  absl::Notification answered;
  const bool posted = Post([&] {
    answer = question();
    snapshot_.PostRuns(manager_.Progress());  // The caller may go on to watch the run at once.
    answered.Notify();
  });
  if (!posted) return Stopping();
  answered.WaitForNotification();
  return answer;
}

absl::StatusOr<v1::RunSummary> EventLoop::Submit(const v1::RunRequest& request) {
  if (fabric_.hosts().empty()) {
    return absl::FailedPreconditionError(
        "the controller has no fabric file; write one with `railcheck discover`, and restart the "
        "controller with --fabric fabric.yaml");
  }
  return Ask<v1::RunSummary>([&] { return retired_ ? Stopping() : manager_.Submit(request); });
}

bool EventLoop::RetireIfIdle() {
  return Ask<bool>([&] { return retired_ = discovery_ == nullptr && manager_.Progress().empty(); })
      .value_or(true);
}

absl::StatusOr<v1::RunSummary> EventLoop::Cancel(const std::string& id) {
  return Ask<v1::RunSummary>([&] { return manager_.Cancel(id); });
}

absl::StatusOr<v1::HostMarks> EventLoop::SetHold(const v1::HoldRequest& request, bool held) {
  return Ask<v1::HostMarks>([&] { return manager_.SetHold(request, held); });
}

std::shared_ptr<DiscoveryWatch> EventLoop::Discover(const v1::DiscoverRequest& request) {
  auto watch = std::make_shared<DiscoveryWatch>();
  const bool posted = Post([this, watch, request] {
    if (absl::Status begun = BeginDiscovery(request); begun.ok()) {
      watch_ = watch;
    } else {
      const absl::MutexLock lock(&watch->mutex);
      watch->result = std::move(begun);
    }
  });
  if (!posted) watch->result = Stopping();
  return watch;
}

void EventLoop::CancelDiscovery(std::shared_ptr<DiscoveryWatch> watch) {
  Post([this, watch = std::move(watch)] {
    if (watch_ == watch) discovery_->Stop(absl::CancelledError("its caller went away"));
  });
}

absl::Status EventLoop::BeginDiscovery(const v1::DiscoverRequest& request) {
  if (retired_) return Stopping();
  if (discovery_ != nullptr)
    return absl::AbortedError("another discovery is in progress; wait for it to end");
  if (const std::vector<v1::RunProgress> runs = manager_.Progress(); !runs.empty()) {
    return absl::AbortedError(absl::StrCat("run ", runs.front().run(),
                                           " is in progress, and a discovery would end it; wait "
                                           "for it, or `railcheck cancel` it"));
  }
  const v1::ControllerStatus status = snapshot_.Status();
  const DiscoverySetting setting{
      .fabric = fabric_.spec(),
      .fleet = *this,
      .clock = *this,
      .switches = switches_,
      .epoch = epoch_,
      .run = kFirstDiscovery + discoveries_++,
      .refused_agents = {status.refused_agents().begin(), status.refused_agents().end()}};
  ASSIGN_OR_RETURN(discovery_, Discovery::Create(setting, request));
  LogInfo("a discovery begins");
  for (HostId host = 0; host < std::ssize(agents_); ++host) {
    if (IsConnected(host)) discovery_->OnAttach(host, agents_[host].hello);
  }
  return absl::OkStatus();
}

void EventLoop::Shutdown(bool end_runs) {
  {
    const absl::MutexLock lock(&mutex_);
    if (std::exchange(stopping_, true)) return;
    ends_runs_ = end_runs;
  }
  if (thread_.joinable()) return thread_.join();
  manager_.Unload();
  for (const Task& task : std::exchange(tasks_, {}))
    task();  // It never started, and callers may wait.
  CloseStreams();
}

void EventLoop::Send(HostId host, v1::ControllerMessage message) {
  if (IsConnected(host)) agents_[host].stream->Send(std::move(message));
}

void EventLoop::NoteSilent(HostId host) {
  if (IsConnected(host) && !std::exchange(agents_[host].silent, true))
    snapshot_.PostSilence(host, true);
}

absl::Time EventLoop::SteadyNow() {
  return absl::UnixEpoch() + absl::FromChrono(std::chrono::steady_clock::now().time_since_epoch());
}

bool EventLoop::Post(Task task) {
  const absl::MutexLock lock(&mutex_);
  if (stopping_) return false;
  tasks_.push_back(std::move(task));
  return true;
}

absl::Time EventLoop::Advance() {
  if (retired_) return absl::InfiniteFuture();
  if (discovery_ == nullptr) return manager_.Advance();
  const absl::Time next = std::min(discovery_->Advance(), manager_.Advance(/*runs_may_go=*/false));
  const std::string activity = discovery_->ended() ? "" : discovery_->Activity();
  snapshot_.PostDiscovery(activity);
  {
    const absl::MutexLock lock(&watch_->mutex);
    watch_->activity = activity;
    if (!discovery_->ended()) return next;
    watch_->result = discovery_->result();
  }
  const absl::Status& status = discovery_->result().status();
  LogInfo(status.ok() ? "the discovery has ended"
                      : absl::StrCat("the discovery was given up: ", status.message()));
  discovery_.reset();
  watch_.reset();
  return manager_.Advance();
}

void EventLoop::Loop() {
  absl::Time next = absl::InfinitePast();
  for (bool stopping = false; !stopping;) {
    absl::SleepFor(kTurnSpacingPerHost * std::ssize(agents_) - SinceLastTurn());
    std::vector<Task> tasks;
    {
      const absl::MutexLock lock(&mutex_);
      spent_.swap(read_);
      const auto has_work = [this] { return stopping_ || !tasks_.empty(); };
      mutex_.AwaitWithTimeout(absl::Condition(&has_work), std::min(next - Now(), kLongestNap));
      tasks.swap(tasks_);
      stopping = stopping_;
    }
    read_.clear();
    for (const Task& task : tasks) task();
    const bool stalled = SinceLastTurn() > kStall;
    last_turn_ns_ = absl::ToUnixNanos(Now());
    if (stalled && !stopping) {
      absl::SleepFor(kTimeToCatchUp);
      next = absl::InfinitePast();
      continue;
    }
    if (stopping && ends_runs_) manager_.Shutdown();
    if (stopping && !ends_runs_) manager_.Suspend();
    if (stopping && discovery_ != nullptr) discovery_->Stop(Stopping());
    // A sweep that falls due just now is left to the next controller.
    if (!stopping || discovery_ != nullptr) next = Advance();
    snapshot_.PostRuns(manager_.Progress());
  }
  CloseStreams();
}

void EventLoop::CloseStreams() {
  for (Agent& agent : agents_) {
    if (agent.stream != nullptr) std::exchange(agent.stream, nullptr)->Close(Stopping());
  }
}

}  // namespace railcheck
