#include "agent/control/gather.h"

#include <algorithm>

namespace railcheck::agent {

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
  for (const Part& part : parts_) report.MergeFrom(*part.last);
  reply_(std::move(report));
}

}  // namespace railcheck::agent
