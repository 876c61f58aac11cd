#include "common/json.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/type_resolver_util.h>

#include <memory>
#include <tuple>

#include "absl/strings/str_replace.h"

namespace railcheck {

namespace {

// So that one report always gives the same file.
std::string WithMapsSorted(const google::protobuf::Message& message) {
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream sink(&bytes);
    google::protobuf::io::CodedOutputStream stream(&sink);
    stream.SetSerializationDeterministic(true);
    message.SerializeToCodedStream(&stream);
  }
  return bytes;
}

// Protobuf 26 renamed the option.
void PrintZeros(auto& options) {
  if constexpr (requires { options.always_print_fields_with_no_presence; }) {
    options.always_print_fields_with_no_presence = true;
  } else {
    options.always_print_primitive_fields = true;
  }
}

std::string Print(const google::protobuf::Message& message, bool indented) {
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = indented;
  options.preserve_proto_field_names = true;
  PrintZeros(options);
  const std::unique_ptr<google::protobuf::util::TypeResolver> resolver(
      google::protobuf::util::NewTypeResolverForDescriptorPool(
          "railcheck", message.GetDescriptor()->file()->pool()));
  std::string json;
  // It fails only for types that railcheck's messages do not hold.
  std::ignore = google::protobuf::util::BinaryToJsonString(
      resolver.get(), "railcheck/" + std::string{message.GetTypeName()}, WithMapsSorted(message),
      &json, options);
  return json;
}

}  // namespace

std::string ToCompactJson(const google::protobuf::Message& message) {
  return Print(message, /*indented=*/false);
}

std::string ToJson(const google::protobuf::Message& message) {
  // Protobuf escapes angle brackets, and evidence is full of arrows. An escaped backslash is
  // matched first, so that it is not taken for the start of one.
  return absl::StrReplaceAll(Print(message, /*indented=*/true),
                             {{"\\\\", "\\\\"}, {"\\u003c", "<"}, {"\\u003e", ">"}});
}

}  // namespace railcheck
