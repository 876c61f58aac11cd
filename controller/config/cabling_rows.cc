#include "controller/config/cabling_rows.h"

#include <fnmatch.h>

#include <utility>

#include "absl/strings/str_cat.h"
#include "controller/config/ip_address.h"

namespace railcheck {

bool CableCollector::Ignores(const v1::CableSpec& cable) const {
  if (options_.ignored.empty()) return false;
  for (const v1::CableSpec::End* end : {&cable.a(), &cable.z()}) {
    const std::string with_port = absl::StrCat(end->node(), ":", end->port());
    for (const std::string& pattern : options_.ignored) {
      const std::string& name = pattern.find(':') == pattern.npos ? end->node() : with_port;
      if (fnmatch(pattern.c_str(), name.c_str(), FNM_CASEFOLD) == 0) return true;
    }
  }
  return false;
}

void CableCollector::Add(v1::CableSpec cable) {
  if (rows_.cables.size() == kMaxCables) {
    return Stop(cable.line(), "over a million cables; list one fabric's only");
  }
  cable.set_sheet(sheet_);
  rows_.cables.push_back(std::move(cable));
}

void CableCollector::Refuse(const v1::CableSpec& cable, absl::string_view problem) {
  Complain(cable.line(), problem);
  rows_.lost_nodes.push_back(cable.a().node());
  rows_.lost_nodes.push_back(cable.z().node());
}

std::string CableCollector::Address(int line, absl::string_view written, absl::string_view prefix) {
  if (written.empty()) return "";
  const absl::StatusOr<std::string> address = CanonicalIpAddress(written);
  if (!address.ok()) Complain(line, absl::StrCat(prefix, address.status().message()));
  return address.value_or("");
}

void CableCollector::Complain(int line, absl::string_view problem) {
  problems_.Add(CableLine{line, sheet_}.File(path_), line, problem);
}

void CableCollector::Stop(int line, absl::string_view problem) {
  if (!stopped_) Complain(line, problem);
  stopped_ = true;
}

CablingRows CableCollector::Finish(int line, absl::string_view if_empty) && {
  if (!stopped() && rows_.cables.empty() && rows_.lost_nodes.empty()) {
    Stop(line, rows_.unconnected > 0
                   ? UnconnectedCables(rows_.unconnected)
                   : absl::StrCat(if_empty,
                                  options_.ignored.empty() ? "" : ", or check `ignore_cables`"));
  }
  if (rows_.unconnected > 0) Note(UnconnectedCables(rows_.unconnected));
  rows_.read_to_end = !stopped();
  return std::move(rows_);
}

std::string UnconnectedCables(int count) {
  return absl::StrCat("the cabling file has ", Count(count, "planned or decommissioned cable"),
                      ", left out as not connected; to read them all, add `cabling_columns: "
                      "{status: ~}`");
}

}  // namespace railcheck
