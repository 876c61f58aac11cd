// railcheck certs: an authority, and a folder for each --tls-dir.

#include <arpa/inet.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "cli/authority.h"
#include "cli/commands.h"
#include "common/certificate.h"
#include "common/exit_code.h"
#include "common/file.h"
#include "common/host_list.h"
#include "common/hostfile.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "controller/report/out_folder.h"

namespace railcheck {

namespace {

constexpr absl::Duration kAuthorityLife = absl::Hours(24 * 3650);
constexpr absl::Duration kCertificateLife = absl::Hours(24 * 365);

using Subjects = std::map<std::string, Authority::Subject>;  // By folder.

bool Exists(const std::string& path) {
  std::error_code ignored;  // Writing there reports it.
  return std::filesystem::exists(path, ignored);
}

// It becomes a folder's name too.
bool IsPlainName(const std::string& name) {
  return absl::ascii_isalnum(name[0]) && std::all_of(name.begin(), name.end(), [](char c) {
           return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
         });
}

absl::Status WriteText(const std::string& path, const std::string& text) {
  return WriteWhole(path, [&](const TextSink& sink) { return sink(text); });
}

absl::StatusOr<std::vector<std::string>> NamesOf(const Arguments& arguments) {
  if (arguments.hosts.empty())
    return absl::InvalidArgumentError(
        absl::StrCat("`certs ", arguments.kind, "` needs a name; see `railcheck certs --help`"));
  ASSIGN_OR_RETURN(const std::string list, ResolveHostsFlag(arguments.hosts));
  std::vector<std::string> names;
  for (const absl::string_view word : SplitOutsideBrackets(list, ", ")) {
    in6_addr address{};
    if (arguments.kind == "controller" &&
        inet_pton(AF_INET6, std::string(word).c_str(), &address) == 1) {
      names.emplace_back(word);
      continue;
    }
    ASSIGN_OR_RETURN(const std::vector<std::string> more, ExpandHostList(word));
    for (const std::string& name : more) {
      if (!IsPlainName(name))
        return absl::InvalidArgumentError(
            absl::StrCat(Quoted(name), " is no name; use letters, digits, '-', '_' and '.'"));
      names.push_back(name);
    }
  }
  if (names.empty()) return absl::InvalidArgumentError("the list of names is empty");
  return names;
}

absl::StatusOr<Subjects> SubjectsOf(const Arguments& arguments) {
  const std::string& kind = arguments.kind;
  std::vector<std::string> roles;
  if (arguments.epilog) roles.emplace_back(kEpilogRole);
  if (kind == "fleet") {
    roles.emplace_back(kFleetRole);
    return Subjects{{"fleet", {.name = "fleet", .roles = roles}}};
  }
  ASSIGN_OR_RETURN(std::vector<std::string> names, NamesOf(arguments));
  if (kind == "controller") {
    names.insert(names.end(), {"localhost", "127.0.0.1", "::1"});  // The command's default.
    return Subjects{{"controller", {.name = names[0], .hosts = names, .serves = true}}};
  }
  roles.emplace_back(kind == "agent"      ? kAgentRole
                     : kind == "operator" ? kOperatorRole
                                          : kViewerRole);
  Subjects subjects;
  for (const std::string& name : names) {
    subjects[absl::StrCat(kind, "s/", name)] = {
        .name = name,
        .roles = roles,
        .hosts = kind == "agent" ? std::vector{name} : std::vector<std::string>()};
  }
  return subjects;
}

absl::Status CreateAuthority(const Arguments& arguments) {
  const std::string& folder = arguments.certs_dir;
  if (Exists(folder + "/ca.key") || Exists(folder + "/ca.crt"))
    return absl::FailedPreconditionError(
        absl::StrCat(folder, " holds an authority, which is never replaced; give another --dir"));
  ASSIGN_OR_RETURN(const Issued own,
                   Authority::Create(arguments.duration.value_or(kAuthorityLife)));
  RETURN_IF_ERROR(PrepareOutFolder(folder));
  RETURN_IF_ERROR(WriteText(folder + "/ca.key", own.key));
  RETURN_IF_ERROR(WriteText(folder + "/ca.crt", own.certificate));
  std::cout << "Wrote an authority to " << folder << ". Keep ca.key off the cluster's hosts.\n";
  return absl::OkStatus();
}

absl::Status IssueCertificates(const Arguments& arguments) {
  const std::string root = arguments.certs_dir + "/";
  ASSIGN_OR_RETURN(const Subjects subjects, SubjectsOf(arguments));
  if (!Exists(root + "ca.key"))
    return absl::NotFoundError(absl::StrCat(
        "there is no ", root, "ca.key; run `railcheck certs ca` first, or give --dir"));
  Issued own;
  ASSIGN_OR_RETURN(own.certificate, ReadFile(root + "ca.crt"));
  ASSIGN_OR_RETURN(own.key, ReadFile(root + "ca.key"));
  ASSIGN_OR_RETURN(const Authority authority, Authority::Open(own));
  for (const auto& [folder, subject] : subjects) {
    if (!arguments.force && Exists(root + folder + "/tls.key"))
      return absl::FailedPreconditionError(absl::StrCat(
          root, folder, " holds a certificate, so none was issued; give --force to renew it"));
  }
  for (const auto& [folder, subject] : subjects) {
    ASSIGN_OR_RETURN(const Issued issued,
                     authority.Issue(subject, arguments.duration.value_or(kCertificateLife)));
    RETURN_IF_ERROR(PrepareOutFolder(root + folder));
    RETURN_IF_ERROR(WriteText(root + folder + "/ca.crt", own.certificate));
    RETURN_IF_ERROR(WriteText(root + folder + "/tls.crt", issued.certificate));
    RETURN_IF_ERROR(WriteText(root + folder + "/tls.key", issued.key));
  }
  std::cout << "Wrote " << Count(subjects.size(), "folder") << " for --tls-dir: " << root
            << subjects.begin()->first << (subjects.size() > 1 ? " and so on\n" : "\n");
  return absl::OkStatus();
}

}  // namespace

CommandResult CertsCommand(const Arguments& arguments) {
  const std::string& kind = arguments.kind;
  if ((kind == "ca" || kind == "fleet") && !arguments.hosts.empty())
    return absl::InvalidArgumentError(absl::StrCat("`certs ", kind, "` takes no name"));
  if (arguments.epilog && kind != "agent" && kind != "fleet")
    return absl::InvalidArgumentError("--epilog is for `certs agent` and `certs fleet`");
  if (arguments.duration &&
      (*arguments.duration < absl::Seconds(1) || *arguments.duration > 10 * kAuthorityLife))
    return absl::InvalidArgumentError("--valid-for must be from 1s to 36500d");
  umask(S_IRWXG | S_IRWXO);
  RETURN_IF_ERROR(kind == "ca" ? CreateAuthority(arguments) : IssueCertificates(arguments));
  return kExitPass;
}

}  // namespace railcheck
