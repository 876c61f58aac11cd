#include "controller/ops/sweep_scheduler.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/time/civil_time.h"
#include "common/log.h"
#include "common/status_macros.h"
#include "common/timestamp.h"

namespace railcheck {

namespace {

constexpr char kDiaryState[] = "sweeps";
// A start that lies further ahead than this was made by a clock that was wrong.
constexpr absl::Duration kLargestCorrection = absl::Hours(48);

absl::Time LastDue(const v1::Upkeep::Sweep& sweep, absl::Time now) {
  absl::Time last = NextDue(sweep, now - absl::Hours(8 * 24));
  for (absl::Time due = last; due <= now; due = NextDue(sweep, due)) last = due;
  return last;
}

}  // namespace

absl::Time NextDue(const v1::Upkeep::Sweep& sweep, absl::Time after) {
  absl::TimeZone zone;
  absl::LoadTimeZone(sweep.time_zone(), &zone);
  const absl::CivilDay today = absl::ToCivilDay(after, zone);
  for (absl::CivilDay day = today - 1; day <= today + 8; ++day) {
    if ((sweep.days() >> static_cast<int>(absl::GetWeekday(day)) & 1) == 0) continue;
    const absl::TimeZone::TimeInfo time = zone.At(absl::CivilMinute(day) + sweep.minute());
    const absl::Time due = time.kind == absl::TimeZone::TimeInfo::SKIPPED ? time.trans : time.pre;
    if (due > after) return due;
  }
  return absl::InfiniteFuture();
}

absl::Status SweepScheduler::Load(absl::Time now) {
  v1::SweepDiary stored;
  RETURN_IF_ERROR(store_.LoadState(kDiaryState, stored));
  for (const v1::Upkeep::Sweep& sweep : upkeep_.sweeps()) {
    v1::SweepDiary::Entry& entry = (*diary_.mutable_sweeps())[sweep.name()] =
        (*stored.mutable_sweeps())[sweep.name()];
    if (entry.known_since().empty() || TimeOf(entry.known_since()) > now)
      entry.set_known_since(Timestamp(now));
  }
  return upkeep_.sweeps().empty() ? absl::OkStatus() : store_.SaveState(kDiaryState, diary_);
}

std::vector<SweepScheduler::Start> SweepScheduler::TakeDue(absl::Time now) {
  if (now >= looked_ && now < next_) return {};
  looked_ = now;
  next_ = absl::InfiniteFuture();
  std::vector<Start> starts;
  for (const v1::Upkeep::Sweep& sweep : upkeep_.sweeps()) {
    next_ = std::min(next_, NextDue(sweep, now));
    v1::SweepDiary::Entry& entry = (*diary_.mutable_sweeps())[sweep.name()];
    const absl::Time due = LastDue(sweep, now);
    const absl::Time started = TimeOf(entry.last_due());
    const absl::Duration left = due + absl::Seconds(sweep.budget_seconds()) - now;
    if ((due <= started && started < now + kLargestCorrection) || left <= absl::ZeroDuration())
      continue;
    entry.set_last_due(Timestamp(due));
    starts.push_back({&sweep, left});
  }
  if (starts.empty()) return starts;
  if (const absl::Status stored = store_.SaveState(kDiaryState, diary_); !stored.ok())
    LogError(absl::StrCat("a restart could repeat this sweep: ", stored.message()));
  return starts;
}

void SweepScheduler::Describe(absl::Time now, v1::ControllerStatus& status) const {
  for (const v1::Upkeep::Sweep& sweep : upkeep_.sweeps()) {
    v1::ControllerStatus::Sweep& described = *status.add_sweeps();
    described.set_name(sweep.name());
    described.set_profile(sweep.profile());
    described.set_next(Timestamp(NextDue(sweep, now)));
    described.set_budget_seconds(sweep.budget_seconds());
    const absl::Time due = LastDue(sweep, now);
    if (due + absl::Seconds(sweep.budget_seconds()) >
        TimeOf(diary_.sweeps().at(sweep.name()).known_since()))
      described.set_last_due(Timestamp(due));
  }
}

}  // namespace railcheck
