#ifndef RAILCHECK_TESTS_SUPPORT_ZIPPED_H_
#define RAILCHECK_TESTS_SUPPORT_ZIPPED_H_

#include <zip.h>

#include <map>
#include <string>

#include "absl/strings/str_cat.h"

namespace railcheck {

using ZipParts = std::map<std::string, std::string>;  // Contents by name.

inline std::string Zipped(const ZipParts& parts, int method = ZIP_CM_DEFLATE) {
  zip_source_t* output = zip_source_buffer_create(nullptr, 0, 0, nullptr);
  zip_t* archive = zip_open_from_source(output, ZIP_TRUNCATE, nullptr);
  zip_source_keep(output);
  for (const auto& [name, content] : parts) {
    const zip_int64_t index = zip_file_add(
        archive, name.c_str(), zip_source_buffer(archive, content.data(), content.size(), 0), 0);
    zip_set_file_compression(archive, index, method, 1);
  }
  zip_close(archive);
  zip_stat_t status;
  zip_source_stat(output, &status);
  std::string bytes(status.size, '\0');
  zip_source_open(output);
  zip_source_read(output, bytes.data(), bytes.size());
  zip_source_close(output);
  zip_source_free(output);
  return bytes;
}

// `sheets` are their parts' XML by their names.
inline ZipParts XlsxParts(const ZipParts& sheets, const std::string& strings = "<sst/>",
                          const std::string& styles = "<styleSheet/>") {
  const auto relation = [](const std::string& id, const char* type, const std::string& target) {
    return absl::StrCat("<Relationship Id='", id, "' Type='a/", type, "' Target='", target, "'/>");
  };
  ZipParts parts = {{"_rels/.rels", relation("r", "officeDocument", "xl/workbook.xml")},
                    {"xl/sharedStrings.xml", strings},
                    {"xl/styles.xml", styles}};
  std::string relations = relation("r1", "sharedStrings", "sharedStrings.xml") +
                          relation("r2", "styles", "/xl/styles.xml");
  std::string names;
  for (const auto& [name, xml] : sheets) {
    const std::string id = absl::StrCat("sheet", parts.size());
    absl::StrAppend(&names, "<sheet name='", name, "' sheetId='1' r:id='", id, "'/>");
    relations += relation(id, "worksheet", absl::StrCat("worksheets/", id, ".xml"));
    parts[absl::StrCat("xl/worksheets/", id, ".xml")] = xml;
  }
  parts["xl/workbook.xml"] = absl::StrCat("<workbook><sheets>", names, "</sheets></workbook>");
  parts["xl/_rels/workbook.xml.rels"] =
      absl::StrCat("<Relationships>", relations, "</Relationships>");
  return parts;
}

}  // namespace railcheck

#endif  // RAILCHECK_TESTS_SUPPORT_ZIPPED_H_
