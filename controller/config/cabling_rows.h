#ifndef RAILCHECK_CONTROLLER_CONFIG_CABLING_ROWS_H_
#define RAILCHECK_CONTROLLER_CONFIG_CABLING_ROWS_H_

#include <set>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "common/problems.h"
#include "railcheck/v1/fabric.pb.h"

namespace railcheck {

inline constexpr size_t kMaxCables = 1'000'000;

// What a cabling file of any format says. Names and the order of the ends are as written.
struct CablingRows {
  std::vector<v1::CableSpec> cables;
  std::set<std::string> stated_hosts;   // The nodes that the file itself calls hosts.
  std::vector<std::string> lost_nodes;  // The ends of the cables that were lost to a problem.
  bool read_to_end = false;
};

// Takes cables from the parser of one format, and applies what all formats share.
class CableCollector {
 public:
  // `ignored` are shell patterns of NODE or NODE:PORT. All three must outlive the collector.
  CableCollector(const std::string& path, const std::vector<std::string>& ignored,
                 Problems& problems)
      : path_(path), ignored_(ignored), problems_(problems) {}

  // Whether the cable is no part of the fabric. The parser drops it without judging it.
  bool Ignores(const v1::CableSpec& cable) const;

  void Add(v1::CableSpec cable);
  void Refuse(const v1::CableSpec& cable, absl::string_view problem);
  void StateHost(const std::string& node) { rows_.stated_hosts.insert(node); }

  void Complain(int line, absl::string_view problem) { problems_.Add(path_, line, problem); }

  // Records a problem after which the rest of the file cannot be read.
  void Stop(int line, absl::string_view problem);
  bool stopped() const { return stopped_ || problems_.full(); }

  // `if_empty` is the problem of a file without any cable.
  CablingRows Finish(int line, absl::string_view if_empty) &&;

 private:
  const std::string& path_;
  const std::vector<std::string>& ignored_;
  Problems& problems_;
  CablingRows rows_;
  bool stopped_ = false;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CONFIG_CABLING_ROWS_H_
