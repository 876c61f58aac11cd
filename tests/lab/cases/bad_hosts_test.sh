# shellcheck shell=bash
# What is wrong with one host gets its own message, and the rest of the run goes on.
# lab: RAILS=1 LEAVES_PER_RAIL=1 LAB_SECONDS=400
# full-only
source "$LAB/assert.sh"
source "$LAB/railcheck.sh"

stop_agent() { kill -KILL "${agent_pid[$1]}"; wait "${agent_pid[$1]}" 2>/dev/null; }

# The one finding about gpu1, while the other three ports pass.
expect_only() {  # FOLDER EXIT KIND SUSPECT WORDS
  expect_exit "$1" "$2"
  expect_json "$1" "[.findings[] | select(.kind != \"transient\" and .kind != \"latency_outlier\")]
    | length == 1 and .[0].kind == \"$3\" and .[0].suspects == [\"$4\"] and (tojson | test(\"$5\"))"
  expect_json "$1" '.ports[] | select(.host != "gpu1") | .verdict == "pass" or .verdict == "warn"'
  expect_between "seconds" "$(<"$OUT/$1/seconds")" 0 90
}

absent_agent() {
  stop_agent 1
  WAIT=2s run_profile ports absent
  start_agent 1
  expect_only absent 3 agent_absent host:gpu1 railcheck-agent
}

missing_device() {
  stop_agent 1
  DEVICES=rxe_other start_agent 1
  run_profile ports missing
  stop_agent 1
  start_agent 1
  expect_only missing 1 missing_device host:gpu1 rxe_gpu1r0
}

port_down() {
  cut_link host gpu1r0
  run_profile ports down
  heal
  expect_only down 1 link_down port:gpu1/0 'is down'
}

low_memlock() {
  stop_agent 1
  start_agent 1 setpriv --bounding-set -ipc_lock prlimit --memlock=4096
  run_profile ports memlock
  stop_agent 1
  start_agent 1
  expect_only memlock 3 memlock host:gpu1 memlock
}

unresolved_neighbour() {
  on leaf0 ip link set swp1 arp off
  ip neighbour flush dev gpu1r0
  run_profile ports neighbour
  on leaf0 ip link set swp1 arp on
  expect_only neighbour 1 neighbour_unresolved port:gpu1/0 ARP
}

await_traffic() {
  local counter=/sys/class/net/gpu1r0/statistics/rx_bytes before tries
  before=$(<$counter)
  for ((tries = 0; tries < 600 && $(<$counter) < before + 200000; tries++)); do sleep 0.05; done
}

killed_peer() {
  run_profile ports killed &
  await_traffic
  stop_agent 1
  wait $!
  start_agent 1
  expect_only killed 3 agent_lost host:gpu1 gpu1
}

# GID 0 is link-local, and the lab's hosts are in different subnets.
forced_gid() {
  run_profile forced-gid gid
  expect_exit gid 3
  expect_failing gid
  expect_json gid '.findings | length > 0 and all(.kind == "bad_gid_index")'
}

all_well() {
  run_profile ports well
  expect_exit well 0
}

write_fabric_file
cat >>"$OUT/fabric.yaml" <<YAML
  ports:
    - {pattern: line_rate, probes: [write_bw]}
  forced-gid:
    - {pattern: line_rate, probes: [write_bw], gid_index: 0}
YAML
start_railcheck
scenario "four good hosts pass" all_well
scenario "an absent agent" absent_agent
scenario "a missing device" missing_device
scenario "a port that is down" port_down
scenario "a memlock limit that is too low" low_memlock
scenario "an unresolved neighbour" unresolved_neighbour
scenario "a peer killed in mid-probe" killed_peer
scenario "a forced GID that cannot be routed" forced_gid
scenario "the same agents then pass" all_well
