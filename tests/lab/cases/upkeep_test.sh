# shellcheck shell=bash
# A sweep beside a real job, and the watch on real packets.
# lab: LAB_SECONDS=900
# full-only
source "$LAB/assert.sh"
source "$LAB/railcheck.sh"

# Only its reads can sleep between completions, which leaves the emulated CPUs to the agents.
job=(-x 1 -F -s 16384 -t 4 -Q 1 -u 18 -e -n 1000000)

ask() { railcheck "$@" --insecure; }
metrics() { curl -sS --noproxy '*' -m 10 http://127.0.0.1:9470/metrics; }
open_findings() { metrics | sed -n 's/^railcheck_finding_info{.*kind="\([^"]*\)".*part="\([^"]*\)".*source="watch".*/\1:\2/p'; }

# Polling the log starts no process, which would take the emulated CPUs from the agents.
await_log() {  # SECONDS TEXT: leaves the time that it took in `took`
  local start=$SECONDS
  until [[ $(<"$OUT/controller.log") == *"${seen:-}"*"$2"* ]]; do
    ((SECONDS - start <= $1)) || fail "not within $1 s: $2" || return
    read -r -t 0.25 -u "$never"
  done
  took=$((SECONDS - start))
  seen=$(tail -n 1 "$OUT/controller.log")
  echo "  after $took s: $2"
}

sweep() {
  local server client
  timeout 240 ib_read_bw -d rxe_gpu0r0 "${job[@]}" >"$OUT/perftest.log" 2>&1 &
  server=$!
  sleep 2
  timeout 240 ib_read_bw -d rxe_gpu1r0 "${job[@]}" 127.0.0.1 >>"$OUT/perftest.log" 2>&1 &
  client=$!
  await_log 200 "nightly on lab"
  expect kill "$client" "$server"
  ask report latest --out "$OUT/sweep" --measurements
  expect_between "seconds late" $(($(date -d "$(jq -r .started "$OUT/sweep/report.json")" +%s) - due)) 0 2
  expect_json sweep '.sweep == "nightly" and .verdict == "incomplete" and .coverage.ports == {planned: 4, measured: 4}'
  expect_json sweep '.hosts.skipped == [{hosts: "gpu[0-1]", reason: "busy, ib_read_bw holds queue pairs"}]'
  expect_json sweep '[.ports[].verdict] | all(. == "pass" or . == "warn")'
  expect_not grep -q ',gpu[01],' "$OUT/sweep/measurements.csv"
}

job_starts() {
  local run server deadline=$((SECONDS + 60))
  run_command left run rails --idle-only &
  run=$!
  until [[ $(ask status) == *per_rail* ]]; do
    ((SECONDS < deadline)) || fail "the run did not begin" || return
    sleep 1
  done
  timeout 60 ib_read_bw -d rxe_gpu3r1 "${job[@]}" >/dev/null 2>&1 &
  server=$!
  # The server makes its queue pair only once a client has dialled.
  sleep 1
  timeout 20 ib_read_bw -d rxe_gpu2r1 "${job[@]}" 127.0.0.1 >/dev/null 2>&1
  wait "$run" "$server"
  expect_exit left 3
  expect_json left '.hosts.skipped == [{hosts: "gpu[2-3]", reason: "left during the run; busy, ib_read_bw holds queue pairs"}]'
}

covers() {
  sleep 10
  expect grep -q 'watching: .* over 8 ports and 8 uplinks' <(ask status)
  expect_between "a round trip" "$(metrics | awk '/^railcheck_port_watch_round_trip_seconds/ && !seen++ {print $2}')" 0.00001 0.1
  expect test -z "$(open_findings)"
}

named_and_cleared() {  # SECONDS FINDING SUMMARY FAULT...
  "${@:4}"
  await_log "$1" "the watch finds that $3"
  sleep 5
  expect test "$(open_findings)" = "$2"
  heal
  await_log 200 "the watch no longer finds that $3"
  sleep 10
  expect test -z "$(open_findings)"
}

mkfifo "$TMPDIR/never"
exec {never}<>"$TMPDIR/never"
write_fabric_file
due=$((($(date +%s) + 85) / 60 * 60))
echo "sweeps: [{at: '$(date -u -d "@$due" +%H:%M)'}]" >>"$OUT/fabric.yaml"
start_railcheck
scenario "a sweep starts on time, and skips the hosts on which perftest runs" sweep
scenario "a run leaves the hosts on which perftest starts, and fails nothing" job_starts
scenario "the watch covers every port and uplink" covers
scenario "it names a cut cable" named_and_cleared 10 link_down:port:gpu1/0 "gpu1/0 is down" cut_link leaf0 swp1
scenario "it names a cut uplink" named_and_cleared 10 unreachable:uplink:leaf2/up1 "uplink leaf2/up1 passes no traffic" cut_link leaf2 up1
scenario "it names a lossy uplink" named_and_cleared 300 packet_loss:uplink:leaf1/up0 "uplink leaf1/up0 loses packets" set_loss leaf1 up0 5%
