#include "controller/config/cabling_rows.h"

#include <fnmatch.h>

#include <utility>

#include "absl/strings/str_cat.h"

namespace railcheck {

bool CableCollector::Ignores(const v1::CableSpec& cable) const {
  if (ignored_.empty()) return false;
  for (const v1::CableSpec::End* end : {&cable.a(), &cable.z()}) {
    const std::string with_port = absl::StrCat(end->node(), ":", end->port());
    for (const std::string& pattern : ignored_) {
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
  rows_.cables.push_back(std::move(cable));
}

void CableCollector::Refuse(const v1::CableSpec& cable, absl::string_view problem) {
  Complain(cable.line(), problem);
  rows_.lost_nodes.push_back(cable.a().node());
  rows_.lost_nodes.push_back(cable.z().node());
}

void CableCollector::Stop(int line, absl::string_view problem) {
  if (!stopped_) Complain(line, problem);
  stopped_ = true;
}

CablingRows CableCollector::Finish(int line, absl::string_view if_empty) && {
  if (!stopped() && rows_.cables.empty() && rows_.lost_nodes.empty()) {
    Stop(line, absl::StrCat(if_empty, ignored_.empty() ? "" : ", or check `ignore_cables`"));
  }
  rows_.read_to_end = !stopped();
  return std::move(rows_);
}

}  // namespace railcheck
