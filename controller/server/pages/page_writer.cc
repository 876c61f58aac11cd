#include "controller/server/pages/page_writer.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/timestamp.h"
#include "controller/report/escape.h"
#include "controller/report/page_assets.h"
#include "controller/server/pages/live_assets.h"

namespace railcheck {

namespace {

std::string InUrl(const std::string& text) {
  std::string url;
  for (const char c : text) {
    const bool is_plain = absl::ascii_isalnum(c) || absl::StrContains("-._:/", c);
    url += is_plain ? std::string(1, c) : absl::StrFormat("%%%02X", static_cast<unsigned char>(c));
  }
  return url;
}

}  // namespace

Html::Html(const std::string& text) : markup_(Markup(text)) {}

Html Html::Element(const char* tag, const Html& content, const Attributes& attributes) {
  Html element;
  element.markup_ = absl::StrCat("<", tag);
  for (const auto& [name, value] : attributes)
    absl::StrAppend(&element.markup_, " ", name, "=\"", Markup(value), "\"");
  absl::StrAppend(&element.markup_, ">", content.markup_, "</", tag, ">");
  return element;
}

PageWriter::PageWriter(const std::string& path) : root_("./") {
  for (int64_t depth = std::ranges::count(path, '/'); depth > 1; --depth) root_ += "../";
}

Html PageWriter::Link(const std::string& path, const Html& content) const {
  return Html::Element("a", content, {{"href", root_ + InUrl(path)}});
}

Html PageWriter::PartLink(const std::string& part) const {
  return Link("parts/" + part,
              absl::StartsWith(part, "host:") ? part.substr(part.find(':') + 1) : part);
}

Html PageWriter::RunLink(const std::string& run, const std::string& fragment) const {
  return Html::Element("a", run,
                       {{"href", absl::StrCat(root_, "runs/", InUrl(run), "/report.html",
                                              fragment.empty() ? "" : "#", InUrl(fragment))},
                        {"class", "run"}});
}

void PageWriter::AddSection(const std::string& title, const std::vector<std::string>& heading,
                            const std::vector<Row>& rows, const Html& after) {
  Html names;
  for (const std::string& name : heading) names += Html::Element("th", name);
  Html lines;
  for (const Row& row : rows) {
    Html cells;
    for (size_t i = 0; i < row.cells.size(); ++i)
      cells +=
          Html::Element("td", row.cells[i].empty() ? Html() : Html::Element("div", row.cells[i]),
                        {{"data-name", heading[i]}});
    lines += Html::Element("tr", cells, {{"data-key", row.key}});
  }
  Html section = Html::Element("h2", title);
  if (!rows.empty())
    section += Html::Element(
        "table", Html::Element("thead", Html::Element("tr", names)) + Html::Element("tbody", lines),
        {{"class", "cards"}});
  if (!after.empty()) section += Html::Element("p", after);
  Add(Html::Element("section", section, {{"data-key", title}}));
}

std::string PageWriter::Finish(const std::string& title, const std::string& fabric) const {
  const Html links = Link("", "Home") + Link("findings", "Findings") + Link("hosts", "Hosts") +
                     Link("runs", "Runs") + Link("agents", "Agents") + Link("metrics", "Metrics");
  return absl::StrCat(
      "<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\">"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">"
      "<link rel=\"icon\" href=\"data:,\"><title>",
      Markup(title), fabric.empty() ? "" : " - ", Markup(fabric), " - railcheck</title><style>",
      kCommonCss, kPagesCss, "</style><nav aria-label=\"Pages\"><b>railcheck</b><div id=\"links\">",
      links.markup(), "</div><form id=\"find\" role=\"search\" action=\"", root_,
      "parts/\"><input id=\"search\" type=\"search\" required placeholder=\"Go to a part or a "
      "serial\" "
      "aria-label=\"Go to a part or a serial\"></form></nav>"
      "<div id=\"connection\" role=\"status\"></div>\n<main><h1>",
      Markup(title), "</h1>\n", body_.markup(), "</main>\n<script>\n", kLiveScript,
      "</script></html>\n");
}

Html Badge(const std::string& status, const std::string& text) {
  return Html::Element("span", text.empty() ? status : text, {{"class", "badge " + status}});
}

std::string Minute(const std::string& timestamp) {
  return timestamp.empty()
             ? ""
             : absl::FormatTime("%Y-%m-%d %H:%M UTC", TimeOf(timestamp), absl::UTCTimeZone());
}

}  // namespace railcheck
