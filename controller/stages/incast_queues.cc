#include "controller/stages/incast_queues.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "controller/diagnosis/switch_rises.h"
#include "controller/model/finding.h"

namespace railcheck {

Step IncastQueues::Read() {
  constexpr absl::Duration kQueueLag = absl::Seconds(10);  // SONiC's.
  SwitchOrder order = switches_ == nullptr ? SwitchOrder() : switches_->Order();
  if (order.switches.empty()) return {};
  order.queues = true;
  order.after = asked_++ == 0 ? absl::ZeroDuration() : std::max(order.after, kQueueLag);
  return {.reads_switches = std::move(order)};
}

std::set<Part> IncastQueues::Droppers(std::vector<std::string>& evidence) const {
  std::set<Part> nodes;
  std::multimap<double, std::string, std::greater<>> lines;
  for (SwitchId node = 0; readings_.size() == 2 && node < std::ssize(fabric_.switches()); ++node) {
    for (const SwitchEnd& end : switches_->EndsAt(node)) {
      const SwitchRises rises(readings_[0].Find(end), readings_[1].Find(end));
      for (const SwitchRises::Queue& queue : rises.queues) {
        if (queue.drops == 0) continue;
        nodes.insert(Part::Switch(node));
        lines.emplace(queue.drops,
                      absl::StrCat(EndName(fabric_, end), " dropped ", Count(queue.drops, "packet"),
                                   " in queue ", queue.name));
      }
    }
  }
  while (lines.size() > kEvidenceLines) lines.erase(std::prev(lines.end()));
  for (const auto& [drops, line] : lines) evidence.push_back(line);
  return nodes;
}

std::string IncastQueues::Describe(PortId target) const {
  if (readings_.size() < 2 || fabric_.port(target).cables.empty()) return "";
  const SwitchEnd end = LeafEndOf(fabric_, fabric_.port(target).cables.front());
  const SwitchRises rises(readings_[0].Find(end), readings_[1].Find(end));
  if (!rises.has_packets()) return "";
  std::string text;
  for (const SwitchRises::Queue& queue : rises.queues) {
    for (const auto& [count, noun] : {std::pair(queue.marks, "ECN mark"),
                                      {queue.drops, "drop"},
                                      {queue.watchdog_events, "watchdog event"}}) {
      if (count > 0) absl::StrAppend(&text, "; ", Count(count, noun), " in queue ", queue.name);
    }
  }
  if (rises.marks == 0) text += "; no ECN mark in any queue";
  std::optional<double> pauses;
  for (const SwitchEnd& other : switches_->EndsAt(end.node)) {
    if (const auto sent =
            SwitchRises(readings_[0].Find(other), readings_[1].Find(other)).pause_sent)
      pauses = pauses.value_or(0) + *sent;
  }
  if (pauses) absl::StrAppend(&text, "; the switch sent ", Count(*pauses, "pause frame"));
  return text.empty() ? "" : absl::StrCat(EndName(fabric_, end), ":", text.substr(1));
}

}  // namespace railcheck
