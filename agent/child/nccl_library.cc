#include "agent/child/nccl_library.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "agent/verbs/shared_library.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace railcheck::agent {
namespace {

// Others can load code or write files, which no controller may ask of a host.
constexpr std::array kSettableVariables = {
    "NCCL_ALGO",         "NCCL_CROSS_NIC",    "NCCL_DMABUF_ENABLE",         "NCCL_IB_ADDR_FAMILY",
    "NCCL_IB_GID_INDEX", "NCCL_IB_HCA",       "NCCL_IB_QPS_PER_CONNECTION", "NCCL_IB_SL",
    "NCCL_IB_TC",        "NCCL_MNNVL_ENABLE", "NCCL_SOCKET_IFNAME"};

// NOLINTBEGIN(concurrency-mt-unsafe): there is no other thread yet.
absl::Status SetNcclVariables(const v1::HostTest::Collectives& order, int log) {
  for (const auto& [name, value] : order.environment()) {
    if (std::ranges::count(kSettableVariables, name) == 0)
      return absl::PermissionDeniedError(
          absl::StrCat("this agent does not set ", Quoted(name), "; upgrade it"));
    // The site knows better which interface its hosts meet on.
    setenv(name.c_str(), value.c_str(), /*replace=*/name == "NCCL_SOCKET_IFNAME" ? 0 : 1);
  }
  // With some firmware RCCL does not start without it. NVIDIA's libraries do not read it.
  setenv("HSA_NO_SCRATCH_RECLAIM", "1", /*replace=*/0);
  setenv("NCCL_DEBUG", "INFO", /*replace=*/1);
  setenv("NCCL_DEBUG_SUBSYS", "INIT,NET", /*replace=*/1);
  setenv("NCCL_DEBUG_FILE", absl::StrCat("/proc/self/fd/", log).c_str(), /*replace=*/1);
  return absl::OkStatus();
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace

absl::StatusOr<NcclLibrary> NcclLibrary::Load(const v1::HostTest& test) {
  NcclLibrary nccl(Descriptor(memfd_create("nccl-log", MFD_CLOEXEC)));
  if (nccl.log_.get() < 0)
    return absl::ResourceExhaustedError(
        "the agent cannot keep NCCL's log; raise its limit of open files");
  RETURN_IF_ERROR(SetNcclVariables(test.collectives(), nccl.log_.get()));
  absl::StatusOr<SharedLibrary> library =
      test.rocm() ? SharedLibrary::LoadFirst({"librccl.so.1", "/opt/rocm/lib/librccl.so.1"})
                  : SharedLibrary::Load("libnccl.so.2");
  if (!library.ok()) {
    return absl::NotFoundError(absl::StrCat(library.status().message(), "; install ",
                                            test.rocm() ? "RCCL (rccl)" : "NCCL (libnccl2)",
                                            ", or add its folder to the agent's LD_LIBRARY_PATH"));
  }
  NcclApi& api = nccl.api_;
  library->Require(api.version, "ncclGetVersion");
  library->Require(api.error_text, "ncclGetErrorString");
  library->Find(api.last_error, "ncclGetLastError");
  library->Require(api.make_id, "ncclGetUniqueId");
  library->Require(api.join, "ncclCommInitRank");
  library->Require(api.leave, "ncclCommDestroy");
  library->Require(api.async_error, "ncclCommGetAsyncError");
  library->Require(api.all_reduce, "ncclAllReduce");
  library->Require(api.reduce_scatter, "ncclReduceScatter");
  library->Require(api.all_gather, "ncclAllGather");
  library->Require(api.send, "ncclSend");
  library->Require(api.receive, "ncclRecv");
  library->Require(api.begin_group, "ncclGroupStart");
  library->Require(api.end_group, "ncclGroupEnd");
  if (library->missing() == nullptr) return nccl;
  return absl::NotFoundError(
      absl::StrCat("the host's NCCL has no ", library->missing(), "; install 2.7 or later"));
}

absl::Status NcclLibrary::Check(int result, absl::string_view action) const {
  if (result == 0) return absl::OkStatus();
  const char* const more = api_.last_error == nullptr ? nullptr : api_.last_error(nullptr);
  const absl::string_view cause = absl::StripAsciiWhitespace(more == nullptr ? "" : more);
  return absl::UnknownError(absl::StrCat("NCCL cannot ", action, ": ", api_.error_text(result),
                                         cause.empty() ? "" : "; ", cause.substr(0, 300)));
}

void NcclLibrary::ReadLog(v1::HostTestResult::Nccl& facts) {
  std::array<char, 16 << 10> chunk{};
  for (ssize_t count = 0; (count = read(log_.get(), chunk.data(), chunk.size())) > 0;)
    unread_.append(chunk.data(), count);
  std::vector<std::string> lines = absl::StrSplit(unread_, '\n');
  unread_ = lines.back();
  lines.pop_back();
  for (const std::string& line : lines) {
    const std::pair<absl::string_view, absl::string_view> halves =
        absl::StrSplit(line, "Using network ");
    if (!halves.second.empty()) facts.set_network(Printable(halves.second.substr(0, 64)));
    if (!absl::StrContains(line, " via NET/")) continue;
    facts.set_network_channels(facts.network_channels() + 1);
    if (absl::StrContains(line, "/GDRDMA"))
      facts.set_gpudirect_channels(facts.gpudirect_channels() + 1);
  }
}

}  // namespace railcheck::agent
