// Slurm host lists.

#include <set>
#include <string>
#include <vector>

#include "common/host_list.h"
#include "tests/fuzz/fuzz.h"

namespace railcheck {
namespace {

using Names = std::vector<std::string>;

void CheckList(absl::string_view text) {
  const absl::StatusOr<Names> hosts = ExpandHostList(text);
  if (!hosts.ok()) return;
  Require(!hosts->empty() && hosts->size() <= kMaxHosts, "a list has 1 to kMaxHosts names");
  if (hosts->size() > 500) return;  // Longer lists reach no new code, and slow the search.
  const absl::StatusOr<Names> again = ExpandHostList(CompressHostList(*hosts));
  Require(again.ok(), "a compressed list expands");
  Require(std::set(again->begin(), again->end()) == std::set(hosts->begin(), hosts->end()),
          "compressing keeps the names");
}

}  // namespace
}  // namespace railcheck

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  railcheck::CheckList(railcheck::AsText(data, size));
  return 0;
}
