// `hold` and `release`.

#include "cli/hold_command.h"

#include <iostream>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/client.h"
#include "cli/commands.h"
#include "common/exit_code.h"
#include "common/host_list.h"
#include "common/hostfile.h"
#include "common/json.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace railcheck {
namespace {

template <typename Mark>
std::string TermsOfHold(const Mark& mark) {
  return absl::StrCat(mark.has_until() ? " until " : "", mark.until(),
                      mark.reason().empty() ? "" : ": ", mark.reason());
}

CommandResult HoldOrRelease(const Arguments& arguments, bool held) {
  v1::HoldRequest request;
  ASSIGN_OR_RETURN(*request.mutable_hosts(), ResolveHostsFlag(arguments.hosts));
  request.set_reason(Printable(arguments.reason));
  if (arguments.duration) request.set_seconds(absl::ToDoubleSeconds(*arguments.duration));
  ASSIGN_OR_RETURN(const Client client, Client::Dial(arguments));
  ASSIGN_OR_RETURN(const v1::HostMarks marks, client.SetHold(request, held));
  std::string text;
  for (const std::string& line : HoldLines(marks)) absl::StrAppend(&text, "Held: ", line, "\n");
  if (text.empty()) text = "Nothing is held.\n";
  std::cout << (arguments.json ? ToJson(marks) : text);
  return kExitPass;
}

}  // namespace

std::vector<std::string> HoldLines(const v1::HostMarks& held) {
  struct Group {
    std::vector<std::string> hosts;
    std::set<std::string> parts;
  };
  std::map<std::string, Group> by_terms;
  for (const v1::HostMark& mark : held.hosts())
    by_terms[TermsOfHold(mark)].hosts.push_back(mark.host());
  for (const v1::PartHold& mark : held.parts())
    by_terms[TermsOfHold(mark)].parts.insert(mark.part());
  std::vector<std::string> lines;
  lines.reserve(by_terms.size());
  for (const auto& [terms, group] : by_terms) {
    lines.push_back(absl::StrCat(CompressHostList(group.hosts),
                                 group.hosts.empty() || group.parts.empty() ? "" : ",",
                                 absl::StrJoin(group.parts, ","), terms));
  }
  return lines;
}

CommandResult HoldCommand(const Arguments& arguments) {
  return HoldOrRelease(arguments, /*held=*/true);
}

CommandResult ReleaseCommand(const Arguments& arguments) {
  return HoldOrRelease(arguments, /*held=*/false);
}

}  // namespace railcheck
