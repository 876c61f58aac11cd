#ifndef RAILCHECK_CLI_AUTHORITY_H_
#define RAILCHECK_CLI_AUTHORITY_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/openssl.h"

namespace railcheck {

// A certificate with its key, as PEM.
struct Issued {
  std::string certificate;
  std::string key;
};

// Signs certificates, each for a new P-256 key.
class Authority {
 public:
  struct Subject {
    std::string name;
    std::vector<std::string> roles;
    std::vector<std::string> hosts;  // Names or addresses.
    bool serves = false;             // It is for a server, and for nothing else.
  };

  static absl::StatusOr<Issued> Create(absl::Duration life);
  static absl::StatusOr<Authority> Open(const Issued& own);

  absl::StatusOr<Issued> Issue(const Subject& subject, absl::Duration life) const;

 private:
  Authority(X509Handle certificate, KeyHandle key)
      : certificate_(std::move(certificate)), key_(std::move(key)) {}

  X509Handle certificate_;
  KeyHandle key_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CLI_AUTHORITY_H_
