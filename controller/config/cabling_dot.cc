#include "controller/config/cabling_dot.h"

#include <graphviz/cgraph.h>

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/text.h"

namespace railcheck {
namespace {

using Lines = std::vector<absl::string_view>;
using Graph = std::unique_ptr<Agraph_t, decltype(&agclose)>;

constexpr char kCableForm[] = R"(write a cable as "gpu001":"rail0" -- "leaf01":"swp1")";

// cgraph keeps no line numbers. So it is given a line at a time, and watched as it looks up nodes
// and numbers edges.
struct Reading {
  absl::string_view rest;
  int line = 0;
  bool at_line_start = true;
  std::vector<int> node_lines;             // Of each naming of a node that no edge has claimed.
  std::map<std::string, int> first_lines;  // By node.
  std::map<IDTYPE, int> edge_lines;
  std::string error;
  int error_line = 0;
};

Reading* reading = nullptr;  // cgraph's parser and its error handler are global too.

int ReadLine(void* /*channel*/, char* buffer, int size) {
  const absl::string_view some = reading->rest.substr(0, size);
  const size_t length = std::min(some.find('\n'), some.size() - 1) + 1;
  if (some.empty()) return 0;
  if (reading->at_line_start) ++reading->line;
  reading->at_line_start = some[length - 1] == '\n';
  reading->rest.remove_prefix(length);
  return static_cast<int>(some.copy(buffer, length));
}

// A strict graph would keep only one of the cables between two switches.
void* OpenGraph(Agraph_t* graph, Agdisc_t* discipline) {
  graph->desc.strict = 0;
  return AgIdDisc.open(graph, discipline);
}

// NOLINTNEXTLINE(google-runtime-int): cgraph's own type.
long MapName(void* state, int kind, char* name, IDTYPE* id, int create) {
  const auto mapped = AgIdDisc.map(state, kind, name, id, create);
  std::vector<int>& lines = reading->node_lines;
  if (kind == AGNODE && create == 0) lines.push_back(reading->line);
  if (kind == AGNODE && name != nullptr) reading->first_lines.emplace(name, reading->line);
  if (kind == AGEDGE && create != 0) {
    const size_t first_end = lines.size() - std::min<size_t>(lines.size(), 2);
    reading->edge_lines[*id] = lines.empty() ? reading->line : lines[first_end];
    lines.resize(first_end);
  }
  return mapped;
}

int NoteError(char* text) {
  if (reading->error.empty()) reading->error_line = reading->line;
  if (!absl::EndsWith(reading->error, "\n")) reading->error += text;
  return 0;
}

// "Error: syntax error in line 3 near 'x'" gives "syntax error near 'x'". Its count of lines goes
// on from file to file.
std::string CauseOf(absl::string_view error) {
  error = absl::StripPrefix(absl::StripPrefix(error, "Error: "), "Warning: ");
  const std::pair<absl::string_view, absl::string_view> sides =
      absl::StrSplit(error.substr(0, error.find('\n')), absl::MaxSplits(" in line ", 1));
  const size_t after = std::min(sides.second.find(' '), sides.second.size());
  return absl::StrCat(sides.first, sides.second.substr(after)).substr(0, 200);
}

std::string Plain(absl::string_view name) { return Printable(absl::StripAsciiWhitespace(name)); }

absl::string_view Attribute(void* object, std::string name) {
  const char* value = agget(object, name.data());
  return value == nullptr ? "" : value;
}

v1::CableSpec::End EndOf(absl::string_view node, absl::string_view port) {
  if (port.empty())
    std::tie(node, port) = std::pair<absl::string_view, absl::string_view>(
        absl::StrSplit(node, absl::MaxSplits(':', 1)));
  for (const char* point : {":n", ":ne", ":e", ":se", ":s", ":sw", ":w", ":nw", ":c", ":_"})
    port = absl::StripSuffix(port, point);
  v1::CableSpec::End end;
  end.set_node(Plain(node));
  end.set_port(Plain(port));
  return end;
}

void AddEdge(Agedge_t* edge, CableCollector& cables) {
  v1::CableSpec cable;
  const int line = reading->edge_lines[AGID(edge)];
  cable.set_line(line);
  *cable.mutable_a() = EndOf(agnameof(agtail(edge)), Attribute(edge, "tailport"));
  *cable.mutable_z() = EndOf(agnameof(aghead(edge)), Attribute(edge, "headport"));
  if (cables.Ignores(cable)) return;
  for (const v1::CableSpec::End* end : {&cable.a(), &cable.z()}) {
    if (!end->node().empty() && !end->port().empty()) continue;
    return cables.Refuse(cable,
                         absl::StrCat(end->node().empty() ? "an end has no node"
                                                          : Quoted(end->node()) + " has no port",
                                      "; ", kCableForm));
  }
  cable.mutable_a()->set_ip(cables.Address(line, Plain(Attribute(edge, "a_ip"))));
  cable.mutable_z()->set_ip(cables.Address(line, Plain(Attribute(edge, "z_ip"))));
  cable.set_type(Plain(Attribute(edge, "type")));
  cable.set_label(Plain(Attribute(edge, "label")));
  cable.set_length(Plain(Attribute(edge, "length")));
  cables.Add(std::move(cable));
}

// The language allows two ports without a "--" between them, which would lose a cable in silence.
void CheckLoneNodes(const Lines& lines, CableCollector& cables) {
  for (const int number : reading->node_lines) {
    absl::string_view line = lines[number - 1];
    line = line.substr(0, std::min({line.find("//"), line.find("/*"), line.find_first_of("#[=")}));
    if (absl::StrContains(line, ':') && !absl::StrContains(line, "--") &&
        !absl::StrContains(line, "->"))
      cables.Stop(number, absl::StrCat("no '--' follows the port; ", kCableForm));
  }
}

void AddGraph(Agraph_t* graph, const Lines& lines, CableCollector& cables) {
  std::vector<Agedge_t*> edges;
  for (Agnode_t* node = agfstnode(graph); node != nullptr; node = agnxtnode(graph, node)) {
    for (Agedge_t* edge = agfstout(graph, node); edge != nullptr; edge = agnxtout(graph, edge))
      edges.push_back(edge);
    const absl::string_view name = agnameof(node);
    if (Attribute(node, "function") == "host") cables.StateHost(Plain(name));
    // Without quotation marks, swp-1 is read as swp and a node called -1.
    if (absl::StartsWith(name, "-") || absl::StartsWith(name, ".")) {
      // The parser had read on to the next word.
      int line = reading->first_lines[std::string{name}];
      while (line > 1 && !absl::StrContains(lines[line - 1], name)) --line;
      cables.Stop(line, absl::StrCat("a name breaks off before ", Quoted(name),
                                     "; put names with dashes and points in quotation marks"));
    }
  }
  std::ranges::sort(edges, {}, [](Agedge_t* edge) { return static_cast<uint64_t>(AGSEQ(edge)); });
  for (size_t i = 0; i < edges.size() && !cables.stopped(); ++i) AddEdge(edges[i], cables);
}

}  // namespace

CablingRows ParseCablingDot(absl::string_view text, CableCollector cables) {
  static std::mutex one_at_a_time;
  const std::scoped_lock lock(one_at_a_time);
  // A comment that stays open would reach into the next file.
  const std::string closed =
      absl::StrCat(absl::StripSuffix(absl::StripTrailingAsciiWhitespace(text), ";"), " /**/");
  Reading state{.rest = closed};
  reading = &state;
  Agiodisc_t input = AgIoDisc;
  input.afread = ReadLine;
  Agiddisc_t names = AgIdDisc;
  names.open = OpenGraph;
  names.map = MapName;
  Agdisc_t discipline = AgDefaultDisc;
  discipline.io = &input;
  discipline.id = &names;
  agseterrf(NoteError);

  std::vector<Graph> graphs;
  while (Agraph_t* graph = agread(&state, &discipline)) {
    graphs.emplace_back(graph, agclose);
    if (graphs.size() == 2)
      cables.Stop(state.line,
                  "a second graph ends here; put every cable inside one graph's braces");
  }
  if (!state.error.empty()) {
    cables.Stop(state.error_line,
                absl::StrCat(CauseOf(state.error), "; between 'graph G {' and '}', ", kCableForm));
  }
  const Lines lines = absl::StrSplit(closed, '\n');
  CheckLoneNodes(lines, cables);
  if (!graphs.empty() && !cables.stopped()) AddGraph(graphs.front().get(), lines, cables);
  graphs.clear();
  reading = nullptr;
  return std::move(cables).Finish(1, absl::StrCat("the graph has no cable; ", kCableForm));
}

}  // namespace railcheck
