#ifndef RAILCHECK_COMMON_SERVED_CERTIFICATE_H_
#define RAILCHECK_COMMON_SERVED_CERTIFICATE_H_

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "absl/synchronization/notification.h"
#include "common/certificate.h"

namespace railcheck {

// A server's TLS files, kept current. gRPC follows files too, but gives up a working certificate
// for a broken one, so it is shown only copies in memory that have been checked.
class ServedCertificate {
 public:
  using Listener = std::function<void(const TlsFiles&)>;

  // `on_load` is called now, and from another thread whenever the files have changed.
  static absl::StatusOr<std::unique_ptr<ServedCertificate>> Open(const std::string& folder,
                                                                 Listener on_load);
  ~ServedCertificate();

  // Of the key and the certificate chain together, and of the authorities.
  std::string identity_path() const;
  std::string ca_path() const;
  // From 1. It grows once the first path gives a new text.
  int edition() const { return edition_; }

 private:
  ServedCertificate(std::string folder, Listener on_load)
      : folder_(std::move(folder)), on_load_(std::move(on_load)) {}
  absl::Status Load();
  void Follow();

  const std::string folder_;
  const Listener on_load_;
  TlsFiles files_;
  std::atomic<int> identity_ = -1;
  std::atomic<int> ca_ = -1;
  std::atomic<int> edition_ = 0;
  absl::Notification closing_;
  std::thread thread_;
};

}  // namespace railcheck

#endif  // RAILCHECK_COMMON_SERVED_CERTIFICATE_H_
