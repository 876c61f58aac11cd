#include "controller/server/metrics/metrics.h"

#include "absl/strings/str_cat.h"
#include "common/log.h"
#include "common/timestamp.h"
#include "controller/server/metrics/part_metrics.h"

namespace railcheck {

namespace {

constexpr absl::Duration kLongestWait = absl::Milliseconds(500);
constexpr absl::Duration kLookInterval = absl::Milliseconds(250);  // For a new view of the watch.

}  // namespace

Metrics::~Metrics() {
  {
    const absl::MutexLock lock(&mutex_);
    stopping_ = true;
  }
  thread_.join();
}

void Metrics::Outdate() {
  const absl::MutexLock lock(&mutex_);
  ++wanted_;
}

void Metrics::Loop() {
  RunMetrics runs;
  std::shared_ptr<const WatchView> view;
  while (true) {
    absl::ReleasableMutexLock waiting(&mutex_);
    const auto has_work = [this] { return stopping_ || shown_ != wanted_; };
    const bool is_outdated = mutex_.AwaitWithTimeout(absl::Condition(&has_work), kLookInterval);
    const uint64_t edition = wanted_;
    if (stopping_) return;
    waiting.Release();

    MetricSheet sheet;
    if (is_outdated) {
      if (const absl::Status read = runs.Update(store_); !read.ok())
        LogError(absl::StrCat("the metrics of runs are stale: ", read.message()));
      AddHealth(fabric_, *snapshot_.fabric_health(), sheet);
      std::string text = sheet.TakeText();
      const absl::MutexLock lock(&mutex_);
      health_text_ = std::move(text);
      runs_ = runs;
      shown_ = edition;
    }
    if (std::shared_ptr<const WatchView> latest = snapshot_.watch(); latest != view) {
      view = std::move(latest);
      AddWatch(fabric_, *view, sheet);
      std::string text = sheet.TakeText();
      const absl::MutexLock lock(&mutex_);
      watch_text_ = std::move(text);
    }
  }
}

std::string Metrics::Page() const {
  const v1::ControllerStatus status = snapshot_.Status();
  MetricSheet sheet;
  sheet.Set("build_info", {{"version", status.version()}, {"fabric", status.fabric()}}, 1);
  sheet.Set("runs_active", {}, status.runs_size());
  sheet.Set("drains_blocked", {}, status.not_drained_size());
  sheet.Set("store_healthy", {}, status.has_store_problem() ? 0 : 1);
  const auto expiry = [&](const char* holder, const std::string& host, const std::string& time) {
    if (time.empty()) return;
    sheet.Set("certificate_expiry_timestamp_seconds", {{"holder", holder}, {"host", host}},
              absl::ToUnixSeconds(TimeOf(time)));
  };
  expiry("controller", "", status.certificate_expires());
  expiry("authority", "", status.authority_expires());
  for (const v1::ControllerStatus::Agent& agent : status.agents()) {
    expiry("agent", agent.host(), agent.certificate_expires());
    if (agent.state() == "excluded") continue;
    sheet.Set("agent_connected", {{"host", agent.host()}}, agent.state() == "connected" ? 1 : 0);
  }
  const absl::MutexLock lock(&mutex_);
  const auto is_current = [this, wanted = wanted_] { return shown_ >= wanted; };
  mutex_.AwaitWithTimeout(absl::Condition(&is_current), kLongestWait);
  runs_.AddRuns(sheet);
  runs_.AddSweeps(status, sheet);
  return absl::StrCat(sheet.TakeText(), health_text_, watch_text_);
}

}  // namespace railcheck
