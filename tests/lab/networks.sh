# shellcheck shell=bash disable=SC2153,SC2154  # fabric.sh sets the fabric's shape and plan.
# What the workloads need beyond the fabric of fabric.sh: a frontend, tenants and shallow queues.
# Source it from a job. Call each build_ function at most once, and before any fault.
# `heal` keeps what they built, and undoes the others.
#
#   host gpuH   netdev gpuHfe, 198.19.250.(2H+1)/31
#   front       a network namespace; port feH faces gpuH
#   leafL       for each tenant, a VRF of its name and a tunnel vxNAME, which ends at 198.18.L.254

build_frontend() {  # MBIT
  local h nic nic_ip switch_ip table
  : >"$fabric_plan/create"
  plan_node front
  for ((h = 0; h < HOSTS; h++)); do
    nic=gpu${h}fe nic_ip=198.19.250.$((2 * h + 1)) switch_ip=198.19.250.$((2 * h))
    table=$((5000 + h))
    plan create link add "$nic" type veth peer name "fe$h" netns front
    plan create rule add pref 10 oif "$nic" lookup "$table"
    # A reset from a closed port has no socket to name its netdev.
    plan create rule add pref 10 from "$nic_ip" iif lo lookup "$table"
    plan_port host "$nic" "$nic_ip" "$1"
    plan_port front "fe$h" "$switch_ip" "$1"
    plan host.ip route replace default via "$switch_ip" dev "$nic" table "$table"
  done
  # shellcheck disable=SC2034  # For configure_nodes.
  local fabric_switches=(front)  # The others are set up already, and each takes its time.
  ip -batch "$fabric_plan/create" && keep_packets_in_order && configure_nodes
}

declare -gA tenant_hosts=() tenant_number=()  # The number is that of the VNI and of the VRF's table.

tunnel_end() { printf -v "$1" 198.18.%d.254 "$2"; }       # VARIABLE LEAF_NUMBER
tunnel_mac() { printf -v "$1" 02:00:00:00:00:%02x "$2"; }  # VARIABLE LEAF_NUMBER

# Prints a leaf's routes to a tenant's ports, for some tenant's table.
routes_to_tenant() {  # LEAF_NUMBER TENANT TABLE [ROUTE_OPTION...]
  local h r l end way
  for h in ${tenant_hosts[$2]}; do
    for ((r = 0; r < RAILS; r++)); do
      l=$((r * LEAVES_PER_RAIL + h * LEAVES_PER_RAIL / HOSTS))  # leaf_of, without its subshell.
      tunnel_end end "$l"
      way="via $end dev vx$2 onlink"
      ((l != $1)) || way="dev swp$h"
      echo "route replace 198.18.$l.$((2 * h + 1)) $way table $3 ${*:4}"
    done
  done
}

# Symmetric routing, as EVPN sets it up, with the neighbours and routes that BGP would bring.
plan_tenant() {  # LEAF_NUMBER TENANT
  local node=leaf$1 number=${tenant_number[$2]} h r l end mac
  tunnel_end end "$1"
  tunnel_mac mac "$1"
  plan "$node.tenants" link add "$2" up type vrf table "$number"
  # Without a ToS, the kernel caches one route for the tunnel, and all flows take one spine.
  plan "$node.tenants" link add "vx$2" address "$mac" mtu 9000 master "$2" up \
    type vxlan id "$number" local "$end" dstport 4789 nolearning df set tos 68
  for h in ${tenant_hosts[$2]}; do
    for ((r = 0; r < RAILS; r++)); do
      l=$((r * LEAVES_PER_RAIL + h * LEAVES_PER_RAIL / HOSTS))
      ((l != $1)) || plan "$node.tenants" link set "swp$h" master "$2"
    done
  done
  for ((l = 0; l < RAILS * LEAVES_PER_RAIL; l++)); do
    tunnel_end end "$l"
    tunnel_mac mac "$l"
    plan "$node.tenants" neigh replace "$end" lladdr "$mac" dev "vx$2"
    plan "$node.fdb" fdb replace "$mac" dev "vx$2" dst "$end"
  done
  plan "$node.ip" route replace unreachable default table "$number"
  routes_to_tenant "$1" "$2" "$number" >>"$fabric_plan/$node.ip"
}

# Hosts that are in no tenant stay in the underlay, and reach only each other.
build_tenants() {  # NAME:HOST_NUMBER,HOST_NUMBER...
  local tenant name hosts l end
  for tenant; do
    [[ $tenant =~ ^[a-z][a-z0-9]{0,12}:[0-9]+(,[0-9]+)*$ ]] ||
      { echo "build_tenants: write '$tenant' as red:0,2" >&2; return 2; }
    name=${tenant%:*} hosts=${tenant#*:}
    tenant_number[$name]=$((100 + ${#tenant_hosts[@]}))
    tenant_hosts[$name]=${hosts//,/ }
  done
  for ((l = 0; l < RAILS * LEAVES_PER_RAIL; l++)); do
    tunnel_end end "$l"
    plan "leaf$l.tenants" link set lo up
    plan "leaf$l.tenants" addr add "$end/32" dev lo
    # The underlay's packets for a tenant's port would otherwise go back to the spines.
    plan "leaf$l.ip" route replace unreachable "198.18.$l.0/24"
    for name in "${!tenant_hosts[@]}"; do plan_tenant "$l" "$name"; done
    cat "$fabric_plan/leaf$l".{tenants,ip} | ip -n "leaf$l" -batch - &&
      bridge -n "leaf$l" -batch "$fabric_plan/leaf$l.fdb" || return
  done
}

# As a wrong route target does: the first tenant's packets reach the second's hosts, and no answer
# finds its way back.
leak_tenants() {  # FROM TO
  local l
  [[ -v tenant_hosts[$1] && -v tenant_hosts[$2] ]] ||
    { echo "leak_tenants: the tenants are: ${!tenant_hosts[*]}" >&2; return 2; }
  for ((l = 0; l < RAILS * LEAVES_PER_RAIL; l++)); do
    routes_to_tenant "$l" "$2" "${tenant_number[$1]}" metric 99 | ip -n "leaf$l" -batch - || return
  done
}

unleak_tenants() {
  local l
  for ((l = 0; l < RAILS * LEAVES_PER_RAIL; l++)); do
    ip -n "leaf$l" route flush table all proto boot metric 99 || return
  done
}

# Of every link between a leaf and a spine. A RoCE packet with 4096 bytes of payload takes 4140 to
# 4160, so at 4180 it passes bare, and is dropped inside VXLAN.
set_underlay_mtu() {  # BYTES
  local leaves=$((RAILS * LEAVES_PER_RAIL)) l s
  for ((l = 0; l < leaves; l++)); do
    for ((s = 0; s < SPINES; s++)); do echo "link set up$s mtu $1"; done |
      ip -n "leaf$l" -batch - || return
  done
  for ((s = 0; s < SPINES; s++)); do
    for ((l = 0; l < leaves; l++)); do echo "link set down$l mtu $1"; done |
      ip -n "spine$s" -batch - || return
  done
}

# A tail-drop queue, at the rate that the port has now. set_rate makes it deep again.
set_queue() {  # NODE PORT BYTES
  [[ $(on "$1" tc -j qdisc show dev "$2" root) =~ \"rate\":([0-9]+) ]] ||
    { echo "set_queue: $1 has no shaped port $2" >&2; return 2; }
  on "$1" tc qdisc replace dev "$2" root handle 1: tbf rate "${BASH_REMATCH[1]}bps" burst 32k limit "$3"
}
