# shellcheck shell=bash
# Three hosts on one leaf, each with a bond of two cables.
# lab: HOSTS=3 RAILS=1 LEAVES_PER_RAIL=1 SPINES=1 LAB_SECONDS=400
# full-only
source "$LAB/assert.sh"
source "$LAB/railcheck.sh"

enslave() {  # NODE BOND ADDRESS MEMBER...
  local member
  on "$1" ip link add "$2" mtu 9000 type bond mode balance-xor xmit_hash_policy layer3+4 miimon 100 ||
    return
  for member in "${@:4}"; do
    on "$1" ip -batch - <<<"address flush dev $member
      link set $member down
      link set $member master $2" && set_rate "$1" "$member" "$MBIT" || return
  done
  on "$1" ip address add "$3/31" dev "$2" && on "$1" ip link set "$2" up
}

make_bond() {  # HOST_NUMBER
  local leaf_ip=198.18.0.$((2 * $1)) table=$((1000 + $1))
  rdma link delete "rxe_gpu$1r0" &&
    ip link add "gpu$1r0b" type veth peer name "swp$1b" netns leaf0 &&
    enslave host "bond$1" "198.18.0.$((2 * $1 + 1))" "gpu$1r0" "gpu$1r0b" &&
    enslave leaf0 "lag$1" "$leaf_ip" "swp$1" "swp$1b" &&
    ip rule add pref 10 oif "bond$1" lookup "$table" &&
    ip route replace default via "$leaf_ip" dev "bond$1" table "$table" &&
    rdma link add "rxe_gpu$1r0" type rxe netdev "bond$1" &&
    printf '%s\n' "gpu$1,rail0.0,leaf0,swp$1" "gpu$1,rail0.1,leaf0,swp$1b" >>"$OUT/cabling.csv"
}

healthy() {
  run_profile quick healthy
  expect_exit healthy 0
  expect_json healthy '.ports[].write_send_gbps > 0.036'
}

slow_member() {
  set_rate host gpu1r0b 10
  run_profile quick slow
  set_rate host gpu1r0b "$MBIT"
  expect_failing slow low_bandwidth:port:gpu1/0.1
  expect_json slow '.findings[0].evidence | index("cable: gpu1 rail0.1 <-> leaf0 swp1b")'
}

dead_member() {
  cut_link leaf0 swp2
  run_profile quick dead
  expect_failing dead link_down:port:gpu2/0.0
}

echo a_node,a_port,z_node,z_port >"$OUT/cabling.csv"
for host in 0 1 2; do make_bond $host || exit 1; done
keep_packets_in_order || exit 1
MBIT=$((2 * MBIT)) write_fabric_file
sed -i 's/^link_speed: .*/link_speed: 20G/; s/duration: 1s/duration: 2s/' "$OUT/fabric.yaml"
start_railcheck
scenario "both members are loaded" healthy
scenario "a slow member is named" slow_member
scenario "a member that is down is named" dead_member
