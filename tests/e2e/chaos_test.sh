#!/usr/bin/env bash
# Kills or freezes the controller and the agents at 100 random moments, while runs follow each other.
# SEED chooses the moments and the victims.
source "$(dirname "$0")/harness.sh"

RANDOM=${SEED:=1}
cat >>fabric.yaml <<YAML
probe: {duration: 40ms}
profiles:
  matrix: [{pattern: per_rail}]
  several: [{pattern: line_rate}, {pattern: uplinks}, {pattern: per_rail}]
YAML

keep_running() {
  local count=0 profiles=(several matrix)
  until [[ -e enough ]]; do
    count=$((count + 1))
    timeout 400 railcheck run "${profiles[count % 2]}" --wait-for-agents 30s --out "waited$count" >"waited$count.log" 2>&1
  done
}

# Most freezes pass unnoticed or cost an agent its stream. A few outlast every deadline of a turn.
freeze() {  # PID
  local lengths=(0.2 0.5 1 2 2 3 7)
  local length=${lengths[RANDOM % 7]}
  kill -STOP "$1"
  { sleep "$length"; kill -CONT "$1"; } 2>/dev/null &
}

strike() {
  local victim=$((RANDOM % 9)) kills=$((RANDOM % 2))
  if ((victim >= 1 && victim <= 6 && kills)); then
    stop KILL "${host_pid[victim]}"
    start_host "$victim" slow.yaml
  elif ((victim >= 1 && victim <= 6)); then
    freeze "${host_pid[victim]}"
  elif ((kills)); then
    stop KILL "$controller"
    cat controller.log >>controllers.log
    LISTEN=$RAILCHECK_CONTROLLER start_controller --fabric fabric.yaml
  else
    freeze "$controller"
  fi
}

chaos() {
  local runner moment
  keep_running &
  runner=$!
  for ((moment = 0; moment < 100; moment++)); do
    sleep "$((RANDOM % 2)).$((RANDOM % 10))$((RANDOM % 10))"
    strike
  done
  touch enough
  wait "$runner"
  eventually status_is '.runs == []'
}

check_run() {  # ID
  local whole missing
  exits 0 railcheck report "$1" --out "$1" --measurements
  awk -F, '$1 ~ /^(line_rate|per_rail)$/ && $7 ~ /^(ok|slow|late|lossy)$/' "$1/measurements.csv" |
    cut -d, -f1-6 | sort >measured
  expect test -z "$(uniq -d measured)"
  whole=$(grep ^per_rail, measured | cut -d, -f3- | sort | uniq -c | grep -c '^ *4 ')
  missing=$((60 - whole))
  if [[ $(jq -r .state "$1/report.json") != finished ]]; then
    expect_json "$1" '.state == "interrupted" and .verdict != "pass" and (.gaps[-1] | test("without getting further"))'
    return
  fi
  expect_json "$1" ".coverage.pairs | .planned >= 60 and .planned - .measured >= $missing"
  expect_json "$1" ".profile != \"matrix\" or .coverage.pairs.measured == $whole"
  ((missing == 0)) || expect_json "$1" '.gaps | any(test("^not measured: .* pairs"))'
  # The slow port is the only fault. It is named, unless the run admits to a gap.
  # shellcheck disable=SC2016  # jq expands it.
  expect_json "$1" '[.findings[] | select(.severity == "fail") | .suspects] as $blamed
    | $blamed == [["port:gpu002/1"]] or ($blamed == [] and .verdict == "incomplete")'
}

every_run_adds_up() {
  local id
  for id in $(railcheck runs --json --limit 1000 | jq -r '.runs[].run'); do check_run "$id"; done
  jq -s '{runs: length, finished: map(select(.state == "finished")) | length,
      whole: map(select(.gaps == [])) | length,
      resumed: map(select(.notes | any(test("restart")))) | length,
      made_up: map(select(.coverage.pairs.measured == .coverage.pairs.planned
        and (.findings | any(.summary | test("came back"))))) | length}' -c 2*/report.json | tee stdout
  printed_json '.finished >= 3 and .resumed >= 1 and .made_up >= 1'
}

every_command_got_its_report() {
  local log id
  for log in waited*.log; do
    id=$(grep -oP '^run \K\S+' "$log") || continue
    expect cmp "${log%.log}/report.json" "$id/report.json"
  done
}

database_is_sound() {
  stop KILL "$controller"
  expect test "$(sqlite3 state/railcheck.db 'PRAGMA integrity_check; PRAGMA foreign_key_check')" = ok
}

start_controller --fabric fabric.yaml
for host in {1..6}; do start_host "$host" slow.yaml; done
scenario "100 kills and freezes, with seed $SEED" chaos
scenario "each pair is stored once, or reported missing" every_run_adds_up
scenario "each waiting command got its run's report" every_command_got_its_report
scenario "the database passes its integrity check" database_is_sound
