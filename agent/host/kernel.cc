#include "agent/host/kernel.h"

#include "absl/strings/str_cat.h"
#include "agent/host/lldp_listener.h"

namespace railcheck::agent {
namespace {

class Running final : public Kernel {
 public:
  Running(const Sysfs& sysfs, const std::string& device_glob) : listener_(sysfs, device_glob) {}

  absl::StatusOr<NetlinkReplies> Ask(const NetlinkMessage& request) override {
    return AskNetlink(request);
  }
  absl::StatusOr<std::string> Sysctl(const std::string& path) override {
    return FileReader().ReadText("/proc/sys/" + path);
  }
  absl::StatusOr<DriverStatistics> Statistics(const std::string& netdev) override {
    return ReadDriverStatistics(netdev);
  }
  absl::StatusOr<std::string> DriverVersion(const std::string& netdev) override {
    return ReadDriverVersion(netdev);
  }
  absl::StatusOr<LldpHearing> Lldp(const std::string& netdev) override {
    return listener_.Heard(netdev);
  }
  absl::StatusOr<Process> ProcessOf(uint32_t thread) override { return ReadProcessOf(thread); }
  bool HidesProcesses() override { return InPidNamespace(); }

 private:
  LldpListener listener_;
};

class Absent final : public Kernel {
 public:
  absl::StatusOr<NetlinkReplies> Ask(const NetlinkMessage& /*request*/) override {
    return NotInSysfs();
  }
  absl::StatusOr<std::string> Sysctl(const std::string& /*path*/) override { return NotInSysfs(); }
  absl::StatusOr<DriverStatistics> Statistics(const std::string& /*netdev*/) override {
    return NotInSysfs();
  }
  absl::StatusOr<std::string> DriverVersion(const std::string& /*netdev*/) override {
    return NotInSysfs();
  }
  absl::StatusOr<LldpHearing> Lldp(const std::string& /*netdev*/) override { return NotInSysfs(); }
  absl::StatusOr<Process> ProcessOf(uint32_t /*thread*/) override { return NotInSysfs(); }
  bool HidesProcesses() override { return true; }
};

}  // namespace

std::unique_ptr<Kernel> SystemKernel(const Sysfs& sysfs, const std::string& device_glob) {
  return std::make_unique<Running>(sysfs, device_glob);
}

std::unique_ptr<Kernel> NoKernel() { return std::make_unique<Absent>(); }

absl::Status NotInSysfs() { return absl::UnavailableError("sysfs alone does not tell"); }

absl::Status Cannot(absl::string_view action, const absl::Status& error) {
  if (error == NotInSysfs()) return error;
  return {error.code(), absl::StrCat("cannot ", action, ": ", error.message())};
}

}  // namespace railcheck::agent
