#include "common/child.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <tuple>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "common/units.h"

namespace railcheck {

namespace {

constexpr absl::Duration kTimeToEnd = absl::Seconds(3);
constexpr int kCannotExecute = 127;

void CloseDescriptor(int& descriptor) {
  if (descriptor >= 0) close(std::exchange(descriptor, -1));
}

std::vector<char*> EnvironmentWithout(const std::vector<std::string>& prefixes) {
  std::vector<char*> kept;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (std::none_of(prefixes.begin(), prefixes.end(),
                     [&](const std::string& prefix) { return absl::StartsWith(*entry, prefix); }))
      kept.push_back(*entry);
  }
  kept.push_back(nullptr);
  return kept;
}

// Every open descriptor is below it. glibc 2.28 has no closefrom, and the limit may be a billion.
int DescriptorTableSize() {
  std::ifstream status("/proc/self/status");
  int size = FD_SETSIZE;
  for (std::string word; status >> word;) {
    if (word == "FDSize:") status >> size;
  }
  return size;
}

struct ProgramStart {
  const char* path;
  char** words;
  char** environment;
  int input, output, errors;
  int descriptors;
  int stop_signal;
  pid_t parent;
  // Closed on exec, or else given the errno. Under TSan and qemu-user, vfork shares no memory.
  int failure;
};

// posix_spawn cannot ask for a signal at the parent's death. Other threads may have held locks at
// the fork, so this only makes system calls.
[[noreturn]] void BecomeProgram(const ProgramStart& start) {
  setsid();
  for (int signal = 1; signal < NSIG; ++signal) std::signal(signal, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  prctl(PR_SET_PDEATHSIG, start.stop_signal);
  if (getppid() != start.parent) _exit(kCannotExecute);
  dup2(start.input, STDIN_FILENO);
  fcntl(STDIN_FILENO, F_SETFD, 0);  // It may have had that number already.
  dup2(start.output, STDOUT_FILENO);
  dup2(start.errors, STDERR_FILENO);
  for (int descriptor = STDERR_FILENO + 1; descriptor < start.descriptors; ++descriptor) {
    if (descriptor != start.failure) close(descriptor);
  }
  execve(start.path, start.words, start.environment);
  const int error = errno;
  std::ignore = write(start.failure, &error, sizeof(error));
  _exit(kCannotExecute);
}

// After a fork, kernels before 5.12 would move an agent's pages away from the NICs that use them.
[[gnu::noinline]] pid_t StartProgram(const ProgramStart& start) {
  const pid_t child = vfork();  // NOLINT(bugprone-unsafe-functions)
  if (child == 0) BecomeProgram(start);
  return child;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Child>> Child::Start(const ChildCommand& command) {
  std::unique_ptr<Child> child(new Child(command.stop_signal));
  std::array<int, 2> in = {-1, -1};
  std::array<int, 2> out = {-1, -1};
  std::array<int, 2> failure = {-1, -1};
  const absl::Cleanup close_its_ends = [&] {
    for (int& end : failure) CloseDescriptor(end);
    CloseDescriptor(in[0]);
    CloseDescriptor(out[1]);
  };
  if (!command.log.empty()) {
    out[1] = open(command.log.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (out[1] < 0) return absl::ErrnoToStatus(errno, "cannot write " + Printable(command.log));
  }
  const bool has_pipes = pipe2(in.data(), O_CLOEXEC) == 0 &&
                         pipe2(failure.data(), O_CLOEXEC) == 0 &&
                         (out[1] >= 0 || command.output >= 0 || pipe2(out.data(), O_CLOEXEC) == 0);
  int error = has_pipes ? 0 : errno;
  child->input_ = in[1];
  child->output_ = out[0];

  std::vector<std::string> words = command.words;
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  std::vector<char*> environment = EnvironmentWithout(command.withheld);
  const std::string path =
      absl::StrContains(words[0], '/') ? words[0] : FindProgram(words[0]).value_or("");
  const ProgramStart start{.path = path.c_str(),
                           .words = pointers.data(),
                           .environment = environment.data(),
                           .input = in[0],
                           .output = command.output >= 0 ? command.output : out[1],
                           .errors = command.errors >= 0 ? command.errors : out[1],
                           .descriptors = DescriptorTableSize(),
                           .stop_signal = command.stop_signal,
                           .parent = getpid(),
                           .failure = failure[1]};
  if (has_pipes) {
    child->pid_ = StartProgram(start);
    if (child->pid_ < 0) error = errno;
    CloseDescriptor(failure[1]);
    std::ignore = TEMP_FAILURE_RETRY(read(failure[0], &error, sizeof(error)));
  }
  if (error != 0) {
    if (child->pid_ > 0) child->KillWithItsChildren();
    return absl::ErrnoToStatus(error, absl::StrCat("cannot run ", Quoted(words[0])));
  }
  for (const int own : {child->input_, child->output_}) {
    if (own >= 0) fcntl(own, F_SETFL, O_NONBLOCK);
  }
  return child;
}

Child::~Child() {
  CloseInput();
  if (pid_ > 0 && !was_killed_) {
    AskToEnd();
    // On the first of these salloc still gives its nodes back.
    for (const int signal : {SIGHUP, SIGKILL}) {
      if (!Await(kTimeToEnd)) kill(-pid_, signal);
    }
    Await(kTimeToEnd);
  }
  CloseDescriptor(output_);
}

size_t Child::Write(absl::string_view bytes) {
  if (input_ < 0) return 0;
  const ssize_t count = write(input_, bytes.data(), bytes.size());
  if (count < 0 && errno == EPIPE) CloseInput();
  return std::max<ssize_t>(count, 0);
}

void Child::CloseInput() { CloseDescriptor(input_); }

std::string Child::Read() {
  if (output_ < 0) return "";
  std::array<char, 16 << 10> chunk{};
  const ssize_t count = read(output_, chunk.data(), chunk.size());
  if (count == 0) CloseDescriptor(output_);
  return {chunk.data(), static_cast<size_t>(std::max<ssize_t>(count, 0))};
}

void Child::AskToEnd() {
  if (!HasEnded()) kill(pid_, stop_signal_);
  was_killed_ = stop_signal_ == SIGKILL;
}

void Child::KillWithItsChildren() {
  if (!HasEnded()) kill(-pid_, SIGKILL);
  Await(kTimeToEnd);
  was_killed_ = true;
}

bool Child::exited() const { return status_ && WIFEXITED(*status_); }

bool Child::HasEnded() {
  if (int status = 0; !status_ && waitpid(pid_, &status, WNOHANG) != 0) status_ = status;
  return status_.has_value();
}

bool Child::Await(absl::Duration patience) {
  for (const absl::Time end = absl::Now() + patience; !HasEnded() && absl::Now() < end;)
    absl::SleepFor(absl::Milliseconds(5));
  return HasEnded();
}

std::string Child::Outcome() const {
  const int status = status_.value_or(0);
  return WIFEXITED(status) ? absl::StrCat("exited with status ", WEXITSTATUS(status))
                           : absl::StrCat("was ended by signal ", WTERMSIG(status));
}

absl::StatusOr<std::string> OutputOf(const ChildCommand& command, absl::Duration patience) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Child> child, Child::Start(command));
  child->CloseInput();
  const absl::Time end = absl::Now() + patience;
  std::string text;
  for (bool ended = false; !ended && absl::Now() < end;) {
    ended = child->Await(absl::Milliseconds(10));
    for (std::string more; !(more = child->Read()).empty();) text += more;
  }
  if (child->succeeded()) return text;
  return absl::UnavailableError(absl::StrCat(
      command.words[0], " ",
      child->HasEnded() ? child->Outcome() : "did not end within " + FormatDuration(patience),
      text.empty() ? "" : ": ",
      Printable(absl::StrReplaceAll(absl::StripAsciiWhitespace(text), {{"\n", "; "}}))));
}

std::optional<std::string> FindProgram(const std::string& name) {
  const std::string folders = Variable("PATH");
  for (const absl::string_view folder : absl::StrSplit(folders, ':', absl::SkipEmpty())) {
    std::string path = absl::StrCat(folder, "/", name);
    std::error_code ignored;
    if (access(path.c_str(), X_OK) == 0 && !std::filesystem::is_directory(path, ignored))
      return path;
  }
  return std::nullopt;
}

std::string BesideThisProgram(const std::string& path) {
  std::error_code ignored;  // Whoever opens the path reports it.
  return (std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path() / path)
      .lexically_normal();
}

std::string Variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any.
  return value == nullptr ? "" : value;
}

}  // namespace railcheck
