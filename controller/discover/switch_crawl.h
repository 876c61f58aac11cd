#ifndef RAILCHECK_CONTROLLER_DISCOVER_SWITCH_CRAWL_H_
#define RAILCHECK_CONTROLLER_DISCOVER_SWITCH_CRAWL_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/host_finder.h"
#include "controller/discover/found_uplinks.h"
#include "controller/exec/switch_call.h"

namespace railcheck {

// Finds the uplinks by LLDP: it reads the leaves, then those of their neighbours that
// `switch_access` matches, and so on upwards.
class SwitchCrawl {
 public:
  // The references must outlive this.
  SwitchCrawl(const v1::FabricSpec& spec, SwitchReader& reader, const Clock& clock,
              const Layout& layout);

  // When to call it again, or nothing at its end.
  std::optional<absl::Time> Advance();

  // Fails unless the links join all the leaves that should be joined.
  absl::StatusOr<FoundUplinks> Result(Layout& layout) const;

 private:
  struct Node {
    std::string name;
    int tier = 0;
    v1::SwitchFacts facts;
  };

  void Add(const std::string& name, int tier);
  // kNone unless the port hears a switch that was read.
  int NeighbourOf(const v1::SwitchPort& port) const;

  const v1::FabricSpec& spec_;
  SwitchReader& reader_;
  const Clock& clock_;
  HostFinder hosts_;
  HostFinder ids_;
  std::vector<Node> nodes_;  // The leaves first, as in the layout.
  size_t read_ = 0;
  std::optional<SwitchCall> call_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DISCOVER_SWITCH_CRAWL_H_
