#ifndef RAILCHECK_CONTROLLER_EXEC_ABSENTEES_H_
#define RAILCHECK_CONTROLLER_EXEC_ABSENTEES_H_

#include <algorithm>
#include <map>

#include "absl/time/time.h"
#include "controller/model/ids.h"

namespace railcheck {

// The hosts whose agents have just gone away. A run waits briefly for them: whatever it did
// meanwhile, it would have to do again for them.
class Absentees {
 public:
  void Add(HostId host, absl::Time now) {
    if (++absences_[host] <= kMostAbsences) awaited_[host] = now + kPatience;
  }
  // One that has missed a deadline, and has been asked something else. If it is awake it answers at
  // once.
  void AddSilent(HostId host, absl::Time now) { awaited_[host] = now + absl::Seconds(1); }
  void Remove(HostId host) { awaited_.erase(host); }

  absl::Time awaited_until() const {
    absl::Time last = absl::InfinitePast();
    for (const auto& [host, until] : awaited_) last = std::max(last, until);
    return last;
  }

 private:
  // An agent dials within three seconds, and must then read its host.
  static constexpr absl::Duration kPatience = absl::Seconds(10);
  // One that crashes in every round must not hold up every round.
  static constexpr int kMostAbsences = 8;

  std::map<HostId, absl::Time> awaited_;
  std::map<HostId, int> absences_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_ABSENTEES_H_
