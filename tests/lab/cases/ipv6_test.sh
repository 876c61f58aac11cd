# shellcheck shell=bash
# A fabric with unique-local IPv6 addresses only, whose GID tables have a hole where IPv4 was.
# lab: HOSTS=6 RAILS=1 LEAVES_PER_RAIL=3 LAB_SECONDS=400
# full-only
source "$LAB/assert.sh"
source "$LAB/railcheck.sh"

# Each IPv4 address A becomes fd00::A. The switches do not hash the flow label, since Soft-RoCE
# leaves it out of the IPv6 header.
move_to_ipv6() {
  local node h
  for node in host leaf0 leaf1 leaf2 spine0 spine1; do
    sed -nE '/^(addr|route) replace/ {
      s|([0-9]+\.[0-9.]+)/31 (.*)|\1/127 \2 nodad|; s|/24|/120|; s|198\.|fd00::198.|g; p }' \
      "$TMPDIR/fabric/$node.ip" | on "$node" ip -6 -batch - || return
    [[ $node == host ]] || on "$node" sh -ec 'cd /proc/sys/net/ipv6
      echo 1 >conf/all/forwarding; echo 0 >icmp/ratelimit
      echo 3 >fib_multipath_hash_policy; echo 55 >fib_multipath_hash_fields' || return
  done
  ip -6 rule add pref 1000 lookup local && ip -6 rule del pref 0 || return
  for ((h = 0; h < HOSTS; h++)); do
    ip -6 rule add pref 10 oif "gpu${h}r0" lookup $((1000 + h)) && ip -4 address flush dev "gpu${h}r0" || return
  done
  sed -i 's/,198\./,fd00::198./g' "$OUT/cabling.csv"
}

healthy() {
  run_profile quick healthy
  expect_exit healthy 0
  expect_json healthy '.ports[].gid_index == 2'
  expect_json healthy '.coverage.uplinks.measured == 6 and .grouped_uplinks == []'
  # 85% of the IPv6 ceiling; on IPv4 it is 0.016650.
  expect grep -qE '^line_rate,write_bw,.*,0\.01657[0-9]*,' "$OUT/healthy/measurements.csv"
}

slow_uplink() {
  set_rate leaf1 up0 10
  run_profile quick slow
  set_rate leaf1 up0 "$UPLINK_MBIT"
  expect_failing slow low_bandwidth:uplink:leaf1/up0
}

link_local_only() {
  ip -6 address flush dev gpu1r0 scope global
  run_profile quick link-local
  expect_failing link-local no_gid:host:gpu1
  expect grep -q 'no routable GID' "$OUT/link-local/output"
}

move_to_ipv6 || exit 1
start_railcheck
scenario "it passes against the IPv6 ceiling, with every uplink traced" healthy
scenario "a slow uplink is named" slow_uplink
scenario "a link-local address alone is no routable GID" link_local_only
