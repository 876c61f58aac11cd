#include "cli/launch/session.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "common/text.h"
#include "common/units.h"

namespace railcheck {

namespace {

using Stage = HostLaunch::Stage;
using Halves = std::pair<absl::string_view, absl::string_view>;

constexpr char kScriptMark[] = "railcheck-launch: ";
constexpr char kAgentComplaint[] = "not attached to the controller: ";
constexpr absl::Duration kAttachPatience = absl::Seconds(25);  // gRPC gives a dial up after 20.
constexpr absl::Duration kRollCallInterval = absl::Seconds(1);
constexpr size_t kLongestLine = 4096;
constexpr size_t kLongestReason = 400;

Halves SplitAt(absl::string_view text, absl::string_view mark) {
  return absl::StrSplit(text, absl::MaxSplits(mark, 1));
}

std::string WithDetail(const std::string& text, const std::string& detail) {
  return detail.empty() ? text : absl::StrCat(text, ": ", detail);
}

}  // namespace

Session::Session(Delivery delivery, std::unique_ptr<Child> child, std::string briefing,
                 absl::string_view tarball, absl::Duration patience, HostLaunches& launches,
                 std::ostream& log)
    : delivery_(std::move(delivery)),
      patience_(patience),
      began_(absl::Now()),
      launches_(launches),
      log_(log),
      child_(std::move(child)),
      briefing_(std::move(briefing)),
      tarball_(tarball) {}

std::array<pollfd, 2> Session::Interests() const {
  return {pollfd{.fd = has_input() ? child_->input() : -1, .events = POLLOUT},
          pollfd{.fd = child_->output(), .events = POLLIN}};
}

void Session::Exchange() {
  if (!briefing_.empty()) {
    briefing_.erase(0, child_->Write(briefing_));
  } else if (!tarball_.empty()) {
    tarball_.remove_prefix(child_->Write(tarball_));
  } else if (!roll_call_.empty()) {
    roll_call_.erase(0, child_->Write(roll_call_));
  }
  TakeOutput(child_->Read());
}

void Session::TakeOutput(const std::string& text) {
  for (const char c : text) {
    if (c != '\n') {
      if (unfinished_line_.size() < kLongestLine) unfinished_line_.push_back(c);
      continue;
    }
    const std::string line = Printable(absl::StripAsciiWhitespace(unfinished_line_));
    unfinished_line_.clear();
    if (!line.empty()) TakeLine(line);
  }
}

void Session::TakeLine(absl::string_view line) {
  if (delivery_.host_of_node.empty()) return TakeHostLine(delivery_.hosts.front(), line);
  const auto [label, text] = SplitAt(line, ": ");
  int task = 0;
  if (!absl::SimpleAtoi(label, &task)) return TakeOwnLine(line);
  if (absl::string_view node = text;
      absl::ConsumePrefix(&node, absl::StrCat(kScriptMark, "entered "))) {
    if (const auto known = delivery_.host_of_node.find(std::string{node});
        known != delivery_.host_of_node.end())
      host_of_task_[task] = known->second;
  }
  host_of_task_.contains(task) ? TakeHostLine(host_of_task_[task], text) : TakeOwnLine(text);
}

void Session::TakeOwnLine(absl::string_view line) {
  log_ << line << "\n";
  // What follows srun's first error is its aftermath.
  if (!absl::StrContains(own_complaint_, "error")) own_complaint_ = std::string{line};
  // A node that cannot start its task takes the step down, and the others deserve another.
  const std::string node{SplitAt(SplitAt(line, " failed on node ").second, ":").first};
  if (const auto known = delivery_.host_of_node.find(node); known != delivery_.host_of_node.end()) {
    Fail(launches_[known->second], std::string{line});
    is_worth_retrying_ = true;
  }
}

void Session::TakeHostLine(const std::string& host, absl::string_view line) {
  log_ << host << ": " << line << "\n";
  HostLaunch& launch = launches_[host];
  // A login script may have left its last line unfinished.
  const auto [word, detail] = SplitAt(SplitAt(line, kScriptMark).second, " ");
  if (word == "entered" && launch.stage == Stage::kWaiting) {
    launch = {.stage = Stage::kEntered};
    has_entered_ = true;
  } else if (word == "started" && launch.stage == Stage::kEntered) {
    launch = {.stage = Stage::kStarted, .started = absl::Now(), .dials = std::string{detail}};
  } else if (word == "failed") {
    Fail(launch, std::string{detail});
  } else if (word == "ended") {
    Fail(launch, launch.stage == Stage::kEntered && !launch.said.empty()
                     ? launch.said
                     : WithDetail("its agent ended", launch.said));
  } else {
    launch.said = std::string{line};
    // That is how an sshd, such as a jump host's, turns away too many connections at once.
    is_worth_retrying_ |=
        launch.stage == Stage::kWaiting && absl::StrContains(line, "kex_exchange_identification");
  }
}

void Session::Fail(HostLaunch& launch, const std::string& reason) const {
  if (dismissed_ || launch.stage == Stage::kFailed) return;
  launch.reason = Printable(reason.substr(0, kLongestReason));
  // When a step is torn down for one node's sake, the others' ends are no faults of theirs.
  if (!is_worth_retrying_ || launch.stage == Stage::kWaiting) launch.stage = Stage::kFailed;
}

bool Session::HasHostUpTo(Stage stage) const {
  return std::any_of(delivery_.hosts.begin(), delivery_.hosts.end(),
                     [&](const std::string& host) { return launches_[host].stage <= stage; });
}

void Session::Advance(const std::set<std::string>& attached) {
  if (child_->HasEnded()) return End();
  if (dismissed_) return;
  const absl::Time now = absl::Now();
  for (const std::string& host : delivery_.hosts) {
    HostLaunch& launch = launches_[host];
    const bool is_late = now > began_ + patience_;
    if (launch.stage == Stage::kStarted && attached.contains(host) && !is_worth_retrying_) {
      launch.stage = Stage::kAttached;
    } else if (launch.stage == Stage::kStarted &&
               (is_late || now > launch.started + kAttachPatience)) {
      const absl::string_view why = SplitAt(launch.said, kAgentComplaint).second;
      Fail(launch, WithDetail("its agent cannot reach the controller at " + launch.dials,
                              std::string{absl::StripSuffix(why, "; trying again")}));
    } else if (launch.stage < Stage::kStarted && is_late) {
      Fail(launch, WithDetail("no agent started within " + FormatDuration(patience_),
                              launch.said.empty() ? own_complaint_ : launch.said));
    }
  }
  HasHostUpTo(Stage::kAttached) ? CallRoll(attached) : Dismiss();
}

void Session::CallRoll(const std::set<std::string>& attached) {
  if (has_input()) return;
  std::string line = "absent";
  for (const std::string& host : delivery_.hosts) {
    if (!attached.contains(host)) absl::StrAppend(&line, " ", host);
  }
  if (line == last_roll_call_ && absl::Now() < roll_call_due_) return;
  roll_call_ = line + "\n";
  last_roll_call_ = std::move(line);
  roll_call_due_ = absl::Now() + kRollCallInterval;
}

void Session::Dismiss() {
  if (std::exchange(dismissed_, true)) return;
  child_->CloseInput();
  // Otherwise the hosts leave by themselves, and the child's end tells that they have.
  if (!has_entered_) child_->AskToEnd();
}

void Session::End() {
  for (std::string text; !(text = child_->Read()).empty();) TakeOutput(text);
  TakeOutput("\n");
  const std::string outcome =
      absl::StrCat(std::filesystem::path(delivery_.command.words[0]).filename().string(), " ",
                   child_->Outcome());
  child_.reset();
  for (const std::string& host : delivery_.hosts) {
    HostLaunch& launch = launches_[host];
    if (dismissed_ || launch.stage == Stage::kFailed) continue;
    const std::string said = own_complaint_.empty() ? launch.said : own_complaint_;
    Fail(launch,
         launch.stage >= Stage::kStarted || said.empty() ? WithDetail(outcome, said) : said);
    if (is_worth_retrying_) launch.stage = Stage::kToBeRetried;
  }
}

}  // namespace railcheck
