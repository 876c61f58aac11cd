# shellcheck shell=bash
# Makes the lab's switches route and answer as production ones do. Needs nftables.

each_leaf() { local l; for ((l = 0; l < RAILS * LEAVES_PER_RAIL; l++)); do "$@" "$l" || return; done; }
each_switch() {  # COMMAND...
  local switch
  # shellcheck disable=SC2154  # fabric.sh sets it.
  for switch in "${fabric_switches[@]}"; do "$@" "$switch" || return; done
}

# Lets an nftables statement choose the uplink: mark S+1 leaves by upS.
choose_uplinks() {  # STATEMENT LEAF_NUMBER
  local s
  {
    echo "rule add pref 10 lookup main suppress_prefixlength 0"
    for ((s = 0; s < SPINES; s++)); do
      echo "route add default via 198.19.$s.$((2 * $2)) table $((100 + s))"
      echo "rule add pref 20 fwmark $((s + 1)) lookup $((100 + s))"
    done
  } | on "leaf$2" ip -batch - &&
    on "leaf$2" nft "add table ip uplinks
      add chain ip uplinks in { type filter hook prerouting priority mangle; }
      add rule ip uplinks in iifname swp* udp dport 4791 $1"
}

# The destination queue pair's number joins the hash.
hash_on_queue_pair() {
  each_leaf choose_uplinks "meta mark set @th,96,32 \
    meta mark set jhash meta mark . ip saddr . ip daddr . udp sport mod $SPINES seed 7 offset 1"
}

# Each packet takes the next uplink. Soft-RoCE counts reordering as loss, so give the uplinks
# enough rate never to queue (UPLINK_MBIT=1000).
spray_packets() { each_leaf choose_uplinks "meta mark set numgen inc mod $SPINES offset 1"; }

# No switch sends ICMP time-exceeded.
silence() {  # SWITCH
  on "$1" nft "add table ip silence
    add chain ip silence out { type filter hook output priority 0; }
    add rule ip silence out icmp type time-exceeded drop"
}
silence_switches() { each_switch silence; }

# As with BGP unnumbered: uplinks have only IPv6 link-local addresses, and a switch answers traces
# from its loopback, 198.19.100.S for a spine and 198.19.101.L for a leaf.
unnumber_spine() {  # SPINE_NUMBER
  local l
  {
    echo "link set lo up"
    echo "addr add 198.19.100.$1/32 dev lo"
    for ((l = 0; l < RAILS * LEAVES_PER_RAIL; l++)); do
      echo "addr del 198.19.$1.$((2 * l))/31 dev down$l"
      echo "addr add fe80::1/64 dev down$l nodad"
      echo "route replace 198.18.$l.0/24 via inet6 fe80::2 dev down$l"
    done
  } | on "spine$1" ip -batch -
}
unnumber_leaf() {  # LEAF_NUMBER
  local s hops=
  {
    echo "link set lo up"
    echo "addr add 198.19.101.$1/32 dev lo"
    for ((s = 0; s < SPINES; s++)); do
      echo "addr del 198.19.$s.$((2 * $1 + 1))/31 dev up$s"
      echo "addr add fe80::2/64 dev up$s nodad"
      hops+=" nexthop via inet6 fe80::1 dev up$s"
    done
    echo "route replace 0.0.0.0/0$hops"
  } | on "leaf$1" ip -batch -
}
unnumber_uplinks() {
  local s
  for ((s = 0; s < SPINES; s++)); do unnumber_spine "$s" || return; done
  each_leaf unnumber_leaf
}

# The sheet as installers keep it: ends of cables, and no addresses.
drop_addresses_from_cabling() {
  cut -d, -f1,2,4,5 "$OUT/cabling.csv" >"$TMPDIR/cabling.csv" && cp "$TMPDIR/cabling.csv" "$OUT/cabling.csv"
}

# Linux's own ICMP defaults, which SONiC keeps: one answer a second to each asker, with a burst of
# six, from the address of the route back.
stock_icmp() {  # SWITCH
  on "$1" sh -c 'cd /proc/sys/net/ipv4; echo 1000 >icmp_ratelimit; echo 0 >icmp_errors_use_inbound_ifaddr'
}
use_stock_icmp() { each_switch stock_icmp; }

# Gives each switch a management link and Debian's snmpd, with lldpd behind it, and adds them to the
# fabric file. Needs snmpd.
start_snmp() {
  local name address n=0
  echo "community: lab" >"$OUT/login.yaml"
  echo "switch_access:" >>"$OUT/fabric.yaml"
  for name in "${fabric_switches[@]}"; do
    address=198.19.200.$((2 * n + 1))
    printf '%s\n' "link add m$name type veth peer name eth0 netns $name" \
      "addr add 198.19.200.$((2 * n))/31 dev m$name" "link set m$name up" | ip -batch - || return
    printf '%s\n' "addr add $address/31 dev eth0" "link set eth0 up" | on "$name" ip -batch - || return
    printf '%s\n' "rocommunity lab" "sysname $name" "master agentx" "agentXSocket /run/$name.agentx" \
      "agentaddress udp:$address:161" >"$TMPDIR/$name.snmpd"
    printf 'configure %s\n' "system hostname $name" "lldp portidsubtype ifname" \
      "lldp tx-interval 5" "lldp tx-hold 30" >"$TMPDIR/$name.conf"
    on "$name" env MIBS= SNMP_PERSISTENT_DIR="$TMPDIR/$name.snmp" \
      snmpd -C -c "$TMPDIR/$name.snmpd" -Lf "$TMPDIR/$name.log" -p "/run/$name.snmpd.pid" &&
      on "$name" env MIBS= lldpd -X "/run/$name.agentx" -u "/run/$name.sock" -p "/run/$name.pid" \
        -O "$TMPDIR/$name.conf" || return
    echo "  - {switches: $name, protocol: snmp, address: $address, credentials: login.yaml}" >>"$OUT/fabric.yaml"
    n=$((n + 1))
  done
}

# Puts a bridge into one uplink, to stand for its fibre. What that drops has been counted as sent
# and never as received, which a veth's own queue cannot show. Call it before the others.
splice_uplink() {  # LEAF_NUMBER SPINE_NUMBER
  local l=$1 s=$2 fibre=fibre$1-$2
  ip netns add "$fibre" &&
    on "$fibre" sh -c 'echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6' &&
    printf '%s\n' "link set down$l netns $fibre name to-leaf" \
      "link add down$l mtu 9000 type veth peer name to-spine mtu 9000 netns $fibre" \
      "addr add 198.19.$s.$((2 * l))/31 dev down$l" "link set down$l up" \
      "route replace 198.18.$l.0/24 via 198.19.$s.$((2 * l + 1))" | on "spine$s" ip -batch - &&
    printf '%s\n' "link add glass type bridge group_fwd_mask 0x4000 mcast_snooping 0" \
      "link set to-leaf master glass up" "link set to-spine master glass up" "link set glass up" |
    on "$fibre" ip -batch - &&
    on "$fibre" sh -c 'echo 1 | tee /sys/class/net/to-*/queues/rx-*/rps_cpus' >/dev/null &&
    on "spine$s" sh -c "echo 1 >/sys/class/net/down$l/queues/rx-0/rps_cpus" &&
    set_rate "spine$s" "down$l" "$UPLINK_MBIT"
}

set_fibre_loss() {  # LEAF_NUMBER SPINE_NUMBER to-leaf|to-spine 2%
  on "fibre$1-$2" tc qdisc replace dev "$3" root netem limit 9999 loss "$4"
}
