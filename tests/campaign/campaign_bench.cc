// Scores the localiser on simulated faults (docs/performance.md).
//
//   campaign_bench [SEED]              the whole campaign; exits 1 if it misses a target
//   campaign_bench SEED NUMBER DIR     writes one scenario's files, for railcheck simulate

#include <cstdio>
#include <fstream>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "tests/campaign/score.h"
#include "tests/support/made_fabric.h"

namespace railcheck {

namespace {

constexpr double kTarget = 0.99;
constexpr int kFewestOfAKind = 300;
constexpr absl::Duration kLongest = absl::Minutes(20);

int WriteScenario(const Draw& draw, const std::string& folder) {
  if (!sim::WriteFabric(draw.shape, folder).ok()) return 2;
  const Fabric fabric(MadeFabric(draw.shape));
  std::ofstream file(folder + "/faults.yaml");
  for (const sim::Fault& fault :
       draw.healthy ? std::vector<sim::Fault>() : DrawFaults(fabric, draw.seed))
    file << "- " << FaultText(fabric, fault) << "\n";
  absl::PrintF("railcheck simulate %s --fabric %s/fabric.yaml --faults %s/faults.yaml --seed %d\n",
               draw.profile, folder, folder, draw.seed);
  return 0;
}

void PrintRow(const std::string& name, const Tally& tally) {
  absl::PrintF("%-20s %7d %7d %7d %7d %9.2f%% %7.2f%%\n", name, tally.found, tally.missed,
               tally.false_findings, tally.hidden, 100 * tally.precision(), 100 * tally.recall());
}

int RunCampaign(uint64_t seed) {
  const absl::Time start = absl::Now();
  const std::vector<Draw> draws = CampaignDraws(seed);
  const std::vector<Score> scores = RunDraws(draws);
  Score all;
  std::map<std::string, Tally> by_family;
  for (size_t i = 0; i < draws.size(); ++i) {
    all.Add(scores[i]);
    by_family[draws[i].family].Add(scores[i].Total());
    for (const std::string& mistake : scores[i].mistakes)
      absl::PrintF("scenario %d (%s) %s\n", i, draws[i].family, mistake);
  }
  absl::PrintF("\nSimulated, seed %d\n%-20s %7s %7s %7s %7s %10s %8s\n", seed, "", "found",
               "missed", "false", "hidden", "precision", "recall");
  bool enough = true;
  for (size_t kind = 0; kind < all.by_kind.size(); ++kind) {
    PrintRow(kFaultNames[kind], all.by_kind[kind]);
    enough &= all.by_kind[kind].found + all.by_kind[kind].missed >= kFewestOfAKind;
  }
  PrintRow("all", all.Total());
  std::puts("");
  for (const auto& [family, tally] : by_family) PrintRow(family, tally);
  std::puts("");
  for (const auto& [check, tally] : all.by_check) PrintRow(check, tally);
  PrintRow("all checks", all.AuditTotal());
  const absl::Duration took = absl::Now() - start;
  absl::PrintF(
      "\n%d of %d healthy runs did not pass; %d of %d faulty runs passed; %d faults were found "
      "under another kind; %.0f s\n",
      all.healthy_runs_not_passed, all.healthy_runs, all.faulty_runs_passed, all.faulty_runs,
      all.misdiagnosed, absl::ToDoubleSeconds(took));
  const bool met = enough && all.Total().precision() >= kTarget &&
                   all.Total().recall() >= kTarget && all.AuditTotal().precision() >= kTarget &&
                   all.AuditTotal().recall() >= kTarget && all.healthy_runs_not_passed == 0 &&
                   all.faulty_runs_passed == 0 && took <= kLongest;
  return met ? 0 : 1;
}

}  // namespace

}  // namespace railcheck

int main(int argc, char** argv) try {
  uint64_t seed = 1;
  size_t number = 0;
  if (argc == 1 || (argc == 2 && absl::SimpleAtoi(argv[1], &seed)))
    return railcheck::RunCampaign(seed);
  if (argc == 4 && absl::SimpleAtoi(argv[1], &seed) && absl::SimpleAtoi(argv[2], &number)) {
    return railcheck::WriteScenario(railcheck::CampaignDraws(seed).at(number), argv[3]);
  }
  std::fputs("usage: campaign_bench [SEED [NUMBER DIR]]\n", stderr);
  return 2;
} catch (const std::exception& error) {
  std::fprintf(stderr, "campaign_bench: %s\n", error.what());
  return 2;
}
