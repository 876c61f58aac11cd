#include "agent/control/host_test_runner.h"

#include <poll.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <thread>

#include "absl/strings/str_cat.h"
#include "agent/child/child_main.h"
#include "agent/child/progress.h"
#include "agent/verbs/shared_library.h"
#include "common/text.h"
#include "common/units.h"

namespace railcheck::agent {
namespace {

constexpr size_t kMostStuckChildren = 16;
constexpr absl::Duration kTimeToFreeGpus = absl::Seconds(10);
constexpr absl::Duration kTimeToCloseFiles = absl::Seconds(2);

bool HoldsGpus() {
  return SharedLibrary::AlreadyLoaded("libcuda.so.1").ok() ||
         SharedLibrary::AlreadyLoaded("libhsa-runtime64.so.1").ok();
}

}  // namespace

class HostTestRunner::Test final : public RunningHostTest {
 public:
  Test(HostTestRunner& runner, v1::HostTest test, Reply<v1::HostTestResult> reply)
      : runner_(runner),
        test_(std::move(test)),
        reply_(std::move(reply)),
        thread_([this](const std::stop_token& stop) { Run(stop); }) {}

 private:
  using Result = v1::HostTestResult;
  using Time = std::chrono::steady_clock::time_point;

  // The child dies with this thread.
  void Run(const std::stop_token& stop) {
    sigset_t broken_pipe;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);

    if (runner_.IsBlockedByStuckChildren(test_)) {
      End(Result::ENDING_TIMED_OUT, "earlier tests still hang in the kernel; see dmesg");
    } else if (auto child = Child::Start(
                   {.words = {runner_.program_, kChildArgument}, .stop_signal = SIGKILL});
               !child.ok()) {
      End(Result::ENDING_UNAVAILABLE, std::string{child.status().message()});
    } else {
      Follow(**child, stop);
      (*child)->AskToEnd();
      if (!(*child)->Await(test_.has_storage() ? kTimeToCloseFiles : kTimeToFreeGpus))
        runner_.KeepUntilItEnds(test_, *std::move(child));
    }
    if (result_.has_nccl()) result_.mutable_nccl()->clear_unique_id();
    result_.set_id(test_.id());
    if (!stop.stop_requested()) reply_(std::move(result_));
  }

  void Follow(Child& child, const std::stop_token& stop) {
    child.Write(test_.SerializeAsString());  // A pipe holds far more.
    child.CloseInput();
    const Time start = std::chrono::steady_clock::now();
    heard_ = start;
    while (!stop.stop_requested() && result_.ending() == Result::ENDING_RUNNING) {
      pollfd output{.fd = child.output(), .events = POLLIN};
      poll(&output, 1, /*timeout=*/50);
      const bool has_ended = child.HasEnded();
      for (std::string more; !(more = child.Read()).empty();) Take(more);
      const Time now = std::chrono::steady_clock::now();
      if (result_.ending() != Result::ENDING_RUNNING) return;
      if (has_ended) {
        End(Result::ENDING_FAILED,
            absl::StrCat("the test's process ", child.Outcome(), said_.empty() ? "" : ": ", said_));
      } else if (now - heard_ > std::chrono::microseconds(test_.patience_us())) {
        End(Result::ENDING_TIMED_OUT,
            "it made no progress for " + FormatDuration(absl::Microseconds(test_.patience_us())));
      } else if (now - start > std::chrono::microseconds(test_.deadline_us())) {
        End(Result::ENDING_TIMED_OUT,
            "it did not end within " + FormatDuration(absl::Microseconds(test_.deadline_us())));
      }
    }
  }

  void Take(const std::string& output) {
    unread_ += output;
    for (size_t end = 0; (end = unread_.find('\n')) != std::string::npos;
         unread_.erase(0, end + 1)) {
      const absl::string_view line(unread_.data(), end);
      std::optional<Result> progress = ParseProgress(line);
      if (!progress) {
        said_ = Printable(line.substr(0, 300));
        continue;
      }
      heard_ = std::chrono::steady_clock::now();
      const bool has_new_id = result_.nccl().unique_id() != progress->nccl().unique_id();
      result_ = *std::move(progress);
      result_.set_id(test_.id());
      if (has_new_id && result_.ending() == Result::ENDING_RUNNING) reply_(result_);
    }
  }

  void End(Result::Ending ending, const std::string& detail) {
    result_.set_ending(ending);
    result_.set_detail(detail);
  }

  HostTestRunner& runner_;
  const v1::HostTest test_;
  const Reply<v1::HostTestResult> reply_;
  Result result_;
  Time heard_;
  std::string unread_;
  std::string said_;  // The last line that was no progress.
  std::jthread thread_;
};

std::unique_ptr<RunningHostTest> HostTestRunner::Start(v1::HostTest test,
                                                       Reply<v1::HostTestResult> reply) {
  test.set_agent_holds_gpus(HoldsGpus());
  return std::make_unique<Test>(*this, std::move(test), std::move(reply));
}

void HostTestRunner::KeepUntilItEnds(const v1::HostTest& test, std::unique_ptr<Child> child) {
  const std::lock_guard lock(mutex_);
  (test.has_storage() ? stuck_in_storage_ : stuck_in_gpus_).push_back(std::move(child));
}

// Another folder may well work. But a child that holds the GPUs would be taken for a job.
bool HostTestRunner::IsBlockedByStuckChildren(const v1::HostTest& test) {
  const std::lock_guard lock(mutex_);
  auto& stuck = test.has_storage() ? stuck_in_storage_ : stuck_in_gpus_;
  std::erase_if(stuck, [](const std::unique_ptr<Child>& child) { return child->HasEnded(); });
  return stuck.size() >= (test.has_storage() ? kMostStuckChildren : 1);
}

}  // namespace railcheck::agent
