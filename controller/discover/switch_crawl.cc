#include "controller/discover/switch_crawl.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/status_macros.h"
#include "controller/discover/found_names.h"
#include "controller/model/votes.h"
#include "controller/topology/port_names.h"

namespace railcheck {

namespace {

constexpr int kHighestTier = 3;

bool IsManagementPort(absl::string_view name) {
  return name == "eth0" || name == "eth1" || name == "em0" || name == "em1" ||
         absl::StartsWithIgnoreCase(name, "management") || absl::StrContains(name, "mgmt");
}

// Whatever is plugged into a leaf can announce a name, so an entry for all switches is not enough
// to hand it a secret.
bool MayLogIn(const v1::FabricSpec& spec, const std::string& name, int tier) {
  const v1::SwitchAccess* access = AccessOf(spec, name);
  if (access == nullptr) return false;
  return tier == 0 || !access->switches().empty() ||
         (access->platform() != kSnmp && !access->ca().empty() && !access->unverified()) ||
         std::ranges::any_of(spec.cables(), [&](const v1::CableSpec& cable) {
           return cable.a().node() == name || cable.z().node() == name;
         });
}

// As the far switch calls it, where LLDP gives an ifIndex or an alias.
std::string FarPortName(const v1::Neighbour& neighbour, const v1::SwitchFacts& far) {
  const std::string& id =
      neighbour.port_id_is_name() ? neighbour.port_id() : neighbour.port_description();
  if (const v1::SwitchPort* port = AnnouncedPort(far, neighbour)) return PlainText(port->name());
  return PlainText(id).empty() ? "unknown" : PlainText(id);
}

}  // namespace

SwitchCrawl::SwitchCrawl(const v1::FabricSpec& spec, SwitchReader& reader, const Clock& clock,
                         const Layout& layout)
    : spec_(spec), reader_(reader), clock_(clock) {
  for (const v1::HostSpec& host : spec.hosts()) hosts_.Add(host.name(), 0);
  for (const FoundHost& host : layout.hosts) hosts_.Add(host.name, 0);
  for (const std::string& leaf : layout.leaves) Add(leaf, 0);
}

void SwitchCrawl::Add(const std::string& name, int tier) {
  ids_.Add(name, nodes_.size());
  nodes_.push_back({name, tier});
  nodes_.back().facts.set_problem("no entry of `switch_access` matches it");
}

std::optional<absl::Time> SwitchCrawl::Advance() {
  while (read_ < nodes_.size()) {
    if (!call_) {
      SwitchOrder order{.inventory = true};
      for (size_t i = read_; i < nodes_.size(); ++i) {
        if (MayLogIn(spec_, nodes_[i].name, nodes_[i].tier))
          order.switches.push_back(nodes_[i].name);
      }
      call_.emplace(reader_, clock_, std::move(order));
    }
    if (const std::optional<absl::Time> until = call_->Advance()) return until;
    const v1::SwitchReading reading = call_->Take();
    call_.reset();
    const int tier = nodes_[std::exchange(read_, nodes_.size())].tier;
    for (const v1::SwitchFacts& facts : reading.switches()) {
      if (const std::optional<int> id = ids_.Find(facts.name())) nodes_[*id].facts = facts;
      for (const v1::SwitchPort& port : facts.ports()) {
        const std::string& name = port.neighbour().system_name();
        if (tier < kHighestTier && IsHostName(name) && !IsManagementPort(port.name()) &&
            !hosts_.Find(name) && !ids_.Find(name))
          Add(name, tier + 1);
      }
    }
  }
  return std::nullopt;
}

int SwitchCrawl::NeighbourOf(const v1::SwitchPort& port) const {
  const std::optional<int> id = ids_.Find(port.neighbour().system_name());
  return id && nodes_[*id].facts.problem().empty() && !IsManagementPort(port.name()) ? *id : kNone;
}

absl::StatusOr<FoundUplinks> SwitchCrawl::Result(Layout& layout) const {
  FoundUplinks found{.by_lldp = true};
  SwitchLinks links;
  std::vector<std::string> unread;
  SwitchNames unique(layout);
  Votes<double> speeds;
  for (int id = 0; id < std::ssize(nodes_); ++id) {
    const Node& node = nodes_[id];
    if (!node.facts.problem().empty()) {
      if (node.tier == 0)
        return absl::UnavailableError(
            absl::StrCat(node.name, " could not be read: ", node.facts.problem()));
      unread.push_back(node.name);
      continue;
    }
    found.switches += node.tier > 0 ? 1 : 0;
    for (const v1::SwitchPort& port : node.facts.ports()) {
      const int far = NeighbourOf(port);
      if (far == kNone || nodes_[far].tier <= node.tier) continue;
      links.emplace_back(id, far);
      if (port.has_speed_gbps()) speeds.Add(port.speed_gbps());
      v1::CableSpec& cable = found.cables.emplace_back();
      cable.mutable_a()->set_node(node.name);
      cable.mutable_a()->set_port(unique.NewPort(node.name, PlainText(port.name())));
      cable.mutable_z()->set_node(nodes_[far].name);
      cable.mutable_z()->set_port(
          unique.NewPort(nodes_[far].name, FarPortName(port.neighbour(), nodes_[far].facts)));
    }
  }
  found.gbps = speeds.winner();
  if (const absl::Status joined = CheckJoined(nodes_.size(), links, layout); !joined.ok())
    return unread.empty()
               ? joined
               : absl::UnavailableError(absl::StrCat(
                     ShortList(unread),
                     " could not be read, or are not named under `switches` in `switch_access`"));
  layout.notes.emplace_back(
      "Uplinks are as the switches' LLDP gave them. A link that is down is invisible, so compare "
      "their number with the design.");
  NoteUnevenLeaves(links, layout);
  NoteNames(layout, "The switches also hear ", unread,
            ", which were not read. If those are switches of this fabric, their links are "
            "missing: name them under `switches` in `switch_access`.");
  return found;
}

}  // namespace railcheck
