// repairs.csv: one row for each cable, host or switch that a technician should visit.

#include "absl/strings/str_cat.h"
#include "controller/report/documents.h"
#include "controller/report/escape.h"

namespace railcheck {

std::string RepairsCsv(const v1::Report& report, const v1::ReportDetails& details) {
  std::string text =
      "rack,part,a_end,z_end,z_rack,cable,serial,kind,problem,action,finding,z_serial,faulty_end\n";
  for (const v1::Repair& repair : details.repairs()) {
    if (repair.finding() >= static_cast<uint32_t>(report.findings_size())) continue;
    const v1::ReportFinding& finding = report.findings(repair.finding());
    for (const std::string& field :
         {repair.rack(), repair.part(), repair.a_end(), repair.z_end(), repair.z_rack(),
          repair.cable(), repair.serial(), finding.kind(), finding.summary(), finding.action()})
      absl::StrAppend(&text, CsvField(field), ",");
    absl::StrAppend(&text, repair.finding() + 1, ",", CsvField(repair.z_serial()), ",",
                    CsvField(finding.end()), "\n");
  }
  return text;
}

}  // namespace railcheck
