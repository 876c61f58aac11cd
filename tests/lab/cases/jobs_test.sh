# shellcheck shell=bash
# A real job keeps its rate through a run, a retest and a sweep.
# lab: LAB_SECONDS=900
# full-only
source "$LAB/assert.sh"
source "$LAB/railcheck.sh"

# Only its reads can sleep between completions, which leaves the emulated CPUs to the agents.
job=(-x 1 -F -s 16384 -t 4 -Q 1 -u 18 -e -n 1000000)

# The job's bytes so far, and the time. gpu1 reads from gpu0.
meter() { echo "$(</sys/class/net/gpu1r0/statistics/rx_bytes) $EPOCHREALTIME"; }
mbit_since() { awk '{print ($3 - $1) * 8 / ($4 - $2) / 1e6}' <<<"$1 $(meter)"; }  # METER

keeps_its_rate() {  # FOLDER METER
  expect_between "the job's share of its rate" \
    "$(awk -v now="$(mbit_since "$2")" -v alone="$alone" 'BEGIN {print now / alone}')" 0.95 1.1
  expect_json "$1" '.hosts.skipped == [{hosts: "gpu[0-1]", reason: "busy, ib_read_bw holds queue pairs"}]'
  expect_not grep -q ',gpu[01],' "$OUT/$1/measurements.csv"
}

start_job() {
  local before
  set_rate leaf2 swp1 10
  run_profile rails first
  expect_failing first low_bandwidth:port:gpu1/1
  heal
  timeout 800 ib_read_bw -d rxe_gpu0r0 "${job[@]}" >"$OUT/perftest.log" 2>&1 &
  job_pids=($!)
  sleep 2
  timeout 800 ib_read_bw -d rxe_gpu1r0 "${job[@]}" 127.0.0.1 >>"$OUT/perftest.log" 2>&1 &
  job_pids+=($!)
  sleep 5
  before=$(meter)
  sleep 10
  alone=$(mbit_since "$before")
  expect_between "the job's Mb/s" "$alone" $((MBIT * 3 / 4)) $((MBIT + 1))
}

beside_a_run() {
  local before
  before=$(meter)
  run_profile rails run
  keeps_its_rate run "$before"
  expect_exit run 3
  expect_json run '.coverage.ports == {planned: 4, measured: 4} and any(.gaps[]; test("--include-busy"))'
}

beside_a_retest() {
  local before
  before=$(meter)
  run_command retest retest "$(jq -r .run "$OUT/first/report.json")" --duration 10s
  keeps_its_rate retest "$before"
  expect_failing retest low_bandwidth:port:gpu1/1
}

has_swept() { [[ $(<"$OUT/controller.log") == *"nightly on lab"* ]]; }

beside_a_sweep() {
  local before deadline=$((SECONDS + 240))
  kill "$controller_pid"
  wait "$controller_pid"
  # It is due already, so it starts with the controller.
  printf '%s\n' "sweeps: [{at: '$(date -u +%H:%M)'}]" "watch: false" >>"$OUT/fabric.yaml"
  before=$(meter)
  start_controller
  until has_swept; do
    ((SECONDS < deadline)) || fail "the sweep did not end" || return
    sleep 1
  done
  railcheck report "$(railcheck runs --limit 1 --json --insecure | jq -r '.runs[0].run')" \
    --out "$OUT/sweep" --measurements --insecure
  keeps_its_rate sweep "$before"
  expect_json sweep '.sweep == "nightly" and .coverage.ports == {planned: 4, measured: 4}'
  expect kill "${job_pids[@]}"
}

start_railcheck
scenario "a job starts on two hosts, one of which has an open fault" start_job
scenario "it keeps its rate through a run" beside_a_run
scenario "it keeps its rate through a retest, which keeps the fault" beside_a_retest
scenario "it keeps its rate through a sweep" beside_a_sweep
