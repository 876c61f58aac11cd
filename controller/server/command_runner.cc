#include "controller/server/command_runner.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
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

// In a process group of its own, with none of the controller's descriptors or blocked signals.
absl::StatusOr<pid_t> Spawn(std::vector<std::string> arguments, int output, int errors) {
  posix_spawn_file_actions_t files;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&files);
  posix_spawnattr_init(&attributes);
  posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, errors, STDERR_FILENO);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, pointers[0], &files, &attributes, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
  if (error == 0) return child;
  return absl::FailedPreconditionError(absl::StrCat("cannot run ", Quoted(arguments[0]), ": ",
                                                    std::generic_category().message(error)));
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
  ASSIGN_OR_RETURN(const pid_t child, Spawn(arguments, output, errors));
  const auto deadline =
      std::chrono::steady_clock::now() + absl::ToChronoMilliseconds(kCommandPatience);
  const auto is_long = [&] { return SizeOf(output) + SizeOf(errors) > kMostOutput; };
  int status = 0;
  pid_t ended = 0;
  while ((ended = waitpid(child, &status, WNOHANG)) == 0 && !stop && !is_long() &&
         std::chrono::steady_clock::now() < deadline)
    absl::SleepFor(absl::Milliseconds(10));
  if (ended == 0) {
    kill(-child, SIGKILL);
    waitpid(child, &status, 0);
  }
  const std::string name = Quoted(arguments[0]);
  if (is_long())
    return absl::OutOfRangeError(
        absl::StrCat(name, " printed more than ", FormatSize(kMostOutput)));
  if (ended != child)
    return absl::DeadlineExceededError(
        absl::StrCat(name, " did not end within ", FormatDuration(kCommandPatience)));
  if (WIFEXITED(status) && WEXITSTATUS(status) == 0) return TextOf(output, kMostOutput);
  const std::string said = TextOf(errors, kLongestComplaint);
  return absl::Status(
      WIFEXITED(status) ? absl::StatusCode::kUnknown : absl::StatusCode::kAborted,
      absl::StrCat(name, WIFEXITED(status) ? " exited with status " : " was ended by signal ",
                   WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status),
                   said.empty() ? "" : ": ", Printable(absl::StripAsciiWhitespace(said))));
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
