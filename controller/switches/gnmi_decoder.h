#ifndef RAILCHECK_CONTROLLER_SWITCHES_GNMI_DECODER_H_
#define RAILCHECK_CONTROLLER_SWITCHES_GNMI_DECODER_H_

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "controller/switches/facts_builder.h"
#include "controller/switches/platforms.h"
#include "gnmi/gnmi.pb.h"
#include "google/protobuf/struct.pb.h"

namespace railcheck {

gnmi::Path PathOf(const GnmiQuery& query);

// Turns one switch's notifications into facts, however it splits them between prefix, path and
// JSON.
class GnmiDecoder {
 public:
  // The references must outlive this.
  GnmiDecoder(const GnmiPlatform& platform, FactsBuilder& facts)
      : platform_(platform), facts_(facts) {}

  void Take(const GnmiQuery& query, const gnmi::Notification& notification);

 private:
  void Descend(absl::string_view name);
  void TakeJson(const google::protobuf::Value& value);
  void TakePorts(const google::protobuf::Struct& ports, bool by_alias);
  void TakeLeaf(absl::string_view value);

  const GnmiPlatform& platform_;
  FactsBuilder& facts_;
  absl::flat_hash_map<std::string, const GnmiLeaf*> leaves_;  // By path. Null if it is not wanted.
  std::string path_;  // Of the value at hand, as its keys are.
  std::vector<std::string> keys_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SWITCHES_GNMI_DECODER_H_
