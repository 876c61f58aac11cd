#include "tests/support/simulated_world.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "controller/model/probe.h"
#include "sim/traffic.h"

namespace railcheck {

namespace {

std::chrono::nanoseconds Lasting(double seconds) {
  return absl::ToChronoNanoseconds(absl::Seconds(seconds));
}

bool MeetsOtherFlows(const v1::Start::Flow& flow) {
  return !IsLatency(flow.probe()) || flow.margin_us() > 0;
}

}  // namespace

SimulatedWorld::SimulatedWorld(const sim::Network& network, std::ostream* turn_log)
    : network(network),
      switches(network),
      turn_log_(turn_log),
      counters_(network.fabric().ports().size()),
      thread_([this] { Loop(); }) {}

SimulatedWorld::~SimulatedWorld() {
  {
    const std::lock_guard lock(inbox_mutex_);
    ending_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void SimulatedWorld::After(double seconds, std::function<void()> task) {
  At(std::chrono::steady_clock::now() + Lasting(seconds), std::move(task));
}

void SimulatedWorld::AfterSetUp(double seconds, std::function<void()> task) {
  // Timers that fall due together wake the thread once.
  using Tick = std::chrono::duration<int64_t, std::ratio<1, 250>>;
  set_ups_.PostAt(std::chrono::ceil<Tick>(std::chrono::steady_clock::now() + Lasting(seconds)),
                  [this, task = std::move(task)] {
                    const std::lock_guard lock(set_up_mutex);
                    task();
                  });
}

void SimulatedWorld::At(Time due, std::function<void()> task) {
  const std::lock_guard lock(inbox_mutex_);
  if (const auto timer = timers_.emplace(due, std::move(task)); timer == timers_.begin())
    changed_.notify_one();
}

void SimulatedWorld::Log(TurnKey key, Time now) {
  if (turn_log_ == nullptr || (latest_ && latest_->key == key)) return;
  if (latest_) {
    *turn_log_ << latest_->key.first << " " << latest_->seconds << " "
               << std::chrono::duration<double>(now - latest_->began).count() << "\n"
               << std::flush;
  }
  latest_ = LoggedTurn{key, now};
}

void SimulatedWorld::Play(const v1::Start& order, Player player) {
  player.began = std::chrono::steady_clock::now();
  player.is_timed = order.at_us() != 0;
  if (player.is_timed) {
    const Time at{std::chrono::microseconds(order.at_us())};
    if (player.began > at + std::chrono::microseconds(order.most_late_us()))
      return player.reply(sim::MissedReport(order));
    player.began = at;
  }
  player.turn = {order.round(), order.turn()};
  player.seconds = order.duration_us() / 1e6;
  player.grace_seconds = order.grace_us() / 1e6;
  player.meets_others =
      player.is_timed || std::any_of(order.flows().begin(), order.flows().end(), MeetsOtherFlows);
  if (player.is_timed) return Gather(std::move(player));
  const std::lock_guard lock(inbox_mutex_);
  arrivals_.push_back(std::move(player));
  if (arrivals_.size() == 1) changed_.notify_one();
}

// Flows that load the network are worked out half way through, when all have begun.
void SimulatedWorld::Gather(Player player) {
  const TurnKey key = player.turn;
  const Time half_way = player.began + Lasting(player.seconds / 2);
  std::unique_lock lock(inbox_mutex_);
  std::vector<Player>& players = gathering_[key];
  players.reserve(network.fabric().ports().size());
  players.push_back(std::move(player));
  if (players.size() > 1) return;
  lock.unlock();
  At(half_way, [this, key] {
    std::unique_lock taking(inbox_mutex_);
    auto all = gathering_.extract(key);
    taking.unlock();
    RunTogether(std::move(all.mapped()));
  });
}

void SimulatedWorld::Admit(std::vector<Player> players) {
  std::map<TurnKey, std::vector<Player>> at_once;
  for (Player& player : players) {
    Log(player.turn, player.began);
    if (player.meets_others) {
      Gather(std::move(player));
    } else {
      at_once[player.turn].push_back(std::move(player));
    }
  }
  for (auto& [key, some] : at_once) RunTogether(std::move(some));
}

void SimulatedWorld::RunTogether(std::vector<Player> players) {
  std::shared_ptr<const v1::ProbeSettings> settings;
  std::erase_if(players, [&](const Player& player) {
    if (settings == nullptr) settings = player.settings.lock();
    return player.settings.expired();
  });
  if (players.empty()) return;
  const bool is_timed = players.front().is_timed;
  if (is_timed) Log(players.front().turn, players.front().began);
  // A flow whose initiator is in another process is worked out from what its target knows.
  std::vector<sim::Attempt> attempts;
  attempts.reserve(players.size());
  absl::flat_hash_map<uint32_t, int> attempt_of_flow;
  attempt_of_flow.reserve(players.size());
  for (Player& player : players) {
    for (size_t i = 0; i < player.attempts.size(); ++i) {
      sim::Cast::Role& role = player.cast.roles[i];
      const auto [known, is_new] = attempt_of_flow.try_emplace(role.flow, attempts.size());
      role.attempt = known->second;
      if (is_new) attempts.emplace_back();
      if (is_new || role.initiator) attempts[role.attempt] = player.attempts[i];
    }
  }
  const sim::TurnResult turn = sim::RunTurn(network,
                                            {.probe = *settings,
                                             .seconds = players.front().seconds,
                                             .grace_seconds = players.front().grace_seconds},
                                            attempts, chance);
  struct Answer {
    std::weak_ptr<const v1::ProbeSettings> owner;
    agent::Reply<v1::TurnReport> reply;
    v1::TurnReport report;

    void operator()() {
      if (!owner.expired()) reply(std::move(report));
    }
  };
  // A timetable's turn ends for all at once, which takes one timer in place of thousands.
  std::vector<Answer> together;
  together.reserve(is_timed ? players.size() : 0);
  Time last_end;
  for (Player& player : players) {
    for (const PortId port : player.cast.ports) {
      if (const auto counted = turn.counters.find(port); counted != turn.counters.end())
        counters_[port].Add(counted->second, 1);
    }
    double lasts = 0;
    for (const sim::Cast::Role& role : player.cast.roles)
      lasts = std::max(lasts, turn.attempts[role.attempt].seconds);
    if (latest_) latest_->seconds = std::max(latest_->seconds, lasts);
    Answer answer{std::move(player.settings), std::move(player.reply),
                  sim::FinalReport(network, player.cast, turn, 1)};
    last_end = std::max(last_end, player.began + Lasting(lasts));
    if (is_timed) {
      together.push_back(std::move(answer));
    } else {
      At(player.began + Lasting(lasts), std::move(answer));
    }
  }
  if (!is_timed) return;
  At(last_end, [together = std::move(together)]() mutable {
    for (Answer& answer : together) answer();
  });
}

void SimulatedWorld::Loop() {
  std::unique_lock inbox(inbox_mutex_);
  while (!ending_) {
    const Time due = timers_.empty() ? std::chrono::steady_clock::now() + std::chrono::hours(1)
                                     : timers_.begin()->first;
    const bool is_due = due <= std::chrono::steady_clock::now();
    if (arrivals_.empty() && !is_due) {
      changed_.wait_until(inbox, due);
      continue;
    }
    std::vector<Player> players = std::exchange(arrivals_, {});
    std::function<void()> task;
    if (is_due) task = std::move(timers_.extract(timers_.begin()).mapped());
    inbox.unlock();
    {
      const std::lock_guard lock(mutex);
      Admit(std::move(players));
      if (task != nullptr) task();
    }
    inbox.lock();
  }
}

}  // namespace railcheck
