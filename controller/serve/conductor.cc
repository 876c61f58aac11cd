#include "controller/serve/conductor.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/notification.h"
#include "common/log.h"

namespace railcheck {

namespace {

absl::Status Stopping() { return absl::UnavailableError("the controller is stopping"); }

}  // namespace

Conductor::Conductor(const Fabric& fabric, Store& store, Bulletin& bulletin,
                     std::function<void()> on_end)
    : fabric_(fabric),
      bulletin_(bulletin),
      streams_(fabric.hosts().size()),
      runs_({.fabric = fabric,
             .store = store,
             .fleet = *this,
             .clock = *this,
             .epoch = static_cast<uint64_t>(absl::ToUnixMicros(absl::Now()))},
            [this, on_end = std::move(on_end)](v1::RunProgress last) {
              LogInfo(absl::StrCat("run ", last.run(), ": ", last.report().headline()));
              on_end();
              bulletin_.PostEnd(std::move(last));
            }),
      thread_([this] { Loop(); }) {}

Conductor::~Conductor() { Shutdown(); }

void Conductor::Attach(HostId host, const std::shared_ptr<AgentStream>& stream, v1::Hello hello,
                       std::string address) {
  const bool posted =
      Post([this, host, stream, hello = std::move(hello), address = std::move(address)] {
        const std::string& name = fabric_.host(host).name;
        if (streams_[host] != nullptr) {
          LogWarning(absl::StrCat("a second agent, at ", address, ", calls itself ", name,
                                  " and replaces the first"));
          Drop(host,
               absl::AbortedError(absl::StrCat("another agent, at ", address, ", has attached as ",
                                               name, "; give each host its own --name")));
        }
        LogDebug(absl::StrCat(name, " attached from ", address));
        streams_[host] = stream;
        bulletin_.PostAgent(host, hello, address);
        runs_.OnAttach(host);
      });
  if (!posted) stream->Close(Stopping());
}

void Conductor::Detach(HostId host, std::shared_ptr<AgentStream> stream) {
  Post([this, host, stream = std::move(stream)] {
    if (streams_[host] != stream) return;
    LogInfo(absl::StrCat("the agent on ", fabric_.host(host).name, " went away"));
    Drop(host, absl::OkStatus());
  });
}

void Conductor::Deliver(HostId host, std::shared_ptr<AgentStream> stream,
                        v1::AgentMessage message) {
  Post([this, host, stream = std::move(stream), message = std::move(message)]() mutable {
    if (streams_[host] == stream) runs_.OnMessage(host, std::move(message));
  });
}

absl::StatusOr<v1::RunSummary> Conductor::Submit(const v1::RunRequest& request) {
  return Ask([&] { return runs_.Submit(request, seeds_()); });
}

absl::StatusOr<v1::RunSummary> Conductor::Cancel(const std::string& id) {
  return Ask([&] { return runs_.Cancel(id); });
}

void Conductor::Shutdown() {
  {
    const absl::MutexLock lock(&mutex_);
    stopping_ = true;
  }
  if (thread_.joinable()) thread_.join();
}

void Conductor::Send(HostId host, v1::ControllerMessage message) {
  if (streams_[host] != nullptr) streams_[host]->Send(std::move(message));
}

// Deadlines must not move when the time of day is set.
absl::Time Conductor::Now() const {
  return absl::UnixEpoch() + absl::FromChrono(std::chrono::steady_clock::now().time_since_epoch());
}

bool Conductor::Post(Task task) {
  const absl::MutexLock lock(&mutex_);
  if (stopping_) return false;
  tasks_.push_back(std::move(task));
  return true;
}

absl::StatusOr<v1::RunSummary> Conductor::Ask(
    const std::function<absl::StatusOr<v1::RunSummary>()>& question) {
  absl::StatusOr<v1::RunSummary> answer;
  absl::Notification answered;
  const bool posted = Post([&] {
    answer = question();
    bulletin_.PostRuns(runs_.Progress());  // The caller may go on to watch the run at once.
    answered.Notify();
  });
  if (!posted) return Stopping();
  answered.WaitForNotification();
  return answer;
}

void Conductor::Drop(HostId host, const absl::Status& why) {
  std::exchange(streams_[host], nullptr)->Close(why);
  bulletin_.RemoveAgent(host);
  runs_.OnDetach(host);
}

void Conductor::Loop() {
  absl::Time next = absl::InfiniteFuture();
  for (bool stopping = false; !stopping;) {
    std::vector<Task> tasks;
    {
      const absl::MutexLock lock(&mutex_);
      const auto has_work = [this] { return stopping_ || !tasks_.empty(); };
      mutex_.AwaitWithTimeout(absl::Condition(&has_work), next - Now());
      tasks.swap(tasks_);
      stopping = stopping_;
    }
    for (const Task& task : tasks) task();
    if (stopping) runs_.Shutdown();
    next = runs_.Advance();
    bulletin_.PostRuns(runs_.Progress());
  }
  for (std::shared_ptr<AgentStream>& stream : streams_) {
    if (stream != nullptr) std::exchange(stream, nullptr)->Close(Stopping());
  }
}

}  // namespace railcheck
