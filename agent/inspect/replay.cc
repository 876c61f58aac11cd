#include "agent/inspect/replay.h"

#include <linux/netlink.h>

#include <memory>
#include <mutex>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "agent/host/audit.h"
#include "agent/host/port_basics.h"
#include "agent/host/socket_direct.h"
#include "agent/host/unknowns.h"
#include "agent/inspect/bundle_file.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace railcheck::agent {
namespace {

absl::Status RecordedError(const v1::Bundle::Error& error) {
  const bool valid =
      error.code() > 0 && error.code() <= static_cast<int>(absl::StatusCode::kUnauthenticated);
  return {valid ? static_cast<absl::StatusCode>(error.code()) : absl::StatusCode::kUnknown,
          error.text()};
}

// Looks answers up in a bundle, and notes the questions that it has none for.
class BundleAnswers {
 public:
  explicit BundleAnswers(const v1::Bundle& bundle) : bundle_(bundle) {}

  const v1::Bundle& bundle() const { return bundle_; }

  absl::Status Lacks(const std::string& question) {
    const std::lock_guard lock(mutex_);
    lacking_.insert(question);
    return absl::UnavailableError("the bundle has nothing on " + question);
  }

  template <typename Entry>
  absl::StatusOr<const Entry*> Find(const google::protobuf::Map<std::string, Entry>& table,
                                    const std::string& key) {
    const auto entry = table.find(Printable(key));
    if (entry == table.end()) return Lacks(key);
    if (entry->second.has_error()) return RecordedError(entry->second.error());
    return &entry->second;
  }

  absl::StatusOr<std::string> Bytes(
      const google::protobuf::Map<std::string, v1::Bundle::Answer>& table, const std::string& key) {
    ASSIGN_OR_RETURN(const v1::Bundle::Answer* answer, Find(table, key));
    return answer->value();
  }

  absl::StatusOr<std::string> Text(
      const google::protobuf::Map<std::string, v1::Bundle::Answer>& table, const std::string& key) {
    ASSIGN_OR_RETURN(const std::string bytes, Bytes(table, key));
    return Printable(bytes);
  }

  void AddGapsTo(v1::HostFacts& host) {
    const std::lock_guard lock(mutex_);
    if (lacking_.empty()) return;
    AddUnknown(*host.mutable_unknowns(), "bundle",
               absl::StrCat("it lacks ", Count(lacking_.size(), "answer"),
                            " that this release asks for, as on ", *lacking_.begin()));
  }

 private:
  const v1::Bundle& bundle_;
  std::mutex mutex_;
  std::set<std::string> lacking_;
};

class ReplayedOpenFile final : public OpenFile {
 public:
  ReplayedOpenFile(BundleAnswers& answers, std::string path)
      : answers_(answers), path_(std::move(path)) {}

  absl::StatusOr<std::string> ReadAt(size_t offset, size_t length) const override {
    return answers_.Bytes(answers_.bundle().ranges(), RangeKey(path_, offset, length));
  }

 private:
  BundleAnswers& answers_;
  std::string path_;
};

class ReplayedFiles final : public Files {
 public:
  explicit ReplayedFiles(BundleAnswers& answers) : answers_(answers), bundle_(answers.bundle()) {}

  absl::StatusOr<std::string> Read(const std::string& path) const override {
    return answers_.Bytes(bundle_.files(), path);
  }
  absl::StatusOr<std::unique_ptr<OpenFile>> Open(const std::string& path) const override {
    RETURN_IF_ERROR(answers_.Find(bundle_.opened(), path).status());
    return std::make_unique<ReplayedOpenFile>(answers_, path);
  }
  absl::StatusOr<std::vector<std::string>> List(const std::string& folder) const override {
    ASSIGN_OR_RETURN(const v1::Bundle::Listing* listing, answers_.Find(bundle_.folders(), folder));
    return std::vector<std::string>(listing->names().begin(), listing->names().end());
  }
  absl::StatusOr<std::string> ReadLink(const std::string& path) const override {
    return answers_.Text(bundle_.links(), path);
  }
  absl::StatusOr<std::string> Resolve(const std::string& path) const override {
    return answers_.Text(bundle_.resolved(), path);
  }
  bool Exists(const std::string& path) const override {
    const auto entry = bundle_.exists().find(Printable(path));
    if (entry != bundle_.exists().end()) return entry->second;
    return answers_.Find(bundle_.files(), path).ok();
  }

 private:
  BundleAnswers& answers_;
  const v1::Bundle& bundle_;
};

class ReplayedKernel final : public Kernel {
 public:
  explicit ReplayedKernel(BundleAnswers& answers) : answers_(answers), bundle_(answers.bundle()) {}

  absl::StatusOr<NetlinkReplies> Ask(const NetlinkMessage& request) override {
    const nlmsghdr& header = request.header();
    for (const v1::Bundle::Exchange& entry : bundle_.netlink()) {
      if (entry.protocol() != request.protocol() || entry.type() != header.nlmsg_type ||
          entry.flags() != header.nlmsg_flags || entry.request() != request.payload()) {
        continue;
      }
      if (entry.has_error()) return RecordedError(entry.error());
      return NetlinkReplies(entry.replies().begin(), entry.replies().end());
    }
    return answers_.Lacks(absl::StrCat("a netlink request of type ", header.nlmsg_type));
  }
  absl::StatusOr<std::string> Sysctl(const std::string& path) override {
    return answers_.Text(bundle_.sysctls(), path);
  }
  absl::StatusOr<DriverStatistics> Statistics(const std::string& netdev) override {
    ASSIGN_OR_RETURN(const v1::Bundle::Statistics* entry,
                     answers_.Find(bundle_.statistics(), netdev));
    DriverStatistics statistics;
    for (const auto& value : entry->values()) statistics[value.first] = value.second;
    return statistics;
  }
  absl::StatusOr<std::string> DriverVersion(const std::string& netdev) override {
    return answers_.Text(bundle_.driver_versions(), netdev);
  }
  absl::StatusOr<LldpHearing> Lldp(const std::string& netdev) override {
    ASSIGN_OR_RETURN(const v1::Bundle::Hearing* entry, answers_.Find(bundle_.lldp(), netdev));
    LldpHearing heard{.listened_seconds = entry->listened_seconds()};
    if (entry->has_neighbour()) heard.neighbour = entry->neighbour();
    return heard;
  }
  absl::StatusOr<Process> ProcessOf(uint32_t /*thread*/) override {
    return answers_.Lacks("processes");
  }
  bool HidesProcesses() override { return true; }

 private:
  BundleAnswers& answers_;
  const v1::Bundle& bundle_;
};

void ReplayVerbs(BundleAnswers& answers, AuditSources& sources) {
  const v1::Bundle::Verbs& verbs = answers.bundle().verbs();
  if (!verbs.has_release()) {
    sources.rdma_core = answers.Lacks("the release of libibverbs");
  } else if (verbs.release().has_error()) {
    sources.rdma_core = RecordedError(verbs.release().error());
  } else {
    sources.rdma_core = Printable(verbs.release().value());
  }
  if (verbs.memlock_unlimited()) {
    sources.memlock_limit = std::optional<uint64_t>();
  } else if (verbs.has_memlock_bytes()) {
    sources.memlock_limit = std::optional<uint64_t>(verbs.memlock_bytes());
  } else {
    sources.memlock_limit = answers.Lacks("locked memory");
  }
  sources.nics_take_dma_buf = [&answers, &verbs]() -> absl::StatusOr<bool> {
    if (verbs.has_dma_buf_error()) return RecordedError(verbs.dma_buf_error());
    if (!verbs.has_nics_take_dma_buf()) return answers.Lacks("dma-buf");
    return verbs.nics_take_dma_buf();
  };
}

}  // namespace

Inspection ReplayBundle(const v1::Bundle& bundle) {
  BundleAnswers answers(bundle);
  const Sysfs sysfs(std::make_shared<ReplayedFiles>(answers), bundle.sysfs_root());
  ReplayedKernel kernel(answers);
  Inspection inspection;
  for (const v1::PortFacts& port : bundle.verbs().ports()) {
    inspection.ports.emplace_back(IdentifyPort(sysfs, port.device(), port.port())).MergeFrom(port);
  }
  inspection.ports = JoinSocketDirect(sysfs, inspection.ports);

  AuditSources sources{sysfs, kernel};
  ReplayVerbs(answers, sources);
  // The result must not depend on this machine's speed, and nothing changes while it waits.
  sources.module_time = std::chrono::hours(1);
  sources.wait = [](std::chrono::milliseconds /*time*/) {};
  inspection.host = AuditHost(sources, PortsOf(inspection));
  answers.AddGapsTo(inspection.host);
  return inspection;
}

}  // namespace railcheck::agent
