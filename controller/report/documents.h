#ifndef RAILCHECK_CONTROLLER_REPORT_DOCUMENTS_H_
#define RAILCHECK_CONTROLLER_REPORT_DOCUMENTS_H_

#include <string>
#include <vector>

#include "railcheck/v1/details.pb.h"
#include "railcheck/v1/report.pb.h"

namespace railcheck {

// The files that tell of a run. docs/reference/output-files.md describes each.
struct Document {
  const char* name;
  const char* content_type;
  std::string (*write)(const v1::Report&, const v1::ReportDetails&);
};

const std::vector<Document>& Documents();

std::string JunitXml(const v1::Report& report, const v1::ReportDetails& details);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_REPORT_DOCUMENTS_H_
