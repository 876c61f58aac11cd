#include "agent/probe/worker.h"

#include <poll.h>

#include <algorithm>
#include <utility>

namespace railcheck::agent {

Worker::Worker(Device& device, Doorbell doorbell, std::function<void()> on_start)
    : device_(device),
      doorbell_(std::move(doorbell)),
      thread_([this, on_start = std::move(on_start)] {
        on_start();
        Loop();
      }) {}

void Worker::Run(WorkerTurn turn) {
  RunningTurn running{.active = turn.flows};
  running.turn = std::move(turn);
  Send([this, running = std::move(running)]() mutable {
    RunningTurn& added = turns_.emplace_back(std::move(running));
    const Ticks now = Now();
    if (added.turn.interim_interval != 0) added.next_interim = now + added.turn.interim_interval;
    for (Flow* flow : added.active) flow->Begin(now);
  });
}

void Worker::Stop(uint32_t round) {
  Send([this, round] {
    for (RunningTurn& running : turns_) {
      if (running.turn.round != round) continue;
      running.next_interim = kNever;
      for (Flow* flow : running.active) flow->Stop(Now());
    }
  });
}

void Worker::Abandon(uint32_t round) {
  Send([this, round] {
    for (RunningTurn& running : turns_) {
      if (running.turn.round == round) running.active.clear();
    }
  });
}

void Worker::Quit() {
  if (!thread_.joinable()) return;
  Send([this] { quit_ = true; });
  thread_.join();
}

void Worker::Send(std::function<void()> letter) {
  {
    const std::lock_guard lock(mail_mutex_);
    mail_.push_back(std::move(letter));
    has_mail_ = true;
  }
  doorbell_.Ring();
}

void Worker::ReadMail() {
  std::vector<std::function<void()>> letters;
  {
    const std::lock_guard lock(mail_mutex_);
    letters.swap(mail_);
    has_mail_ = false;
  }
  for (const auto& letter : letters) letter();
}

void Worker::Loop() {
  while (!quit_) {
    bool busy = false;
    bool finished = false;
    for (RunningTurn& running : turns_) {
      busy |= StepTurn(running);
      finished |= running.active.empty();
    }
    if (finished) RetireFinishedTurns();
    if (has_mail_.load(std::memory_order_relaxed)) {
      ReadMail();
    } else if (!busy) {
      Sleep();
    }
  }
  turns_.clear();
}

// Returns whether any flow wants another step at once.
bool Worker::StepTurn(RunningTurn& running) {
  bool busy = false;
  for (size_t i = 0; i < running.active.size();) {
    const Flow::State state = running.active[i]->Step();
    busy |= state == Flow::State::kBusy;
    if (state == Flow::State::kDone) {
      running.active[i] = running.active.back();
      running.active.pop_back();
    } else {
      ++i;
    }
  }
  if (running.next_interim == kNever || running.active.empty()) return busy;
  if (const Ticks now = Now(); now >= running.next_interim) {
    std::vector<v1::FlowResult> results;
    results.reserve(running.turn.flows.size());
    for (Flow* flow : running.turn.flows) results.push_back(flow->Interim(now));
    running.turn.on_interim(std::move(results));
    const Ticks interval = running.turn.interim_interval;
    running.next_interim += ((now - running.next_interim) / interval + 1) * interval;
  }
  return busy;
}

void Worker::RetireFinishedTurns() {
  for (const RunningTurn& running : turns_) {
    if (running.active.empty()) running.turn.on_done();
  }
  std::erase_if(turns_, [](const RunningTurn& running) { return running.active.empty(); });
}

void Worker::Sleep() {
  Ticks wake = kNever;
  for (const RunningTurn& running : turns_) {
    wake = std::min(wake, running.next_interim);
    for (const Flow* flow : running.active) wake = std::min(wake, flow->wake_time());
  }
  timespec timeout{};
  if (wake != kNever) {
    const double seconds = ToSeconds(std::max<Ticks>(wake - Now(), 0));
    timeout.tv_sec = static_cast<time_t>(seconds);
    timeout.tv_nsec = static_cast<int64_t>((seconds - timeout.tv_sec) * 1e9);
  }
  // The channel of a device that was removed is always ready.
  const int channel = device_.fatal().raised() ? -1 : device_.channel()->fd;
  pollfd fds[] = {{doorbell_.fd(), POLLIN, 0}, {channel, POLLIN, 0}};
  if (ppoll(fds, std::size(fds), wake == kNever ? nullptr : &timeout, nullptr) <= 0) return;
  if (fds[0].revents != 0) doorbell_.Clear();
  if (fds[1].revents == 0) return;
  const ibv_cq* cq = device_.verbs().TakeCqEvent(device_.channel());
  for (const RunningTurn& running : turns_) {
    for (Flow* flow : running.active) flow->OnCompletionEvent(cq);
  }
}

}  // namespace railcheck::agent
