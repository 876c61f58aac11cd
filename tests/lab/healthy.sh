# shellcheck shell=bash
# Shared by the cases that run a healthy lab ten times.
source "$LAB/assert.sh"
source "$LAB/railcheck.sh"

passes() {  # FOLDER
  run_profile quick "$1"
  expect_exit "$1" 0
  expect_json "$1" '.coverage.uplinks == {planned: 8, measured: 8, group_only: 0} and .grouped_uplinks == []'
}

start_railcheck
for run in {1..10}; do scenario "run $run passes with every uplink covered" passes "run$run"; done
