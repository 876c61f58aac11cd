#ifndef RAILCHECK_CLI_PROGRESS_VIEW_H_
#define RAILCHECK_CLI_PROGRESS_VIEW_H_

#include <string>

#include "absl/time/time.h"
#include "railcheck/v1/operator.pb.h"

namespace railcheck {

// "per_rail, round 12 of 511, 8%, about 3 min 20 s left, 1 fault".
std::string ProgressText(const v1::RunProgress& progress);

// Shows a run's progress on standard error: one line that is redrawn on a terminal, and in a pipe
// a plain line for each new activity and every ten seconds.
class ProgressView {
 public:
  ProgressView();
  ~ProgressView();
  ProgressView(const ProgressView&) = delete;
  ProgressView& operator=(const ProgressView&) = delete;

  void Show(const v1::RunProgress& progress);

 private:
  const bool terminal_;
  std::string activity_;
  absl::Time shown_ = absl::InfinitePast();
};

}  // namespace railcheck

#endif  // RAILCHECK_CLI_PROGRESS_VIEW_H_
