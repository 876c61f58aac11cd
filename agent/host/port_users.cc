#include "agent/host/port_users.h"

#include <fnmatch.h>
#include <linux/netlink.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/rdma_netlink.h>

#include <vector>

#include "absl/strings/str_cat.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

constexpr int kMostUsersNamed = 8;
// A reply holds up to about 250 queue pairs, and mlx5 runs a firmware command for each.
constexpr size_t kMostQueuePairReplies = 4;

NetlinkMessage NldevRequest(int command) {
  return {NETLINK_RDMA, static_cast<uint16_t>(RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command)), ""};
}

absl::StatusOr<NetlinkReplies> DumpResources(Kernel& kernel, int command, uint32_t device,
                                             size_t most_replies = SIZE_MAX) {
  return kernel.Ask(NldevRequest(command)
                        .AskForAll(most_replies)
                        .Put(RDMA_NLDEV_ATTR_DEV_INDEX, BytesOf(device)));
}

// The entries that are not the kernel's own. They point into `replies`.
std::vector<Attributes> UserResources(const NetlinkReplies& replies, uint16_t table,
                                      uint16_t entry) {
  std::vector<Attributes> entries;
  for (const std::string& reply : replies) {
    for (const absl::string_view bytes : Attributes(reply).Nested(table).All(entry)) {
      if (Attributes(bytes).Bytes(RDMA_NLDEV_ATTR_RES_KERN_NAME).empty())
        entries.emplace_back(bytes);
    }
  }
  return entries;
}

absl::StatusOr<uint32_t> NldevIndexOf(const NetlinkReplies& devices, const std::string& name) {
  for (const std::string& reply : devices) {
    const Attributes device(reply);
    const std::optional<uint32_t> index = device.Value<uint32_t>(RDMA_NLDEV_ATTR_DEV_INDEX);
    if (index && device.Text(RDMA_NLDEV_ATTR_DEV_NAME) == name) return *index;
  }
  return absl::NotFoundError(absl::StrCat("it does not list ", name));
}

// An agent that --launch starts meets the installed one, whose watch is no job. Its runs are.
bool IsAnotherAgent(const std::string& user) { return user.starts_with("railcheck-agent ("); }

bool IsUnreliable(const Attributes& queue_pair) {
  const std::optional<uint8_t> type = queue_pair.Value<uint8_t>(RDMA_NLDEV_ATTR_RES_TYPE);
  return type == IB_UVERBS_QPT_UC || type == IB_UVERBS_QPT_UD;
}

}  // namespace

PortUsers::PortUsers(Kernel& kernel, const v1::Guard& guard)
    : kernel_(kernel),
      guard_(guard),
      confined_(kernel.HidesProcesses()),
      devices_(kernel.Ask(NldevRequest(RDMA_NLDEV_CMD_GET).AskForAll())) {}

void PortUsers::AddTo(const v1::PortFacts& port, v1::Activity::Rail& rail) {
  const absl::StatusOr<std::set<std::string>> users = Find(port);
  if (!users.ok()) {
    return rail.set_processes_unknown(
        std::string{Cannot("ask RDMA netlink", users.status()).message()});
  }
  for (const std::string& user : *users) {
    if (rail.processes_size() < kMostUsersNamed) rail.add_processes(user);
  }
  if (!confined_ || !users->empty()) return;
  rail.set_processes_unknown(
      "the agent is in a PID namespace of its own; give it the host's, as with hostPID or "
      "--pid=host");
}

absl::StatusOr<std::set<std::string>> PortUsers::Find(const v1::PortFacts& port) {
  RETURN_IF_ERROR(devices_.status());
  ASSIGN_OR_RETURN(const uint32_t device, NldevIndexOf(*devices_, port.device()));

  // Protection domains are few and cost the NIC nothing. One that is unused has no queue pair.
  ASSIGN_OR_RETURN(const NetlinkReplies domains,
                   DumpResources(kernel_, RDMA_NLDEV_CMD_RES_PD_GET, device));
  std::map<std::optional<uint32_t>, std::string> suspects;  // By domain.
  for (const Attributes& domain :
       UserResources(domains, RDMA_NLDEV_ATTR_RES_PD, RDMA_NLDEV_ATTR_RES_PD_ENTRY)) {
    if (domain.Value<uint64_t>(RDMA_NLDEV_ATTR_RES_USECNT) == 0) continue;
    if (const auto name = Stranger(domain.Value<uint32_t>(RDMA_NLDEV_ATTR_RES_PID))) {
      suspects.emplace(domain.Value<uint32_t>(RDMA_NLDEV_ATTR_RES_PDN), *name);
    }
  }
  std::set<std::string> users;
  if (suspects.empty()) return users;

  ASSIGN_OR_RETURN(const NetlinkReplies pairs, DumpResources(kernel_, RDMA_NLDEV_CMD_RES_QP_GET,
                                                             device, kMostQueuePairReplies));
  for (const Attributes& pair :
       UserResources(pairs, RDMA_NLDEV_ATTR_RES_QP, RDMA_NLDEV_ATTR_RES_QP_ENTRY)) {
    // One that is new has no port yet.
    if (pair.Value<uint32_t>(RDMA_NLDEV_ATTR_PORT_INDEX).value_or(port.port()) != port.port())
      continue;
    const auto suspect = suspects.find(pair.Value<uint32_t>(RDMA_NLDEV_ATTR_RES_PDN));
    std::optional<std::string> name;
    if (const auto thread = pair.Value<uint32_t>(RDMA_NLDEV_ATTR_RES_PID)) {
      name = Stranger(thread);
    } else if (suspect != suspects.end()) {
      name = suspect->second;
    }
    if (name && !(IsAnotherAgent(*name) && IsUnreliable(pair))) users.insert(*name);
  }
  // The list was cut off before it cleared them.
  if (users.empty() && pairs.size() >= kMostQueuePairReplies) {
    for (const auto& [domain, name] : suspects) {
      if (!IsAnotherAgent(name)) users.insert(name);
    }
  }
  return users;
}

std::optional<std::string> PortUsers::Stranger(std::optional<uint32_t> thread) {
  if (thread.value_or(0) == 0) {
    // From a container, the daemons that are to be ignored look just like this.
    if (confined_ && !guard_.ignored_processes().empty()) return std::nullopt;
    // So do the queue pairs of a host test while its process ends.
    if (HasChildProcess()) return std::nullopt;
    return "a process that the agent cannot name";
  }
  const auto [known, is_new] = strangers_.try_emplace(*thread);
  if (!is_new) return known->second;
  const absl::StatusOr<Process> process = kernel_.ProcessOf(*thread);
  if (process.ok()) known->second = NameUnlessIgnored(*process);
  return known->second;
}

std::optional<std::string> PortUsers::NameUnlessIgnored(const Process& process) const {
  if (process.is_agent) return std::nullopt;
  for (const std::string& pattern : guard_.ignored_processes()) {
    if (fnmatch(pattern.c_str(), process.name.c_str(), /*flags=*/0) == 0) return std::nullopt;
  }
  return absl::StrCat(process.name.empty() ? "a process" : process.name, " (pid ", process.pid,
                      ")");
}

}  // namespace railcheck::agent
