// The JSON of a gNMI update, as the answer to each query of OpenConfig and of SONiC.

#include "controller/switches/gnmi_decoder.h"
#include "tests/fuzz/switch_invariants.h"

namespace railcheck {

namespace {

void CheckAnswer(absl::string_view json) {
  for (const char* name : {"openconfig", "sonic"}) {
    const GnmiPlatform& platform = GnmiPlatformOf(name);
    FactsBuilder builder;
    GnmiDecoder decoder(platform, builder);
    for (const GnmiQuery& query : platform.queries) {
      gnmi::Notification notification;
      *notification.mutable_prefix() = PathOf(query);
      notification.add_update()->mutable_val()->set_json_ietf_val(std::string(json));
      decoder.Take(query, notification);
    }
    CheckSwitchFacts(builder);
  }
}

}  // namespace

}  // namespace railcheck

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  railcheck::CheckAnswer(railcheck::AsText(data, size));
  return 0;
}
