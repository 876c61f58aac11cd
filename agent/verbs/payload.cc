#include "agent/verbs/payload.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace railcheck::agent {
namespace {

using Word = std::array<uint8_t, sizeof(uint64_t)>;

Word PatternAt(uint64_t seed, size_t offset) {
  constexpr uint64_t kOdd = 0x9e3779b97f4a7c15;
  constexpr uint64_t kLowBits = 0x0101010101010101;
  uint64_t word = (seed + offset) * kOdd;
  word = (word ^ word >> 32) * kOdd;
  word ^= word >> 29;
  word |= (word - kLowBits) & ~word & kLowBits << 7;  // Sets the top bit of every zero byte.
  return std::bit_cast<Word>(word);
}

}  // namespace

void FillPayload(uint64_t seed, absl::Span<uint8_t> bytes) {
  for (size_t offset = 0; offset < bytes.size(); offset += sizeof(Word)) {
    const Word word = PatternAt(seed, offset);
    std::memcpy(&bytes[offset], word.data(), std::min(sizeof(Word), bytes.size() - offset));
  }
}

PayloadCheck CheckPayload(uint64_t seed, absl::Span<const uint8_t> bytes) {
  PayloadCheck check;
  for (size_t offset = 0; offset < bytes.size(); offset += sizeof(Word)) {
    const Word expected = PatternAt(seed, offset);
    const size_t length = std::min(sizeof(Word), bytes.size() - offset);
    if (length == sizeof(Word) && std::memcmp(&bytes[offset], &expected, sizeof(Word)) == 0) {
      continue;
    }
    for (size_t i = 0; i < length; ++i) {
      const uint8_t found = __atomic_load_n(&bytes[offset + i], __ATOMIC_RELAXED);
      if (found == expected[i]) continue;
      if (found != 0) return {offset + i, check.first_missing};
      if (!check.first_missing) check.first_missing = offset + i;
    }
  }
  return check;
}

}  // namespace railcheck::agent
