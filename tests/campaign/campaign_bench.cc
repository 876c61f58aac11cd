// Scores the localiser on simulated faults (docs/reference/performance.md).
//
//   campaign_bench [SEED]              the whole campaign; exits 1 if it misses a target
//   campaign_bench SEED FAMILY         one family of it, such as bonds; or all that are faulty
//   campaign_bench SEED NUMBER DIR     writes one scenario's files, for railcheck simulate
//   campaign_bench servers ...         the same for the models of server, each of which is a family
//   campaign_bench hosts ...           the same for faults of GPUs, NCCL and storage

#include <cstdio>
#include <fstream>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "tests/campaign/host_faults.h"
#include "tests/campaign/score.h"
#include "tests/support/made_fabric.h"

namespace railcheck {

namespace {

constexpr double kTarget = 0.995;
constexpr int kFewestOfAKind = 300;
constexpr absl::Duration kLongest = absl::Minutes(20);

int WriteScenario(const Draw& draw, const std::string& folder) {
  if (!sim::WriteFabric(draw.shape, folder).ok()) return 2;
  const sim::Scenario scenario = ScenarioOf(draw);
  const Fabric fabric(scenario.built);
  std::ofstream file(folder + "/faults.yaml");
  for (const sim::Fault& fault : scenario.faults) file << "- " << FaultText(fabric, fault) << "\n";
  absl::PrintF(
      "railcheck simulate %s --fabric %s/fabric.yaml --faults %s/faults.yaml --seed %d --server "
      "%s%s%s\n",
      draw.profile, folder, folder, draw.seed, sim::kServerNames[draw.server],
      draw.hosts.empty() ? "" : " --hosts " + draw.hosts,
      draw.shape.addresses ? "" : " --trace-replies none");
  return 0;
}

void PrintHeading(uint64_t seed) {
  absl::PrintF("\nSimulated, seed %d\n%-20s %7s %7s %7s %7s %10s %8s\n", seed, "", "found",
               "missed", "false", "hidden", "precision", "recall");
}

void PrintRow(const std::string& name, const Counts& counts) {
  absl::PrintF("%-20s %7d %7d %7d %7d %9.2f%% %7.2f%%\n", name, counts.found, counts.missed,
               counts.false_findings, counts.hidden, 100 * counts.precision(),
               100 * counts.recall());
}

// Prints each mistake. Returns the scores by family.
std::map<std::string, Score> RunFamilies(std::vector<Draw> draws, const std::string& only_family) {
  if (!only_family.empty())
    std::erase_if(draws, [&](const Draw& draw) { return draw.family != only_family; });
  const std::vector<Score> scores = RunDraws(draws);
  std::map<std::string, Score> by_family;
  for (size_t i = 0; i < draws.size(); ++i) {
    by_family[draws[i].family].Add(scores[i]);
    for (const std::string& mistake : scores[i].mistakes)
      absl::PrintF("scenario %d (%s) %s\n", draws[i].number, draws[i].family, mistake);
  }
  return by_family;
}

// Each row must reach 99%.
int PrintTable(uint64_t seed, const std::map<std::string, Counts>& rows, const Score& all) {
  PrintHeading(seed);
  bool met = !rows.empty();
  for (const auto& [name, counts] : rows) {
    PrintRow(name, counts);
    met &= counts.precision() >= 0.99 && counts.recall() >= 0.99;
  }
  absl::PrintF("\nOf %d runs' verdicts on themselves and their parts, %d were wrong.\n",
               all.healthy_runs + all.faulty_runs, all.WrongVerdicts());
  return met && all.WrongVerdicts() == 0 ? 0 : 1;
}

int RunServers(uint64_t seed, const std::string& only_server) {
  Score all;
  std::map<std::string, Counts> rows;
  for (const auto& [server, score] : RunFamilies(ServerDraws(seed), only_server)) {
    all.Add(score);
    rows[server].Add(score.Total());
    rows[server].Add(score.AuditTotal());
  }
  return PrintTable(seed, rows, all);
}

int RunHosts(uint64_t seed, const std::string& only_family) {
  Score all;
  for (const auto& [family, score] : RunFamilies(HostDraws(seed), only_family)) all.Add(score);
  std::map<std::string, Counts> rows = {{"network", all.Total()}};
  for (const auto& [kind, counts] : all.by_check) {
    rows[absl::StrContains(kind, "storage")  ? "storage"
         : absl::StrContains(kind, "nvlink") ? "NVLink"
         : absl::StrContains(kind, "nccl")   ? "NCCL"
                                             : "GPU"]
        .Add(counts);
  }
  return PrintTable(seed, rows, all);
}

int RunCampaign(uint64_t seed, const std::string& only_family) {
  const absl::Time start = absl::Now();
  std::vector<Draw> draws = CampaignDraws(seed);
  if (!only_family.empty())
    std::erase_if(draws, [&](const Draw& draw) {
      return draw.family != only_family && (only_family != "faulty" || draw.healthy);
    });
  const std::vector<Score> scores = RunDraws(draws);
  Score all;
  std::map<std::string, Counts> by_family;
  for (size_t i = 0; i < draws.size(); ++i) {
    all.Add(scores[i]);
    by_family[draws[i].family].Add(scores[i].Total());
    for (const std::string& mistake : scores[i].mistakes)
      absl::PrintF("scenario %d (%s) %s\n", draws[i].number, draws[i].family, mistake);
  }
  PrintHeading(seed);
  bool enough = true;
  for (size_t kind = 0; kind < all.by_kind.size(); ++kind) {
    PrintRow(kFaultNames[kind], all.by_kind[kind]);
    enough &= all.by_kind[kind].found + all.by_kind[kind].missed >= kFewestOfAKind;
  }
  PrintRow("all", all.Total());
  std::puts("");
  for (const auto& [family, counts] : by_family) PrintRow(family, counts);
  std::puts("");
  for (const auto& [check, counts] : all.by_check) PrintRow(check, counts);
  PrintRow("all checks", all.AuditTotal());
  const absl::Duration took = absl::Now() - start;
  absl::PrintF(
      "\nOf %d healthy runs, %d failed and %d were incomplete. Of %d faulty runs, %d passed, and "
      "so did %d faulty parts. %d faults were found under another kind. %.0f s\n",
      all.healthy_runs, all.healthy_runs_failed, all.healthy_runs_incomplete, all.faulty_runs,
      all.faulty_runs_passed, all.faulty_parts_passed, all.misdiagnosed,
      absl::ToDoubleSeconds(took));
  const bool met = enough && all.Total().precision() >= kTarget &&
                   all.Total().recall() >= kTarget && all.AuditTotal().precision() >= kTarget &&
                   all.AuditTotal().recall() >= kTarget && all.WrongVerdicts() == 0 &&
                   took <= kLongest;
  return met ? 0 : 1;
}

}  // namespace

}  // namespace railcheck

int main(int argc, char** argv) try {
  uint64_t seed = 1;
  size_t number = 0;
  const std::string series = argc > 1 ? argv[1] : "";
  const bool servers = series == "servers";
  const bool hosts = series == "hosts";
  if (servers || hosts) {
    --argc;
    ++argv;
  }
  const auto run = servers ? railcheck::RunServers
                   : hosts ? railcheck::RunHosts
                           : railcheck::RunCampaign;
  const auto draws = servers ? railcheck::ServerDraws
                     : hosts ? railcheck::HostDraws
                             : railcheck::CampaignDraws;
  if (argc == 1 || (argc <= 3 && absl::SimpleAtoi(argv[1], &seed)))
    return run(seed, argc == 3 ? argv[2] : "");
  if (argc == 4 && absl::SimpleAtoi(argv[1], &seed) && absl::SimpleAtoi(argv[2], &number))
    return railcheck::WriteScenario(draws(seed).at(number), argv[3]);
  std::fputs("usage: campaign_bench [servers | hosts] [SEED [FAMILY | NUMBER DIR]]\n", stderr);
  return 2;
} catch (const std::exception& error) {
  std::fprintf(stderr, "campaign_bench: %s\n", error.what());
  return 2;
}
