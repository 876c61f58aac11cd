// Runs simulated fabrics with every kind of routing and of answer to traces, with and without
// access to their switches.
//
//   routing_bench [SEED [SCENARIOS]]

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tests/campaign/routing_scenarios.h"

namespace railcheck {
namespace {

bool RunFamily(uint64_t seed, int count, bool with_access) {
  constexpr double kLeastShare = 0.99;
  std::vector<RoutingOutcome> outcomes(count);
  std::atomic<int> next = 0;
  std::vector<std::jthread> workers(std::max(1U, std::thread::hardware_concurrency()));
  for (std::jthread& worker : workers) {
    worker = std::jthread([&] {
      for (int i = next++; i < count; i = next++)
        outcomes[i] = RunRoutingScenario(seed, i, with_access);
    });
  }
  workers.clear();

  int errors = 0;
  int provable = 0;
  int named = 0;
  int findings = 0;
  for (const RoutingOutcome& outcome : outcomes) {
    const bool should_name = outcome.faulty && outcome.provable;
    provable += should_name ? 1 : 0;
    named += should_name && outcome.named ? 1 : 0;
    findings += outcome.provable ? static_cast<int>(outcome.findings.size()) : 0;
    errors += outcome.Error().empty() ? 0 : 1;
    if (!outcome.Error().empty() ||
        (should_name && (!outcome.named || outcome.findings.size() > 1)))
      absl::PrintF("%s: %s, with %s %s\n", outcome.description, outcome.verdict,
                   absl::StrJoin(outcome.findings, "; "), outcome.Error());
  }
  absl::PrintF(
      "Simulated, %s: of %d runs, %d passed a fault, blamed a good part or left a provable fabric "
      "unproved. Where links can be proved, %d of %d faults were named exactly, in %d findings.\n",
      with_access ? "with switch access" : "from the hosts alone", count, errors, named, provable,
      findings);
  return errors == 0 && named >= kLeastShare * std::max(provable, findings);
}

}  // namespace
}  // namespace railcheck

int main(int argc, char** argv) {
  uint64_t seed = 1;
  int count = 720;
  if (argc > 3 || (argc > 1 && !absl::SimpleAtoi(argv[1], &seed)) ||
      (argc > 2 && !absl::SimpleAtoi(argv[2], &count)) || count < 1) {
    absl::FPrintF(stderr, "usage: routing_bench [SEED [SCENARIOS]]\n");
    return 2;
  }
  const bool with_access = railcheck::RunFamily(seed, count, /*with_access=*/true);
  return railcheck::RunFamily(seed, count, /*with_access=*/false) && with_access ? 0 : 1;
}
