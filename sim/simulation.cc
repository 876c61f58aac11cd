#include "sim/simulation.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "common/status_macros.h"
#include "controller/exec/run_queue.h"
#include "sim/agents.h"

namespace railcheck::sim {

namespace {

constexpr absl::Duration kOrderTime = absl::Milliseconds(1);

// All that the controller sees of the simulation.
class World : public Fleet, public Clock, public SwitchReader {
 public:
  explicit World(const Scenario& scenario)
      : scenario_(scenario),
        faults_(scenario.faults),
        fabric_(Miswired(scenario.built, faults_)),
        network_(fabric_, faults_, Mix(scenario.seed, 1), scenario.switches, scenario.server),
        agents_(network_, Mix(scenario.seed, 2), kOrderTime) {}

  bool IsConnected(HostId host) const override { return network_.IsUp(host); }
  void Send(HostId host, v1::ControllerMessage message) override {
    agents_.Receive(host, std::move(message), now_);
  }
  std::future<v1::SwitchReading> Read(const SwitchOrder& order) override {
    v1::SwitchReading reading = agents_.switch_counters().Read(order, now_).get();
    if (scenario_.on_reading)
      std::ranges::for_each(*reading.mutable_switches(), scenario_.on_reading);
    std::promise<v1::SwitchReading> done;
    done.set_value(std::move(reading));
    return done.get_future();
  }
  const Fabric& fabric() const { return fabric_; }
  const Agents& agents() const { return agents_; }
  absl::Time Now() const override { return now_; }
  absl::Time TimeOfDay() const override { return now_; }

  // Moves on to the next answer, or to `deadline`.
  void Step(absl::Time deadline, RunQueue& runs) {
    now_ = std::max(now_, std::min(deadline, agents_.NextEvent()));
    for (auto& [host, answer] : agents_.TakeAnswers(now_)) {
      if (scenario_.on_answer) scenario_.on_answer(host, answer);
      runs.OnMessage(host, std::move(answer));
    }
  }

 private:
  const Scenario& scenario_;
  std::vector<Fault> faults_;
  const Fabric fabric_;
  const Network network_;
  Agents agents_;
  absl::Time now_ = absl::FromUnixMicros(absl::ToUnixMicros(absl::Now()));
};

}  // namespace

absl::StatusOr<Result> Simulate(const Scenario& scenario,
                                const std::function<void(v1::RunProgress)>& on_progress) {
  Result result{.store = scenario.store};
  if (result.store == nullptr) {
    ASSIGN_OR_RETURN(result.store, Store::OpenTemporary());
  }
  World world(scenario);
  std::optional<Fabric> told;  // Unless it is the same as the one that was built.
  if (scenario.told || std::ranges::count(scenario.faults, Fault::Kind::kSwap, &Fault::kind) > 0)
    told.emplace(scenario.told.value_or(scenario.built));
  bool ended = false;
  RunQueue runs({.fabric = told ? *told : world.fabric(),
                 .store = *result.store,
                 .fleet = world,
                 .clock = world,
                 .switches = world,
                 .epoch = 1,
                 .simulated = true},
                [&](v1::RunProgress last) {
                  result.report = std::move(*last.mutable_report());
                  ended = true;
                });
  ASSIGN_OR_RETURN(const v1::RunSummary started, runs.Submit(scenario.request, scenario.seed));
  const absl::Time cancel_at = world.Now() + scenario.cancel_after;
  for (absl::Time deadline = runs.Advance(); !ended; deadline = runs.Advance()) {
    if (on_progress != nullptr) on_progress(runs.Progress().front());
    world.Step(std::min(deadline, cancel_at), runs);
    if (world.Now() == absl::InfiniteFuture())
      return absl::InternalError("the simulated run waits for nothing that can happen");
    if (world.Now() >= cancel_at) RETURN_IF_ERROR(runs.Cancel(started.run()).status());
  }
  result.traces_at_nics = world.agents().traces_at_nics();
  ASSIGN_OR_RETURN(result.run, result.store->FindRun(result.report.run()));
  return result;
}

}  // namespace railcheck::sim
