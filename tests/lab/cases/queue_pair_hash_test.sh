# shellcheck shell=bash
# Switches that hash on the queue pair, so that a label alone does not fix a path.
# lab: HOSTS=6 SPINES=3 MBIT=12 LAB_SECONDS=600
# full-only
# packages: nftables
source "$LAB/assert.sh"
source "$LAB/railcheck.sh"
source "$LAB/switch_kinds.sh"

healthy() {
  run_profile quick healthy
  expect_exit healthy 0
  expect_json healthy '.load_balancing == "queue_pair" and .coverage.uplinks.measured == 12'
}

lossy_uplink() {
  set_loss leaf1 up2 2%
  run_profile quick lossy
  expect_failing lossy packet_loss:uplink:leaf1/up2
}

expect hash_on_queue_pair
start_railcheck
scenario "every uplink is proved" healthy
scenario "an uplink that loses 2% is named" lossy_uplink
