// Prints what the readers make of a capture from a real switch, which comes on standard input.
//
//   replay_switch snmp                 an snmprec file
//   replay_switch PLATFORM [PATH...]   a SubscribeResponse on each line, in protobuf's JSON form;
//                                      for SONiC, one for each PATH

#include <iostream>
#include <iterator>
#include <string>

#include "absl/strings/str_split.h"
#include "controller/switches/gnmi_decoder.h"
#include "google/protobuf/util/json_util.h"
#include "tests/support/snmp_records.h"

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  const std::string text(std::istreambuf_iterator<char>(std::cin), {});
  const railcheck::GnmiPlatform& platform = railcheck::GnmiPlatformOf(argv[1]);
  railcheck::FactsBuilder builder;
  railcheck::GnmiDecoder decoder(platform, builder);
  if (std::string(argv[1]) == railcheck::kSnmp) {
    if (!ReadSnmpTables(railcheck::WalkOfRecords(text), {.queues = true, .inventory = true},
                        builder)
             .ok())
      return 1;
  } else {
    int next = 2;
    for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
      gnmi::SubscribeResponse response;
      google::protobuf::util::JsonParseOptions options;
      options.ignore_unknown_fields = true;
      if (!google::protobuf::util::JsonStringToMessage(std::string(line), &response, options).ok())
        return 1;
      const std::string path = next < argc ? argv[next++] : platform.queries[0].path;
      for (const railcheck::GnmiQuery& query : platform.queries) {
        if (path == query.path) decoder.Take(query, response.update());
      }
    }
  }
  const absl::StatusOr<railcheck::v1::SwitchFacts> facts = builder.Build();
  std::string json;
  if (facts.ok() && google::protobuf::util::MessageToJsonString(*facts, &json).ok())
    std::cout << json << "\n";
  std::cerr << facts.status().message();
  return facts.ok() ? 0 : 1;
}
