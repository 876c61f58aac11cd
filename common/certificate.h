#ifndef RAILCHECK_COMMON_CERTIFICATE_H_
#define RAILCHECK_COMMON_CERTIFICATE_H_

#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "common/openssl.h"

namespace railcheck {

// A certificate's roles are the organisational units of its subject, which any CA can set.
inline constexpr char kAgentRole[] = "railcheck-agent";
inline constexpr char kFleetRole[] = "railcheck-fleet";
inline constexpr char kEpilogRole[] = "railcheck-epilog";
inline constexpr char kOperatorRole[] = "railcheck-operator";
inline constexpr char kViewerRole[] = "railcheck-viewer";

struct Certificate {
  std::vector<std::string> names;  // Its common names, and then its DNS names.
  std::set<std::string> roles;
  absl::Time begins;
  absl::Time expires;
};

// All that the text holds, in order.
std::vector<X509Handle> ParseCertificates(absl::string_view pem);
// Null if there is none, or it needs a password.
KeyHandle ParseKey(absl::string_view pem);
Certificate DescribeCertificate(const X509& certificate);

// What --tls-dir holds, as PEM.
struct TlsFiles {
  std::string ca;
  std::string certificate;
  std::string key;
  absl::Time expires;
  absl::Time ca_expires;  // The first of them to do so.

  friend bool operator==(const TlsFiles&, const TlsFiles&) = default;
};

// Fails with InvalidArgument unless the certificate is valid now, and the key is its own.
absl::StatusOr<TlsFiles> ReadTlsFiles(const std::string& folder);

}  // namespace railcheck

#endif  // RAILCHECK_COMMON_CERTIFICATE_H_
