#!/usr/bin/env bash
# A controller that is killed or stopped during a run, and its backup.
source "$(dirname "$0")/harness.sh"

cat >>fabric.yaml <<YAML
probe: {duration: 60ms}
profiles:
  several: [{pattern: line_rate}, {pattern: uplinks}, {pattern: per_rail}, {pattern: allreduce}]
YAML

restart() {  # [SIGNAL]
  stop "${1:-KILL}" "$controller"
  wait "$agents"
  LISTEN=$RAILCHECK_CONTROLLER start_controller --fabric fabric.yaml
  start_agents faults.yaml
}

killed() {
  local run activity
  railcheck run several --wait-for-agents 30s --out killed --measurements >killed.log 2>&1 &
  run=$!
  for activity in line_rate uplinks per_rail allreduce; do
    eventually status_is ".runs[0].activity | startswith(\"$activity\")" 2>/dev/null
    restart
  done
  wait "$run"
  expect_between "the run's exit status" $? 1 1
  expect grep -q 'lost the controller; waiting' killed.log
  expect_json killed '.state == "finished" and (.notes | any(test("after 4 restarts")))'
  expect_failing killed low_bandwidth:port:gpu002/1 packet_loss:uplink:leaf001/swp5
  expect_json killed '.coverage.pairs | .measured == .planned'
  # Two rails of 30 pairs, with four probes each.
  expect test "$(grep ^per_rail, killed/measurements.csv | cut -d, -f1-6 | sort -u | wc -l)" = 240
  # Only a rate below its limit is screened again.
  expect test -z "$(awk -F, '$1 == "per_rail" && $7 == "ok" && ($9 == "" || $9 >= $15)' killed/measurements.csv |
    cut -d, -f1-6 | sort | uniq -d)"
}

stopped() {
  local run
  railcheck run several --wait-for-agents 30s --out stopped >stopped.log 2>&1 &
  run=$!
  eventually status_is '.runs[0].activity | startswith("per_rail")' 2>/dev/null
  restart TERM
  wait "$run"
  expect_between "the run's exit status" $? 1 1
  expect grep -q 'lost the controller; waiting' stopped.log
  expect_json stopped '.state == "finished" and (.notes | any(test("after 1 restart")))'
  expect_failing stopped low_bandwidth:port:gpu002/1 packet_loss:uplink:leaf001/swp5
  expect_json stopped '.coverage.pairs | .measured == .planned'
}

backup() {
  mkdir restored
  exits 0 railcheck backup restored/railcheck.db
  exits 2 railcheck backup restored/railcheck.db && said --force
  exits 2 railcheck backup absent/railcheck.db && said absent/railcheck.db
  railcheck show latest --json >before.json
  stop TERM "$controller"
  rm -r state
  mv restored state
  start_controller --fabric fabric.yaml
  exits 0 railcheck show latest --json
  expect cmp before.json stdout
}

listeners() { ss -Hltnpe | grep "pid=$controller," | grep -o 'ino:[0-9]*' | sort; }

reload() {
  local run before
  before=$(listeners)
  expect test "$(wc -l <<<"$before")" = 2
  start_agents healthy.yaml
  eventually status_is '.agents[0].state == "connected"'
  cp fabric.yaml good.yaml
  echo 'link_sped: 400G' >>fabric.yaml
  kill -HUP "$controller"
  eventually grep -q "not reloaded: .*did you mean 'link_speed'" controller.log
  railcheck run quick --wait-for-agents 30s --out during --measurements >during.log 2>&1 &
  run=$!
  eventually status_is '.runs[0].activity == "line_rate"' 2>/dev/null
  { cat good.yaml; echo '  added: [{pattern: line_rate}]'; } >fabric.yaml
  kill -HUP "$controller"
  eventually grep -q 'takes effect' controller.log
  expect status_is '.profiles | index("added") | not'
  wait "$run" || fail "the run did not pass: $(tail -n 30 during.log)"
  eventually status_is '.profiles | index("added")' 2>/dev/null
  expect test "$(page /healthz)" = ok
  expect test "$(listeners)" = "$before"
}

standard_services() {
  call_raw "http://$RAILCHECK_CONTROLLER/grpc.health.v1.Health/Check" ''
  expect test "$(od -An -tx1 answer)" = ' 00 00 00 00 02 08 01'  # SERVING
  call_raw "http://$RAILCHECK_CONTROLLER/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo" '\x3a\x00'
  expect grep -qa railcheck.v1.OperatorService answer
}

cat slow.yaml - >faults.yaml <<<'- {part: "uplink:leaf001/swp5", fault: loss, rate: 0.01}'
start_controller --fabric fabric.yaml
start_agents faults.yaml
scenario "a run and its command carry on through four kills" killed
scenario "and through SIGTERM" stopped
scenario "a backup restores" backup
scenario "SIGHUP takes a good fabric file after the run, and no bad one" reload
scenario "gRPC health and reflection" standard_services
