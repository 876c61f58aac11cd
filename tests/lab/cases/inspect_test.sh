# shellcheck shell=bash
# `railcheck-agent inspect` and the LLDP listener, on a real kernel.
# lab: HOSTS=2 RAILS=2 LEAVES_PER_RAIL=1 SPINES=1 LAB_SECONDS=300
# full-only
source "$LAB/assert.sh"
source "$LAB/railcheck.sh"

# A copy, since the build folder may be closed to other users.
install -m 755 "$(command -v railcheck-agent)" /run/railcheck-agent || exit 1
nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups)
wrapper=()

inspect() {  # NAME [FLAG...]
  "${wrapper[@]}" /run/railcheck-agent inspect --json "${@:2}" >"$OUT/$1.json" ||
    fail "inspect ended with status $?"
}

expect_facts() {  # NAME JQ_EXPRESSION
  jq -en "def gaps: [.unknowns[]? | .fact + \":\" + (.privilege // \"\")];
      def far_ends: [.ports[].wires[] | [.netdev, .neighbour.system_name, .neighbour.port_id]];
      [input | ($2)] | length > 0 and all" "$OUT/$1.json" >/dev/null ||
    fail "not true of $1.json: $2"
}

listens_on() { grep -q " $1 .* 0180c200000e" /proc/net/dev_mcast; }  # NETDEV

as_root() {
  inspect root
  expect_facts root ".host | .kernel == \"$(uname -r)\" and .memlock_unlimited and gaps == []
    and .sysctls[\"net.core.rmem_max\"] == $(</proc/sys/net/core/rmem_max)
    and (.rdma_core | test(\"^[0-9]+[.][0-9]+$\")) and (.model | startswith(\"QEMU\"))"
  expect_facts root '.ports | length == 4'
  expect_facts root '.ports[] | .state == "active" and .link_layer == "Ethernet" and gaps == []
    and .speed_gbps == 10 and .active_mtu == 4096 and .pcie == null
    and any(.counters[]; .name == "sequence_naks" and .value == 0 and .bits == 64)'
  expect_facts root '.ports[0] | .gids[0].address == "198.18.0.1" and .ip == {netdev: "gpu0r0",
    mtu: 9000, addresses: ["198.18.0.1/31"], arp_ignore: 1, arp_announce: 0, arp_filter: 0,
    source_routed: true}'
  expect_facts root '.ports[].wires[] | gaps == [] and .neighbour == null and .qos == null
    and .module == null and .lldp_listened_seconds != null'
}

sysfs_alone() {
  inspect sysfs --sysfs-root /sys
  expect_facts sysfs "[.ports[] | [.device, .state, .speed_gbps, .gid_index, .gids]]
    == $(jq -c '[.ports[] | [.device, .state, .speed_gbps, .gid_index, .gids]]' "$OUT/root.json")"
  expect_facts sysfs '.host.kernel == null and .ports[0].ip.addresses == null'
}

bundle() {
  local file=$OUT/host.txtpb netdev mac address octets secret
  local facts='[(.host | .kernel, .model, .rdma_core, .sysctls),
    (.ports[] | .device, .netdev, .state, .speed_gbps, .active_mtu, .gid_index, .ip.mtu)]'
  inspect recorded --bundle "$file" && inspect replayed --from-bundle "$file" || return
  expect cmp "$OUT/recorded.json" "$OUT/replayed.json"
  expect_facts replayed "$facts == $(jq -c "$facts" "$OUT/root.json")"
  expect_facts replayed '(.host, .ports[], .ports[].wires[]) | gaps == []'
  expect_facts replayed '.ports[].ip | .source_routed and (.addresses[0] | endswith("/31"))'

  # What came by netlink or verbs is stored as bytes, in octal escapes.
  perl -0777 -ne 's/\\([0-7]{3})/chr oct $1/ge; print unpack "H*", $_' "$file" >"$OUT/host.hex"
  expect test -s "$OUT/host.hex"
  for netdev in gpu{0,1}r{0,1}; do
    mac=$(<"/sys/class/net/$netdev/address")
    address=$(ip -j -4 address show "$netdev" | jq -r '.[0].addr_info[0].local')
    IFS=. read -r -a octets <<<"$address"
    # A link-local address ends as the MAC address does, and a GID as the IPv4 address.
    for secret in "$mac" "${mac//:/}" "fffe${mac:9:2}${mac:12:2}${mac:15:2}" \
      "fe${mac:9:2}:${mac:12:2}${mac:15:2}" "$address" "$(printf '%02x' "${octets[@]}")" \
      "$(printf '%02x%02x:%02x%02x' "${octets[@]}")"; do
      expect_not grep -qF "$secret" "$file" "$OUT/host.hex" "$OUT/replayed.json"
    done
  done
}

unprivileged() {
  local wrapper=(prlimit --memlock=65536 "${nobody[@]}")
  inspect nobody
  expect_facts nobody '.host.memlock_bytes == 65536 and (.ports | length) == 4'
  expect_facts nobody '.ports[] | .state == "active" and .gid_index != null and .ip.source_routed'
  expect_facts nobody '.ports[].wires[] | gaps == ["neighbour:CAP_NET_RAW"]'
}

neighbours() {
  local wrapper=("${nobody[@]}" --inh-caps +net_raw --ambient-caps +net_raw)
  inspect lldp --lldp-wait 60s
  expect_facts lldp 'far_ends == [["gpu0r0", "leaf0", "swp0"], ["gpu0r1", "leaf1", "swp0"],
    ["gpu1r0", "leaf0", "swp1"], ["gpu1r1", "leaf1", "swp1"]]'
  railcheck-agent inspect --lldp-wait 60s >"$OUT/tables"
  expect grep -Eq '^rxe_gpu1r0 +gpu1r0 +[0-9]+ +leaf0 swp1 ' "$OUT/tables"
}

# The agent takes a netdev for hardware if it is not under /sys/devices/virtual.
inspect_as_hardware() {  # COMMAND...
  # shellcheck disable=SC2016  # The inner shell expands these.
  unshare -m sh -ec 'mount -t tmpfs net /sys/class/net; mkdir /sys/class/net/gpu0r0
    mount --bind /sys/devices/virtual/net/gpu0r0 /sys/class/net/gpu0r0; exec "$@"' - "$@"
}

# A malformed request would get "Invalid argument".
hardware_requests() {
  local wrapper=(inspect_as_hardware)
  inspect hardware --devices rxe_gpu0r0
  expect_facts hardware '[.ports[0].wires[0].unknowns[] | select(.reason | endswith("not supported"))
    | .fact] == ["pfc_priorities", "trusts_dscp", "priority_of_dscp"]'
  expect_facts hardware '[.ports[0].wires[0].unknowns[] | select(.by_design) | .fact] == ["module"]'
  wrapper+=("${nobody[@]}")
  inspect hardware_nobody --devices rxe_gpu0r0
  expect_facts hardware_nobody '.ports[0].wires[0] | gaps | index("module:CAP_NET_ADMIN")'
}

later_bond() {
  local member
  DEVICES='rxe_late' start_agent 0
  eventually grep -q 'no RDMA device matches' "$OUT/gpu0.log"
  ip link add late type bond mode active-backup miimon 100 || return
  for member in 0 1; do
    ip link add "late$member" type veth peer name swp9 netns "leaf$member" &&
      ip link set "late$member" master late && on "leaf$member" ip link set swp9 up || return
  done
  ip link set late up && ip address add 198.18.9.1/24 dev late &&
    rdma link add rxe_late type rxe netdev late || return
  eventually listens_on late0
  eventually listens_on late1
  expect_not listens_on gpu0r0
  kill "${agent_pid[0]}" && expect wait "${agent_pid[0]}"
  expect_not listens_on late0

  inspect bond --devices rxe_late --lldp-wait 60s
  expect_facts bond 'far_ends == [["late0", "leaf0", "swp9"], ["late1", "leaf1", "swp9"]]'
}

routing() {
  ip rule add from 198.18.9.1 lookup main
  inspect plain --devices rxe_late
  expect_facts plain '.ports[0].ip.source_routed == false'
  ip rule add from 198.18.9.1 lookup 900
  inspect rule --devices rxe_late
  expect_facts rule '.ports[0].ip.source_routed'
  ip rule del from 198.18.9.1 lookup 900
  ip link add red type vrf table 901 && ip link set late master red || return
  inspect vrf --devices rxe_late
  expect_facts vrf '.ports[0].ip.source_routed'
}

# gpu0r1 is heard at once, and then loses its carrier while inspect waits for the silent port.
lost_carrier() {
  local pid
  ip link add silent type veth peer name silent_end && ip link set silent up &&
    ip link set silent_end up && rdma link add rxe_gpu9r1 type rxe netdev silent || return
  inspect cut --devices 'rxe_gpu?r1' --lldp-wait 100s &
  pid=$!
  eventually listens_on silent
  sleep 5
  cut_link leaf1 swp0
  ip link set silent_end down
  wait "$pid"
  expect_facts cut 'far_ends == [["gpu0r1", null, null], ["gpu1r1", "leaf1", "swp1"],
    ["silent", null, null]]'
  expect_facts cut '[.ports[].wires[].up] == [false, true, false]'
  expect_facts cut ".ports[0].wires[0].link_downs
    == $(jq '.ports[1].wires[0].link_downs + 1' "$OUT/root.json")"
}

scenario "root reads everything" as_root
scenario "sysfs alone agrees with verbs" sysfs_alone
scenario "a bundle gives the host's facts, and none of its addresses" bundle
scenario "a user is told which privilege is lacking" unprivileged
scenario "the kernel understands the requests for DCB and modules" hardware_requests
start_lldp
scenario "every port hears its leaf" neighbours
scenario "a bond that appears later is heard on each member" later_bond
scenario "a rule or a VRF makes a port source-routed" routing
scenario "a neighbour is forgotten with the carrier" lost_carrier
