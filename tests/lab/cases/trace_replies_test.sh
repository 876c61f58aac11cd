# shellcheck shell=bash
# Switches that answer few traces, or none.
# lab: HOSTS=6 SPINES=3 MBIT=12 LAB_SECONDS=600
# full-only
# packages: nftables
source "$LAB/assert.sh"
source "$LAB/railcheck.sh"
source "$LAB/switch_kinds.sh"

stock() {
  use_stock_icmp
  set_loss leaf1 up2 2%
  run_profile quick stock
  heal
  expect_failing stock packet_loss:uplink:leaf1/up2
}

silent() {
  silence_switches
  run_profile quick silent
  expect_exit silent 3
  expect_json silent '.coverage.uplinks | .measured == 0 and .group_only == 12'
}

start_railcheck
scenario "with Linux's ICMP defaults, a lossy uplink is named" stock
scenario "without answers, uplinks are tested as groups and do not pass" silent
