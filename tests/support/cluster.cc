#include "tests/support/cluster.h"

#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/timestamp.h"
#include "tests/support/reports.h"

namespace railcheck {

Cluster::Cluster(const v1::FabricSpec& spec, const std::string& start, const std::string& state_dir)
    : fabric(spec),
      store((state_dir.empty() ? Store::OpenTemporary() : Store::Open(state_dir)).value()),
      now_(TimeOf(start)),
      attached_(fabric.hosts().size()) {
  network_.emplace(fabric, std::vector<sim::Fault>(), /*seed=*/1);
  Restart();
}

void Cluster::SetFaults(const std::string& faults) {
  network_.emplace(fabric, ScenarioOf(fabric.spec(), faults).faults, /*seed=*/1, switches);
  Attach();
}

void Cluster::Restart(absl::Duration down) {
  now_ += down;
  endings_.clear();
  view = nullptr;
  // The hosts live on, with their counters.
  for (HostId host = 0; host < std::ssize(attached_); ++host) {
    if (attached_[host]) agents_->Disconnect(host, now_);
  }
  attached_.assign(attached_.size(), false);
  ++epoch_;
  if (!agents_) agents_.emplace(*network_, epoch_, absl::Milliseconds(1));
  manager.emplace(RunSetting{.fabric = fabric,
                             .store = *store,
                             .fleet = *this,
                             .clock = *this,
                             .switches = *this,
                             .epoch = epoch_,
                             .simulated = true},
                  static_cast<Commands&>(*this), static_cast<FabricManager::Listener&>(*this),
                  epoch_);
  if (const absl::Status loaded = manager->Load(); !loaded.ok())
    throw std::runtime_error(loaded.ToString());
  Attach();
}

void Cluster::Attach() {
  for (HostId host = 0; host < std::ssize(attached_); ++host) {
    if (attached_[host] == network_->IsUp(host)) continue;
    attached_[host] = !attached_[host];
    if (attached_[host]) {
      manager->OnAttach(host);
    } else {
      agents_->Disconnect(host, now_);
      manager->OnDetach(host);
    }
  }
}

void Cluster::Send(HostId host, v1::ControllerMessage message) {
  if (!attached_[host]) return;
  if (on_order) on_order(host, message);
  agents_->Receive(host, std::move(message), now_);
}

void Cluster::Start(std::vector<std::string> arguments, Done done) {
  commands.push_back(absl::StrJoin(arguments, "|"));
  if (commands_hang) return;
  endings_.emplace_back(
      [done = std::move(done), output = on_command(commands.back())] { done(output); });
}

absl::Duration Cluster::Until(const std::function<bool()>& condition, absl::Duration limit) {
  const absl::Time began = now_;
  while (true) {
    const absl::Time next = manager->Advance();
    if (condition()) return now_ - began;
    if (now_ >= began + limit) return absl::InfiniteDuration();
    const absl::Time until =
        std::min({next, began + limit,
                  endings_.empty() ? absl::InfiniteFuture() : now_ + absl::Milliseconds(20)});
    now_ = std::max(now_, std::min(until, agents_->NextEvent()));
    for (const auto& ending : std::exchange(endings_, {})) ending();
    for (auto& [host, answer] : agents_->TakeAnswers(now_)) {
      if (on_answer) on_answer(host, answer);
      manager->OnMessage(host, std::move(answer));
    }
  }
}

v1::Report Cluster::NextReport() {
  const size_t before = reports.size();
  if (Until([&] { return reports.size() > before; }, absl::Hours(8 * 24)) ==
      absl::InfiniteDuration())
    throw std::runtime_error("no run ended");
  return reports[before];
}

v1::Report Cluster::Run(const v1::RunRequest& request) {
  manager->Submit(request).value();
  return NextReport();
}

std::vector<std::string> Cluster::Open() const {
  std::vector<std::string> lines;
  for (const v1::OpenFinding& open : fabric_health->findings.findings())
    lines.push_back(
        absl::StrCat(open.finding().severity(), " ", open.finding().kind(), " ", open.part()));
  return lines;
}

void Cluster::Hold(const std::string& hosts, bool held) {
  v1::HoldRequest request;
  request.set_hosts(hosts);
  manager->SetHold(request, held).value();
}

}  // namespace railcheck
