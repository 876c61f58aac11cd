#ifndef RAILCHECK_TESTS_FUZZ_FUZZ_H_
#define RAILCHECK_TESTS_FUZZ_FUZZ_H_

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "absl/strings/string_view.h"

// Each NAME_fuzz.cc defines this. libFuzzer calls it, or else replay_main.cc does.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace railcheck {

inline absl::string_view AsText(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

// Aborts unless `holds`, so that the fuzzer keeps the input.
inline void Require(bool holds, const char* invariant) {
  if (holds) return;
  std::fprintf(stderr, "broken invariant: %s\n", invariant);
  std::abort();
}

}  // namespace railcheck

#endif  // RAILCHECK_TESTS_FUZZ_FUZZ_H_
