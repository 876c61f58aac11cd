# shellcheck shell=bash
# Agents without root run 10,000 probes, and keep nothing of them.
# lab: LAB_SECONDS=900
# full-only
source "$LAB/assert.sh"
source "$LAB/railcheck.sh"

count() { rdma resource show "$1" | grep -c railcheck-agent; }  # KIND

# gRPC grows its own pools of threads, up to a bound, whenever they are all busy.
descriptors_and_threads() {
  local pid task name entries=()
  for pid in "${agent_pid[@]}"; do
    entries+=("/proc/$pid"/fd/*)
    for task in "/proc/$pid"/task/*; do
      read -r name 2>/dev/null <"$task/comm" || continue
      [[ $name =~ ^(grpc_global_tim|default-executo|resolver-execut|event_engine)$ ]] || entries+=("$task")
    done
  done
  echo "${#entries[@]}"
}

list_holdings() {  # FILE
  local pid
  for pid in "${agent_pid[@]}"; do readlink "/proc/$pid"/fd/*; cat "/proc/$pid"/task/*/comm; done | sort >"$OUT/$1"
}

holdings() { echo "$(count qp) $(count mr) $(count cq) $(count pd) $(descriptors_and_threads)"; }

expect_holdings() {  # WANTED
  local tries
  for ((tries = 0; tries < 20; tries++)); do
    [[ $(holdings) != "$1" ]] || return 0
    sleep 0.5
  done
  fail "queue pairs, regions, queues, domains, and descriptors and threads are $(holdings), not $1"
}

without_root() {
  run_profile ports first
  expect_exit first 0
  expect grep -qP '^Uid:\t65534\t65534' "/proc/${agent_pid[0]}/status"
  expect grep -qP '^CapEff:\t0+$' "/proc/${agent_pid[0]}/status"
}

# The end of a run closes the devices, which would hide what leaks within it. A port has two
# connections in each of three rounds, and those of a fourth may not have gone yet.
many_probes() {
  local run idle most_pairs=0 most_regions=0 most_entries=0 now
  sleep 2
  idle="0 0 0 0 $(descriptors_and_threads)"
  expect_holdings "$idle"
  list_holdings before
  run_profile many many &
  run=$!
  while [[ -d /proc/$run ]]; do
    now=$(count qp)
    ((now < most_pairs)) || most_pairs=$now
    now=$(count mr)
    ((now < most_regions)) || most_regions=$now
    now=$(descriptors_and_threads)
    ((now < most_entries)) || most_entries=$now
    sleep 10
  done
  echo "at most $most_pairs queue pairs, $most_regions regions, $most_entries descriptors and threads"
  expect_between "queue pairs at once" "$most_pairs" 8 64
  expect_between "memory regions at once" "$most_regions" 8 128
  expect_between "descriptors and threads at once" "$most_entries" 1 $((${idle##* } + 8 * 24))
  expect_json many '.state == "finished"'
  expect_between "good probes" "$(grep -c '^all_pairs,.*,ok,' "$OUT/many/measurements.csv")" 10000 20000
  expect_holdings "$idle"
  list_holdings after
  diff "$OUT/before" "$OUT/after" || true
}

write_fabric_file
{
  echo "  ports: [{pattern: line_rate}]"
  echo "  many:"
  # So brief a probe cannot measure a rate here.
  for _ in {1..120}; do
    echo "    - {pattern: all_pairs, probes: [write_bw, read_bw], duration: 40ms, message_size: 1KiB,
       queue_depth: 1, bandwidth: 1%, duplex_bandwidth: 1%}"
  done
  echo "watch: false"
} >>"$OUT/fabric.yaml"
# As udev does on a real host. The checkout may be in a folder that others cannot enter.
chmod 666 /dev/infiniband/uverbs*
install -D -t "$TMPDIR/bin" "$(command -v railcheck-agent)"
start_controller
for ((h = 0; h < HOSTS; h++)); do
  PATH=$TMPDIR/bin:$PATH start_agent "$h" prlimit --memlock=unlimited \
    setpriv --reuid 65534 --regid 65534 --clear-groups
done
scenario "agents pass without root" without_root
scenario "10,000 probes leak nothing" many_probes
