// The fabric file's keys for sweeps, the watch, draining and retention.

#include "tests/controller/config/fabric_file_fixture.h"

namespace railcheck {

namespace {

TEST_F(FabricFileTest, ReadsTheKeysOfUpkeep) {
  ExpectProto(
      Valid(Minimal(R"yaml(
sweeps:
  - {at: 2:05}
  - {name: weekend, profile: all-pairs, at: "23:59", days: [Sat-sun, wednesday], time_zone: Europe/Berlin, budget: 4h, load_uplinks: yes}
watch: {packets_per_second: 10, loss: 1%, round_trip: 5ms, read_every: 1m}
busy_traffic: 1G
ignore_processes: [weka*]
busy_command: /usr/local/bin/busy-hosts
drain_command: [drain, "{host}", "a b; $(c)"]
resume_command: [resume, "node={host}"]
drain_limit: 0
retention: {age: 90d, size: 2GiB}
)yaml"))
          .upkeep(),
      R"pb(
        sweeps {
          name: "nightly"
          profile: "nightly"
          minute: 125
          days: 127
          time_zone: "UTC"
          budget_seconds: 3600
        }
        sweeps {
          name: "weekend"
          profile: "all-pairs"
          minute: 1439
          days: 100
          time_zone: "Europe/Berlin"
          budget_seconds: 14400
          loads_uplinks: true
        }
        watch { packets_per_second: 10 loss: 0.01 round_trip_ns: 5000000 reading_us: 60000000 }
        busy_bps: 1e9
        ignored_processes: "weka*"
        busy_command: "/usr/local/bin/busy-hosts"
        drain_command: [ "drain", "{host}", "a b; $(c)" ]
        resume_command: [ "resume", "node={host}" ]
        retention { seconds: 7776000 bytes: 2147483648 all_runs: true })pb");
}

TEST_F(FabricFileTest, SaysWhatIsWrongWithAKeyOfUpkeep) {
  for (const auto& [text, start] : std::vector<std::pair<std::string, std::string>>{
           {"sweeps: [{}]", "sweeps"},
           {"sweeps: [{at: '24:00'}]", "'24:00' is not a time of day"},
           {"sweeps: [{at: 2am}]", "'2am' is not a time of day"},
           {"sweeps: [{at: '2:5'}]", "'2:5' is not a time of day"},
           {"sweeps: [{at: 2:30, days: [mo]}]", "'mo' is not a day"},
           {"sweeps: [{at: 2:30, days: []}]", "the list is empty"},
           {"sweeps: [{at: 2:30, time_zone: Berlin}]", "no time zone 'Berlin'"},
           {"sweeps: [{at: 2:30, time_zone: /etc/localtime}]", "no time zone"},
           {"sweeps: [{at: 2:30, profile: nighty}]", "did you mean 'nightly'"},
           {"sweeps: [{at: 2:30, profile: handover}]", "agreed firmware"},
           {"sweeps: [{at: 2:30}, {at: 14:30}]", "two sweeps are called 'nightly'"},
           {"sweeps: [{at: 2:30, budget: 30}]", "not a duration"},
           {"watch: sometimes", "watch"},
           {"busy_command: squeue -h", "no shell splits this"},
           {"busy_command: [squeue, -w, '{host}']", "once for the whole cluster"},
           {"busy_command: []", "the command is empty"},
           {"drain_command: [drain, {host}]", "in quotes"},
           {"drain_command: [drain]", "which host"},
           {"resume_command: [resume, '{host}']", "without a `drain_command`"},
           {"retention: {age: 30}", "not a duration"}}) {
    EXPECT_THAT(Errors(Minimal(text)),
                testing::ElementsAre(
                    testing::AllOf(testing::StartsWith("f.yaml:4: "), testing::HasSubstr(start))))
        << text;
  }
}

}  // namespace

}  // namespace railcheck
