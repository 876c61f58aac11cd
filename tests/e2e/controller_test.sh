#!/usr/bin/env bash
# The real controller and command, over gRPC, with simulated agents.
source "$(dirname "$0")/harness.sh"

cat >>fabric.yaml <<YAML
probe: {duration: 20ms}
profiles:
  ring: [{pattern: allreduce}]
  endless: [{pattern: line_rate, probes: [write_lat]}, {pattern: per_rail, duration: 1m}]
YAML


has_metric() { page /metrics | grep -xF -- "railcheck_$1" >/dev/null; }

# Returns once its first stage has been measured.
start_endless_run() {  # FOLDER [FLAG...]
  railcheck run endless --wait-for-agents 30s --out "$1" --measurements "${@:2}" >"$1.log" 2>&1 &
  run=$!
  eventually status_is '.runs[0].activity == "per_rail"'
}

expect_run_ends() {  # STATUS
  wait "$run"
  expect_between "the run's exit status" $? "$1" "$1"
}

before_any_run() {
  expect test "$(page /healthz)" = ok
  expect_not page /absent 2>/dev/null
  exits 0 railcheck runs && said 'No runs yet'
  exits 2 railcheck show latest
  exits 2 railcheck run quik && said "did you mean 'quick'"
  exits 2 railcheck run quick --hosts gpu007 && said gpu007
  exits 3 railcheck run quick --wait-for-agents 100ms && said 'gpu\[001-006\]: no agent'
  expect has_metric 'agent_connected{host="gpu001"} 0'
}

fetch() { exits 0 curl -sS --noproxy '*' -m 5 -i "${@:2}" "http://$http$1"; }  # PATH [CURL_FLAG...]

http_rules() {
  fetch '/h%65althz?verbose' && said '^HTTP/1.1 200' && said '^Cache-Control: no-store' && said nosniff
  fetch /healthz --head && said '^Content-Length: 3'
  fetch /metrics -d x && said '^HTTP/1.1 405'
  fetch /healthz -X 'NOT HTTP' && said '^HTTP/1.1 400'
}

second_controller() {
  local flags=(railcheck-controller --fabric fabric.yaml)
  exits 2 "${flags[@]}" --state-dir state --listen 127.0.0.1:0 --http 127.0.0.1:0 && said another
  exits 2 "${flags[@]}" --state-dir other --listen "$RAILCHECK_CONTROLLER" --http 127.0.0.1:0 && said --listen
  exits 2 "${flags[@]}" --state-dir other --listen 127.0.0.1:0 --http "$http" && said --http
}

stranger() {
  railcheck-agent --controller "$RAILCHECK_CONTROLLER" --name login1 --devices none 2>stranger.log &
  eventually grep -q "has no host 'login1'" stranger.log
  stop TERM $!
  expect status_is '.refused_agents == ["login1"]'
  railcheck-agent --controller "$RAILCHECK_CONTROLLER" --name GPU001.example.net --devices none 2>/dev/null &
  eventually has_metric 'agent_connected{host="gpu001"} 1'
  stop TERM $!
}

verdicts() {
  start_agents slow.yaml
  exits 1 railcheck run quick --wait-for-agents 30s --out slow --measurements
  said '^FAIL  gpu002/1 is slow'
  expect_not grep -qP '\r|\x1b' stderr
  expect_failing slow low_bandwidth:port:gpu002/1
  expect has_metric 'port_verdict{host="gpu002",rail="1",verdict="fail"} 1'
  expect has_metric 'run_verdict{profile="quick",verdict="fail"} 1'
  exits 0 railcheck run quick --hosts 'gpu[003-006]' --rails 0 && said '4 of 6 hosts'
  expect has_metric 'port_verdict{host="gpu002",rail="1",verdict="fail"} 1'
  exits 0 railcheck report "$(jq -r .run slow/report.json)" --out again --measurements
  expect diff -r slow again
  exits 0 railcheck runs --json && printed_json '[.runs[].verdict] == ["pass", "fail", "incomplete"]'
  exits 0 railcheck status && said 'connected.*6: gpu\[001-006\]'
}

workloads() {
  exits 0 railcheck run ring --rails 0 && said '^allreduce: pass; 1 ring'
  expect has_metric 'workload_status{pattern="allreduce",status="pass"} 1'
  expect grep -qE '^railcheck_workload_bus_bytes_per_second\{pattern="allreduce"\} 4' <<<"$(page /metrics)"
  exits 0 railcheck run soak --rails 0 --duration 2s && said '^soak: pass; 2 s at'
  exits 2 railcheck run quick --duration 2s && said 'has neither'
  exits 2 railcheck run handover && said 'expect: \{firmware'
  exits 0 railcheck probe gpu001/0 gpu006/0 && said 'gpu001/0 -> leaf001 swp[0-9]+ -> spine' && said '^  1 MiB'
  exits 1 railcheck probe gpu001/1 gpu002/1
  exits 2 railcheck probe gpu001/0 gpu002/7 && said 'it has 0, 1'
}

soak_waits() {
  railcheck run soak --rails 0 --duration 3s --out waited >waited.log 2>&1 &
  run=$!
  eventually status_is '.runs[0].activity == "soak"'
  stop KILL "$agents"
  start_agents slow.yaml
  expect_run_ends 0
  expect_json waited '.workloads[0].figures.loaded_seconds == 3 and (.findings | any(.kind == "agent_lost"))'
}

closed_pipe() {
  railcheck run quick --rails 0 --out piped 2>&1 | true
  expect_json piped '.verdict == "pass"'
}

terminal() {
  TERM=xterm exits 0 script -qec 'railcheck run quick --rails 0' /dev/null
  said '\[#+\.+\] (line_rate|uplinks).* left'
}

queue_and_cancel() {
  start_endless_run cancelled
  railcheck run quick --rails 0 >queued.log 2>&1 &
  local queued=$!
  eventually status_is '.runs[1].activity | test("queued")' 2>/dev/null
  kill -INT "$run"
  expect_run_ends 3
  expect_json cancelled '.state == "cancelled" and .coverage.ports.measured == 12'
  expect grep -q '^line_rate,write_lat,.*,ok,' cancelled/measurements.csv
  expect wait "$queued"
  exits 2 railcheck cancel latest && said 'already ended'
  start_endless_run by-name
  exits 0 railcheck cancel latest
  expect_run_ends 3
}

agents_die() {
  start_endless_run lost
  stop KILL "$agents"
  expect_run_ends 3
  expect_json lost '[.findings[].kind] | index("agent_lost")'
  expect_failing lost
}

controller_dies() {
  start_agents healthy.yaml
  cp -r slow crashed
  start_endless_run crashed --wait-for-controller 1s
  stop KILL "$controller"
  expect_run_ends 3
  expect grep -q 'what was measured is stored' crashed.log
  expect_json crashed '.verdict == "incomplete" and .findings == []'
  expect grep -q '<error' crashed/junit.xml
  echo "skip_checks: [optics]" >>fabric.yaml
  start_controller --fabric fabric.yaml
  exits 0 railcheck report latest --out crashed --measurements
  expect_json crashed '.state == "interrupted" and .verdict == "incomplete" and (.gaps[-1] | test("file has changed"))'
  expect grep -q '^line_rate,write_lat,.*,ok,' crashed/measurements.csv
  expect has_metric 'runs_total{profile="quick",verdict="fail"} 1'
}

controller_stops() {
  stop TERM "$controller"
  start_controller --fabric fabric.yaml --temporary
  start_agents healthy.yaml
  start_endless_run stopped
  expect stop TERM "$controller"
  expect_run_ends 3
  expect_json stopped '.state == "interrupted" and .coverage.ports.measured == 12'
}

start_controller --fabric fabric.yaml
scenario "before any run" before_any_run
scenario "HTTP methods, paths and headers" http_rules
scenario "a second controller is refused" second_controller
scenario "an agent that the fabric file lacks is told so" stranger
scenario "verdicts, files and metrics" verdicts
scenario "workloads, and the probe of one pair" workloads
scenario "a soak waits for agents that went away" soak_waits
scenario "a reader that goes away loses no report" closed_pipe
scenario "a terminal shows a progress bar" terminal
scenario "runs queue, and a cancelled one keeps its results" queue_and_cancel
scenario "agents that die are not blamed on the fabric" agents_die
scenario "a run that cannot be carried on loses no round" controller_dies
scenario "a temporary controller that is stopped still reports" controller_stops
