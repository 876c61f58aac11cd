#include "controller/report/message_table.h"

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "controller/report/escape.h"

namespace railcheck {

namespace {

using google::protobuf::FieldDescriptor;

void AppendCell(const google::protobuf::Message& row, const google::protobuf::Reflection& fields,
                const FieldDescriptor* field, TableFormat format, std::string& text) {
  if (field->has_presence() && !fields.HasField(row, field)) return;
  if (field->cpp_type() == FieldDescriptor::CPPTYPE_DOUBLE)
    return absl::StrAppend(&text, fields.GetDouble(row, field));
  if (field->cpp_type() == FieldDescriptor::CPPTYPE_UINT32)
    return absl::StrAppend(&text, fields.GetUInt32(row, field));
  std::string cell = field->is_repeated() ? "" : fields.GetString(row, field);
  for (int i = 0; field->is_repeated() && i < fields.FieldSize(row, field); ++i)
    absl::StrAppend(&cell, i == 0 ? "" : " ", fields.GetRepeatedString(row, field, i));
  if (!cell.empty()) text += format == TableFormat::kCsv ? CsvField(cell) : Printable(cell);
}

}  // namespace

std::string TableOf(const google::protobuf::Descriptor& type,
                    const std::vector<const google::protobuf::Message*>& rows, TableFormat format,
                    const std::vector<std::string>& fields) {
  std::vector<const FieldDescriptor*> columns;
  columns.resize(fields.empty() ? type.field_count() : fields.size());
  for (int i = 0; i < std::ssize(columns); ++i)
    columns[i] = fields.empty() ? type.field(i) : type.FindFieldByName(fields[i]);
  const char separator = format == TableFormat::kCsv ? ',' : '\t';
  std::string text;
  for (const FieldDescriptor* column : columns) text.append(column->name()).push_back(separator);
  text.back() = '\n';
  for (const google::protobuf::Message* row : rows) {
    const google::protobuf::Reflection& reflection = *row->GetReflection();
    for (const FieldDescriptor* column : columns) {
      AppendCell(*row, reflection, column, format, text);
      text += separator;
    }
    text.back() = '\n';
  }
  return text;
}

}  // namespace railcheck
