// One srun for all hosts: a step of the job that this process is in, or else of a job of its own.

#include <algorithm>
#include <climits>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "cli/launch/launcher.h"
#include "cli/launch/scripts.h"
#include "common/host_finder.h"
#include "common/host_list.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace railcheck {

namespace {

struct SlurmNode {
  std::string name;
  std::string host_name;
  int gpus = 0;  // That a step can have.
  std::string obstacle;
};

// In a list such as "gpu:h100:8(S:0,1),shard:64".
int GpusIn(absl::string_view resources) {
  int gpus = 0;
  for (const absl::string_view entry : absl::StrSplit(resources, ',')) {
    const absl::string_view bare = entry.substr(0, entry.find('('));
    int count = 0;
    if (absl::StartsWith(bare, "gpu:") &&
        absl::SimpleAtoi(bare.substr(bare.rfind(':') + 1), &count))
      gpus += count;
  }
  return gpus;
}

absl::StatusOr<std::string> FindSlurmProgram(const std::string& name) {
  if (std::optional<std::string> path = FindProgram(name)) return *path;
  return absl::FailedPreconditionError(absl::StrCat(
      "there is no ", name, " on PATH; run this on a login node, or use --launch ssh"));
}

absl::StatusOr<std::string> AskSlurm(std::vector<std::string> words) {
  ASSIGN_OR_RETURN(words[0], FindSlurmProgram(words[0]));
  return OutputOf({.words = words, .withheld = {"SINFO_", "SCONTROL_"}}, absl::Seconds(60));
}

// For each node of the job that this process is in, how many GPUs the job has there.
absl::StatusOr<std::map<std::string, int>> GpusOfThisJob() {
  ASSIGN_OR_RETURN(const std::string details,
                   AskSlurm({"scontrol", "--details", "show", "job", Variable("SLURM_JOB_ID")}));
  std::map<std::string, int> gpus;
  std::vector<std::string> nodes;
  ASSIGN_OR_RETURN(nodes, ExpandHostList(AllocatedNodes()));
  for (const std::string& node : nodes) gpus[node] = 0;
  // As "Nodes=gpu[001-004] CPU_IDs=0-127 Mem=0 GRES=gpu:8(IDX:0-7)".
  for (absl::string_view word : absl::StrSplit(details, absl::ByAnyChar(" \n"))) {
    if (absl::ConsumePrefix(&word, "Nodes="))
      nodes = ExpandHostList(word).value_or(std::vector<std::string>());
    if (!absl::ConsumePrefix(&word, "GRES=")) continue;
    for (const std::string& node : nodes) gpus[node] = GpusIn(word);
  }
  return gpus;
}

// srun would wait for such a node, and so for all of them.
std::string ObstacleInState(const std::string& state, const std::string& reason) {
  if (state.starts_with("alloc") || state.starts_with("mix"))
    return "another Slurm job has it; use sbatch to wait for it";
  bool is_out = state.ends_with('*');
  for (const char* prefix : {"down", "drain", "fail", "future", "inval", "reboot"})
    is_out |= state.starts_with(prefix);
  if (!is_out) return "";
  return Printable(
      absl::StrCat("Slurm has it as ", state, reason == "none" ? "" : " (" + reason + ")"));
}

absl::StatusOr<std::vector<SlurmNode>> ListSlurmNodes() {
  ASSIGN_OR_RETURN(const std::string listing,
                   AskSlurm({"sinfo", "--all", "--Node", "--noheader", "--format=%N|%n|%G|%T|%E"}));
  std::map<std::string, int> allocated;
  if (!AllocatedNodes().empty()) {
    ASSIGN_OR_RETURN(allocated, GpusOfThisJob());
  }
  std::vector<SlurmNode> nodes;
  std::set<std::string> seen;  // A node is listed once for each partition.
  for (const absl::string_view line : absl::StrSplit(listing, '\n')) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits('|', 4));
    if (fields.size() != 5 || !seen.insert(fields[0]).second) continue;
    SlurmNode& node =
        nodes.emplace_back(SlurmNode{.name = fields[0],
                                     .host_name = fields[1],
                                     .gpus = GpusIn(fields[2]),
                                     .obstacle = ObstacleInState(fields[3], fields[4])});
    if (allocated.contains(node.name)) {
      node.gpus = allocated[node.name];
      if (!fields[3].starts_with("down")) node.obstacle.clear();
    } else if (!allocated.empty()) {
      node.obstacle = "it is not in this Slurm job; ask for it, or leave it out with --hosts";
    }
  }
  return nodes;
}

class SlurmLauncher : public Launcher {
 public:
  SlurmLauncher(std::string program, std::vector<std::string> options, std::vector<SlurmNode> nodes)
      : program_(std::move(program)), options_(std::move(options)), nodes_(std::move(nodes)) {
    for (int i = 0; i < std::ssize(nodes_); ++i) {
      by_name_.Add(nodes_[i].name, i);
      by_host_name_.Add(nodes_[i].host_name, i);
    }
  }

  std::string ObstacleTo(const std::string& host) const override {
    const SlurmNode* node = NodeOf(host);
    return node == nullptr ? "Slurm has no node of that name; see `sinfo --Node`" : node->obstacle;
  }

  std::vector<Delivery> Reach(const std::vector<std::string>& hosts) const override {
    if (hosts.empty()) return {};
    Delivery step{.hosts = hosts};
    std::vector<std::string> names;
    int gpus = INT_MAX;
    for (const std::string& host : hosts) {
      const SlurmNode& node = *NodeOf(host);
      if (step.host_of_node.emplace(node.name, host).second) names.push_back(node.name);
      gpus = std::min(gpus, node.gpus);
    }
    step.command = CommandFor(names, gpus);
    return {step};
  }

 private:
  const SlurmNode* NodeOf(const std::string& host) const {
    std::optional<int> found = by_name_.Find(host);
    if (!found) found = by_host_name_.Find(host);
    return found ? &nodes_[*found] : nullptr;
  }

  ChildCommand CommandFor(const std::vector<std::string>& nodes, int gpus) const {
    std::vector<std::string> words = {program_};
    const auto add = [&](const std::vector<std::string>& more) {
      words.insert(words.end(), more.begin(), more.end());
    };
    const std::vector<std::string> job = {"--job-name=railcheck", "--mem=0", "--no-kill",
                                          absl::StrCat("--nodes=", nodes.size()),
                                          "--nodelist=" + CompressHostList(nodes)};
    add(job);
    add(options_);
    // `srun --exclusive` alone would give each task one CPU.
    if (AllocatedNodes().empty()) {
      add({"--exclusive", "srun"});
      add(job);
    }
    // An agent places its threads and buffers by each NIC, and so needs all of its node.
    add({"--overlap", "--whole", "--cpu-bind=none"});
    if (gpus > 0) add({absl::StrCat("--gres=gpu:", gpus)});
    add({"--propagate=NONE"});  // A login node's limit on locked memory is usually low.
    add({"--kill-on-bad-exit=0", "--wait=0"});  // One host's end is not the others'.
    add({"--label", "--input=all", "--export=ALL", "--chdir=/", "--mpi=none", "--ntasks-per-node=1",
         absl::StrCat("--ntasks=", nodes.size())});
    add({"bash", "--norc", "-c", kBootstrap, "railcheck-launch"});
    // srun answers SIGTERM by killing its tasks. SIGUSR1 is passed on to them, or ends the wait.
    return {.words = std::move(words),
            .stop_signal = SIGUSR1,
            .withheld = {"CUDA_VISIBLE_DEVICES=", "SLURM_CPU_BIND", "SLURM_CPUS_PER_",
                         "SLURM_HINT=", "SLURM_DISTRIBUTION=", "SLURM_GPU", "SLURM_GRES",
                         "SLURM_HOSTFILE=", "SLURM_MEM_", "SLURM_NTASKS_PER_", "SLURM_STD",
                         "SLURM_TRES_", "SRUN_CPUS_PER_TASK="}};
  }

  const std::string program_;  // salloc, or inside a job srun.
  const std::vector<std::string> options_;
  const std::vector<SlurmNode> nodes_;
  HostFinder by_name_;
  HostFinder by_host_name_;
};

}  // namespace

std::string AllocatedNodes() {
  return Variable("SLURM_JOB_ID").empty() ? "" : Variable("SLURM_JOB_NODELIST");
}

absl::StatusOr<std::unique_ptr<Launcher>> MakeSlurmLauncher(const LaunchOptions& options) {
  ASSIGN_OR_RETURN(std::string program,
                   FindSlurmProgram(AllocatedNodes().empty() ? "salloc" : "srun"));
  ASSIGN_OR_RETURN(std::vector<SlurmNode> nodes, ListSlurmNodes());
  return std::make_unique<SlurmLauncher>(std::move(program), options.slurm_options,
                                         std::move(nodes));
}

}  // namespace railcheck
