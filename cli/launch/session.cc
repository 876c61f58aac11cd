#include "cli/launch/session.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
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

Session::Session(std::string host, std::string program, std::unique_ptr<Child> child,
                 std::string briefing, const AgentTarballs& tarballs, absl::Duration patience,
                 HostLaunch& launch, std::ostream& log)
    : host_(std::move(host)),
      program_(std::move(program)),
      tarballs_(tarballs),
      patience_(patience),
      began_(absl::Now()),
      launch_(launch),
      log_(log),
      child_(std::move(child)),
      briefing_(std::move(briefing)) {}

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
  log_ << host_ << ": " << line << "\n";
  // A login script may have left its last line unfinished.
  const auto [word, detail] = SplitAt(SplitAt(line, kScriptMark).second, " ");
  if (word == "entered" && launch_.stage == Stage::kWaiting) {
    launch_ = {.stage = Stage::kEntered};
    has_entered_ = true;
  } else if (word == "machine" && !std::exchange(knows_machine_, true)) {
    SendTarball(detail);
  } else if (word == "started" && launch_.stage == Stage::kEntered) {
    launch_ = {.stage = Stage::kStarted, .started = absl::Now(), .dials = std::string{detail}};
  } else if (word == "failed") {
    Fail(std::string{detail});
  } else if (word == "ended") {
    Fail(launch_.stage == Stage::kEntered && !launch_.said.empty()
             ? launch_.said
             : WithDetail("its agent ended", launch_.said));
  } else if (absl::StartsWith(line, "srun: ")) {
    // What follows srun's first error is its aftermath.
    if (!absl::StrContains(own_complaint_, "error")) own_complaint_ = std::string{line};
  } else {
    launch_.said = std::string{line};
    // That is how an sshd, such as a jump host's, turns away too many connections at once.
    is_worth_retrying_ |=
        launch_.stage == Stage::kWaiting && absl::StrContains(line, "kex_exchange_identification");
  }
}

void Session::SendTarball(absl::string_view machine) {
  const absl::StatusOr<absl::string_view> tarball = tarballs_.For(machine);
  if (!tarball.ok()) return Fail(std::string{tarball.status().message()});
  briefing_.append(absl::StrCat(tarball->size())).push_back('\0');
  tarball_ = *tarball;
}

void Session::Fail(const std::string& reason) {
  if (dismissed_ || launch_.stage == Stage::kFailed) return;
  launch_.reason = Printable(reason.substr(0, kLongestReason));
  launch_.stage = Stage::kFailed;
}

void Session::Advance(bool is_attached) {
  if (child_->HasEnded()) return End();
  if (dismissed_) return;
  const absl::Time now = absl::Now();
  const bool is_late = now > began_ + patience_;
  if (launch_.stage == Stage::kStarted && is_attached) {
    launch_.stage = Stage::kAttached;
  } else if (launch_.stage == Stage::kStarted &&
             (is_late || now > launch_.started + kAttachPatience)) {
    const absl::string_view why = SplitAt(launch_.said, kAgentComplaint).second;
    Fail(WithDetail("its agent cannot reach the controller at " + launch_.dials,
                    std::string{absl::StripSuffix(why, "; trying again")}));
  } else if (launch_.stage < Stage::kStarted && is_late) {
    Fail(WithDetail("no agent started within " + FormatDuration(patience_),
                    launch_.said.empty() ? own_complaint_ : launch_.said));
  }
  launch_.stage <= Stage::kAttached ? CallRoll(is_attached) : Dismiss();
}

void Session::CallRoll(bool is_attached) {
  if (!knows_machine_ || has_input()) return;
  std::string line = is_attached ? "attached" : "absent";
  if (line == last_roll_call_ && absl::Now() < roll_call_due_) return;
  roll_call_ = line + "\n";
  last_roll_call_ = std::move(line);
  roll_call_due_ = absl::Now() + kRollCallInterval;
}

void Session::Dismiss() {
  if (std::exchange(dismissed_, true)) return;
  child_->CloseInput();
  // Otherwise the host leaves by itself, and the child's end tells that it has.
  if (!has_entered_) child_->AskToEnd();
}

void Session::End() {
  for (std::string text; !(text = child_->Read()).empty();) TakeOutput(text);
  TakeOutput("\n");
  const std::string outcome = absl::StrCat(program_, " ", child_->Outcome());
  child_.reset();
  if (dismissed_ || launch_.stage == Stage::kFailed) return;
  const std::string said = own_complaint_.empty() ? launch_.said : own_complaint_;
  Fail(launch_.stage >= Stage::kStarted || said.empty() ? WithDetail(outcome, said) : said);
  if (is_worth_retrying_) launch_.stage = Stage::kToBeRetried;
}

}  // namespace railcheck
