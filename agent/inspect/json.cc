#include "agent/inspect/json.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "agent/verbs/gid.h"
#include "common/text.h"

namespace railcheck::agent {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

std::string String(absl::string_view text) {
  return absl::StrCat("\"", absl::StrReplaceAll(Printable(text), {{"\\", "\\\\"}, {"\"", "\\\""}}),
                      "\"");
}

std::string Number(double value) {
  return value == std::floor(value) ? absl::StrFormat("%.0f", value)
                                    : absl::StrFormat("%.6g", value);
}

std::string Enclosed(absl::string_view open, const std::vector<std::string>& items,
                     absl::string_view close) {
  if (items.empty()) return absl::StrCat(open, close);
  const std::string lines = "\n" + absl::StrJoin(items, ",\n");
  return absl::StrCat(open, absl::StrReplaceAll(lines, {{"\n", "\n  "}}), "\n", close);
}

std::string Object(const Message& message);

// Of the types that the facts use. Only strings and messages are ever repeated.
std::string Single(const Message& message, const FieldDescriptor* field) {
  const google::protobuf::Reflection& read = *message.GetReflection();
  switch (field->type()) {
    case FieldDescriptor::TYPE_MESSAGE:
      return Object(read.GetMessage(message, field));
    case FieldDescriptor::TYPE_STRING:
      return String(read.GetString(message, field));
    case FieldDescriptor::TYPE_BYTES:
      return String(FormatGid(read.GetString(message, field)));
    case FieldDescriptor::TYPE_BOOL:
      return read.GetBool(message, field) ? "true" : "false";
    case FieldDescriptor::TYPE_DOUBLE:
      return Number(read.GetDouble(message, field));
    case FieldDescriptor::TYPE_INT32:
      return absl::StrCat(read.GetInt32(message, field));
    case FieldDescriptor::TYPE_UINT32:
      return absl::StrCat(read.GetUInt32(message, field));
    case FieldDescriptor::TYPE_UINT64:
      return absl::StrCat(read.GetUInt64(message, field));
    default:
      return "null";
  }
}

std::string MapEntry(const Message& entry) {
  const std::string key = Single(entry, entry.GetDescriptor()->map_key());
  return absl::StrCat(key.starts_with('"') ? key : String(key), ": ",
                      Single(entry, entry.GetDescriptor()->map_value()));
}

std::string Repeated(const Message& message, const FieldDescriptor* field) {
  const google::protobuf::Reflection& read = *message.GetReflection();
  std::vector<std::string> items;
  for (int i = 0; i < read.FieldSize(message, field); ++i) {
    if (field->type() == FieldDescriptor::TYPE_STRING) {
      items.push_back(String(read.GetRepeatedString(message, field, i)));
    } else {
      const Message& item = read.GetRepeatedMessage(message, field, i);
      items.push_back(field->is_map() ? MapEntry(item) : Object(item));
    }
  }
  if (!field->is_map()) return Enclosed("[", items, "]");
  // Shorter keys first, which puts numbers in order.
  std::sort(items.begin(), items.end(), [](const std::string& a, const std::string& b) {
    return std::pair(a.find(':'), a) < std::pair(b.find(':'), b);
  });
  return Enclosed("{", items, "}");
}

bool IsShown(const Message& message, const FieldDescriptor* field) {
  const google::protobuf::Reflection& read = *message.GetReflection();
  if (field->is_repeated()) return read.FieldSize(message, field) > 0;
  const bool zero_is_a_value =
      !field->has_presence() && field->cpp_type() != FieldDescriptor::CPPTYPE_STRING;
  return zero_is_a_value || read.HasField(message, field);
}

std::string Object(const Message& message) {
  std::vector<std::string> members;
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const FieldDescriptor* field = message.GetDescriptor()->field(i);
    if (!IsShown(message, field)) continue;
    members.push_back(
        absl::StrCat(String(field->name()), ": ",
                     field->is_repeated() ? Repeated(message, field) : Single(message, field)));
  }
  return Enclosed("{", members, "}");
}

}  // namespace

std::string FormatJson(const Inspection& inspection) {
  std::vector<std::string> ports;
  ports.reserve(inspection.ports.size());
  for (const v1::PortFacts& port : inspection.ports) ports.push_back(Object(port));
  return Enclosed(
      "{", {"\"host\": " + Object(inspection.host), "\"ports\": " + Enclosed("[", ports, "]")},
      "}\n");
}

}  // namespace railcheck::agent
