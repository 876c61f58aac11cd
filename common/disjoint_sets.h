#ifndef RAILCHECK_COMMON_DISJOINT_SETS_H_
#define RAILCHECK_COMMON_DISJOINT_SETS_H_

#include <numeric>
#include <vector>

namespace railcheck {

// Union-find over the numbers from 0. A set goes by its least member.
class DisjointSets {
 public:
  explicit DisjointSets(size_t size) : parents_(size) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  int Find(int member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }

  void Join(int a, int b) {
    a = Find(a);
    b = Find(b);
    parents_[a < b ? b : a] = a < b ? a : b;
  }

 private:
  std::vector<int> parents_;
};

}  // namespace railcheck

#endif  // RAILCHECK_COMMON_DISJOINT_SETS_H_
