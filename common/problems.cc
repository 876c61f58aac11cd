#include "common/problems.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text.h"

namespace railcheck {

void Problems::Add(absl::string_view file, int line, absl::string_view message) {
  if (++count_ > kMaxShown + 1) return;
  if (full()) message = "there are more problems from here on; fix those above first";
  problems_.push_back({Printable(file), line, Printable(message)});
}

absl::Status Problems::ToStatus() const {
  if (problems_.empty()) return absl::OkStatus();
  std::vector<Problem> sorted = problems_;
  const auto order = [this](const Problem& problem) {
    return std::tuple<bool, absl::string_view, int>(problem.file != problems_[0].file, problem.file,
                                                    problem.line);
  };
  std::stable_sort(sorted.begin(), sorted.end() - (full() ? 1 : 0),
                   [&](const Problem& a, const Problem& b) { return order(a) < order(b); });
  return absl::InvalidArgumentError(
      absl::StrJoin(sorted, "\n", [](std::string* out, const Problem& problem) {
        absl::StrAppend(out, problem.file, ":", problem.line, ": ", problem.message);
      }));
}

absl::Status ProblemAt(absl::string_view file, int line, absl::string_view message) {
  Problems problems;
  problems.Add(file, line, message);
  return problems.ToStatus();
}

}  // namespace railcheck
