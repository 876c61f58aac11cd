#include "controller/config/credentials_file.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/file.h"
#include "common/problems.h"
#include "common/status_macros.h"
#include "controller/config/yaml_tree.h"

namespace railcheck {

namespace {

constexpr std::pair<const char*, std::string Credentials::*> kCredentialKeys[] = {
    {"username", &Credentials::username},           {"password", &Credentials::password},
    {"certificate", &Credentials::certificate},     {"key", &Credentials::key},
    {"community", &Credentials::community},         {"auth_protocol", &Credentials::auth_protocol},
    {"auth_password", &Credentials::auth_password}, {"priv_protocol", &Credentials::priv_protocol},
    {"priv_password", &Credentials::priv_password}};

constexpr char kGnmiForm[] = "write `username` and `password`, or `certificate` and `key`";
constexpr char kSnmpForm[] =
    "write `community`, or for SNMPv3 `username`, `auth_password` and `priv_password`";

// What is wrong with them as a whole, or null.
const char* CredentialsFlaw(const Credentials& login, bool for_snmp) {
  constexpr size_t kShortestPhrase = 8;
  if (for_snmp) {
    if (login.community.empty() == login.username.empty() ||
        login.username.empty() != login.auth_password.empty())
      return kSnmpForm;
    const auto is_short = [](const std::string& phrase) {
      return !phrase.empty() && phrase.size() < kShortestPhrase;
    };
    return is_short(login.auth_password) || is_short(login.priv_password)
               ? "SNMPv3 takes no password of under 8 characters; correct it"
               : nullptr;
  }
  if (login.username.empty() != login.password.empty() ||
      login.certificate.empty() != login.key.empty() ||
      (login.username.empty() && login.key.empty()))
    return kGnmiForm;
  const std::string sent = login.username + login.password;
  return std::ranges::all_of(sent, absl::ascii_isprint)
             ? nullptr
             : "gNMI takes only printable ASCII in a name or a password; change it";
}

}  // namespace

std::string Credentials::WithoutSecrets(absl::string_view text) const {
  // An empty one is not looked for.
  return absl::StrReplaceAll(
      text,
      {{password, "***"}, {community, "***"}, {auth_password, "***"}, {priv_password, "***"}});
}

absl::StatusOr<Credentials> LoadCredentialsFile(const std::string& path, bool for_snmp) {
  const char* form = for_snmp ? kSnmpForm : kGnmiForm;
  if (path.empty())
    return absl::InvalidArgumentError(
        absl::StrCat("its `switch_access` has no `credentials`; name a file, and in it ", form));
  RETURN_IF_ERROR(ReadFile(path).status());
  const absl::StatusOr<YamlNode> root = LoadYamlFile(path);
  if (!root.ok() || root->kind != YamlNode::Kind::kMap)
    return absl::InvalidArgumentError(
        absl::StrCat(path, " is no YAML map; ", form, ", each value in single quotes"));
  Credentials login;
  for (size_t i = 0; i + 1 < root->children.size(); i += 2) {
    const YamlNode& name = root->children[i];
    const YamlNode& value = root->children[i + 1];
    const auto* known = std::ranges::find(kCredentialKeys, absl::AsciiStrToLower(name.text),
                                          [](const auto& row) { return row.first; });
    if (known == std::end(kCredentialKeys))
      return ProblemAt(path, name.line, absl::StrCat("this key is unknown; ", form));
    if (value.kind != YamlNode::Kind::kScalar || value.text.empty())
      return ProblemAt(path, name.line,
                       absl::StrCat("`", known->first, "` has no text; put it in single quotes"));
    login.*known->second = value.text;
  }
  if (const char* flaw = CredentialsFlaw(login, for_snmp)) return ProblemAt(path, 1, flaw);
  for (std::string* pem : {&login.certificate, &login.key}) {
    if (pem->empty()) continue;
    const absl::StatusOr<std::string> text =
        ReadFile(std::filesystem::path(path).parent_path() / *pem);
    // The value may be the key itself.
    if (!text.ok())
      return ProblemAt(
          path, 1, "`certificate` and `key` must name PEM files that can be read; correct them");
    *pem = *text;
  }
  return login;
}

}  // namespace railcheck
