#ifndef RAILCHECK_COMMON_JSON_H_
#define RAILCHECK_COMMON_JSON_H_

#include <google/protobuf/message.h>

#include <string>

namespace railcheck {

// Indented JSON with the message's own field names. Zeros and empty lists are written out.
std::string ToJson(const google::protobuf::Message& message);

// The same on one line.
std::string ToCompactJson(const google::protobuf::Message& message);

}  // namespace railcheck

#endif  // RAILCHECK_COMMON_JSON_H_
