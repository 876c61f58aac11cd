#ifndef RAILCHECK_COMMON_PROBLEMS_H_
#define RAILCHECK_COMMON_PROBLEMS_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace railcheck {

// What is wrong with some input files, so that their writer learns all of it in one try.
class Problems {
 public:
  static constexpr int kMaxShown = 50;

  // `message` is "cause; fix". Lines count from 1.
  void Add(absl::string_view file, int line, absl::string_view message);

  int count() const { return count_; }

  // Whether further problems would go unshown. Long loops stop on it.
  bool full() const { return count_ > kMaxShown; }

  // OK, or InvalidArgument with a "FILE:LINE: message" line for each problem, in order of lines.
  absl::Status ToStatus() const;

 private:
  struct Problem {
    std::string file;
    int line;
    std::string message;
  };

  std::vector<Problem> problems_;
  int count_ = 0;
};

// The status of a file with one problem that ends the reading.
absl::Status ProblemAt(absl::string_view file, int line, absl::string_view message);

}  // namespace railcheck

#endif  // RAILCHECK_COMMON_PROBLEMS_H_
