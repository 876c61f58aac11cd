# shellcheck shell=bash
# A matrix on real verbs: agents that follow a timetable, and a pair that is slow by itself.
# lab: LAB_SECONDS=900 RAILS=1
# full-only
source "$LAB/assert.sh"
source "$LAB/railcheck.sh"

timetabled() {
  run_profile timed timed
  expect_exit timed 0
  expect_json timed '.coverage.pairs == {planned: 12, measured: 12, rate_not_judged: 0}'
  expect_between "rounds with a timetable" "$(grep -c 'begins in' "$OUT/controller.log")" 3 20
}

slow_pair() {
  set_rate_from leaf1 swp2 0 0 10
  run_profile whole pair
  heal
  expect_exit pair 1
  expect_json pair '[.findings[] | select(.severity == "fail") | [.kind, .suspects]] ==
    [["low_bandwidth", ["port:gpu0/0", "port:gpu2/0"]]]'
  run_command repaired retest latest --duration 2s
  expect_exit repaired 0
}

write_fabric_file
cat >>"$OUT/fabric.yaml" <<YAML
  timed: [{pattern: per_rail, probe: {max_parallel_latency: 0}}]
  whole: [{pattern: line_rate}, {pattern: uplinks}, {pattern: per_rail}]
YAML
SPDLOG_LEVEL=debug start_railcheck
scenario "agents keep a timetable" timetabled
scenario "a pair that is slow only together" slow_pair
