# shellcheck shell=bash
# The guest's half of frontend.sh. The two tools take turns, five times, with the same streams for
# the same time.
source "$LAB/networks.sh"
source "$LAB/railcheck.sh"

streams=4 seconds=4 turns=5
build_frontend "$MBIT" || exit 125
write_fabric_file
# The profiles are the file's last key.
cat >>"$OUT/fabric.yaml" <<YAML
  front: [{pattern: frontend, duration: ${seconds}s, frontend_latency: 50ms}]
frontend: {netdev: "{host}fe", link_speed: ${MBIT}M, streams: $streams}
YAML

# Each prints megabits a second, as the receiver saw them.
iperf3_figure() {
  local server tries
  timeout 30 iperf3 --server --one-off --bind 198.19.250.3 --bind-dev gpu1fe >>"$OUT/iperf3.log" 2>&1 &
  server=$!
  for ((tries = 0; tries < 100; tries++)); do
    # Its port, 5201, listens.
    [[ $(cat /proc/net/tcp) != *":1451 00000000:0000 0A"* ]] || break
    sleep 0.05
  done
  timeout 30 iperf3 --client 198.19.250.3 --bind-dev gpu0fe --parallel "$streams" --time "$seconds" \
    --json | jq '.end.sum_received.bits_per_second | numbers / 1e6'
  wait "$server"
}

railcheck_figure() {
  run_profile front last >/dev/null
  jq '.workloads[0].figures.median_gbps | numbers * 1000' "$OUT/last/report.json"
}

# 0, unless every turn gave a figure.
median() {  # FILE
  sort -g "$1" | awk -v turns="$turns" '{figures[NR] = $1} END {print NR == turns ? figures[(NR + 1) / 2] : 0}'
}

start_railcheck
for ((turn = 0; turn < turns; turn++)); do
  iperf3_figure >&3
  railcheck_figure >&4
done 3>"$OUT/iperf3.figures" 4>"$OUT/railcheck.figures"

echo "Measured on a $MBIT Mb/s link under emulation, with $streams streams; medians of $turns"
printf '%-20s %10s %10s %7s  %s\n' "" railcheck iperf3 ratio target
awk -v ours="$(median "$OUT/railcheck.figures")" -v theirs="$(median "$OUT/iperf3.figures")" 'BEGIN {
  ratio = theirs > 0 ? ours / theirs : 0
  met = ratio >= 0.95 && ratio <= 1.05
  printf "%-14s %-5s %10.2f %10.2f %7.3f  0.95 to 1.05 %s\n", "frontend", "Mb/s", ours, theirs, ratio,
    met ? "" : "MISSED"
  exit !met
}'
