#include "cli/progress_view.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/text.h"
#include "common/units.h"

namespace railcheck {

namespace {

constexpr char kClearLine[] = "\r\033[K";
constexpr int kBarWidth = 20;

bool CanRedraw() {
  const char* kind = std::getenv("TERM");  // NOLINT(concurrency-mt-unsafe): nothing sets it.
  return isatty(STDERR_FILENO) != 0 && kind != nullptr && absl::string_view(kind) != "dumb";
}

size_t TerminalWidth() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

std::string ProgressText(const v1::RunProgress& progress) {
  std::string text = progress.activity();
  if (progress.rounds() > 0) {
    absl::StrAppend(&text, ", round ", std::min(progress.rounds_done() + 1, progress.rounds()),
                    " of ", progress.rounds());
  }
  if (progress.has_seconds_left()) {
    absl::StrAppend(
        &text, ", ", static_cast<int>(100 * progress.share_done()), "%, about ",
        FormatDuration(absl::Seconds(std::max(1.0, std::ceil(progress.seconds_left())))), " left");
  }
  if (progress.faults() > 0) absl::StrAppend(&text, ", ", Count(progress.faults(), "fault"));
  return text;
}

ProgressView::ProgressView() : terminal_(CanRedraw()) {}

ProgressView::~ProgressView() {
  if (terminal_) std::cerr << kClearLine;
}

void ProgressView::Show(const v1::RunProgress& progress) {
  const absl::Time now = absl::Now();
  const bool news = std::exchange(activity_, progress.activity()) != progress.activity();
  if (!news && now - shown_ < (terminal_ ? absl::Milliseconds(100) : absl::Seconds(10))) return;
  shown_ = now;
  if (!terminal_) {
    std::cerr << ProgressText(progress) + "\n";
    return;
  }
  const int filled = std::clamp(static_cast<int>(kBarWidth * progress.share_done()), 0, kBarWidth);
  const std::string line =
      absl::StrCat("[", std::string(filled, '#'), std::string(kBarWidth - filled, '.'), "] ",
                   ProgressText(progress));
  std::cerr << kClearLine + line.substr(0, TerminalWidth() - 1);
}

}  // namespace railcheck
