#!/usr/bin/env bash
# Processes that freeze, idle clients, too few descriptors, a disk that takes no more, and a damaged database.
source "$(dirname "$0")/harness.sh"

cat >>fabric.yaml <<YAML
probe: {duration: 300ms}
profiles:
  matrix: [{pattern: per_rail, probes: [write_bw, read_bw]}]
YAML

start_matrix() {  # FOLDER
  railcheck run matrix --wait-for-agents 30s --out "$1" >"$1.log" 2>&1 &
  run=$!
  eventually status_is '.runs[0].activity == "per_rail"' 2>/dev/null
}

expect_made_up() {  # FOLDER KIND HOSTS
  expect wait "$run"
  expect_json "$1" '.verdict == "pass" and .coverage.pairs.measured == 60'
  expect_json "$1" "[.findings[] | select(.kind | startswith(\"agent_\"))]
    | length == 1 and .[0].kind == \"$2\" and (.[0].suspects | length == $3) and (.[0].summary | test(\"came back\"))"
}

frozen_agent() {
  start_matrix frozen
  kill -STOP "${host_pid[2]}"
  eventually status_is '.agents[1].state == "unresponsive"'
  kill -CONT "${host_pid[2]}"
  expect_made_up frozen agent_unresponsive 1
  expect grep -q 'gpu002 did not answer in time' controller.log
  expect status_is 'all(.agents[]; .state == "connected")'
}

all_let_go() { [[ $(grep -l 'fell silent during a run' gpu00?.log | wc -l) == 6 ]]; }

frozen_controller() {
  start_matrix thawed
  kill -STOP "$controller"
  eventually all_let_go
  sleep 5 # Past the turn's deadline, which the agents must not be blamed for.
  kill -CONT "$controller"
  expect_made_up thawed agent_lost 6
}

has_health() { grep -qx "railcheck_store_healthy $1" <<<"$(page /metrics)"; }

full_disk() {
  expect has_health 1
  start_matrix full
  prlimit --pid "$controller" --fsize="$(stat -c %s state/railcheck.db-wal):"
  wait "$run"
  expect_between "the run's exit status" $? 3 3
  expect_json full '.state == "interrupted" and (.gaps[0] | test("could not be stored.*railcheck.db.*room"))'
  eventually has_health 0
  exits 0 railcheck status && said '^Database .*railcheck.db'
  exits 0 railcheck runs --json && printed_json '.runs[0].state == "interrupted"'
  exits 3 railcheck run matrix && said railcheck.db
  prlimit --pid "$controller" --fsize=unlimited:
  eventually has_health 1
  stop KILL "$controller"
  LISTEN=$RAILCHECK_CONTROLLER start_controller --fabric fabric.yaml
  exits 0 railcheck show latest --json && printed_json '.gaps[0] | test("could not be stored")'
}

open_idle() {  # ADDRESS COUNT
  local i descriptor
  idle=()
  for ((i = 0; i < $2; i++)); do
    exec {descriptor}<>"/dev/tcp/${1/://}"
    idle+=("$descriptor")
  done
}

close_idle() {
  local descriptor
  for descriptor in "${idle[@]}"; do exec {descriptor}>&-; done
}

healthz_says() { grep -qE "$1" <<<"$(curl -si --noproxy '*' -m 5 "http://$http/healthz")"; }  # REGEX
open_file_limit() { prlimit --pid "$controller" --nofile --noheadings --raw --output SOFT; }

idle_clients() {
  prlimit --pid "$controller" --nofile=300:
  open_idle "$http" 400
  expect healthz_says '^ok'
  expect has_health 1
  exits 0 railcheck status
  close_idle
}

no_descriptors() {
  open_idle "$RAILCHECK_CONTROLLER" 400
  eventually healthz_says '^HTTP/1.1 503'
  expect healthz_says 'open files.*LimitNOFILE'
  close_idle
  eventually healthz_says '^ok'
  # With none at all, accept itself fails.
  prlimit --pid "$controller" --nofile=3:
  open_idle "$RAILCHECK_CONTROLLER" 1
  eventually grep -q 'cannot accept connections' controller.log
  prlimit --pid "$controller" --nofile=300:
  close_idle
  eventually healthz_says '^ok'
  exits 0 railcheck status
}

broken_pipe() {
  kill -PIPE "$controller"
  exits 0 railcheck status
}

raises_limit() {
  local before
  before=$(ulimit -Sn)
  stop TERM "$controller"
  ulimit -Sn 256
  start_controller --fabric fabric.yaml
  ulimit -Sn "$before"
  expect test "$(open_file_limit)" -gt 256
}

damaged_database() {
  local page
  stop TERM "$controller"
  cp state/railcheck.db good.db
  for page in 0 "$(sqlite3 good.db "SELECT rootpage - 1 FROM sqlite_schema WHERE name = 'journal'")"; do
    cp good.db state/railcheck.db
    yes | dd of=state/railcheck.db bs=4096 seek="$page" count=1 conv=notrunc iflag=fullblock status=none
    cp state/railcheck.db damaged.db
    exits 2 railcheck-controller --state-dir state --listen 127.0.0.1:0 --http 127.0.0.1:0
    said 'railcheck.db.*restore it from a backup'
    expect cmp damaged.db state/railcheck.db
  done
}

start_controller --fabric fabric.yaml
for host in {1..6}; do start_host "$host" healthy.yaml; done
scenario "a frozen agent is named, and its pairs are made up" frozen_agent
scenario "agents let go of a frozen controller, and the run goes on" frozen_controller
scenario "a disk that takes no more ends the run, and is tried again" full_disk
scenario "idle HTTP clients hold up nothing, and use up no descriptors" idle_clients
scenario "out of descriptors it says so, and recovers" no_descriptors
scenario "a pipe whose reader has gone does not end it" broken_pipe
scenario "it raises its own limit on open files" raises_limit
scenario "a damaged database is refused untouched" damaged_database
