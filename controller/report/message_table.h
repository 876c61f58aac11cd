#ifndef RAILCHECK_CONTROLLER_REPORT_MESSAGE_TABLE_H_
#define RAILCHECK_CONTROLLER_REPORT_MESSAGE_TABLE_H_

#include <google/protobuf/message.h>
#include <google/protobuf/repeated_field.h>

#include <cstdint>
#include <string>
#include <vector>

namespace railcheck {

enum class TableFormat : uint8_t { kCsv, kTabs };

std::string TableOf(const google::protobuf::Descriptor& type,
                    const std::vector<const google::protobuf::Message*>& rows, TableFormat format,
                    const std::vector<std::string>& fields);

// A line of the fields' names, and one for each row. The fields are strings, lists of them, doubles
// or uint32s; without `fields`, all of them are written. One that is unset is empty.
template <typename Row>
std::string TableOf(const google::protobuf::RepeatedPtrField<Row>& rows, TableFormat format,
                    const std::vector<std::string>& fields = {}) {
  return TableOf(*Row::descriptor(), {rows.pointer_begin(), rows.pointer_end()}, format, fields);
}

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_REPORT_MESSAGE_TABLE_H_
