#ifndef RAILCHECK_CONTROLLER_TOPOLOGY_PART_NAMES_H_
#define RAILCHECK_CONTROLLER_TOPOLOGY_PART_NAMES_H_

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "controller/topology/fabric.h"

namespace railcheck {

// "gpu017/3".
std::string PortName(const Fabric& fabric, PortId port);

// As reports write it: "port:gpu017/3", "uplink:leaf0/up1", "switch:spine1".
std::string PartName(const Fabric& fabric, const Part& part);

// For a sentence: "gpu017/3", "uplink leaf0/up1", "the uplinks of leaf0".
std::string PartPhrase(const Fabric& fabric, const Part& part);

// The first few, joined by `word`: "gpu1/0 or gpu2/0".
std::string Phrases(const Fabric& fabric, const std::vector<Part>& parts, const char* word);
// Where a technician finds it: both ends of a cable, with racks where they are known.
std::string PartPlace(const Fabric& fabric, const Part& part);

// The inverse of PartName.
std::optional<Part> FindPart(const Fabric& fabric, absl::string_view name);

// The same, but a member of a bond gives its port, whether or not the fabric knows of the bond.
std::optional<Part> FindWholePart(const Fabric& fabric, absl::string_view name);

// Each name in a list such as "gpu[1-2],switch:leaf[3-4],port:gpu5/0". Those that the fabric has
// are as PartName writes them, with a bond in place of its member.
absl::StatusOr<std::vector<std::string>> ExpandPartList(const Fabric& fabric,
                                                        absl::string_view list);
// InvalidArgument, for one of those names.
absl::Status NoSuchPart(const Fabric& fabric, absl::string_view name);

// Such names for a sentence, with the hosts as one host list: "gpu[1-2], switch:leaf3 and 5 more".
std::string PartListText(const std::set<std::string>& names);

// Where the cabling has no addresses, a run names links and upper switches by what answers from
// them, or else by a number.
inline constexpr char kAnswersAt[] = "at-";
inline constexpr char kUnanswered[] = "unanswered-";
bool IsLearnedName(absl::string_view part);
// The switch below a learned uplink, if the fabric has it; or else kNone.
SwitchId SwitchBelow(const Fabric& fabric, absl::string_view learned);
// Those that a learned name may stand for, in a fabric that lacks it.
std::vector<Part> UplinksNamedBy(const Fabric& fabric, absl::string_view learned);

// The host of a port or a GPU, or the host itself. kNone for any other part.
HostId HostOf(const Fabric& fabric, const Part& part);

// InvalidArgument, with the nearest name.
absl::Status NoSuchHost(const Fabric& fabric, absl::string_view name);

// As a Slurm host list.
std::string HostList(const Fabric& fabric, const std::vector<HostId>& hosts);

// The ports that are on a switch, or may be: where the cabling names netdevs, any port of a host
// that is cabled to it.
std::vector<PortId> PortsAt(const Fabric& fabric, SwitchId node);

// The cables that belong to some parts: a host's or a rail's ports, and all that ends at a switch.
// A GPU stands for its host, which must be opened to reach it.
struct Cables {
  std::set<PortId> ports;
  std::set<UplinkId> uplinks;

  // A name that the fabric lacks adds nothing.
  void Add(const Fabric& fabric, absl::string_view part);
  void Add(const Fabric& fabric, const Part& part);
  bool Overlaps(const Cables& other) const;
  bool empty() const { return ports.empty() && uplinks.empty(); }
  std::vector<Part> Parts() const;
};

Cables CablesOf(const Fabric& fabric, const std::vector<Part>& parts);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_TOPOLOGY_PART_NAMES_H_
