#include "controller/report/json.h"

#include <google/protobuf/util/json_util.h>

#include "absl/strings/str_replace.h"

namespace railcheck {

std::string ToJson(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = true;
  options.always_print_primitive_fields = true;
  options.preserve_proto_field_names = true;
  std::string json;
  // It fails only for types that railcheck's messages do not hold.
  google::protobuf::util::MessageToJsonString(message, &json, options);
  // Protobuf escapes angle brackets, and evidence is full of arrows. An escaped backslash is
  // matched first, so that it is not taken for the start of one.
  return absl::StrReplaceAll(json, {{"\\\\", "\\\\"}, {"\\u003c", "<"}, {"\\u003e", ">"}});
}

}  // namespace railcheck
