#ifndef RAILCHECK_TESTS_CONTROLLER_OPS_PODS_H_
#define RAILCHECK_TESTS_CONTROLLER_OPS_PODS_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "absl/strings/str_cat.h"
#include "controller/report/summary_text.h"
#include "tests/support/cluster.h"
#include "tests/support/made_fabric.h"
#include "tests/support/reports.h"

namespace railcheck {

using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::UnorderedElementsAre;

inline constexpr char kNightly[] = "sweeps: [{at: '02:30'}]\nwatch: false\n";

// gpu001 to gpu004 are on leaf001 and leaf004, whose swp5 to swp8 lead to spine01 to spine04.
inline v1::FabricSpec SmallPod(const std::string& keys) {
  return MadeFabric({.hosts = 12, .rails = 2, .hosts_per_leaf = 4, .spines = 4, .more_keys = keys});
}

inline std::string FaultOn(const std::string& part, const std::string& fault) {
  return absl::StrCat("{part: '", part, "', fault: ", fault, "},");
}
inline std::string JobOn(const std::string& host) { return FaultOn("host:" + host, "busy"); }
inline std::string SlowAt(const std::string& part) { return FaultOn(part, "slow, factor: 0.5"); }

// As "HOSTS: REASON".
inline std::vector<std::string> Skipped(const v1::Report& report) {
  std::vector<std::string> lines;
  for (const auto& skipped : report.hosts().skipped())
    lines.push_back(absl::StrCat(skipped.hosts(), ": ", skipped.reason()));
  return lines;
}

inline void HoldFor(Cluster& cluster, const std::string& parts, absl::Duration time) {
  v1::HoldRequest request;
  request.set_hosts(parts);
  request.set_seconds(absl::ToDoubleSeconds(time));
  ASSERT_TRUE(cluster.manager->SetHold(request, /*held=*/true).ok());
}

inline v1::RunRequest RequestFor(const std::string& profile, const std::string& hosts = "") {
  v1::RunRequest request;
  request.set_profile(profile);
  request.set_hosts(hosts);
  request.set_epilog(profile == "epilog");
  return request;
}

}  // namespace railcheck

#endif  // RAILCHECK_TESTS_CONTROLLER_OPS_PODS_H_
