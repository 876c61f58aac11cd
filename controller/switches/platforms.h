#ifndef RAILCHECK_CONTROLLER_SWITCHES_PLATFORMS_H_
#define RAILCHECK_CONTROLLER_SWITCHES_PLATFORMS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "controller/model/switch_access.h"
#include "controller/switches/facts_builder.h"

namespace railcheck {

// When a table is read.
enum class ReadWith : uint8_t { kCounters, kQueues, kInventory };

inline bool IsWanted(ReadWith with, const SwitchOrder& order) {
  return with == ReadWith::kCounters ||
         (with == ReadWith::kQueues ? order.queues : order.inventory);
}

// One request. Each goes by itself, since a path that a switch lacks fails all that come with it.
struct GnmiQuery {
  ReadWith with = ReadWith::kCounters;
  const char* path = "";  // "list[key]" stands for all its entries.
  const char* target = "";
  // A reply of SONiC's is a map from ports, or from "port:queue", to maps of fields.
  enum class Reply : uint8_t { kTree, kByName, kByAlias } reply = Reply::kTree;
};

struct GnmiLeaf {
  const char* path = "";  // Without keys. "?" stands for one digit, which is then the item.
  SwitchFact fact = SwitchFact::kNone;
  const char* item = "";  // Otherwise the last key, where there are several.
};

// All that differs between kinds of gNMI server.
struct GnmiPlatform {
  const char* name = "";
  int port = 0;
  bool subscribes = false;         // It has no Get, or none for state.
  std::vector<GnmiQuery> queries;  // It cannot be read without the first.
  std::vector<GnmiLeaf> leaves;
};

// `name` is one of kGnmiPlatformNames.
const GnmiPlatform& GnmiPlatformOf(absl::string_view name);

inline constexpr int kSnmpPort = 161;

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SWITCHES_PLATFORMS_H_
