#ifndef RAILCHECK_CONTROLLER_CONFIG_CABLING_ROWS_H_
#define RAILCHECK_CONTROLLER_CONFIG_CABLING_ROWS_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "common/problems.h"
#include "controller/config/cable_line.h"
#include "railcheck/v1/fabric.pb.h"

namespace railcheck {

inline constexpr size_t kMaxCables = 1'000'000;

// What the fabric file says of how to read its cabling.
struct CablingOptions {
  std::vector<std::string> ignored;            // Shell patterns of NODE or NODE:PORT.
  std::map<std::string, std::string> columns;  // Headings by their keys. Empty: not to be read.
};

// What a cabling file of any format says. Names and the order of the ends are as written.
struct CablingRows {
  std::vector<v1::CableSpec> cables;
  std::set<std::string> stated_hosts;   // The nodes that the file itself calls hosts.
  std::vector<std::string> lost_nodes;  // The ends of the cables that were lost to a problem.
  std::set<std::string> hca_sheets;     // Those that count a host's ports as HCA 1, 2 and so on.
  int unconnected = 0;                  // Cables that were left out for their status.
  bool may_have_more = false;           // A sheet that names its nodes was not read.
  std::vector<std::string> notes;
  bool read_to_end = false;
};

// Takes cables from the parser of one format, and applies what all formats share.
class CableCollector {
 public:
  // All three must outlive the collector.
  CableCollector(const std::string& path, const CablingOptions& options, Problems& problems)
      : path_(path), options_(options), problems_(problems) {}

  const CablingOptions& options() const { return options_; }

  // The lines that follow are rows of this sheet of a workbook.
  void BeginSheet(const std::string& name) { sheet_ = name; }

  // Whether the cable is no part of the fabric. The parser drops it without judging it.
  bool Ignores(const v1::CableSpec& cable) const;

  void Add(v1::CableSpec cable);
  void Refuse(const v1::CableSpec& cable, absl::string_view problem);
  void StateHost(const std::string& node) { rows_.stated_hosts.insert(node); }
  void StateHcaNumbers() { rows_.hca_sheets.insert(sheet_); }
  void LeaveOutUnconnected() { ++rows_.unconnected; }
  void Note(std::string note) { rows_.notes.push_back(std::move(note)); }

  // In its canonical form. Empty if `written` is, or after a problem that starts with `prefix`.
  std::string Address(int line, absl::string_view written, absl::string_view prefix = "");

  void Complain(int line, absl::string_view problem);

  // Records a problem after which the rest of the file cannot be read.
  void Stop(int line, absl::string_view problem);
  bool stopped() const { return stopped_ || problems_.full(); }

  // `if_empty` is the problem of a file without any cable.
  CablingRows Finish(int line, absl::string_view if_empty) &&;

 private:
  const std::string& path_;
  const CablingOptions& options_;
  Problems& problems_;
  std::string sheet_;
  CablingRows rows_;
  bool stopped_ = false;
};

// Says that so many cables were left out for their status, and how to have them read.
std::string UnconnectedCables(int count);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CONFIG_CABLING_ROWS_H_
