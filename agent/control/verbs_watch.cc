#include "agent/control/verbs_watch.h"

#include <poll.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "agent/control/mailbox.h"
#include "agent/control/probe_sessions.h"
#include "agent/control/task_queue.h"
#include "agent/control/watch_ports.h"
#include "agent/probe/tracer.h"
#include "agent/verbs/event_watcher.h"
#include "agent/verbs/problem.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

constexpr std::chrono::milliseconds kNewsDelay(
    50);                                    // Gathers several sessions' news in one report.
constexpr int kReportsBetweenReadings = 5;  // The fewest that a flapping port can bring about.

std::chrono::microseconds PeriodOr(uint64_t period_us, std::chrono::microseconds usual) {
  constexpr uint64_t kDayUs = 86'400'000'000;
  return period_us == 0 ? usual
                        : std::chrono::microseconds(std::clamp<uint64_t>(period_us, 1000, kDayUs));
}

bool SameRails(const RailList& a, const RailList& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](const auto& x, const auto& y) {
    return x.rail() == y.rail() && x.selector() == y.selector();
  });
}

// Four threads serve all ports, so that a packet never waits behind anything slow:
//   packets_   sends, answers and reports; the state is its own, and others write to its mailbox
//   setup_     asks how the ports are, opens them, and creates and destroys connections
//   readings_  reads counters and optics
//   traces_    traces
class VerbsWatch final : public WatchBackend {
 public:
  VerbsWatch(WatchSources sources, Reply<v1::WatchReport> report, Doorbell mail,
             Doorbell stop_tracing)
      : read_(std::move(sources.read)),
        report_(std::move(report)),
        mailbox_(std::move(mail)),
        stop_tracing_(std::move(stop_tracing)),
        ports_(sources.verbs, sources.sysfs, std::move(sources.device_glob)),
        sessions_(ports_, setup_, mailbox_, [this] { ReportSoon(); }),
        packets_([this] { Run(); }) {}

  ~VerbsWatch() override {
    ending_ = true;
    stop_tracing_.Ring();
    mailbox_.Post([] {});
    packets_.join();
    mailbox_.Close();
    sessions_.Clear();
    traces_.Finish();
    setup_.Finish();
    readings_.Finish();
  }

  void Follow(v1::WatchOrder order) override {
    mailbox_.Post([this, order = std::move(order)] { TakeOrder(order); });
  }

  void Trace(v1::TraceOrder order, Reply<v1::Traced> reply) override {
    traces_.Post([this, order = std::move(order), reply = std::move(reply)] {
      if (ending_) return;
      const auto gids_of = [this](uint32_t rail) -> absl::StatusOr<std::vector<GidEntry>> {
        ASSIGN_OR_RETURN(const std::shared_ptr<WatchPort> port, ports_.Find(rail));
        return port->ReadGids();
      };
      v1::Traced traced = TraceRails(order, gids_of, stop_tracing_);
      traced.set_id(order.id());
      if (!ending_) reply(std::move(traced));  // One that was cut short would pass for silence.
    });
  }

 private:
  using Time = ProbeSessions::Time;

  static Time TimeNow() { return std::chrono::steady_clock::now(); }

  void Run() {
    while (!ending_) {
      const Time now = TimeNow();
      if (now >= ReadingDue()) Read();
      if (now >= ReportDue()) Report(now);
      const Time packet_due = sessions_.SendDue(now);
      Sleep(std::min({packet_due, ReadingDue(), ReportDue()}));
    }
  }

  // Returns at `until`, or once it has dealt with some event.
  void Sleep(Time until) {
    std::vector<Device*> devices;
    std::vector<pollfd> fds;
    for (const auto& [number, rail] : rails_) {
      // The descriptors of a device that was removed are always ready.
      if (rail.port == nullptr || rail.port->device().fatal().raised()) continue;
      Device& device = *devices.emplace_back(&rail.port->device());
      fds.push_back({device.channel()->fd, POLLIN, 0});
      fds.push_back({device.context()->async_fd, POLLIN, 0});
    }
    fds.push_back({mailbox_.fd(), POLLIN, 0});
    const int64_t wait_ns = std::max<int64_t>(0, (until - TimeNow()) / std::chrono::nanoseconds{1});
    const timespec wait{wait_ns / 1'000'000'000, wait_ns % 1'000'000'000};
    if (ppoll(fds.data(), fds.size(), until == Time::max() ? nullptr : &wait, nullptr) <= 0) return;

    for (size_t i = 0; i < devices.size(); ++i) {
      Device& device = *devices[i];
      if (fds[2 * i].revents != 0)
        sessions_.OnCompletion(device.verbs().TakeCqEvent(device.channel()));
      const int16_t events = fds[2 * i + 1].revents;
      if (events != 0 && TakeDeviceEvent(device, events) != DeviceNews::kHarmless) ReportSoon();
    }
    if (fds.back().revents == 0) return;
    for (const std::function<void()>& task : mailbox_.Take()) task();
  }

  void TakeOrder(const v1::WatchOrder& order) {
    report_period_ = PeriodOr(order.report_us(), std::chrono::seconds(1));
    reading_period_ = PeriodOr(order.reading_us(), std::chrono::seconds(30));
    next_report_ = std::min(next_report_, TimeNow() + report_period_);
    if (edition_ == 0 || !SameRails(order.rails(), ordered_rails_)) {
      ordered_rails_ = order.rails();
      ++edition_;
      reading_.reset();
      extra_reading_ = TimeNow();
      RefreshRails();
    }
    sessions_.Follow(order, PeriodOr(order.beat_us(), std::chrono::milliseconds(800)));
  }

  // Asking a port how it is can wait for a lock that is held while optics are read.
  void RefreshRails() {
    ++refreshes_;
    setup_.Post([this, wanted = ordered_rails_, edition = edition_] {
      if (ending_) return;
      mailbox_.Post([this, edition, rails = ports_.Refresh(wanted)] { TakeRails(edition, rails); });
    });
  }

  void TakeRails(uint64_t edition, const WatchRails& rails) {
    --refreshes_;
    if (std::exchange(known_edition_, edition) != edition) {
      ReportSoon();
    } else {
      for (const auto& [number, rail] : rails) NoteChange(rails_.at(number), rail);
    }
    sessions_.KeepOnly(rails);
    rails_ = rails;
  }

  void NoteChange(const WatchRail& before, const WatchRail& now) {
    if (now.status != before.status) ReportSoon();
    if (!now.status.ok() || (before.status.ok() && now.port == before.port)) return;
    // The port is back. Its addresses may come a moment after its link.
    extra_reading_ = std::min(extra_reading_,
                              std::max(TimeNow() + report_period_,
                                       last_reading_ + kReportsBetweenReadings * report_period_));
  }

  Time ReadingDue() const {
    if (edition_ == 0 || is_reading_) return Time::max();
    return std::min(extra_reading_, last_reading_ + reading_period_);
  }

  void Read() {
    is_reading_ = true;
    last_reading_ = TimeNow();
    extra_reading_ = Time::max();
    readings_.Post([this, wanted = ordered_rails_, edition = edition_] {
      if (ending_) return;
      mailbox_.Post([this, edition, reading = read_(wanted)]() mutable {
        is_reading_ = false;
        if (edition != edition_) return;
        reading_ = std::move(reading);
        ReportSoon();
      });
    });
  }

  void ReportSoon() { news_due_ = std::min(news_due_, TimeNow() + kNewsDelay); }

  // A rail that has not been asked yet would pass for a good one.
  Time ReportDue() const {
    return known_edition_ == edition_ ? std::min(next_report_, news_due_) : Time::max();
  }

  void Report(Time now) {
    if (now >= next_report_) {
      next_report_ += ((now - next_report_) / report_period_ + 1) * report_period_;
      if (refreshes_ == 0) RefreshRails();
    }
    v1::WatchReport report;
    sessions_.Report(report);
    for (const auto& [number, rail] : rails_) {
      v1::WatchReport::Rail& entry = *report.add_rails();
      entry.set_rail(number);
      if (!rail.status.ok()) *entry.mutable_problem() = ToProblem(rail.status);
    }
    if (reading_) *report.mutable_reading() = *std::exchange(reading_, std::nullopt);
    news_due_ = Time::max();
    report_(std::move(report));
  }

  const std::function<v1::Surveyed(const RailList&)> read_;
  const Reply<v1::WatchReport> report_;
  std::atomic<bool> ending_ = false;
  Mailbox mailbox_;
  const Doorbell stop_tracing_;
  WatchPorts ports_;
  TaskQueue setup_;
  TaskQueue readings_;
  TaskQueue traces_;

  // The packet thread's.
  ProbeSessions sessions_;
  RailList ordered_rails_;
  uint64_t edition_ = 0;  // Counts the changes to those.
  WatchRails rails_;
  uint64_t known_edition_ = 0;  // That of `rails_`.
  int refreshes_ = 0;           // Under way.
  std::chrono::microseconds report_period_{0};
  Time next_report_ = Time::max();
  Time news_due_ = Time::max();
  std::chrono::microseconds reading_period_{0};
  Time last_reading_;
  Time extra_reading_ = Time::max();
  bool is_reading_ = false;
  std::optional<v1::Surveyed> reading_;  // Not yet reported.

  std::thread packets_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<WatchBackend>> OpenVerbsWatch(WatchSources sources,
                                                             Reply<v1::WatchReport> report) {
  ASSIGN_OR_RETURN(Doorbell mail, Doorbell::Create());
  ASSIGN_OR_RETURN(Doorbell stop_tracing, Doorbell::Create());
  return std::make_unique<VerbsWatch>(std::move(sources), std::move(report), std::move(mail),
                                      std::move(stop_tracing));
}

}  // namespace railcheck::agent
