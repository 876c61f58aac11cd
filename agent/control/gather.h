#ifndef RAILCHECK_AGENT_CONTROL_GATHER_H_
#define RAILCHECK_AGENT_CONTROL_GATHER_H_

#include <list>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/fixed_array.h"
#include "agent/control/backend.h"

namespace railcheck::agent {

template <typename Entry>
void MoveAll(google::protobuf::RepeatedPtrField<Entry>& from,
             google::protobuf::RepeatedPtrField<Entry>& to) {
  absl::FixedArray<Entry*, 16> entries(from.size());
  from.ExtractSubrange(0, from.size(), entries.data());
  for (Entry* entry : entries) to.AddAllocated(entry);
}

// Merges the answers of several ports into the agent's one answer. Thread-safe.
template <typename Answer>
class Gather {
 public:
  // Replies with `answer` and all `parts` merged into it: at once, if there are none.
  Gather(Answer answer, size_t parts, Reply<Answer> reply)
      : answer_(std::move(answer)), missing_(parts), reply_(std::move(reply)) {
    if (missing_ == 0) reply_(std::move(answer_));
  }

  // NOLINTNEXTLINE(performance-unnecessary-value-param): an answer with ends gives them up.
  void Add(size_t /*part*/, Answer answer) {
    const std::lock_guard lock(mutex_);
    if constexpr (requires { answer.ends(); }) {
      MoveAll(*answer.mutable_ends(), *answer_.mutable_ends());
    } else {
      answer_.MergeFrom(answer);
    }
    if (--missing_ == 0) reply_(std::move(answer_));
  }

 private:
  std::mutex mutex_;
  Answer answer_;
  size_t missing_;
  const Reply<Answer> reply_;
};

// The same for the turns of a timetable.
class TimetableGather {
 public:
  TimetableGather(const v1::Timetable& timetable, Reply<v1::TimetableReport> reply);

  void Add(int turn, v1::TurnReport report);

 private:
  std::mutex mutex_;
  v1::TimetableReport report_;
  int missing_;
  const Reply<v1::TimetableReport> reply_;
};

// The same for a turn. An interim report goes out when each port that is still running has one.
class TurnGather {
 public:
  TurnGather(v1::TurnReport report, size_t parts, Reply<v1::TurnReport> reply);

  void Add(size_t part, v1::TurnReport report);

 private:
  struct Part {
    std::list<v1::TurnReport> interims;  // Most turns have none, and an empty deque allocates.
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
