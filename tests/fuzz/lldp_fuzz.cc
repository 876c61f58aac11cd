// LLDP frames, from the destination address on.

#include "agent/host/lldp_frame.h"
#include "common/text.h"
#include "tests/fuzz/fuzz.h"

namespace railcheck::agent {
namespace {

void CheckFrame(absl::string_view bytes) {
  const std::optional<LldpFrame> frame = ParseLldpFrame(bytes);
  if (!frame) return;
  const v1::Neighbour& neighbour = frame->neighbour;
  Require(!neighbour.chassis_id().empty() && !neighbour.port_id().empty(), "both ids are there");
  for (const std::string& text : {neighbour.system_name(), neighbour.chassis_id(),
                                  neighbour.port_id(), neighbour.port_description()}) {
    Require(Printable(text) == text, "all text is printable");
  }
  Require(neighbour.ByteSizeLong() < 5000, "a neighbour's size is bounded");
}

}  // namespace
}  // namespace railcheck::agent

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  railcheck::agent::CheckFrame(railcheck::AsText(data, size));
  return 0;
}
