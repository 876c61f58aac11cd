#include "common/hostfile.h"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/types/span.h"
#include "common/host_list.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "common/text_file.h"

namespace railcheck {
namespace {

using Words = std::vector<absl::string_view>;

// Overlapping ranges cost time without adding hosts.
constexpr size_t kMaxExpandedNames = 16 * kMaxHosts;
constexpr size_t kMaxColumns = 16'384;  // As many as a spreadsheet has.
constexpr char kTooLong[] = "the line is too long; write one host on each line";

bool IsNumber(absl::string_view word) {
  return std::all_of(word.begin(), word.end(), absl::ascii_isdigit);
}

// What sinfo or a spreadsheet puts above a column of hosts, the surest first.
constexpr const char* kHeadings[] = {"hostname", "hostnames", "nodelist",
                                     "nodename", "hosts",     "nodes"};

// Drops the comment, a spreadsheet's quotation marks, and the spaces in "slots = 8".
std::string Tidy(absl::string_view line) {
  std::string tidy;
  for (const char c : line.substr(0, std::min(line.find('#'), line.find("//")))) {
    if (c == '"' || (absl::ascii_isspace(c) && absl::EndsWith(tidy, "="))) continue;
    if (c == '=') absl::StripTrailingAsciiWhitespace(&tidy);
    tidy += c;
  }
  return tidy;
}

// The tidied cells of a row, up to its comment. Nothing if a quotation mark stays open.
std::optional<std::vector<std::string>> CellsOf(absl::string_view row, char delimiter) {
  std::vector<std::string> cells;
  bool quoted = false;
  bool in_brackets = false;
  size_t start = 0;
  for (size_t at = 0; at <= row.size() && cells.size() <= kMaxColumns; ++at) {
    const bool last =
        at == row.size() || (!quoted && (row[at] == '#' || row.substr(at, 2) == "//"));
    if (last || (row[at] == delimiter && !quoted && !in_brackets)) {
      absl::StripAsciiWhitespace(&cells.emplace_back(Tidy(row.substr(start, at - start))));
      start = at + 1;
      if (last) break;
    } else if (row[at] == '"') {
      quoted = !quoted;
    } else if (!quoted && (row[at] == '[' || row[at] == ']')) {
      in_brackets = row[at] == '[';
    }
  }
  if (quoted) return std::nullopt;
  return cells;
}

// A heading row. If it has several cells, only one column of the rows below holds hosts.
struct Heading {
  std::string word;
  char delimiter = ',';
  size_t column = 0;
  size_t columns = 1;
};

std::optional<Heading> AsHeading(absl::string_view row, absl::Span<const char* const> words) {
  for (const char delimiter : {'\t', ';', ','}) {
    const std::optional<std::vector<std::string>> cells = CellsOf(row, delimiter);
    if (!cells || cells->size() < 2) continue;
    for (const char* word : words) {
      for (size_t i = 0; i < cells->size(); ++i) {
        if (absl::EqualsIgnoreCase((*cells)[i], word))
          return Heading{(*cells)[i], delimiter, i, cells->size()};
      }
    }
  }
  const std::string tidy = Tidy(row);
  const Words first = SplitOutsideBrackets(tidy, " \t");
  for (const char* word : words) {
    if (!first.empty() && absl::EqualsIgnoreCase(first[0], word))
      return Heading{std::string{first[0]}};
  }
  return std::nullopt;
}

// What a table's counts, gaps and sums leave where a host should be.
bool IsTableDebris(absl::string_view item) {
  return IsNumber(item) || item.find_first_not_of('-') == item.npos ||
         absl::EqualsIgnoreCase(item, "total");
}

std::string MayBeNoHost(absl::string_view word, absl::string_view other) {
  return absl::StrCat(Quoted(word), " may be ", other,
                      " or a host; remove the line, or write the host as ", Printable(word), ":1");
}

// "user@gpu1:8" and "gpu1*8" give "gpu1".
absl::string_view WithoutUserAndCount(absl::string_view word) {
  word.remove_prefix(word.find('@') + 1);  // npos + 1 is 0.
  const size_t mark = word.find_first_of(":*");
  const bool counts = mark != word.npos && IsNumber(word.substr(mark + 1));
  return counts && !absl::EndsWith(word, "*") ? word.substr(0, mark) : word;
}

// "gpu[1-4]" and "gpu07" are both of "gpu".
absl::string_view Family(absl::string_view list) {
  return list.substr(0, list.find_first_of("0123456789["));
}

// The host lists on one line, without their options and counts.
absl::StatusOr<Words> HostListsOf(absl::string_view line) {
  const Words words = SplitOutsideBrackets(line, " \t");
  if (words.size() > kMaxHosts) return absl::InvalidArgumentError(kTooLong);
  Words lists;
  size_t item_count = 0;
  bool after_comma = true;
  for (const absl::string_view word : words) {
    after_comma |= word.front() == ',' || word.front() == ';';
    for (const absl::string_view item : SplitOutsideBrackets(word, ",;")) {
      if (++item_count > kMaxHosts) return absl::InvalidArgumentError(kTooLong);
      if (absl::StrContains(item, '=')) {
        if (!lists.empty() && absl::ascii_isalpha(item[0])) break;  // Its value may have commas.
        return absl::InvalidArgumentError(absl::StrCat(
            Quoted(item), " is no option of a host; write a line as 'gpu001 slots=8'"));
      }
      if (!lists.empty() && IsNumber(item)) continue;
      if (IsTableDebris(item))
        return absl::InvalidArgumentError(MayBeNoHost(item, "part of a table"));
      const absl::string_view list = WithoutUserAndCount(item);
      // Otherwise a title, or the columns of a table, would become hosts.
      if (!after_comma && !lists.empty() && Family(list) != Family(lists.back())) {
        return absl::InvalidArgumentError(absl::StrCat(
            Quoted(item), " follows ", Quoted(lists.back()),
            " and may not be a host; write one host on each line, and start a comment with #"));
      }
      lists.push_back(list);
      after_comma = true;
    }
    after_comma = word.back() == ',' || word.back() == ';';
  }
  return lists;
}

absl::Status CheckNoLeadingDash(absl::string_view list) {
  for (const absl::string_view item : SplitOutsideBrackets(list, ", \t\n\v\f\r")) {
    if (item.front() != '-') continue;
    return absl::InvalidArgumentError(
        absl::StrCat(Quoted(item),
                     " begins with a dash, so a command would take it for an option; begin a "
                     "host's name with a letter or a digit"));
  }
  return absl::OkStatus();
}

bool Sets(absl::string_view word, absl::string_view key) {
  return absl::StartsWithIgnoreCase(word, key) && absl::StartsWith(word.substr(key.size()), "=");
}

// Whether the text is slurm.conf, topology.conf, or a part of one.
bool IsSlurmConfiguration(absl::string_view text) {
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const std::string tidy = Tidy(absl::StripLeadingAsciiWhitespace(line));
    for (const char* key :
         {"NodeName", "SwitchName", "BlockName", "ClusterName", "SlurmctldHost"}) {
      if (Sets(tidy, key)) return true;
    }
  }
  return false;
}

// Empty for a line that is about something else. A partition's nodes have lines of their own.
absl::string_view SlurmNodesOf(const Words& words) {
  const bool is_switch = Sets(words[0], "SwitchName") || Sets(words[0], "BlockName");
  for (const absl::string_view word : words) {
    const absl::string_view list = word.substr(word.find('=') + 1);
    if (is_switch ? Sets(word, "Nodes") : word == words[0] && Sets(word, "NodeName"))
      return absl::EqualsIgnoreCase(list, "default") ? "" : list;
  }
  return "";
}

class HostfileParser {
 public:
  HostfileParser(std::string path, Problems& problems)
      : path_(std::move(path)), problems_(problems) {}

  std::vector<std::string> Parse(absl::string_view text) && {
    const int problems_before = problems_.count();
    ReadLines(text, IsSlurmConfiguration(text));
    CheckShortNames();
    if (hosts_.empty() && problems_.count() == problems_before) {
      problems_.Add(path_, 1, "the file names no host; write one on each line");
    }
    return std::move(hosts_);
  }

 private:
  void ReadLines(absl::string_view text, bool is_slurms) {
    std::string continued;
    for (const absl::string_view line : absl::StrSplit(text, '\n')) {
      ++line_;
      if (problems_.full() || too_many_) break;
      if (!is_slurms) {
        ReadRow(line);
        continue;
      }
      absl::StrAppend(&continued, absl::StripTrailingAsciiWhitespace(Tidy(line)));
      if (absl::EndsWith(continued, "\\")) {
        continued.pop_back();
      } else {
        ReadSlurmLine(std::exchange(continued, ""));
      }
    }
    ReadSlurmLine(continued);
  }

  void ReadSlurmLine(const std::string& line) {
    const Words words = SplitOutsideBrackets(line, " \t");
    if (words.size() == 2 && absl::EqualsIgnoreCase(words[0], "include")) return Include(words[1]);
    if (words.empty() || !absl::StrContains(words[0], '=')) return ReadHosts(line);
    if (const absl::string_view list = SlurmNodesOf(words); !list.empty()) ReadList(list);
  }

  void Include(absl::string_view name) {
    constexpr int kMostIncludes = 100;
    const std::string path = std::filesystem::path(path_).parent_path() / std::string{name};
    if (++includes_ > kMostIncludes)
      return problems_.Add(path_, line_, "the file includes itself, or too many; remove this line");
    const absl::StatusOr<std::string> text = ReadTextFile(path);
    if (!text.ok()) return problems_.Add(path_, line_, text.status().message());
    const std::pair place(std::exchange(path_, path), std::exchange(line_, 0));
    ReadLines(*text, /*is_slurms=*/true);
    std::tie(path_, line_) = place;
  }

  void ReadRow(absl::string_view row) {
    if (hosts_.empty() && absl::StartsWith(row, "sep=")) return;  // Excel's note of its delimiter.
    if (std::optional<Heading> heading = AsHeading(row, kHeadings)) {
      // A heading comes again where two files were joined.
      if (!heading_ && !hosts_.empty()) {
        problems_.Add(
            path_, line_,
            absl::StrCat(
                Quoted(heading->word), " is a heading, so ", Quoted(hosts_[0]),
                " above it may not be a host; start a title with #, or remove the heading"));
      }
      heading_ = std::move(heading);
    } else if (heading_ && heading_->columns > 1) {
      ReadTableRow(*heading_, row);
    } else if (const std::optional<Heading> doubtful =
                   hosts_.empty() ? AsHeading(row, {"host", "node"}) : std::nullopt) {
      problems_.Add(path_, line_, MayBeNoHost(doubtful->word, "a heading"));
    } else {
      ReadHosts(Tidy(row));
    }
  }

  void ReadTableRow(const Heading& heading, absl::string_view row) {
    std::optional<std::vector<std::string>> cells = CellsOf(row, heading.delimiter);
    if (!cells) {
      return problems_.Add(path_, line_,
                           "a quotation mark is not closed; keep each cell on one line");
    }
    while (!cells->empty() && cells->back().empty()) cells->pop_back();
    if (cells->empty()) return;
    if (cells->size() > heading.columns) {
      return problems_.Add(path_, line_,
                           "the row has more cells than the heading; write one host in each row");
    }
    if (cells->size() <= heading.column || (*cells)[heading.column].empty()) {
      return problems_.Add(path_, line_,
                           absl::StrCat("nothing under ", Quoted(heading.word),
                                        "; name the host, or remove the row"));
    }
    ReadHosts((*cells)[heading.column]);
  }

  void ReadHosts(absl::string_view line) {
    const absl::StatusOr<Words> lists = HostListsOf(line);
    if (!lists.ok()) return problems_.Add(path_, line_, lists.status().message());
    for (const absl::string_view list : *lists) {
      // MPI repeats a host for each of its processes.
      if (!too_many_ && !lists_read_.contains(list)) ReadList(list);
    }
  }

  void ReadList(absl::string_view list) {
    const absl::StatusOr<std::vector<std::string>> names = ExpandGivenHosts(list);
    if (!names.ok()) return problems_.Add(path_, line_, names.status().message());
    lists_read_.emplace(list);
    for (const std::string& name : *names) {
      if (first_line_.emplace(absl::AsciiStrToLower(name), line_).second) hosts_.push_back(name);
    }
    expanded_ += names->size();
    too_many_ = hosts_.size() > kMaxHosts || expanded_ > kMaxExpandedNames;
    if (!too_many_) return;
    problems_.Add(path_, line_,
                  hosts_.size() > kMaxHosts
                      ? absl::StrCat("over ", Count(kMaxHosts, "host"), "; check the ranges")
                      : "the ranges repeat their hosts too often; list each host once");
  }

  void CheckShortNames() {
    for (const std::string& host : hosts_) {
      const std::string name = absl::AsciiStrToLower(host);
      const auto short_name = first_line_.find(name.substr(0, name.find('.')));
      if (short_name == first_line_.end() || short_name->first == name) continue;
      problems_.Add(
          path_, first_line_.at(name),
          absl::StrCat(Quoted(host), " may be the ", Quoted(short_name->first), " of line ",
                       short_name->second, "; write both with their domain"));
    }
  }

  std::string path_;
  Problems& problems_;
  int line_ = 0;
  int includes_ = 0;
  std::optional<Heading> heading_;
  std::vector<std::string> hosts_;
  absl::flat_hash_map<std::string, int> first_line_;  // By lower-case name.
  absl::flat_hash_set<std::string> lists_read_;
  size_t expanded_ = 0;
  bool too_many_ = false;
};

}  // namespace

absl::StatusOr<std::vector<std::string>> ExpandGivenHosts(absl::string_view list) {
  RETURN_IF_ERROR(CheckNoLeadingDash(list));
  return ExpandHostList(list);
}

std::vector<std::string> ParseHostfile(const std::string& path, absl::string_view text,
                                       Problems& problems) {
  return HostfileParser(path, problems).Parse(text);
}

absl::StatusOr<std::string> ResolveHostsFlag(absl::string_view value) {
  if (!absl::ConsumePrefix(&value, "@")) {
    std::string list = Printable(value);
    RETURN_IF_ERROR(CheckNoLeadingDash(list));
    return list;
  }
  if (value.empty()) {
    return absl::InvalidArgumentError("--hosts: no file follows the @; write it as @hostfile");
  }
  const std::string path{value};
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path));
  Problems problems;
  const std::vector<std::string> hosts = ParseHostfile(path, text, problems);
  RETURN_IF_ERROR(problems.ToStatus());
  return CompressHostList(hosts);
}

}  // namespace railcheck
