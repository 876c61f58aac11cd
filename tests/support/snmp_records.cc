#include "tests/support/snmp_records.h"

#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace railcheck {

SnmpWalk WalkOfRecords(const std::string& text) {
  SnmpRows all;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits('|', 2));
    if (fields.size() == 3)
      all[fields[0]] = fields[1] == "4x" ? absl::HexStringToBytes(fields[2]) : fields[2];
  }
  return [all = std::move(all)](const std::string& oid) {
    SnmpRows rows;
    for (auto at = all.lower_bound(oid + ".");
         at != all.end() && absl::StartsWith(at->first, oid + "."); ++at)
      rows[at->first.substr(oid.size() + 1)] = at->second;
    return rows;
  };
}

}  // namespace railcheck
