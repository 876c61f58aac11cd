# shellcheck shell=bash
# Switches that spray packets, read through Debian's snmpd and lldpd.
# lab: HOSTS=6 RAILS=1 SPINES=3 MBIT=12 UPLINK_MBIT=1000 LAB_SECONDS=900
# full-only
# packages: nftables snmpd
source "$LAB/assert.sh"
source "$LAB/railcheck.sh"
source "$LAB/switch_kinds.sh"

all_hear_lldp() {
  railcheck check "$OUT/fabric.yaml" --switches >"$OUT/check.txt" &&
    (($(grep -c 'state speed MTU packets octets.* LLDP' "$OUT/check.txt") == 5))
}

healthy() {
  run_profile quick healthy
  expect_exit healthy 0
  expect_json healthy '.coverage.uplinks.measured == 6 and .uplinks[].proved_by == ["switch_counters"]'
  expect_json healthy '.checks[] | select(.check == "switch.neighbour").passed == 6'
}

lossy_fibre() {
  set_fibre_loss 1 2 to-spine 1%
  run_profile quick lossy
  expect_failing lossy packet_loss:uplink:leaf1/up2
}

expect splice_uplink 1 2
expect spray_packets
drop_addresses_from_cabling
# The links are faster only so that they never queue, and so never reorder.
UPLINK_MBIT=$MBIT write_fabric_file
expect start_snmp
scenario "each switch tells its counters and its neighbours" eventually all_hear_lldp
start_railcheck
scenario "the counters prove each uplink" healthy
scenario "the counters name a lossy fibre" lossy_fibre
