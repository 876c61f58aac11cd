#ifndef RAILCHECK_CONTROLLER_CONFIG_WORKBOOK_PARTS_H_
#define RAILCHECK_CONTROLLER_CONFIG_WORKBOOK_PARTS_H_

#include <zip.h>

#include <cstdint>
#include <map>
#include <memory>
#include <pugixml.hpp>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "controller/config/workbook.h"

namespace railcheck {

// What the readers of both formats share. The first failure is kept, and after it all parts are
// empty, so a reader simply goes on.
class WorkbookParts {
 public:
  // `bytes` must outlive this.
  explicit WorkbookParts(absl::string_view bytes);

  const absl::Status& status() const { return status_; }
  bool Has(const std::string& part) const;
  pugi::xml_document Load(const std::string& part);

  // Rows count from 1, and columns from 0. Both describe the sheet that EndSheet will name.
  void SetCell(int64_t row, int64_t column, absl::string_view text);
  void Merge(int64_t row, int64_t column, int64_t rows, int64_t columns);
  void EndSheet(absl::string_view name);

  std::vector<Worksheet> TakeSheets() { return std::move(sheets_); }

 private:
  struct Merged {
    int64_t row, column, rows, columns;
  };

  void Fail(absl::string_view problem);
  bool Spend(size_t bytes, size_t& left);

  std::unique_ptr<zip_t, decltype(&zip_discard)> archive_{nullptr, zip_discard};
  absl::Status status_;
  size_t xml_left_;
  size_t cells_left_;
  std::map<int64_t, std::vector<std::string>> rows_;
  std::vector<Merged> merged_;
  std::vector<Worksheet> sheets_;
};

// Writers choose their own prefixes for namespaces, so these go by the name after the colon.
bool IsElement(pugi::xml_node node, absl::string_view name);
pugi::xml_attribute AttributeOf(pugi::xml_node node, absl::string_view name);
pugi::xml_node FirstElement(pugi::xml_node parent, absl::string_view name);  // At any depth.
void ForEachElement(pugi::xml_node parent, absl::string_view name,
                    absl::FunctionRef<void(pugi::xml_node)> visit);  // At any depth.

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CONFIG_WORKBOOK_PARTS_H_
