#ifndef RAILCHECK_COMMON_HOSTFILE_H_
#define RAILCHECK_COMMON_HOSTFILE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/problems.h"

namespace railcheck {

// The hosts of an MPI hostfile or a Slurm node file (docs/fabric-file.md), each once and in order.
// `text` is the decoded text of the file `path`. Without a problem there are 1 to kMaxHosts.
std::vector<std::string> ParseHostfile(const std::string& path, absl::string_view text,
                                       Problems& problems);

// The value of --hosts as a Slurm host list: "@FILE" gives the hosts of that hostfile, and any
// other value gives itself, made printable. Fails with InvalidArgument.
absl::StatusOr<std::string> ResolveHostsFlag(absl::string_view value);

}  // namespace railcheck

#endif  // RAILCHECK_COMMON_HOSTFILE_H_
