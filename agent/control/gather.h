#ifndef RAILCHECK_AGENT_CONTROL_GATHER_H_
#define RAILCHECK_AGENT_CONTROL_GATHER_H_

#include <deque>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "agent/control/backend.h"

namespace railcheck::agent {

// Merges the answers of several ports into the agent's one answer. Thread-safe.
template <typename Answer>
class Gather {
 public:
  // Replies with `answer` and all `parts` merged into it: at once, if there are none.
  Gather(Answer answer, size_t parts, Reply<Answer> reply)
      : answer_(std::move(answer)), missing_(parts), reply_(std::move(reply)) {
    if (missing_ == 0) reply_(std::move(answer_));
  }

  void Add(size_t /*part*/, const Answer& answer) {
    const std::lock_guard lock(mutex_);
    answer_.MergeFrom(answer);
    if (--missing_ == 0) reply_(std::move(answer_));
  }

 private:
  std::mutex mutex_;
  Answer answer_;
  size_t missing_;
  const Reply<Answer> reply_;
};

// The same for a turn. An interim report goes out when each port that is still running has one.
class TurnGather {
 public:
  TurnGather(v1::TurnReport report, size_t parts, Reply<v1::TurnReport> reply);

  void Add(size_t part, v1::TurnReport report);

 private:
  struct Part {
    std::deque<v1::TurnReport> interims;
    std::optional<v1::TurnReport> last;
  };

  void SendInterims();
  void SendIfFinished();

  std::mutex mutex_;
  const v1::TurnReport common_;
  std::vector<Part> parts_;
  const Reply<v1::TurnReport> reply_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_CONTROL_GATHER_H_
