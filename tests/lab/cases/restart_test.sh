# shellcheck shell=bash
# The controller is killed during a run, with mutual TLS throughout.
# lab: LAB_SECONDS=400
# full-only
source "$LAB/assert.sh"
source "$LAB/railcheck.sh"

certs=$TMPDIR/certs
operator=(--tls-dir "$certs/operators/ops")

start_secure_controller() {
  railcheck-controller --fabric "$OUT/fabric.yaml" --state-dir "$TMPDIR/state" --tls-dir "$certs/controller" \
    >>"$OUT/controller.log" 2>&1 &
  controller_pid=$!
}

killed() {
  local run deadline=$((SECONDS + 90))
  set_rate leaf0 swp1 10
  : >"$OUT/output"
  railcheck run rails "${operator[@]}" --wait-for-agents 60s --out "$OUT/killed" --measurements >>"$OUT/output" 2>&1 &
  run=$!
  until [[ $(railcheck status "${operator[@]}" 2>&1) == *"round 2 of 3"* ]]; do
    ((SECONDS < deadline)) || fail "the run did not reach its second round" || return
    sleep 1
  done
  kill -KILL "$controller_pid"
  wait "$controller_pid" 2>/dev/null
  start_secure_controller
  wait "$run"
  echo $? >"$OUT/killed/exit"
  expect_exit killed 1
  expect_failing killed low_bandwidth:port:gpu1/0
  expect_json killed '.state == "finished" and .coverage.pairs.measured == 24 and (.notes | any(test("after 1 restart")))'
  expect test "$(grep -c ^per_rail, "$OUT/killed/measurements.csv")" = 96
  expect test "$(grep ^per_rail, "$OUT/killed/measurements.csv" | cut -d, -f1-6 | sort -u | wc -l)" = 96
}

write_fabric_file
for words in ca "controller head01" "operator ops" "agent gpu[0-3]"; do
  read -r -a words <<<"$words"
  railcheck certs "${words[@]}" --dir "$certs" >/dev/null || exit 125
done
start_secure_controller
for ((h = 0; h < HOSTS; h++)); do
  railcheck-agent --controller 127.0.0.1:7470 --tls-dir "$certs/agents/gpu$h" --name "gpu$h" \
    --devices "rxe_gpu${h}r*" >>"$OUT/gpu$h.log" 2>&1 &
done
scenario "the run goes on, stores each pair once, and names the slow port" killed
