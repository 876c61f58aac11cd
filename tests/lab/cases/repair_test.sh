# shellcheck shell=bash
# The repair loop, on real packets.
# lab: LAB_SECONDS=600
# full-only
source "$LAB/assert.sh"
source "$LAB/railcheck.sh"

fails() {
  set_rate leaf0 swp1 10
  run_profile acceptance first
  expect_failing first low_bandwidth:port:gpu1/0
  run_command unrepaired retest latest --duration 10s
  expect_exit unrepaired 1
  expect_failing unrepaired low_bandwidth:port:gpu1/0
}

repaired() {
  local first
  first=$(jq -r .run "$OUT/first/report.json")
  heal
  run_command repaired retest latest --duration 10s
  expect_exit repaired 0
  expect_json repaired '.rounds * 2 < .earlier_runs[0].rounds and .coverage.uplinks == {planned: 8, measured: 8, group_only: 0}'
  expect_json repaired '.workloads[-1] | .pattern == "soak" and .status == "pass"'
  # shellcheck disable=SC2016  # The variable is jq's.
  expect_json repaired '.run as $run | [.ports[] | select(.run == $run) | [.host, .rail]] == [["gpu1", 0]]'
  railcheck diff "$first" latest --insecure | tee "$OUT/diff"
  expect grep -qzP 'Fixed \(\d\)\n  FAIL  port:gpu1/0' "$OUT/diff"
}

start_railcheck
scenario "a slow cable fails acceptance, and the retest without a repair" fails
scenario "after the repair the retest passes in far fewer rounds, and diff shows it" repaired
