// How soon the watch names faults on the simulated reference fabric, in virtual time.

#include <algorithm>
#include <iostream>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "controller/topology/part_names.h"
#include "tests/support/cluster.h"
#include "tests/support/made_fabric.h"

namespace railcheck {
namespace {

struct Series {
  const char* what;
  Part::Kind kind;
  const char* fault;
  const char* finding;
  int at_once;
  int times;
  absl::Duration target;
};

// Returns whether every part was named in time, and no other.
bool Try(const Series& series, Cluster& cluster, uint64_t& draws) {
  const size_t parts = series.kind == Part::Kind::kPort ? cluster.fabric.ports().size()
                                                        : cluster.fabric.uplinks().size();
  std::vector<double> seconds;
  std::set<std::string> wrong;
  for (int i = 0; i < series.times; ++i) {
    std::string faults;
    std::set<std::string> wanted;
    while (std::ssize(wanted) < series.at_once) {
      const std::string part =
          PartName(cluster.fabric, {series.kind, static_cast<int>(Mix(++draws, 1) % parts)});
      if (wanted.insert(absl::StrCat("fail ", series.finding, " ", part)).second)
        absl::StrAppend(&faults, "{part: '", part, "', fault: ", series.fault, "},");
    }
    cluster.SetFaults(faults);
    std::set<std::string> named;
    for (absl::Duration time; named != wanted && time < 2 * series.target;
         time += absl::Milliseconds(250)) {
      cluster.Pass(absl::Milliseconds(250));
      for (const std::string& line : cluster.Open()) {
        if ((wanted.contains(line) ? named : wrong).insert(line).second && wanted.contains(line))
          seconds.push_back(absl::ToDoubleSeconds(time) + 0.25);
      }
    }
    cluster.SetFaults("");
    cluster.Until([&] { return cluster.Open().empty(); }, absl::Minutes(15));
    cluster.Pass(absl::Seconds(10 + i % 4));
  }
  std::sort(seconds.begin(), seconds.end());
  const int total = series.at_once * series.times;
  const int in_time =
      std::upper_bound(seconds.begin(), seconds.end(), absl::ToDoubleSeconds(series.target)) -
      seconds.begin();
  std::cout
      << absl::StrFormat(
             "%-28s %3d of %3d within %3.0f s; median %5.1f s, slowest %5.1f s; %d false %s\n",
             series.what, in_time, total, absl::ToDoubleSeconds(series.target),
             seconds.empty() ? 0 : seconds[seconds.size() / 2],
             seconds.empty() ? 0 : seconds.back(), wrong.size(), absl::StrJoin(wrong, ", "))
      << std::flush;
  return in_time == total && wrong.empty();
}

bool MeetsTargets() {
  Cluster cluster(MadeFabric({.more_keys = "watch: true"}));
  cluster.Pass(absl::Minutes(2));
  const uint64_t before = cluster.watch_packets();
  cluster.Pass(absl::Minutes(4));
  std::cout << absl::StrFormat(
      "Simulated: %d paths cover %d ports and %d uplinks, at %.1f packets a second from a port\n",
      cluster.view->status.paths(), cluster.view->status.ports(), cluster.view->status.uplinks(),
      (cluster.watch_packets() - before) / 240.0 / cluster.fabric.ports().size());
  bool met =
      cluster.view->status.uplinks() == cluster.fabric.uplinks().size() && cluster.Open().empty();
  uint64_t draws = 0;
  constexpr absl::Duration kDead = absl::Seconds(10);
  constexpr absl::Duration kLossy = absl::Minutes(5);
  for (const Series& series :
       {Series{"A port goes down", Part::Kind::kPort, "down", "link_down", 1, 10, kDead},
        {"A port drops all", Part::Kind::kPort, "blackhole", "unreachable", 1, 10, kDead},
        {"An uplink drops all", Part::Kind::kUplink, "blackhole", "unreachable", 1, 10, kDead},
        {"An uplink is routed around", Part::Kind::kUplink, "down", "unreachable", 1, 10, kDead},
        {"A port loses 1%", Part::Kind::kPort, "loss, rate: 0.01", "packet_loss", 20, 1, kLossy},
        {"An uplink loses 1%", Part::Kind::kUplink, "loss, rate: 0.01", "packet_loss", 20, 1,
         kLossy},
        {"The same, one way", Part::Kind::kUplink, "loss, rate: 0.01, direction: up", "packet_loss",
         20, 1, kLossy}})
    met &= Try(series, cluster, draws);
  return met;
}

}  // namespace
}  // namespace railcheck

int main() try { return railcheck::MeetsTargets() ? 0 : 1; } catch (const std::exception& error) {
  std::cerr << "watch_bench: " << error.what() << "\n";
  return 2;
}
