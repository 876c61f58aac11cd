#include "controller/topology/slurm_file.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/disjoint_sets.h"
#include "common/host_list.h"

namespace railcheck {
namespace {

constexpr int kMostTiers = 8;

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
    absl::StrAppend(&text, "SwitchName=", block.name, " Nodes=", CompressHostList(block.children),
                    "\n");
  }
  return std::move(blocks.list());
}

std::string SwitchLine(const Branch& branch) {
  return absl::StrCat("SwitchName=", branch.name, " Switches=", CompressHostList(branch.children),
                      "\n");
}

}  // namespace

std::string SlurmFile(const CheckedCabling& cabling) {
  const Fabric& fabric = cabling.fabric;
  std::string text;
  for (const std::string& line : cabling.heading)
    absl::StrAppend(&text, "# ", CommentText(line), "\n");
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

}  // namespace railcheck
