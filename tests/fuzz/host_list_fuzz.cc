// Slurm host lists and hostfiles.

#include <set>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/host_list.h"
#include "common/hostfile.h"
#include "common/text_file.h"
#include "tests/fuzz/fuzz.h"

namespace railcheck {
namespace {

using Names = std::vector<std::string>;

constexpr size_t kMostCompared = 500;  // Longer lists reach no new code, and slow the search.

void CheckList(absl::string_view text) {
  const absl::StatusOr<Names> hosts = ExpandHostList(text);
  if (!hosts.ok()) return;
  Require(!hosts->empty() && hosts->size() <= kMaxHosts, "a list has 1 to kMaxHosts names");
  if (hosts->size() > kMostCompared) return;
  const absl::StatusOr<Names> again = ExpandHostList(CompressHostList(*hosts));
  Require(again.ok(), "a compressed list expands");
  Require(std::set(again->begin(), again->end()) == std::set(hosts->begin(), hosts->end()),
          "compressing keeps the names");
}

void CheckHostfile(absl::string_view bytes) {
  const absl::StatusOr<std::string> text = DecodeTextFile("hosts", bytes);
  // An include would read whichever file the fuzzer comes to name.
  if (!text.ok() ||
      absl::StrContains(
          absl::AsciiStrToLower(absl::StrReplaceAll(*text, {{"\"", ""}, {"\\\n", ""}})), "include"))
    return;
  Problems problems;
  const Names hosts = ParseHostfile("hosts", *text, problems);
  if (problems.count() > 0) return;
  Require(!hosts.empty() && hosts.size() <= kMaxHosts, "a hostfile has 1 to kMaxHosts names");
  if (hosts.size() > kMostCompared) return;
  Require(std::set(hosts.begin(), hosts.end()).size() == hosts.size(), "no host is repeated");
  const std::string plain = absl::StrJoin(hosts, ":8\n") + ":8";
  Require(ParseHostfile("hosts", plain, problems) == hosts && problems.count() == 0,
          "the hosts read back from an MPICH hostfile");
}

}  // namespace
}  // namespace railcheck

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  railcheck::CheckList(railcheck::AsText(data, size));
  railcheck::CheckHostfile(railcheck::AsText(data, size));
  return 0;
}
