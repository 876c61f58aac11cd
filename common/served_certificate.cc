#include "common/served_certificate.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "common/log.h"
#include "common/status_macros.h"
#include "common/timestamp.h"

namespace railcheck {

namespace {

constexpr absl::Duration kLookInterval = absl::Seconds(1);

// The descriptor keeps its number, so a reader of its path gets the old text or the new, whole.
absl::Status Publish(const std::string& text, std::atomic<int>& descriptor) {
  const int fresh = memfd_create("tls", MFD_CLOEXEC);
  const absl::Cleanup close_fresh = [fresh] { close(fresh); };
  int published = -1;
  if (fresh >= 0 && write(fresh, text.data(), text.size()) == std::ssize(text))
    published =
        descriptor < 0 ? fcntl(fresh, F_DUPFD_CLOEXEC, 0) : dup3(fresh, descriptor, O_CLOEXEC);
  if (published < 0) return absl::ErrnoToStatus(errno, "cannot hold the TLS files in memory");
  descriptor = published;
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<ServedCertificate>> ServedCertificate::Open(
    const std::string& folder, Listener on_load) {
  std::unique_ptr<ServedCertificate> served(new ServedCertificate(folder, std::move(on_load)));
  RETURN_IF_ERROR(served->Load());
  served->thread_ = std::thread(&ServedCertificate::Follow, served.get());
  return served;
}

ServedCertificate::~ServedCertificate() {
  closing_.Notify();
  if (thread_.joinable()) thread_.join();
  for (const int descriptor : {identity_.load(), ca_.load()}) {
    if (descriptor >= 0) close(descriptor);
  }
}

std::string ServedCertificate::identity_path() const {
  return absl::StrCat("/proc/self/fd/", identity_.load());
}
std::string ServedCertificate::ca_path() const {
  return absl::StrCat("/proc/self/fd/", ca_.load());
}

absl::Status ServedCertificate::Load() {
  ASSIGN_OR_RETURN(TlsFiles files, ReadTlsFiles(folder_));
  if (files == files_) return absl::OkStatus();
  RETURN_IF_ERROR(Publish(absl::StrCat(files.key, "\n", files.certificate), identity_));
  ++edition_;
  RETURN_IF_ERROR(Publish(files.ca, ca_));
  files_ = std::move(files);
  LogInfo(
      absl::StrCat("the certificate in ", folder_, " is valid until ", Timestamp(files_.expires)));
  on_load_(files_);
  return absl::OkStatus();
}

void ServedCertificate::Follow() {
  absl::Status last;
  while (!closing_.WaitForNotificationWithTimeout(kLookInterval)) {
    const absl::Status loaded = Load();
    if (std::exchange(last, loaded) != loaded && !loaded.ok())
      LogWarning(absl::StrCat("the last good TLS files stay in use: ", loaded.message()));
  }
}

}  // namespace railcheck
