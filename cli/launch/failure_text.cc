#include "cli/launch/failure_text.h"

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "common/host_list.h"

namespace railcheck {

namespace {

// What other programs say, and what to do about it. The first that matches counts.
constexpr std::pair<const char*, const char*> kFixes[] = {
    {"Host key verification failed",
     "put its key in known_hosts, or give --ssh-option StrictHostKeyChecking=accept-new"},
    {"Permission denied (", "ssh must get in without a prompt: check ssh-agent and --ssh-user"},
    {"Could not resolve hostname", "give it a HostName in ssh's configuration"},
    {"sudo: ", "allow sudo without a password or a terminal, or leave --sudo out"},
    {"IBVERBS_", "the agent needs rdma-core 34 or later"},
    {"libibverbs.so", "install rdma-core's libibverbs and providers there"},
    {"GLIBC", "use a package or tarball of `./dev package`, whose agent needs only glibc 2.28"},
    {"Exec format error", "give an --agent-tarball that was built for it"},
    {"cannot execute binary file", "give an --agent-tarball that was built for it"},
    {"no program can be written", "set TMPDIR there to a folder that is not mounted noexec"},
    {"cannot reach the controller",
     "give an --advertise HOST[:PORT] that it can reach through the firewall"},
    {"queued and waiting", "use sbatch, or a longer --wait-for-agents"},
    {"ports in range", "each node's srun listens on up to four ports: widen Slurm's SrunPortRange"},
    {"Step limit reached", "each node takes a step: raise Slurm's MaxStepCount"},
    {"allocate failed", "give what the site needs, as --slurm-option=--partition=NAME"},
};

std::string WithFix(absl::string_view reason) {
  for (const auto& [sign, fix] : kFixes) {
    if (absl::StrContains(reason, sign))
      return absl::StrCat(absl::StripSuffix(reason, "."), "; ", fix);
  }
  return std::string{reason};
}

}  // namespace

std::vector<std::string> DescribeFailures(const std::map<std::string, std::string>& reasons) {
  std::map<std::string, std::vector<std::string>> hosts_by_reason;
  for (const auto& [host, reason] : reasons) {
    hosts_by_reason[absl::StrReplaceAll(reason, {{" " + host + " ", " HOST "},
                                                 {" " + host + ":", " HOST:"},
                                                 {"@" + host + ":", "@HOST:"}})]
        .push_back(host);
  }
  std::vector<std::string> lines;
  lines.reserve(hosts_by_reason.size());
  for (const auto& [reason, hosts] : hosts_by_reason) {
    lines.push_back(absl::StrCat("no agent on ", CompressHostList(hosts), ": ",
                                 WithFix(hosts.size() == 1 ? reasons.at(hosts[0]) : reason)));
  }
  return lines;
}

}  // namespace railcheck
