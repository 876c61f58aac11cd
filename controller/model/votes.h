#ifndef RAILCHECK_CONTROLLER_MODEL_VOTES_H_
#define RAILCHECK_CONTROLLER_MODEL_VOTES_H_

#include <map>
#include <utility>

namespace railcheck {

// Finds the commonest of some values. A tie goes to the greater.
template <typename Value>
class Votes {
 public:
  void Add(const Value& value, int votes = 1) {
    votes_[value] += votes;
    total_ += votes;
    if (std::pair(votes_[value], value) > std::pair(most_, winner_)) {
      most_ = votes_[value];
      winner_ = value;
    }
  }
  void Add(const Votes& other) {
    for (const auto& [value, votes] : other.votes_) Add(value, votes);
  }

  bool empty() const { return total_ == 0; }
  bool has_majority() const { return 2 * most_ > total_; }
  const Value& winner() const { return winner_; }
  int winner_votes() const { return most_; }

 private:
  std::map<Value, int> votes_;
  Value winner_{};
  int most_ = 0;
  int total_ = 0;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MODEL_VOTES_H_
