# shellcheck shell=bash
# Leaves with an odd number of hosts, and three spines.
# lab: HOSTS=6 SPINES=3 MBIT=12 LAB_SECONDS=500
# full-only
source "$LAB/assert.sh"
source "$LAB/railcheck.sh"

healthy() {
  run_profile rails healthy
  expect_exit healthy 0
  expect_json healthy '.coverage.pairs | .planned == 60 and .measured == 60'
}

slow_cable() {
  set_rate leaf0 swp1 10
  run_profile quick slow
  expect_exit slow 1
  expect_failing slow low_bandwidth:port:gpu1/0
}

start_railcheck
scenario "per_rail passes" healthy
scenario "a cable at 10 of 12 Mb/s is named" slow_cable
