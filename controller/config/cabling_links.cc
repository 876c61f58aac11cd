#include "controller/config/cabling_links.h"

#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "common/text.h"

namespace railcheck {
namespace {

// A null node if `map` lacks the key. These files have many keys that are none of railcheck's.
const YamlNode& Member(const YamlNode& map, absl::string_view key) {
  static const YamlNode* const kNull = new YamlNode;
  for (size_t i = 0; map.kind == YamlNode::Kind::kMap && i + 1 < map.children.size(); i += 2) {
    if (map.children[i].text == key) return map.children[i + 1];
  }
  return *kNull;
}

// From "leaf1:e1-1", or from {node: leaf1, interface: e1-1}.
v1::CableSpec::End LinkEnd(const YamlNode& endpoint) {
  std::pair<absl::string_view, absl::string_view> names =
      absl::StrSplit(endpoint.text, absl::MaxSplits(':', 1));
  if (endpoint.kind == YamlNode::Kind::kMap)
    names = {Member(endpoint, "node").text, Member(endpoint, "interface").text};
  v1::CableSpec::End end;
  end.set_node(Printable(absl::StripAsciiWhitespace(names.first)));
  end.set_port(Printable(absl::StripAsciiWhitespace(names.second)));
  return end;
}

bool LeadsOutside(const v1::CableSpec::End& end) {
  const std::string& node = end.node();
  if (end.port().empty()) return node == "exit" || node == "outbound" || node == "unconnected";
  return node == "host" || node == "mgmt-net" || node == "macvlan";
}

// An endpoint has its own, or the link lists one for each.
std::string LinkAddress(const YamlNode& link, const YamlNode& ends, size_t end) {
  for (const char* key : {"ipv4", "ipv6"}) {
    if (const YamlNode& own = Member(ends.children[end], key); !own.text.empty()) return own.text;
    if (const YamlNode& both = Member(link, key); end < both.children.size())
      return both.children[end].text;
  }
  return "";
}

void AddLink(const YamlNode& link, CableCollector& cables) {
  if (Member(link, "endpoint").kind != YamlNode::Kind::kNull) return;
  const YamlNode& ends = link.kind == YamlNode::Kind::kList ? link : Member(link, "endpoints");
  if (ends.kind != YamlNode::Kind::kList || ends.children.size() != 2)
    return cables.Stop(link.line, "the link does not have two ends; list both");
  v1::CableSpec cable;
  cable.set_line(link.line);
  *cable.mutable_a() = LinkEnd(ends.children[0]);
  *cable.mutable_z() = LinkEnd(ends.children[1]);
  if (LeadsOutside(cable.a()) || LeadsOutside(cable.z()) || cables.Ignores(cable)) return;
  for (const v1::CableSpec::End* end : {&cable.a(), &cable.z()}) {
    if (end->node().empty() || end->port().empty())
      return cables.Refuse(cable, "an end lacks its node or its interface; name both");
  }
  cable.mutable_a()->set_ip(cables.Address(link.line, LinkAddress(link, ends, 0)));
  cable.mutable_z()->set_ip(cables.Address(link.line, LinkAddress(link, ends, 1)));
  cables.Add(std::move(cable));
}

}  // namespace

CablingRows ParseCablingLinks(const YamlNode& root, CableCollector cables) {
  for (const YamlNode* parent : {&root, &Member(root, "topology"), &Member(root, "content")}) {
    for (const YamlNode& link : Member(*parent, "links").children) {
      if (!cables.stopped()) AddLink(link, cables);
    }
  }
  return std::move(cables).Finish(
      root.line, "no `links` join two nodes; give a containerlab topology, or NVIDIA Air's JSON");
}

}  // namespace railcheck
