#include "agent/control/gather.h"

#include <algorithm>

namespace railcheck::agent {

TimetableGather::TimetableGather(const v1::Timetable& timetable, Reply<v1::TimetableReport> reply)
    : missing_(timetable.turns_size()), reply_(std::move(reply)) {
  report_.set_round(timetable.round());
  for (int i = 0; i < missing_; ++i) report_.add_turns();
  if (missing_ == 0) reply_(std::move(report_));
}

void TimetableGather::Add(int turn, v1::TurnReport report) {
  const std::lock_guard lock(mutex_);
  *report_.mutable_turns(turn) = std::move(report);
  if (--missing_ == 0) reply_(std::move(report_));
}

TurnGather::TurnGather(v1::TurnReport report, size_t parts, Reply<v1::TurnReport> reply)
    : common_(std::move(report)), parts_(parts), reply_(std::move(reply)) {
  SendIfFinished();
}

void TurnGather::Add(size_t part, v1::TurnReport report) {
  const std::lock_guard lock(mutex_);
  if (report.interim()) {
    parts_[part].interims.push_back(std::move(report));
  } else {
    parts_[part].last = std::move(report);
  }
  SendInterims();
  SendIfFinished();
}

void TurnGather::SendInterims() {
  const auto has_news = [](const Part& part) { return !part.interims.empty(); };
  const auto ready = [&](const Part& part) { return has_news(part) || part.last; };
  while (std::all_of(parts_.begin(), parts_.end(), ready) &&
         std::any_of(parts_.begin(), parts_.end(), has_news)) {
    v1::TurnReport report = common_;
    for (Part& part : parts_) {
      if (has_news(part)) {
        report.MergeFrom(part.interims.front());
        part.interims.pop_front();
        continue;
      }
      // A port that has finished has no new figures, but its failures should not wait for the end.
      for (const v1::FlowResult& finished : part.last->flows()) {
        v1::FlowResult& flow = *report.add_flows();
        flow.set_id(finished.id());
        if (finished.has_problem()) *flow.mutable_problem() = finished.problem();
      }
    }
    reply_(std::move(report));
  }
}

void TurnGather::SendIfFinished() {
  if (std::any_of(parts_.begin(), parts_.end(), [](const Part& part) { return !part.last; }))
    return;
  v1::TurnReport report = common_;
  report.mutable_flows()->Reserve(static_cast<int>(parts_.size()));
  for (Part& part : parts_) {
    MoveAll(*part.last->mutable_flows(), *report.mutable_flows());
    MoveAll(*part.last->mutable_counters(), *report.mutable_counters());
  }
  reply_(std::move(report));
}

}  // namespace railcheck::agent
