#ifndef RAILCHECK_CONTROLLER_MODEL_PAIR_SET_H_
#define RAILCHECK_CONTROLLER_MODEL_PAIR_SET_H_

#include <bit>
#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "controller/model/ids.h"

namespace railcheck {

// A set of ordered pairs of ports, at a few bits a pair for a matrix and nothing for an empty one.
class PairSet {
 public:
  void Insert(PortId src, PortId dst) {
    uint64_t& word = words_[Word(src, dst)];
    size_ += (word & Bit(dst)) == 0 ? 1 : 0;
    word |= Bit(dst);
  }

  void Erase(PortId src, PortId dst) {
    const auto found = words_.find(Word(src, dst));
    if (found == words_.end() || (found->second & Bit(dst)) == 0) return;
    found->second &= ~Bit(dst);
    --size_;
  }

  bool Contains(PortId src, PortId dst) const {
    const auto found = words_.find(Word(src, dst));
    return found != words_.end() && (found->second & Bit(dst)) != 0;
  }

  void InsertAll(const PairSet& other) {
    size_ += other.CountNotIn(*this);
    for (const auto& [key, word] : other.words_) words_[key] |= word;
  }

  int64_t size() const { return size_; }

  int64_t CountNotIn(const PairSet& other) const {
    if (other.size_ == 0) return size_;
    int64_t count = 0;
    for (const auto& [key, word] : words_) {
      const auto found = other.words_.find(key);
      count += std::popcount(found == other.words_.end() ? word : word & ~found->second);
    }
    return count;
  }

 private:
  // Ports are numbered host by host, so a word of every eighth one is filled by one rail's pairs.
  static uint64_t Word(PortId src, PortId dst) { return PairKey(src, dst / 512 * 8 + dst % 8); }
  static uint64_t Bit(PortId dst) { return uint64_t{1} << (dst / 8 % 64); }

  absl::flat_hash_map<uint64_t, uint64_t> words_;
  int64_t size_ = 0;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MODEL_PAIR_SET_H_
