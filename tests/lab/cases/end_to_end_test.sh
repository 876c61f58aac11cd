# shellcheck shell=bash
# The main job on real verbs: matrices, a verdict, metrics, and agents that rest afterwards.
# lab: LAB_SECONDS=400
source "$LAB/assert.sh"
source "$LAB/railcheck.sh"

good_rows() { grep -cE "^per_rail,$2,.*,ok," "$OUT/$1/measurements.csv"; }
metric() { curl -sS --noproxy '*' -m 10 http://127.0.0.1:9470/metrics | awk -v name="$1" '$1 == name {print $2}'; }
cpu_ticks() { awk '{print $14 + $15}' "/proc/$1/stat"; }

per_rail() {
  local probe
  run_profile rails rails
  expect_exit rails 0
  expect_json rails '.coverage.pairs | .planned == 24 and .measured == 24'
  for probe in write_bw read_bw write_lat read_lat; do
    expect_between "good $probe rows" "$(good_rows rails $probe)" 24 24
  done
}

# A matrix has twice as many flows at once, and the emulated CPUs cannot always fill their links.
line_rate() {
  run_profile line_rate rates
  expect_exit rates 0
  # The shaper lets 19.7 Mb/s of payload through.
  expect_json rates '.ports[] | .write_send_gbps, .read_send_gbps | . > 0.0185 and . < 0.0205'
}

all_pairs() {
  run_profile everything everything
  expect_exit everything 0
  expect_json everything '.coverage.pairs | .planned == 48 and .measured == 48'
}

slow_cable() {
  set_rate leaf0 swp1 10
  run_profile quick slow
  heal
  expect_exit slow 1
  expect_failing slow low_bandwidth:port:gpu1/0
  expect_json slow '.coverage.uplinks.planned == 8'
  expect_between "gpu1/0's verdict" "$(metric 'railcheck_port_verdict{host="gpu1",rail="0",verdict="fail"}')" 1 1
  expect_between "gpu1/0's rate" "$(metric \
    'railcheck_port_bandwidth_bytes_per_second{direction="receive",host="gpu1",op="write",rail="0"}')" \
    1150000 1300000
}

idle() {
  local before
  sleep 1
  expect_between "queue pairs left" "$(rdma resource show qp | grep -c 'type RC')" 0 0
  expect_between "pinned kB" "$(awk '/^VmPin/ {print $2}' "/proc/${agent_pid[0]}/status")" 0 0
  before=$(cpu_ticks "${agent_pid[0]}")
  sleep 3
  expect_between "ticks of 300 that an idle agent used" $(($(cpu_ticks "${agent_pid[0]}") - before)) 0 9
}

write_fabric_file
add_profiles 'line_rate, probes: [write_bw, read_bw]'
start_railcheck
scenario "per_rail measures 24 pairs with four probes" per_rail
scenario "every port is measured at its link's rate" line_rate
scenario "all_pairs measures 48 pairs" all_pairs
scenario "a slow cable is named, in the report and the metrics" slow_cable
scenario "an agent holds nothing after a run" idle
