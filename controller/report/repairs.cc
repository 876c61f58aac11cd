#include "controller/report/repairs.h"

#include <openssl/sha.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "controller/report/escape.h"

namespace railcheck {

namespace {

// Ticket systems keep these, so they must never change. The letter stops a spreadsheet from
// reading one as a number.
std::string FaultId(const std::string& kind, const std::string& part) {
  const std::string text = absl::StrCat(kind, " ", part);
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(),
         reinterpret_cast<unsigned char*>(digest.data()));
  return "F-" + absl::AsciiStrToUpper(absl::BytesToHexString(digest.substr(0, 4)));
}

const char* RepairStatus(const v1::ReportFinding& finding) {
  return finding.has_waiver() ? "waived" : IsFault(finding) ? "failed" : "not_tested";
}

}  // namespace

void AddRepairs(const Places& places, const FaultHistory& history, const v1::Report& report,
                v1::ReportDetails& details) {
  std::map<std::string, int> uses;
  for (int i = 0; i < report.findings_size(); ++i) {
    const v1::ReportFinding& finding = report.findings(i);
    if (!NeedsWork(finding)) continue;
    std::vector<std::string> suspects(finding.suspects().begin(), finding.suspects().end());
    if (suspects.empty()) suspects.emplace_back();  // A fault of the whole fabric has a row too.
    for (const std::string& suspect : suspects) {
      std::string id = FaultId(finding.kind(), suspect);
      if (const int use = ++uses[id]; use > 1) absl::StrAppend(&id, "-", use);
      const FaultHistory::Age age = history.AgeOf(finding.kind(), suspect);
      for (v1::Repair& repair : places.Of(suspect)) {
        repair.set_finding(i);
        repair.set_part(suspect);
        repair.set_id(id);
        repair.set_status(RepairStatus(finding));
        repair.set_age(age.word);
        repair.set_since(age.since);
        *details.add_repairs() = std::move(repair);
      }
    }
  }
  // Rack 9 comes before rack 10, and parts without a rack come last.
  std::stable_sort(details.mutable_repairs()->pointer_begin(),
                   details.mutable_repairs()->pointer_end(),
                   [](const v1::Repair* a, const v1::Repair* b) {
                     return a->rack().empty() != b->rack().empty()
                                ? b->rack().empty()
                                : strverscmp(a->rack().c_str(), b->rack().c_str()) < 0;
                   });
}

std::string RepairsCsv(const v1::Report& report, const v1::ReportDetails& details) {
  std::string text =
      "rack,part,a_end,z_end,z_rack,cable,serial,kind,problem,action,finding,z_serial,faulty_end,"
      "id,status,label,length,rack_unit,z_rack_unit,age,since,waiver\n";
  for (const v1::Repair& repair : details.repairs()) {
    if (std::cmp_greater_equal(repair.finding(), report.findings_size())) continue;
    const v1::ReportFinding& finding = report.findings(repair.finding());
    const std::string& since =
        !repair.age().empty() && std::cmp_less(repair.since(), report.earlier_runs_size())
            ? report.earlier_runs(repair.since()).started()
            : report.started();
    const std::string waiver =
        finding.has_waiver()
            ? absl::StrCat("until ", finding.waiver().expires(), ": ", finding.waiver().reason())
            : "";
    const std::vector<std::string> fields = {repair.rack(),
                                             repair.part(),
                                             repair.a_end(),
                                             repair.z_end(),
                                             repair.z_rack(),
                                             repair.cable(),
                                             repair.serial(),
                                             finding.kind(),
                                             finding.summary(),
                                             finding.action(),
                                             absl::StrCat(repair.finding() + 1),
                                             repair.z_serial(),
                                             finding.end(),
                                             repair.id(),
                                             repair.status(),
                                             repair.label(),
                                             repair.length(),
                                             repair.rack_unit(),
                                             repair.z_rack_unit(),
                                             repair.age(),
                                             since,
                                             waiver};
    absl::StrAppend(
        &text,
        absl::StrJoin(fields, ",",
                      [](std::string* row, const std::string& field) { *row += CsvField(field); }),
        "\n");
  }
  return text;
}

}  // namespace railcheck
