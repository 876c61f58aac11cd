#include "controller/server/command_runner.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/child.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "common/units.h"

namespace railcheck {

namespace {

constexpr absl::Duration kCommandPatience = absl::Seconds(30);
constexpr off_t kMostOutput = 16 << 20;
constexpr size_t kLongestComplaint = 200;

off_t SizeOf(int file) {
  struct stat status {};
  return fstat(file, &status) == 0 ? status.st_size : 0;
}

std::string TextOf(int file, size_t most) {
  std::string text(std::min<size_t>(SizeOf(file), most), '\0');
  text.resize(std::max<ssize_t>(0, pread(file, text.data(), text.size(), 0)));
  return text;
}

// Runs a program without a shell, and gives what it printed. It fails unless the program exits with
// status 0. Once its time is over or `stop` is set, the program and its children are killed.
absl::StatusOr<std::string> RunProgram(const std::vector<std::string>& arguments,
                                       const std::atomic<bool>& stop) {
  // Files, unlike pipes, never hold the program up, and its children cannot hold this up.
  const int output = memfd_create("output", MFD_CLOEXEC);
  const int errors = memfd_create("errors", MFD_CLOEXEC);
  const absl::Cleanup close_both = [=] {
    close(output);
    close(errors);
  };
  if (output < 0 || errors < 0) return absl::ErrnoToStatus(errno, "cannot keep a command's output");
  ASSIGN_OR_RETURN(const std::unique_ptr<Child> child,
                   Child::Start({.words = arguments, .output = output, .errors = errors}));
  child->CloseInput();
  const auto deadline =
      std::chrono::steady_clock::now() + absl::ToChronoMilliseconds(kCommandPatience);
  const auto is_long = [&] { return SizeOf(output) + SizeOf(errors) > kMostOutput; };
  bool ended = false;
  while (!ended && !stop && !is_long() && std::chrono::steady_clock::now() < deadline)
    ended = child->Await(absl::Milliseconds(10));
  child->KillWithItsChildren();
  const std::string name = Quoted(arguments[0]);
  if (is_long())
    return absl::OutOfRangeError(
        absl::StrCat(name, " printed more than ", FormatSize(kMostOutput)));
  if (!ended)
    return absl::DeadlineExceededError(
        absl::StrCat(name, " did not end within ", FormatDuration(kCommandPatience)));
  if (child->succeeded()) return TextOf(output, kMostOutput);
  const std::string said = TextOf(errors, kLongestComplaint);
  return absl::Status(child->exited() ? absl::StatusCode::kUnknown : absl::StatusCode::kAborted,
                      absl::StrCat(name, " ", child->Outcome(), said.empty() ? "" : ": ",
                                   Printable(absl::StripAsciiWhitespace(said))));
}

}  // namespace

CommandRunner::~CommandRunner() {
  stopping_ = true;
  for (std::thread& thread : threads_) thread.join();
}

void CommandRunner::Start(std::vector<std::string> arguments, Done done) {
  const auto own = threads_.emplace(threads_.end());
  *own = std::thread([this, own, arguments = std::move(arguments), done = std::move(done)] {
    post_([this, own, done, output = RunProgram(arguments, stopping_)] {
      own->join();
      threads_.erase(own);
      done(output);
    });
  });
}

}  // namespace railcheck
