#include "controller/server/pages/sections.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/ops/open_findings.h"
#include "controller/store/store.h"

namespace railcheck {

namespace {

using Rows = std::vector<PageWriter::Row>;

constexpr size_t kPartsOfAFinding = 24;  // On the home page.

// Cuts the rows short, and says where the rest are.
Html Shorten(Rows& rows, size_t most, const char* noun, const char* path, const PageWriter& page) {
  if (rows.size() <= most) return {};
  const size_t all = rows.size();
  rows.resize(most);
  return absl::StrCat("These are the first ", most, ". ") +
         page.Link(path, absl::StrCat("All ", Count(all, noun)));
}

// Open findings are kept for each part.
struct JoinedFinding {
  const v1::OpenFinding* first = nullptr;
  std::vector<std::string> parts;
  std::string since;
  bool is_held = false;

  bool fails() const { return !is_held && first->finding().severity() == "fail"; }
};

std::vector<JoinedFinding> JoinFindings(const FabricHealth& health, const PartFilter& wanted) {
  std::vector<JoinedFinding> joined;
  std::map<std::tuple<bool, std::string, std::string, std::string>, size_t> places;
  for (const bool is_held : {false, true}) {
    for (const v1::OpenFinding& open : (is_held ? health.silenced : health.findings).findings()) {
      if (wanted && !wanted(open.part())) continue;
      const v1::ReportFinding& finding = open.finding();
      const auto [place, is_new] = places.try_emplace(
          {is_held, finding.severity(), finding.kind(), finding.summary()}, joined.size());
      if (is_new) joined.push_back({.first = &open, .since = open.since(), .is_held = is_held});
      JoinedFinding& one = joined[place->second];
      one.parts.push_back(open.part());
      one.since = std::min(one.since, open.since());
    }
  }
  std::ranges::stable_partition(joined, &JoinedFinding::fails);
  return joined;
}

std::string HealthWord(const Fabric& fabric, const FabricHealth& health, HostId host) {
  return fabric.IsExcluded(host) ? "excluded" : health.hosts[host].status();
}

int64_t AgentsIn(const v1::ControllerStatus& status, const char* state) {
  return std::ranges::count(status.agents(), state, &v1::ControllerStatus::Agent::state);
}

// "5 of 6".
std::string AgentsConnected(const v1::ControllerStatus& status) {
  return absl::StrCat(Thousands(AgentsIn(status, "connected")), " of ",
                      Thousands(status.agents_size() - AgentsIn(status, "excluded")));
}

Html Quiet(const Html& content) { return Html::Element("div", content, {{"class", "quiet"}}); }

std::string ProfileText(const v1::RunSummary& run) {
  return run.has_sweep() ? absl::StrCat(run.profile(), " (sweep ", run.sweep(), ")")
                         : run.profile();
}

}  // namespace

void AddTotals(const Fabric& fabric, const FabricHealth& health, const v1::ControllerStatus& status,
               PageWriter& page) {
  if (status.has_store_problem())
    page.AddParagraph(Badge("fail", "database") + " " + status.store_problem());
  if (fabric.hosts().empty())
    page.AddParagraph("The controller has no fabric file. `railcheck discover` writes one.");
  if (!status.discovery().empty()) page.AddParagraph("Discovering: " + status.discovery());
  const std::vector<JoinedFinding> findings = JoinFindings(health, nullptr);
  const int64_t faults = std::ranges::count_if(findings, &JoinedFinding::fails);
  std::map<std::string, int64_t> hosts;
  for (HostId host = 0; host < std::ssize(health.hosts); ++host)
    ++hosts[HealthWord(fabric, health, host)];
  const int64_t included = std::ssize(health.hosts) - hosts["excluded"];
  const auto tile = [&](const char* path, const std::string& figure, const std::string& words,
                        bool is_bad) {
    return Html::Element("li", page.Link(path, Html::Element("b", figure) + " " + words),
                         {{"class", is_bad ? "bad" : ""}});
  };
  page.Add(Html::Element(
      "ul",
      tile("findings", Thousands(faults), faults == 1 ? "open fault" : "open faults", faults > 0) +
          tile("hosts", absl::StrCat(Thousands(hosts["ok"]), " of ", Thousands(included)),
               "hosts are healthy", hosts["critical"] > 0) +
          tile("agents", AgentsConnected(status), "agents are connected",
               AgentsIn(status, "absent") + AgentsIn(status, "unresponsive") > 0),
      {{"class", "totals"}, {"data-key", "totals"}}));
  Html upkeep = !status.has_watch() ? "The watch is off."
                : status.watch().state() == "paused"
                    ? "The watch is paused during the run."
                    : absl::StrCat("The watch covers ", Count(status.watch().ports(), "port"),
                                   " and ", Count(status.watch().uplinks(), "uplink"), ".");
  for (const v1::ControllerStatus::Sweep& sweep : status.sweeps())
    upkeep +=
        absl::StrCat(" The sweep ", sweep.name(), " is next due at ", Minute(sweep.next()), ".");
  page.Add(Quiet(upkeep));
}

void AddOpenFindings(const FabricHealth& health, const PartFilter& wanted, size_t most,
                     PageWriter& page) {
  Rows rows;
  for (const JoinedFinding& one : JoinFindings(health, wanted)) {
    const v1::ReportFinding& finding = one.first->finding();
    const size_t shown =
        most == kAllRows ? one.parts.size() : std::min(one.parts.size(), kPartsOfAFinding);
    Html parts;
    for (size_t i = 0; i < shown; ++i) parts += page.PartLink(one.parts[i]) + " ";
    if (shown < one.parts.size())
      parts +=
          page.Link("findings", absl::StrCat("and ", Thousands(one.parts.size() - shown), " more"));
    Html problem = finding.summary() + Quiet(finding.action());
    if (finding.has_waiver())
      problem += Quiet(absl::StrCat("Waived until ", finding.waiver().expires(), ": ",
                                    finding.waiver().reason()));
    rows.push_back({absl::StrCat(one.parts.front(), " ", finding.kind()),
                    {Badge(one.is_held            ? "held"
                           : finding.has_waiver() ? "waived"
                                                  : finding.severity()),
                     Html::Element("div", parts, {{"class", "links"}}), problem, Minute(one.since),
                     one.first->source() == kFromWatch
                         ? "The watch"
                         : page.RunLink(one.first->run(), "part/" + one.parts.front())}});
  }
  const Html after = rows.empty() ? "None." : Shorten(rows, most, "finding", "findings", page);
  page.AddSection("Open findings",
                  {"State", "Parts", "Problem and action", "Since", "Last found by"}, rows, after);
}

void AddHoldsAndDrains(const v1::ControllerStatus& status, const PartFilter& wanted,
                       PageWriter& page) {
  Rows rows;
  const auto add = [&](const char* style, const char* state, const std::string& part,
                       const auto& mark) {
    if (wanted && !wanted(part)) return;
    rows.push_back({absl::StrCat(state, " ", part),
                    {Badge(style, state), page.PartLink(part), mark.reason(), Minute(mark.since()),
                     Minute(mark.until())}});
  };
  for (const v1::HostMark& mark : status.not_drained())
    add("warn", "command pending", "host:" + mark.host(), mark);
  for (const v1::HostMark& mark : status.drained())
    add("fail", "drained", "host:" + mark.host(), mark);
  for (const v1::HostMark& mark : status.held()) add("held", "held", "host:" + mark.host(), mark);
  for (const v1::PartHold& hold : status.held_parts()) add("held", "held", hold.part(), hold);
  if (!rows.empty())
    page.AddSection("Holds and drains", {"State", "Part", "Reason", "Since", "Until"}, rows);
}

void AddHostsByHealth(const Fabric& fabric, const FabricHealth& health, size_t most,
                      PageWriter& page) {
  Rows rows;
  Html healthy;
  for (const char* word : {"critical", "warning", "unknown", "excluded", "ok"}) {
    for (HostId id = 0; id < std::ssize(health.hosts); ++id) {
      if (HealthWord(fabric, health, id) != word) continue;
      const v1::HostHealth& host = health.hosts[id];
      const Html link = page.PartLink("host:" + host.host());
      if (host.status() == "ok") {
        healthy += link + " ";
      } else {
        rows.push_back(
            {host.host(),
             {Badge(word), link,
              fabric.IsExcluded(id) ? fabric.spec().hosts(id).exclusion_reason() : host.summary(),
              Minute(host.tested())}});
      }
    }
  }
  const Html after = rows.empty() ? "None." : Shorten(rows, most, "host", "hosts", page);
  page.AddSection("Hosts that are not healthy", {"Health", "Host", "Why", "Tested"}, rows, after);
  if (most == kAllRows)
    page.AddSection(
        "Healthy hosts", {}, {},
        healthy.empty() ? "None." : Html::Element("span", healthy, {{"class", "links"}}));
}

void AddRuns(const v1::ControllerStatus& status, const std::vector<v1::RunSummary>& runs,
             size_t most, PageWriter& page) {
  Rows running;
  for (const v1::RunProgress& run : status.runs()) {
    const auto summary = std::ranges::find(runs, run.run(), &v1::RunSummary::run);
    running.push_back(
        {run.run(),
         {page.RunLink(run.run()), summary == runs.end() ? "" : ProfileText(*summary),
          run.activity(),
          Html::Element("progress", {},
                        {{"value", absl::StrCat(run.share_done())}, {"aria-label", "Done"}}) +
              absl::StrCat(" ", std::floor(100 * run.share_done()), "%"),
          run.has_seconds_left() ? FormatDuration(absl::Seconds(std::ceil(run.seconds_left())))
                                 : "",
          absl::StrCat(run.faults())}});
  }
  if (!running.empty())
    page.AddSection("In progress", {"Run", "Profile", "Doing", "Done", "Left", "Faults so far"},
                    running);
  Rows ended;
  for (const v1::RunSummary& run : runs) {
    if (!HasEnded(run)) continue;
    Html files;
    for (const char* file : {"repairs.csv", "inventory.csv", "report.json"})
      files += page.Link(absl::StrCat("runs/", run.run(), "/", file), file) + " ";
    ended.push_back({run.run(),
                     {Badge(run.verdict()), page.RunLink(run.run()), ProfileText(run),
                      run.headline() + Quiet(absl::StrCat(
                                           run.state(), " after ",
                                           FormatDuration(absl::Seconds(run.duration_seconds())))),
                      Html::Element("div", files, {{"class", "links"}})}});
  }
  Html after;
  if (ended.empty())
    after = "No run has ended yet. Start one with " + Html::Element("code", "railcheck run quick") +
            ".";
  if (ended.size() > most) {
    ended.resize(most);
    after = page.Link("runs", "Earlier runs");
  }
  page.AddSection("Latest runs", {"Verdict", "Run", "Profile", "Result", "Files"}, ended, after);
}

void AddAgents(const v1::ControllerStatus& status, PageWriter& page) {
  const int64_t excluded = AgentsIn(status, "excluded");
  page.AddParagraph(absl::StrCat(AgentsConnected(status), " are connected.",
                                 excluded == 0 ? ""
                                               : absl::StrCat(" The fabric file excludes ",
                                                              Count(excluded, "more host"), ".")));
  Rows rows;
  const auto add = [&](const char* state, const char* style) {
    for (const v1::ControllerStatus::Agent& agent : status.agents()) {
      if (agent.state() != state) continue;
      const auto refusal = std::ranges::find(status.refusals(), agent.host(), &v1::HostMark::host);
      Html badge = Badge(style, state);
      if (refusal != status.refusals().end()) badge += Quiet("Refused: " + refusal->reason());
      rows.push_back(
          {agent.host(),
           {badge, page.PartLink("host:" + agent.host()), agent.version(), agent.address(),
            agent.address().empty() ? "" : absl::StrCat(agent.ports())}});
    }
  };
  add("unresponsive", "fail");
  add("absent", "warn");
  for (const std::string& name : status.refused_agents())
    rows.push_back({"refused " + name,
                    {Badge("warn", "refused") + Quiet("The fabric file has no such host."), name,
                     "", "", ""}});
  add("connected", "pass");
  add("excluded", "excluded");
  page.AddSection("By state", {"State", "Host", "Version", "Address", "Ports"}, rows);
}

}  // namespace railcheck
