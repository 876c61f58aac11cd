#ifndef RAILCHECK_COMMON_PROTO_TEXT_H_
#define RAILCHECK_COMMON_PROTO_TEXT_H_

#include <google/protobuf/message.h>
#include <google/protobuf/text_format.h>

#include <string>

#include "absl/strings/ascii.h"

namespace railcheck {

// Protobuf's text format on one line. Newer versions put a random mark in ShortDebugString.
inline std::string ProtoLine(const google::protobuf::Message& message) {
  google::protobuf::TextFormat::Printer printer;
  printer.SetSingleLineMode(true);
  std::string line;
  printer.PrintToString(message, &line);
  absl::StripTrailingAsciiWhitespace(&line);
  return line;
}

}  // namespace railcheck

#endif  // RAILCHECK_COMMON_PROTO_TEXT_H_
