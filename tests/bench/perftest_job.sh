# shellcheck shell=bash
# The guest's half of perftest.sh. The two tools take turns, nine times for each figure, from gpu0
# to gpu1, both polling on one queue pair, with each end on a CPU of its own.
source "$LAB/railcheck.sh"

# The limits are out of the way, so that no retest runs: this compares figures, and judges none.
cat >"$OUT/fabric.yaml" <<YAML
hosts: gpu[0-1]
rails: ["rxe_{host}r0"]
link_speed: 10G
cabling: cabling.csv
qos: {lossless: false}
probe: {duration: 1s, queue_pairs: 1, ack_timeout: 18, completion: poll}
limits: {bandwidth: 0.001%, write_latency: 1s, read_latency: 1s}
profiles:
  shaped-write: [{pattern: line_rate, probes: [write_bw], message_size: 16KiB, queue_depth: 4, duration: 2s}]
  shaped-read: [{pattern: line_rate, probes: [read_bw], message_size: 16KiB, queue_depth: 4, duration: 2s}]
  write-latency: [{pattern: line_rate, probes: [write_lat]}]
  read-latency: [{pattern: line_rate, probes: [read_lat]}]
  write-64KiB: [{pattern: line_rate, probes: [write_bw]}]
  read-64KiB: [{pattern: line_rate, probes: [read_bw]}]
  write-64B: [{pattern: line_rate, probes: [write_bw], message_size: 64}]
YAML

# Each prints megabits a second, or the median in microseconds.
perftest_figure() {  # PROGRAM FLAG...
  local server tries flags=(-x 1 -u 18 -F "${@:2}")
  [[ $1 == *_lat ]] || flags+=(--output=bandwidth)
  timeout 60 taskset -c 1 "$1" -d rxe_gpu1r0 "${flags[@]}" >/dev/null 2>&1 &
  server=$!
  for ((tries = 0; tries < 100; tries++)); do
    # Its port, 18515, listens.
    [[ $(cat /proc/net/tcp) != *":4853 00000000:0000 0A"* ]] || break
    sleep 0.05
  done
  timeout 60 taskset -c 0 "$1" -d rxe_gpu0r0 "${flags[@]}" 127.0.0.1 2>>"$OUT/perftest.log" |
    awk 'NF == 1 && $1 + 0 > 0 {print $1 * 8.388608} $1 == 2 && $2 == 1000 {print $5}'
  wait "$server"
}

railcheck_figure() {  # PROFILE
  run_profile "$1" last >/dev/null
  awk -F, '$1 == "line_rate" && $3 == "gpu0" && $7 == "ok" {print $9 == "" ? $10 : $9 * 1000}' \
    "$OUT/last/measurements.csv"
}

median_of_nine() {  # FILE of lines "GROUP FIGURE"
  sort -gk2 "$1" | awk '!seen[$1]++ {figures[++count] = $2} END {print count == 9 ? figures[5] : 0}'
}

missed=0
compare() {  # PROFILE UNIT LOWEST_RATIO HIGHEST_RATIO PROGRAM FLAG...
  local turn turns=9
  # Emulated latency doubles for seconds at a time, for both tools. So each of the nine latencies is
  # the lowest of four, taken well apart.
  [[ $2 != us ]] || turns=36
  for ((turn = 0; turn < turns; turn++)); do
    perftest_figure "${@:5}" | sed "s/^/$((turn % 9)) /" >&3
    railcheck_figure "$1" | sed "s/^/$((turn % 9)) /" >&4
  done 3>"$OUT/$1.perftest" 4>"$OUT/$1.railcheck"
  awk -v name="$1" -v unit="$2" -v low="$3" -v high="$4" -v ours="$(median_of_nine "$OUT/$1.railcheck")" \
    -v theirs="$(median_of_nine "$OUT/$1.perftest")" 'BEGIN {
      ratio = theirs > 0 ? ours / theirs : 0
      met = ratio >= low && (high == "-" || ratio <= high + 0)
      printf "%-14s %-5s %10.2f %10.2f %7.3f  %s %s\n", name, unit, ours, theirs, ratio,
        high == "-" ? "at least " low : low " to " high, met ? "" : "MISSED"
      exit !met
    }' || missed=1
}

start_controller
for host in 0 1; do start_agent $host taskset -c $host; done
echo "Measured on Soft-RoCE under emulation; medians of nine"
printf '%-20s %10s %10s %7s  %s\n' "" railcheck perftest ratio target
compare shaped-write Mb/s 0.98 1.02 ib_write_bw -s 16384 -t 4 -Q 1 -n 300
compare shaped-read Mb/s 0.98 1.02 ib_read_bw -s 16384 -t 4 -Q 1 -n 300
for host in 0 1; do
  tc qdisc del dev "gpu${host}r0" root
  on leaf0 tc qdisc del dev "swp$host" root
done
# With no queue, the sender's CPU carries each packet all the way, in order.
for node in host leaf0; do on $node sh -c 'echo 0 | tee /sys/class/net/*/queues/rx-*/rps_cpus' >/dev/null; done
compare write-latency us 0.85 1.15 ib_write_lat
compare read-latency us 0.85 1.15 ib_read_lat
compare write-64KiB Mb/s 0.95 - ib_write_bw -n 1000
compare read-64KiB Mb/s 0.95 - ib_read_bw
compare write-64B Mb/s 1.00 - ib_write_bw -s 64
exit "$missed"
