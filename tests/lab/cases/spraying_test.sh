# shellcheck shell=bash
# Switches that spray packets, although the fabric file does not say so.
# lab: HOSTS=6 SPINES=3 MBIT=12 UPLINK_MBIT=1000 LAB_SECONDS=600
# full-only
# packages: nftables
source "$LAB/assert.sh"
source "$LAB/railcheck.sh"
source "$LAB/switch_kinds.sh"

lossy_uplink() {
  set_loss leaf1 up2 2%
  run_profile quick lossy
  expect_json lossy '.verdict != "pass" and .load_balancing == "adaptive"'
  expect_json lossy '[.findings[] | select(.severity == "fail").suspects | index("switch:leaf1")] | all'
}

expect spray_packets
start_railcheck
scenario "a lossy uplink neither passes nor is charged to a good part" lossy_uplink
