// One srun for each host: a step of the job that this process is in, or else of a job of its own.
//
// Nodes cannot share a step. srun keeps its input until every node has taken it, so a node that
// hangs, or whose task has ended, stalls them all; and an I/O error on one aborts the step.

#include <iostream>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "cli/interruption.h"
#include "cli/launch/launcher.h"
#include "cli/launch/scripts.h"
#include "common/host_finder.h"
#include "common/host_list.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "common/units.h"

namespace railcheck {

namespace {

constexpr char kJobMark[] = "railcheck-job ";

struct SlurmNode {
  std::string name;
  std::string host_name;
  std::string state;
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
  ASSIGN_OR_RETURN(const std::string details, AskSlurm({"scontrol", "--all", "--details", "show",
                                                        "job", Variable("SLURM_JOB_ID")}));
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

// salloc would wait for such a node, and so for all of them.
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

// Empty if PrivateData hides the nodes or the partitions from this user.
absl::StatusOr<std::string> NodeListing() {
  absl::StatusOr<std::string> listing =
      AskSlurm({"sinfo", "--all", "--Node", "--noheader", "--format=%N|%n|%G|%T|%E"});
  if (absl::StrContains(listing.status().message(), "Access/permission denied"))
    return std::string();
  return listing;
}

// Empty if they are hidden, and this process is in no job.
absl::StatusOr<std::vector<SlurmNode>> ListSlurmNodes() {
  ASSIGN_OR_RETURN(const std::string listing, NodeListing());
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
                                     .state = fields[3],
                                     .gpus = GpusIn(fields[2]),
                                     .obstacle = ObstacleInState(fields[3], fields[4])});
    if (allocated.contains(node.name)) {
      node.gpus = allocated[node.name];
      if (!fields[3].starts_with("down")) node.obstacle.clear();
    } else if (!allocated.empty()) {
      node.obstacle = "it is not in this Slurm job; ask for it, or leave it out with --hosts";
    }
  }
  for (const auto& [name, gpus] : allocated) {
    if (!seen.contains(name)) nodes.push_back({.name = name, .host_name = name, .gpus = gpus});
  }
  return nodes;
}

// The job's id, which salloc's command prints once the nodes are ready.
absl::StatusOr<std::string> AwaitSlurmJob(Child& salloc, absl::Duration patience) {
  const absl::Time end = absl::Now() + patience;
  std::string output;
  std::string said;
  bool has_ended = false;
  while (!has_ended && absl::Now() < end && !WasInterrupted()) {
    has_ended = salloc.Await(absl::Milliseconds(20));
    for (std::string more; !(more = salloc.Read()).empty();) output += more;
    for (size_t at = 0; (at = output.find('\n')) != std::string::npos; output.erase(0, at + 1)) {
      absl::string_view line(output.data(), at);
      if (absl::ConsumePrefix(&line, kJobMark)) return std::string{line};
      // What follows salloc's first error is its aftermath.
      if (!line.empty() && !absl::StrContains(said, "error")) said = Printable(line);
    }
  }
  if (has_ended) return absl::UnavailableError(said.empty() ? "salloc " + salloc.Outcome() : said);
  return absl::DeadlineExceededError(absl::StrCat(
      "Slurm gave no nodes within ", FormatDuration(patience), said.empty() ? "" : ": ", said));
}

class SlurmLauncher : public Launcher {
 public:
  SlurmLauncher(std::string srun, std::vector<std::string> options, std::vector<SlurmNode> nodes)
      : srun_(std::move(srun)), options_(std::move(options)), nodes_(std::move(nodes)) {
    for (int i = 0; i < std::ssize(nodes_); ++i) {
      by_name_.Add(nodes_[i].name, i);
      by_host_name_.Add(nodes_[i].host_name, i);
    }
  }

  std::string ObstacleTo(const std::string& host) const override {
    const SlurmNode node = NodeOf(host);
    const auto withheld = withheld_.find(node.name);
    return withheld == withheld_.end() ? node.obstacle : withheld->second;
  }

  absl::Status Reserve(const std::vector<std::string>& hosts, absl::Duration patience) override {
    if (!AllocatedNodes().empty()) return absl::OkStatus();
    std::set<std::string> names;
    for (const std::string& host : hosts) names.insert(NodeOf(host).name);
    ASSIGN_OR_RETURN(const std::string program, FindSlurmProgram("salloc"));
    std::vector<std::string> words = {
        program,
        "--job-name=railcheck",
        "--mem=0",
        "--no-kill",
        absl::StrCat("--nodes=", names.size()),
        "--nodelist=" + HostListForSlurm(std::vector<std::string>(names.begin(), names.end()))};
    words.insert(words.end(), options_.begin(), options_.end());
    // The job lasts as long as its command's input.
    words.insert(words.end(), {"--exclusive", "sh", "-c",
                               absl::StrCat("echo ", kJobMark, "$SLURM_JOB_ID; read -r line")});
    ASSIGN_OR_RETURN(std::unique_ptr<Child> salloc, Child::Start(SlurmCommand(std::move(words))));
    const absl::StatusOr<std::string> job = AwaitSlurmJob(*salloc, patience);
    if (absl::IsDeadlineExceeded(job.status()) && !WasInterrupted()) NoteWithheldNodes(names);
    RETURN_IF_ERROR(job.status());
    allocations_.push_back(std::move(salloc));
    const std::lock_guard lock(mutex_);
    for (const std::string& host : hosts) job_of_host_[host] = *job;
    return absl::OkStatus();
  }

  ChildCommand Reach(const std::string& host) const override {
    const SlurmNode node = NodeOf(host);
    std::vector<std::string> words = {srun_, "--job-name=railcheck", "--mem=0"};
    const auto add = [&](const std::vector<std::string>& more) {
      words.insert(words.end(), more.begin(), more.end());
    };
    if (AllocatedNodes().empty()) {
      const std::lock_guard lock(mutex_);
      add({"--jobid=" + job_of_host_.at(host)});
    } else {
      add(options_);
    }
    add({"--nodes=1", "--ntasks=1", "--ntasks-per-node=1", "--nodelist=" + node.name});
    // An agent places its threads and buffers by each NIC, and so needs all of its node.
    add({"--overlap", "--whole", "--cpu-bind=none"});
    if (node.gpus > 0) add({absl::StrCat("--gres=gpu:", node.gpus)});
    add({"--propagate=NONE"});  // A login node's limit on locked memory is usually low.
    add({"--input=all", "--export=ALL", "--chdir=/", "--mpi=none"});
    add({"bash", "--norc", "-c", kBootstrap, "railcheck-launch"});
    return SlurmCommand(std::move(words));
  }

 private:
  // A node that is completing or reserved may come, so only the wait shows it to be an obstacle.
  void NoteWithheldNodes(const std::set<std::string>& names) {
    std::map<std::string, std::string> withheld;
    for (const SlurmNode& node : ListSlurmNodes().value_or(std::vector<SlurmNode>())) {
      if (names.contains(node.name) && !node.state.starts_with("idle") &&
          !node.state.starts_with("plan"))
        withheld[node.name] = Printable("Slurm did not give it, and has it as " + node.state);
    }
    if (withheld.size() < names.size()) withheld_.merge(withheld);
  }

  SlurmNode NodeOf(const std::string& host) const {
    if (nodes_.empty()) return {.name = host.substr(0, host.find('.'))};
    std::optional<int> found = by_name_.Find(host);
    if (!found) found = by_host_name_.Find(host);
    if (found) return nodes_[*found];
    return {.obstacle = "Slurm has no node of that name; see `sinfo --all --Node`"};
  }

  static ChildCommand SlurmCommand(std::vector<std::string> words) {
    // srun answers SIGTERM by killing its tasks. SIGUSR1 is passed on to them, or ends the wait.
    return {.words = std::move(words),
            .stop_signal = SIGUSR1,
            .withheld = {"CUDA_VISIBLE_DEVICES=", "SLURM_CPU_BIND", "SLURM_CPUS_PER_",
                         "SLURM_HINT=", "SLURM_DISTRIBUTION=", "SLURM_GPU", "SLURM_GRES",
                         "SLURM_HOSTFILE=", "SLURM_LABELIO=", "SLURM_MEM_", "SLURM_NTASKS_PER_",
                         "SLURM_STD", "SLURM_TRES_", "SRUN_CPUS_PER_TASK="}};
  }

  const std::string srun_;
  const std::vector<std::string> options_;
  const std::vector<SlurmNode> nodes_;
  HostFinder by_name_;
  HostFinder by_host_name_;
  std::vector<std::unique_ptr<Child>> allocations_;
  std::map<std::string, std::string> withheld_;  // Obstacles, by node.

  mutable std::mutex mutex_;  // Reach is called on another thread than Reserve.
  std::map<std::string, std::string> job_of_host_;
};

}  // namespace

std::string AllocatedNodes() {
  return Variable("SLURM_JOB_ID").empty() ? "" : Variable("SLURM_JOB_NODELIST");
}

absl::StatusOr<std::unique_ptr<Launcher>> MakeSlurmLauncher(const LaunchOptions& options) {
  ASSIGN_OR_RETURN(std::string srun, FindSlurmProgram("srun"));
  ASSIGN_OR_RETURN(std::vector<SlurmNode> nodes, ListSlurmNodes());
  if (nodes.empty())
    std::cerr
        << "Slurm hides its nodes from you, so it is asked for every host, by its short name; "
           "leave out with --hosts those that are busy or down\n";
  return std::make_unique<SlurmLauncher>(std::move(srun), options.slurm_options, std::move(nodes));
}

}  // namespace railcheck
