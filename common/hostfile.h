#ifndef RAILCHECK_COMMON_HOSTFILE_H_
#define RAILCHECK_COMMON_HOSTFILE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/problems.h"

namespace railcheck {

// ExpandHostList for the names that a user gives. It refuses one that begins with a dash, which
// ssh, srun or a drain command would take for an option. A stored run may still hold such a name.
absl::StatusOr<std::vector<std::string>> ExpandGivenHosts(absl::string_view list);

// The hosts of an MPI hostfile or one of Slurm's files (docs/reference/input-files.md), each once
// and in order. `text` is the decoded text of the file `path`. Without a problem there are 1 to
// kMaxHosts.
std::vector<std::string> ParseHostfile(const std::string& path, absl::string_view text,
                                       Problems& problems);

// The value of --hosts as a Slurm host list: "@FILE" gives the hosts of that hostfile, and any
// other value gives itself, made printable. Fails with InvalidArgument, as for a leading dash.
absl::StatusOr<std::string> ResolveHostsFlag(absl::string_view value);

}  // namespace railcheck

#endif  // RAILCHECK_COMMON_HOSTFILE_H_
