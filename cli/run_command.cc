#include <cstdlib>
#include <iostream>
#include <optional>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "cli/client.h"
#include "cli/commands.h"
#include "cli/conclusion.h"
#include "cli/interruption.h"
#include "cli/progress_view.h"
#include "common/hostfile.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/config/waivers_file.h"
#include "controller/report/out_folder.h"
#include "controller/results/verdict.h"

namespace railcheck {

namespace {

constexpr absl::Duration kRestartPatience = absl::Minutes(10);

absl::StatusOr<v1::Report> WatchAcrossRestarts(const Client& client, const std::string& run,
                                               absl::Duration patience) {
  ProgressView view;
  for (std::optional<absl::Time> lost;; absl::SleepFor(absl::Milliseconds(100))) {
    absl::StatusOr<v1::Report> report = client.Watch(run, [&](const v1::RunProgress& progress) {
      lost.reset();
      view.Show(progress);
    });
    if (!absl::IsUnavailable(report.status()) || WasInterrupted() ||
        absl::Now() >= lost.value_or(absl::Now()) + patience)
      return report;
    if (!lost) {
      lost = absl::Now();
      std::cerr << "\nlost the controller; waiting up to " << FormatDuration(patience)
                << " for it\n";
    }
    client.AwaitController(absl::Milliseconds(400));
  }
}

bool AwaitReturn(const Client& client, absl::Duration patience) {
  for (const absl::Time end = absl::Now() + patience; !WasInterrupted() && absl::Now() < end;) {
    absl::SleepFor(absl::Milliseconds(500));
    if (client.GetStatus().ok()) return true;
  }
  return false;
}

// The first Ctrl-C cancels the run, whose report then arrives as usual. The second leaves at once.
absl::StatusOr<v1::Report> WatchAndCancelOnSignal(const Client& client, const std::string& run,
                                                  absl::Duration patience) {
  absl::Notification watched;
  std::thread canceller([&] {
    do {
      if (watched.WaitForNotificationWithTimeout(absl::Milliseconds(50))) return;
    } while (!WasInterrupted());
    std::cerr << "\ncancelling; what was measured is kept\n";
    client.Cancel(run).IgnoreError();  // The watch reports an unreachable controller.
  });
  const absl::Cleanup join = [&] {
    watched.Notify();
    canceller.join();
  };
  return WatchAcrossRestarts(client, run, patience);
}

}  // namespace

absl::StatusOr<v1::RunRequest> RequestOf(const Arguments& arguments) {
  v1::RunRequest request;
  request.set_profile(Printable(arguments.profile));
  ASSIGN_OR_RETURN(*request.mutable_hosts(), ResolveHostsFlag(arguments.hosts));
  request.set_rails(Printable(arguments.rails));
  request.set_parts(Printable(arguments.parts));
  request.set_include_busy(arguments.include_busy);
  std::vector<std::string> own_hosts = arguments.own_hosts;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets variables.
  if (const char* own = std::getenv("SLURM_JOB_NODELIST")) own_hosts.push_back(Printable(own));
  request.set_own_hosts(absl::StrJoin(own_hosts, ","));
  request.set_idle_only(arguments.idle_only);
  request.set_load_uplinks(arguments.load_uplinks);
  request.set_probe_src(Printable(arguments.src));
  request.set_probe_dst(Printable(arguments.dst));
  if (arguments.duration) request.set_duration_seconds(absl::ToDoubleSeconds(*arguments.duration));
  request.set_retest_of(Printable(arguments.earlier_run));
  if (!arguments.waivers.empty()) {
    ASSIGN_OR_RETURN(const std::vector<v1::Waiver> waivers, LoadWaiversFile(arguments.waivers));
    request.mutable_waivers()->mutable_waivers()->Add(waivers.begin(), waivers.end());
  }
  return request;
}

CommandResult RunCommand(const Arguments& arguments) {
  return RunAndAmend(arguments, [](v1::Report&) {});
}

CommandResult RunAndAmend(const Arguments& arguments,
                          const std::function<void(v1::Report&)>& amend) {
  ASSIGN_OR_RETURN(v1::RunRequest request, RequestOf(arguments));
  ASSIGN_OR_RETURN(const Client client, Client::Dial(arguments));
  RETURN_IF_ERROR(PrepareOutput(arguments));

  if (arguments.wait_for_agents.has_value())
    request.set_wait_for_agents_seconds(client.AwaitController(*arguments.wait_for_agents));
  CatchInterruptions();
  ASSIGN_OR_RETURN(const v1::RunSummary started, client.StartRun(request));
  std::cerr << "run " << started.run() << "\n";
  // If this run is lost, an earlier run's verdict must not be read as its own.
  if (!arguments.out.empty()) ClearOutFolder(arguments.out);
  const absl::Duration patience = arguments.wait_for_controller.value_or(kRestartPatience);
  absl::StatusOr<v1::Report> report = WatchAndCancelOnSignal(client, started.run(), patience);
  if (report.ok()) {
    amend(*report);
    RunSource source = SourceOf(client, started.run());
    if (report->state() == kFinished)
      source.await_return = [&] { return AwaitReturn(client, patience); };
    return Conclude(arguments, *report, source);
  }
  if (!arguments.out.empty())
    WriteOutFolder(arguments.out, LostReport(started, std::string{report.status().message()}), {},
                   nullptr)
        .IgnoreError();
  return report.status();
}

}  // namespace railcheck
