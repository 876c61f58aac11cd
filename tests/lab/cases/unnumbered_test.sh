# shellcheck shell=bash
# BGP unnumbered, and a cabling sheet without addresses.
# lab: HOSTS=6 SPINES=3 MBIT=12 LAB_SECONDS=600
# full-only
source "$LAB/assert.sh"
source "$LAB/railcheck.sh"
source "$LAB/switch_kinds.sh"

slow_uplink() {
  set_rate leaf1 up2 7
  run_profile quick slow
  set_rate leaf1 up2 "$UPLINK_MBIT"
  expect_failing slow low_bandwidth:uplink:leaf1/at-198.19.100.2
  expect_json slow '.coverage.uplinks.measured == 12'
}

lossy_uplink() {
  set_loss leaf2 up0 2%
  run_profile quick lossy
  expect_failing lossy packet_loss:uplink:leaf2/at-198.19.100.0
}

expect unnumber_uplinks
expect drop_addresses_from_cabling
start_railcheck
scenario "an uplink at 7 of 12 Mb/s is named" slow_uplink
scenario "an uplink that loses 2% is named" lossy_uplink
