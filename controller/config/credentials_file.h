#ifndef RAILCHECK_CONTROLLER_CONFIG_CREDENTIALS_FILE_H_
#define RAILCHECK_CONTROLLER_CONFIG_CREDENTIALS_FILE_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace railcheck {

// What logs in to a switch. It is read when it is needed, and kept nowhere.
struct Credentials {
  std::string username;
  std::string password;
  std::string certificate;  // A client's, in PEM, as its key is.
  std::string key;
  std::string community;
  std::string auth_protocol;
  std::string auth_password;
  std::string priv_protocol;
  std::string priv_password;

  // For what a switch answers, which may repeat what it was sent.
  std::string WithoutSecrets(absl::string_view text) const;
};

// No error repeats anything that the file holds.
absl::StatusOr<Credentials> LoadCredentialsFile(const std::string& path, bool for_snmp);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CONFIG_CREDENTIALS_FILE_H_
