#ifndef RAILCHECK_COMMON_CHILD_H_
#define RAILCHECK_COMMON_CHILD_H_

#include <sys/types.h>

#include <csignal>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace railcheck {

struct ChildCommand {
  std::vector<std::string> words;  // The first is the program's path, or its name on PATH.
  // Asks it to end. The kernel sends it too if the thread that started it ends, however abruptly.
  int stop_signal = SIGTERM;
  std::vector<std::string> withheld;  // Environment variables that begin so are not passed on.
  std::string log;                    // If set, its output is appended to this file.
  // If set, its two streams go to these descriptors, which stay the caller's.
  int output = -1;
  int errors = -1;
};

// A program in a session of its own, where it gets no Ctrl-C and finds no terminal to prompt on.
// No call blocks but Await and the destructor, which ends it.
class Child {
 public:
  static absl::StatusOr<std::unique_ptr<Child>> Start(const ChildCommand& command);

  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  // For poll. Each is negative once it is closed.
  int input() const { return input_; }
  int output() const { return output_; }

  // Returns how many bytes it took.
  size_t Write(absl::string_view bytes);
  void CloseInput();
  // Some of what it has printed on either stream; empty if there is no more for now.
  std::string Read();

  void AskToEnd();
  bool Await(absl::Duration patience);
  bool HasEnded();
  void KillWithItsChildren();
  // These three are for after its end.
  bool succeeded() const { return status_ == 0; }
  bool exited() const;          // And was not ended by a signal.
  std::string Outcome() const;  // As "exited with status 2".

 private:
  explicit Child(int stop_signal) : stop_signal_(stop_signal) {}

  const int stop_signal_;
  pid_t pid_ = -1;
  int input_ = -1;
  int output_ = -1;
  std::optional<int> status_;
  bool was_killed_ = false;  // Nothing stronger is left to try.
};

// What a program prints, if it succeeds in time.
absl::StatusOr<std::string> OutputOf(const ChildCommand& command, absl::Duration patience);

// Its path, from PATH.
std::optional<std::string> FindProgram(const std::string& name);

// A path relative to the folder of this program.
std::string BesideThisProgram(const std::string& path);

// Empty if it is not set.
std::string Variable(const char* name);

}  // namespace railcheck

#endif  // RAILCHECK_COMMON_CHILD_H_
