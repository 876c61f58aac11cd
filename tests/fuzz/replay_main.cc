// Passes every file of a folder to a fuzz target, without libFuzzer.

#include <filesystem>
#include <iostream>
#include <string>

#include "common/file.h"
#include "tests/fuzz/fuzz.h"

int main(int argc, char** argv) {
  int replayed = 0;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(argc == 2 ? argv[1] : "", error)) {
    std::cerr << entry.path().string() << "\n";
    const absl::StatusOr<std::string> bytes = railcheck::ReadFile(entry.path());
    railcheck::Require(bytes.ok(), "a seed is readable");
    LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(bytes->data()), bytes->size());
    ++replayed;
  }
  if (replayed == 0) std::cerr << "no seeds; name one folder that holds some\n";
  return replayed == 0 ? 1 : 0;
}
