// Prints a page of the reference from the product's own tables.
//
//   reference_tables keys|findings|metrics

#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/exit_code.h"
#include "controller/checks/audit.h"
#include "controller/config/keys.h"
#include "controller/results/finding_kinds.h"
#include "controller/server/metrics/metric_names.h"

namespace railcheck {
namespace {

std::string AsCode(const std::vector<std::string>& names) {
  return names.empty() ? "" : absl::StrCat("`", absl::StrJoin(names, "`, `"), "`");
}

void PrintRow(const std::vector<std::string>& cells) {
  std::cout << "| " << absl::StrJoin(cells, " | ") << " |\n";
}

void PrintHeading(const char* title, const std::vector<std::string>& columns) {
  std::cout << "\n## " << title << "\n\n";
  PrintRow(columns);
  PrintRow(std::vector<std::string>(columns.size(), "---"));
}

void PrintKeys() {
  std::cout << R"(# Keys of the fabric file

Three keys are enough: `hosts`, `rails` and `link_speed`. Unknown and duplicate keys are errors. Inside `[ ]` or `{ }`, put
`"gpu[1-4]"` and `"{host}"` in quotation marks.

Rates are bits a second, as `400G`; those of GPUs and storage need a unit, as `50GB/s`. Sizes are bytes, and `64K` is `64KiB`.
Times need a unit, as `200ms`, and shares their sign, as `95%`.
)";
  for (const KeySection& section : KeySections()) {
    PrintHeading(section.title, {"Key", "Default", "Meaning"});
    for (const KeySection::Key& key : section.keys)
      PrintRow({AsCode({key.name}), key.by_default, key.meaning});
  }
}

std::vector<std::string> ChecksOfKind(absl::string_view kind) {
  std::vector<std::string> names;
  for (const Check& check : AllChecks()) {
    if (kind == check.kind) names.emplace_back(check.name);
  }
  return names;
}

void PrintFindings() {
  std::cout << R"(# Findings

A finding fails the run unless it is called a warning here. Where a [check](method.md#checks) makes it, `skip_checks` takes that
check's name, or the word before its point.
)";
  for (const FindingGroup& group : FindingGroups()) {
    PrintHeading(group.title, {"Kind", "Meaning"});
    for (const FindingKind& kind : group.kinds) {
      const std::string checks = AsCode(ChecksOfKind(kind.name));
      PrintRow({absl::StrCat(AsCode({kind.name}), checks.empty() ? "" : " (" + checks + ")"),
                kind.meaning});
    }
  }
}

void PrintMetrics() {
  std::cout << R"(# Metrics

The controller serves these at `/metrics`. Every name starts with `railcheck_`, and those that end in `_total` are counters. What was
not measured or cannot be read has no series, and neither have excluded hosts or pairs. Results and findings survive a restart.
What switches tell needs [`switch_access`](switches.md) and the watch.
)";
  for (const MetricGroup& group : MetricGroups()) {
    PrintHeading(group.title, {"Name", "Value"});
    for (const MetricGroup::Metric& metric : group.metrics) {
      const std::vector<std::string> labels = absl::StrSplit(metric.labels, ' ', absl::SkipEmpty());
      PrintRow({AsCode({absl::StrCat(metric.name, labels.empty() ? "" : "{",
                                     absl::StrJoin(labels, ","), labels.empty() ? "" : "}")}),
                metric.help});
    }
  }
}

}  // namespace
}  // namespace railcheck

int main(int argc, char** argv) {
  const std::string page = argc == 2 ? argv[1] : "";
  if (page == "keys") {
    railcheck::PrintKeys();
  } else if (page == "findings") {
    railcheck::PrintFindings();
  } else if (page == "metrics") {
    railcheck::PrintMetrics();
  } else {
    std::cerr << "usage: reference_tables keys|findings|metrics\n";
    return railcheck::kExitBadInput;
  }
  return railcheck::kExitPass;
}
