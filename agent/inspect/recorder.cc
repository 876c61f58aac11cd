#include "agent/inspect/recorder.h"

#include <linux/netlink.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <tuple>
#include <utility>

#include "absl/strings/match.h"
#include "agent/host/gpus.h"
#include "agent/host/port_basics.h"
#include "agent/inspect/bundle_file.h"
#include "common/text.h"
#include "common/version.h"

namespace railcheck::agent {

struct Recording {
  std::mutex mutex;
  v1::Bundle bundle;
  std::map<std::tuple<int, uint32_t, uint32_t, std::string>, v1::Bundle::Exchange> netlink;
};

namespace {

template <typename Entry>
Entry EntryWith(const absl::Status& status) {
  Entry entry;
  if (status.ok()) return entry;
  entry.mutable_error()->set_code(static_cast<int>(status.code()));
  entry.mutable_error()->set_text(Printable(status.message()));
  return entry;
}

template <typename Entry>
using BundleTable = google::protobuf::Map<std::string, Entry>* (v1::Bundle::*)();

template <typename Entry>
void KeepEntry(Recording& recording, BundleTable<Entry> table, const std::string& key,
               const Entry& entry) {
  const std::lock_guard lock(recording.mutex);
  (*(recording.bundle.*table)())[Printable(key)] = entry;
}

absl::StatusOr<std::string> KeepAnswer(Recording& recording, BundleTable<v1::Bundle::Answer> table,
                                       const std::string& key, absl::StatusOr<std::string> answer) {
  auto entry = EntryWith<v1::Bundle::Answer>(answer.status());
  if (answer.ok()) entry.set_value(*answer);
  KeepEntry(recording, table, key, entry);
  return answer;
}

class RecordingOpenFile final : public OpenFile {
 public:
  RecordingOpenFile(std::unique_ptr<OpenFile> file, std::string path,
                    std::shared_ptr<Recording> recording)
      : file_(std::move(file)), path_(std::move(path)), recording_(std::move(recording)) {}

  absl::StatusOr<std::string> ReadAt(size_t offset, size_t length) const override {
    // The kernel's addresses are secret. The file is kept as the one name that is looked for in it.
    if (path_.ends_with("/kallsyms")) {
      absl::StatusOr<std::string> text = file_->ReadAt(offset, length);
      const auto keep = [&](size_t at, const absl::StatusOr<std::string>& answer) {
        KeepAnswer(*recording_, &v1::Bundle::mutable_ranges, RangeKey(path_, at, length), answer)
            .IgnoreError();
      };
      if (!text.ok() || (offset == 0 && text->empty())) {
        keep(0, text);
      } else if (absl::StrContains(*text, kPeerMemorySymbol)) {
        keep(0, std::string(kPeerMemorySymbol));
      } else if (offset == 0) {
        keep(0, std::string("\n"));  // An empty file would be a hidden one.
        keep(1, std::string());
      }
      return text;
    }
    return KeepAnswer(*recording_, &v1::Bundle::mutable_ranges, RangeKey(path_, offset, length),
                      file_->ReadAt(offset, length));
  }

 private:
  std::unique_ptr<OpenFile> file_;
  std::string path_;
  std::shared_ptr<Recording> recording_;
};

class RecordingFiles final : public Files {
 public:
  RecordingFiles(std::shared_ptr<const Files> files, std::shared_ptr<Recording> recording)
      : files_(std::move(files)), recording_(std::move(recording)) {}

  absl::StatusOr<std::string> Read(const std::string& path) const override {
    return KeepAnswer(*recording_, &v1::Bundle::mutable_files, path, files_->Read(path));
  }
  absl::StatusOr<std::unique_ptr<OpenFile>> Open(const std::string& path) const override {
    absl::StatusOr<std::unique_ptr<OpenFile>> file = files_->Open(path);
    KeepEntry(*recording_, &v1::Bundle::mutable_opened, path,
              EntryWith<v1::Bundle::Answer>(file.status()));
    if (!file.ok()) return file;
    return std::make_unique<RecordingOpenFile>(*std::move(file), path, recording_);
  }
  absl::StatusOr<std::vector<std::string>> List(const std::string& folder) const override {
    absl::StatusOr<std::vector<std::string>> names = files_->List(folder);
    auto entry = EntryWith<v1::Bundle::Listing>(names.status());
    if (names.ok()) {
      std::sort(names->begin(), names->end());
      for (const std::string& name : *names) entry.add_names(Printable(name));
    }
    KeepEntry(*recording_, &v1::Bundle::mutable_folders, folder, entry);
    return names;
  }
  absl::StatusOr<std::string> ReadLink(const std::string& path) const override {
    return KeepAnswer(*recording_, &v1::Bundle::mutable_links, path, files_->ReadLink(path));
  }
  absl::StatusOr<std::string> Resolve(const std::string& path) const override {
    return KeepAnswer(*recording_, &v1::Bundle::mutable_resolved, path, files_->Resolve(path));
  }
  bool Exists(const std::string& path) const override {
    const bool exists = files_->Exists(path);
    KeepEntry(*recording_, &v1::Bundle::mutable_exists, path, exists);
    return exists;
  }

 private:
  std::shared_ptr<const Files> files_;
  std::shared_ptr<Recording> recording_;
};

class RecordingKernel final : public Kernel {
 public:
  RecordingKernel(Kernel& kernel, std::shared_ptr<Recording> recording)
      : kernel_(kernel), recording_(std::move(recording)) {}

  absl::StatusOr<NetlinkReplies> Ask(const NetlinkMessage& request) override {
    absl::StatusOr<NetlinkReplies> replies = kernel_.Ask(request);
    auto entry = EntryWith<v1::Bundle::Exchange>(replies.status());
    entry.set_protocol(request.protocol());
    entry.set_type(request.header().nlmsg_type);
    entry.set_flags(request.header().nlmsg_flags);
    entry.set_request(std::string{request.payload()});
    if (replies.ok()) entry.mutable_replies()->Add(replies->begin(), replies->end());
    const std::lock_guard lock(recording_->mutex);
    recording_->netlink[{entry.protocol(), entry.type(), entry.flags(), entry.request()}] = entry;
    return replies;
  }
  absl::StatusOr<std::string> Sysctl(const std::string& path) override {
    return KeepAnswer(*recording_, &v1::Bundle::mutable_sysctls, path, kernel_.Sysctl(path));
  }
  absl::StatusOr<DriverStatistics> Statistics(const std::string& netdev) override {
    absl::StatusOr<DriverStatistics> statistics = kernel_.Statistics(netdev);
    auto entry = EntryWith<v1::Bundle::Statistics>(statistics.status());
    if (statistics.ok()) {
      for (const auto& [name, value] : *statistics)
        (*entry.mutable_values())[Printable(name)] = value;
    }
    KeepEntry(*recording_, &v1::Bundle::mutable_statistics, netdev, entry);
    return statistics;
  }
  absl::StatusOr<std::string> DriverVersion(const std::string& netdev) override {
    return KeepAnswer(*recording_, &v1::Bundle::mutable_driver_versions, netdev,
                      kernel_.DriverVersion(netdev));
  }
  absl::StatusOr<LldpHearing> Lldp(const std::string& netdev) override {
    absl::StatusOr<LldpHearing> heard = kernel_.Lldp(netdev);
    auto entry = EntryWith<v1::Bundle::Hearing>(heard.status());
    if (heard.ok()) {
      entry.set_listened_seconds(heard->listened_seconds);
      if (const auto& neighbour = heard->neighbour) *entry.mutable_neighbour() = *neighbour;
    }
    KeepEntry(*recording_, &v1::Bundle::mutable_lldp, netdev, entry);
    return heard;
  }
  absl::StatusOr<Process> ProcessOf(uint32_t thread) override { return kernel_.ProcessOf(thread); }
  bool HidesProcesses() override { return kernel_.HidesProcesses(); }

 private:
  Kernel& kernel_;
  std::shared_ptr<Recording> recording_;
};

// A replay reads the rest again. The speed stays, because libibverbs may have overruled sysfs.
v1::PortFacts WithoutSysfsFacts(const Sysfs& sysfs, v1::PortFacts port) {
  v1::PortFacts known = IdentifyPort(sysfs, port.device(), port.port());
  known.clear_device();
  known.clear_port();
  if (known.speed_gbps() != port.speed_gbps()) known.clear_speed_gbps();
  const google::protobuf::Reflection& reflection = *v1::PortFacts::GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(known, &fields);
  for (const google::protobuf::FieldDescriptor* field : fields) reflection.ClearField(&port, field);
  return port;
}

bool AsksNicsForDmaBuf(const Sysfs& sysfs, const std::string& kernel) {
  bool asked = false;
  v1::HostFacts unused;
  unused.set_kernel(kernel);
  AddGpus(
      sysfs,
      [&]() -> absl::StatusOr<bool> {
        asked = true;
        return false;
      },
      unused);
  return asked;
}

// The audit's result holds all of the answers that it had from libibverbs.
v1::Bundle::Verbs VerbsAnswersIn(const v1::HostFacts& host, bool asked_for_dma_buf) {
  v1::Bundle::Verbs verbs;
  for (const v1::Unknown& unknown : host.unknowns()) {
    const auto failed = EntryWith<v1::Bundle::Answer>(absl::UnknownError(unknown.reason()));
    if (unknown.fact() == "rdma_core") *verbs.mutable_release() = failed;
    if (unknown.fact() == "gpu_direct" && asked_for_dma_buf)
      *verbs.mutable_dma_buf_error() = failed.error();
  }
  if (host.has_rdma_core()) verbs.mutable_release()->set_value(host.rdma_core());
  if (host.has_memlock_bytes()) verbs.set_memlock_bytes(std::min(host.memlock_bytes(), 0x1p63));
  verbs.set_memlock_unlimited(host.memlock_unlimited());
  if (asked_for_dma_buf && !verbs.has_dma_buf_error()) {
    verbs.set_nics_take_dma_buf(
        std::count(host.gpu_direct().begin(), host.gpu_direct().end(), "dma-buf") > 0);
  }
  return verbs;
}

}  // namespace

HostRecorder::HostRecorder(const Sysfs& sysfs, Kernel& kernel)
    : recording_(std::make_shared<Recording>()),
      sysfs_(std::make_shared<RecordingFiles>(sysfs.files(), recording_), sysfs.root()),
      kernel_(std::make_shared<RecordingKernel>(kernel, recording_)) {}

v1::Bundle HostRecorder::Finish(const std::vector<v1::PortFacts>& listed,
                                const v1::HostFacts& host) const {
  v1::Bundle::Verbs verbs = VerbsAnswersIn(host, AsksNicsForDmaBuf(sysfs_, host.kernel()));
  for (const v1::PortFacts& port : listed) *verbs.add_ports() = WithoutSysfsFacts(sysfs_, port);
  const std::lock_guard lock(recording_->mutex);
  v1::Bundle bundle = recording_->bundle;
  bundle.set_format(kBundleFormat);
  bundle.set_agent_version(Version());
  bundle.set_sysfs_root(sysfs_.root());
  *bundle.mutable_verbs() = std::move(verbs);
  for (const auto& entry : recording_->netlink) *bundle.add_netlink() = entry.second;
  return bundle;
}

}  // namespace railcheck::agent
