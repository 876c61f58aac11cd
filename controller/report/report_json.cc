#include "controller/report/report_json.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/json.h"

namespace railcheck {

namespace {

template <typename Row>
using Rows = google::protobuf::RepeatedPtrField<Row>;

// No string holds a line break, so this finds only a list at the top.
std::string OpeningOfList(const char* name) { return absl::StrCat("\n \"", name, "\": ["); }

// A list from its name up to its closing bracket. Protobuf first builds a tree of all that it
// prints, at twelve times the size of the text, so it is given a few rows at a time.
template <typename Row>
std::string ListJson(const char* name, const Rows<Row>& rows, Rows<Row>* (v1::Report::*list)()) {
  constexpr int kRowsAtOnce = 512;
  const std::string opening = OpeningOfList(name);
  std::string json = opening;
  for (int first = 0; first < rows.size(); first += kRowsAtOnce) {
    v1::Report few;
    (few.*list)()->Add(rows.begin() + first,
                       rows.begin() + std::min(first + kRowsAtOnce, rows.size()));
    const std::string text = ToJson(few);
    const size_t begin = text.find(opening) + opening.size();
    json.append(first == 0 ? "" : ",").append(text, begin, text.find("\n ]", begin) - begin);
  }
  if (!rows.empty()) json += "\n ";
  return json;
}

}  // namespace

std::string ReportJson(const v1::Report& report, const v1::ReportDetails& details) {
  v1::Report rest = report;
  rest.clear_ports();
  rest.clear_uplinks();
  rest.clear_inventory();
  return absl::StrReplaceAll(
      ToJson(rest),
      {{OpeningOfList("ports"), ListJson("ports", report.ports(), &v1::Report::mutable_ports)},
       {OpeningOfList("uplinks"),
        ListJson("uplinks", report.uplinks(), &v1::Report::mutable_uplinks)},
       {OpeningOfList("inventory"),
        ListJson("inventory", details.inventory(), &v1::Report::mutable_inventory)}});
}

}  // namespace railcheck
