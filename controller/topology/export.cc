#include "controller/topology/export.h"

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/disjoint_sets.h"
#include "common/host_list.h"
#include "common/text.h"
#include "controller/topology/as_built.h"

namespace railcheck {
namespace {

struct CableCheck {
  bool verified = false;              // LLDP showed the cable's switch.
  std::string remark = "unverified";  // Empty only if it showed the cable just as it was planned.
};

// A fabric with each cable where it was seen, or else where it was planned.
struct CheckedCabling {
  Fabric fabric;
  std::vector<CableCheck> checks;  // By cable.
  std::vector<std::string> heading;
  std::map<std::pair<int, std::string>, std::string> netdevs;  // By cable and host.
};

// PTM compares with what LLDP announces, which for a bond is the member's name.
auto NetdevsOf(const Fabric& fabric, const Surveys& surveys,
               const std::vector<LldpNeighbor>& neighbors) {
  std::map<int, int> wires;  // By cable.
  for (const LldpNeighbor& seen : neighbors) wires[seen.cable] = seen.wire;
  decltype(CheckedCabling::netdevs) netdevs;
  for (const auto& [host, survey] : surveys) {
    const HostId id = fabric.FindHost(host);
    for (const v1::Surveyed::Rail& rail : survey.rails()) {
      const PortId port = id == kNone ? kNone : fabric.FindPort(id, rail.rail());
      if (port == kNone) continue;
      const std::vector<int>& cables = fabric.port(port).cables;
      for (int i = 0; i < std::ssize(cables); ++i) {
        const int wire = wires.contains(cables[i]) ? wires[cables[i]] : i;
        if (wire != kNone && wire < rail.facts().wires_size() &&
            !rail.facts().wires(wire).netdev().empty()) {
          netdevs[{cables[i], host}] = rail.facts().wires(wire).netdev();
        } else if (cables.size() == 1 && !rail.facts().netdev().empty()) {
          netdevs[{cables[i], host}] = rail.facts().netdev();
        }
      }
    }
  }
  return netdevs;
}

// Without a backslash, which would join the next line to a comment.
std::string CommentText(const std::string& text) {
  return absl::StrReplaceAll(Printable(text), {{"\\", "/"}});
}

std::string HeadingComment(const CheckedCabling& cabling, absl::string_view mark) {
  std::string text;
  for (const std::string& line : cabling.heading)
    absl::StrAppend(&text, mark, CommentText(line), "\n");
  return text;
}

std::string PlaceOf(const v1::CableSpec::End& end) {
  return absl::StrCat(end.node(), " ", end.port());
}

struct Counts {
  int confirmed = 0;
  int switch_only = 0;
  int corrected = 0;
  int contradicted = 0;
};

CableCheck CheckOf(const LldpNeighbor& seen, Counts& counts) {
  if (seen.match == LldpNeighbor::Match::kUnheard) return {};
  if (seen.match == LldpNeighbor::Match::kAsPlanned) {
    ++counts.confirmed;
    return {true, ""};
  }
  if (seen.match == LldpNeighbor::Match::kSwitchOnly) {
    ++counts.switch_only;
    return {true, absl::StrCat("port unverified: LLDP calls it ", seen.found.port())};
  }
  if (seen.known_switch) {
    ++counts.corrected;
    return {true, absl::StrCat("corrected: planned to ", PlaceOf(seen.planned))};
  }
  ++counts.contradicted;
  return {false, absl::StrCat("wrong: LLDP shows ", PlaceOf(seen.found),
                              ", a switch that the plan lacks")};
}

// A cable that was not seen cannot be on a port where another one was.
void VacateTakenPorts(v1::FabricSpec& built, std::vector<CableCheck>& checks) {
  std::set<std::string> taken;
  for (int i = 0; i < built.cables_size(); ++i) {
    if (checks[i].verified) taken.insert(PlaceOf(built.cables(i).z()));
  }
  for (int i = 0; i < built.cables_size(); ++i) {
    for (v1::CableSpec::End* end :
         {built.mutable_cables(i)->mutable_a(), built.mutable_cables(i)->mutable_z()}) {
      if (checks[i].verified || !taken.contains(PlaceOf(*end))) continue;
      absl::StrAppend(&checks[i].remark, "; another cable is on its planned port, ", end->port());
      end->set_port(absl::StrCat("unknown", i + 1));
      end->clear_ip();
    }
  }
}

std::vector<std::string> Heading(const v1::Report& report, const Fabric& plan,
                                 const Counts& counts) {
  const int64_t uplinks = plan.uplinks().size();
  const int64_t cables = plan.spec().cables_size() - uplinks;
  const int64_t unheard =
      cables - counts.confirmed - counts.switch_only - counts.corrected - counts.contradicted;
  std::string lldp = absl::StrCat(report.simulated() ? "Simulated " : "", "LLDP confirmed ",
                                  Thousands(counts.confirmed), " of ", Count(cables, "host cable"));
  for (const auto& [count, what] :
       {std::pair<int64_t, const char*>(counts.corrected, " found elsewhere and corrected"),
        {counts.switch_only, " on the planned switch under another port name"},
        {counts.contradicted, " found on a switch outside the plan and left as planned"},
        {unheard, " not heard and UNVERIFIED"}}) {
    if (count > 0) absl::StrAppend(&lldp, "; ", Thousands(count), what);
  }
  std::vector<std::string> lines = {
      absl::StrCat("Topology of ", plan.spec().name(), " from railcheck run ", report.run(), ", ",
                   report.simulated() ? "which was SIMULATED: no hardware was seen."
                                      : "which was not simulated."),
      absl::StrCat("The run started at ", report.started(), ". State: ", report.state(),
                   ". Verdict: ", report.verdict(), "."),
      lldp + "."};
  if (uplinks > 0) {
    lines.push_back(absl::StrCat("Hosts cannot see where the ", Count(uplinks, "uplink"),
                                 " end: those are unverified, and as the cabling file has them."));
  }
  return lines;
}

// Dot has no way to write a backslash before the closing quotation mark.
std::string DotName(const std::string& text) {
  return absl::StrCat("\"", absl::StrReplaceAll(Printable(text), {{"\"", "\\\""}, {"\\", "/"}}),
                      "\"");
}

std::string DotAttributes(const v1::CableSpec& cable) {
  std::vector<std::string> attributes;
  if (!cable.a().ip().empty()) attributes.push_back("a_ip=" + DotName(cable.a().ip()));
  if (!cable.z().ip().empty()) attributes.push_back("z_ip=" + DotName(cable.z().ip()));
  if (!cable.type().empty()) attributes.push_back("type=" + DotName(cable.type()));
  return attributes.empty() ? "" : absl::StrCat(" [", absl::StrJoin(attributes, ", "), "]");
}

// A Graphviz graph in the form of Cumulus PTM's topology.dot, which is also a cabling file.
std::string DotFile(const CheckedCabling& cabling) {
  std::string edges;
  int unnamed = 0;
  for (int i = 0; i < cabling.fabric.spec().cables_size(); ++i) {
    const auto dot_end = [&](const v1::CableSpec::End& end) {
      const auto netdev = cabling.netdevs.find({i, end.node()});
      const bool is_known = netdev != cabling.netdevs.end();
      if (!is_known && cabling.fabric.FindHost(end.node()) != kNone) ++unnamed;
      return absl::StrCat(DotName(end.node()), ":",
                          DotName(is_known ? netdev->second : end.port()));
    };
    const v1::CableSpec& cable = cabling.fabric.spec().cables(i);
    const std::string& remark = cabling.checks[i].remark;
    absl::StrAppend(&edges, "  ", dot_end(cable.a()), " -- ", dot_end(cable.z()),
                    DotAttributes(cable), ";", remark.empty() ? "" : "  // ", CommentText(remark),
                    "\n");
  }
  std::string text = HeadingComment(cabling, "// ");
  if (unnamed > 0) {
    absl::StrAppend(&text, "// PTM needs hosts' netdevs, which only a run learns. Without one: ",
                    Count(unnamed, "port"), ", named as in the cabling file.\n");
  }
  return absl::StrCat(text, "graph G {\n", edges, "}\n");
}

// One of Slurm's switches. At each tier, it stands for the parts of the fabric that hold its hosts.
struct Branch {
  std::set<SwitchId> leaves;
  std::vector<std::string> children;
  std::string name;
};

// Gathers the members with equal keys, in the order of the first of each.
class Branches {
 public:
  Branch& Of(const std::set<SwitchId>& key) {
    const auto [place, is_new] = places_.try_emplace(key, list_.size());
    return is_new ? list_.emplace_back(Branch{key}) : list_[place->second];
  }
  std::vector<Branch>& list() { return list_; }

 private:
  std::map<std::set<SwitchId>, size_t> places_;
  std::vector<Branch> list_;
};

std::vector<Branch> WriteBlocks(const CheckedCabling& cabling, std::string& text) {
  const Fabric& fabric = cabling.fabric;
  Branches blocks;
  std::set<std::string> unverified;
  for (const Host& host : fabric.hosts()) {
    std::set<SwitchId> leaves;
    for (const PortId port : host.ports) {
      for (const int cable : fabric.port(port).cables) {
        leaves.insert(fabric.FindSwitch(fabric.spec().cables(cable).z().node()));
        if (!cabling.checks[cable].verified) unverified.insert(host.name);
      }
    }
    blocks.Of(leaves).children.push_back(host.name);
  }
  int number = 0;
  for (Branch& block : blocks.list()) {
    block.name = block.leaves.empty() ? "unplaced" : absl::StrCat("block", ++number);
    std::vector<std::string> leaves;
    leaves.reserve(block.leaves.size());
    for (const SwitchId leaf : block.leaves) leaves.push_back(fabric.node(leaf).name);
    absl::StrAppend(
        &text, "\n# ",
        leaves.empty() ? "No cable is known" : CommentText("On " + CompressHostList(leaves)), "\n");
    std::vector<std::string> doubtful = block.children;
    std::erase_if(doubtful, [&](const std::string& host) { return !unverified.contains(host); });
    if (!doubtful.empty())
      absl::StrAppend(&text, "# Unverified: ", CompressHostList(doubtful), "\n");
    absl::StrAppend(&text, "SwitchName=", block.name, " Nodes=", HostListForSlurm(block.children),
                    "\n");
  }
  return std::move(blocks.list());
}

std::string SwitchLine(const Branch& branch) {
  return absl::StrCat("SwitchName=", branch.name, " Switches=", HostListForSlurm(branch.children),
                      "\n");
}

// A topology.conf for Slurm's topology/tree. A host is on several leaves, and Slurm wants a tree,
// so its leaf switches are blocks: hosts that share all their leaves. Blocks that are joined by the
// same switches of the next tier form a pod, and one switch joins everything.
std::string SlurmFile(const CheckedCabling& cabling) {
  constexpr int kMostTiers = 8;
  const Fabric& fabric = cabling.fabric;
  std::string text = HeadingComment(cabling, "# ");
  text += "# For TopologyPlugin=topology/tree. The hosts of a block share all their leaves.\n";
  std::vector<Branch> level = WriteBlocks(cabling, text);

  DisjointSets joined(fabric.switches().size());
  bool cables_join_all = level.size() == 1;
  for (int tier = 1; tier < kMostTiers && !cables_join_all; ++tier) {
    for (const Uplink& uplink : fabric.uplinks()) {
      if (fabric.node(uplink.upper).tier <= tier) joined.Join(uplink.lower, uplink.upper);
    }
    Branches above;
    for (const Branch& branch : level) {
      std::set<SwitchId> parts;
      for (const SwitchId leaf : branch.leaves) parts.insert(joined.Find(leaf));
      above.Of(parts).children.push_back(branch.name);
    }
    cables_join_all = above.list().size() == 1;
    if (cables_join_all || above.list().size() == level.size()) continue;
    level = std::move(above.list());
    text += "\n";
    for (size_t i = 0; i < level.size(); ++i) {
      level[i].name = absl::StrCat(tier == 1 ? "pod" : absl::StrCat("tier", tier + 1, "-"), i + 1);
      text += SwitchLine(level[i]);
    }
  }
  if (level.size() == 1) return text;
  Branch root{.name = "fabric"};
  for (const Branch& branch : level) root.children.push_back(branch.name);
  return absl::StrCat(text, "\n",
                      cables_join_all ? ""
                                      : "# The cabling does not join these on every rail. Without "
                                        "this line no job could span them.\n",
                      SwitchLine(root));
}

absl::StatusOr<std::string> Write(const CheckedCabling& cabling,
                                  v1::TopologyRequest::Format format) {
  if (cabling.fabric.spec().cables().empty()) {
    return absl::FailedPreconditionError(
        "the fabric file names no cabling, so there is no topology to export; `railcheck discover` "
        "writes a cabling file");
  }
  if (format == v1::TopologyRequest::FORMAT_DOT) return DotFile(cabling);
  if (format != v1::TopologyRequest::FORMAT_SLURM)
    return absl::InvalidArgumentError("the format must be slurm or dot");
  if (cabling.fabric.switches().empty()) {
    return absl::FailedPreconditionError(
        "the hosts are cabled back to back, so there is no switch for Slurm; try --format dot");
  }
  return SlurmFile(cabling);
}

}  // namespace

absl::StatusOr<std::string> TopologyOfRun(const v1::RunRecord& record, const v1::Report& report,
                                          v1::TopologyRequest::Format format) {
  if (!record.has_fabric()) {
    return absl::FailedPreconditionError(
        absl::StrCat("run ", report.run(), " has not surveyed its hosts; name another, from ",
                     "`railcheck runs`"));
  }
  const Surveys& surveys = record.surveys();
  const Fabric plan(record.fabric(), surveys);
  const std::vector<LldpNeighbor> neighbors = MatchLldpNeighbors(plan, surveys, record.switches());
  std::vector<CableCheck> checks(plan.spec().cables_size());
  Counts counts;
  for (const LldpNeighbor& seen : neighbors) checks[seen.cable] = CheckOf(seen, counts);
  v1::FabricSpec built = AsBuilt(plan.spec(), neighbors);
  VacateTakenPorts(built, checks);
  return Write({Fabric(std::move(built), surveys), std::move(checks), Heading(report, plan, counts),
                NetdevsOf(plan, surveys, neighbors)},
               format);
}

absl::StatusOr<std::string> TopologyOfPlan(const v1::FabricSpec& plan,
                                           v1::TopologyRequest::Format format) {
  return Write({Fabric(plan),
                std::vector<CableCheck>(plan.cables_size()),
                {absl::StrCat("Topology of ", plan.name(),
                              " as PLANNED in its cabling file. No run has verified it.")}},
               format);
}

}  // namespace railcheck
