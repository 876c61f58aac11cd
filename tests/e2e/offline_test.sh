#!/usr/bin/env bash
# The commands that need no controller.
source "$(dirname "$0")/harness.sh"

help_and_version() {
  local name
  for name in railcheck railcheck-agent railcheck-controller; do
    exits 0 $name --version && said "^$name [0-9]+\.[0-9]+"
    exits 0 $name --help && said Examples:
  done
  for name in check plan run simulate status runs show cancel report discover topology; do
    exits 0 railcheck $name --help && said "^  railcheck $name"
  done
}

bad_usage() {
  exits 2 railcheck && said Subcommands
  exits 2 railcheck stats && said "did you mean 'status'"
  exits 2 railcheck run && said PROFILE
  exits 2 railcheck run quick --wait-for-agents 60 && said unit
  exits 2 railcheck run quick --hosts '' && said empty
  exits 2 railcheck report latest && said --out
  exits 2 railcheck status --controller nowhere && said HOST:PORT
  exits 2 railcheck simulate quick --fabric fabric.yaml --seed -1 && said 'whole number'
  exits 2 railcheck simulate quick --fabric fabric.yaml --measurements && said --out
  exits 2 railcheck simulate quick --fabric fabric.yaml --out fabric.yaml && said fabric.yaml
}

check() {
  exits 0 railcheck check fabric.yaml && said '6 hosts, 2 rails, 12 ports, 7 switches, 12 uplinks'
  printf 'hosts: gpu[1-2]\nrails: [a]\nlink_sped: 400G\n' >wrong.yaml
  exits 2 railcheck check wrong.yaml && said "^wrong.yaml:3: .*did you mean 'link_speed'"
  exits 2 railcheck-controller --fabric wrong.yaml --state-dir state && said '^wrong.yaml:3: '
  printf 'hosts: a\nrails: x\nlink_speed: 1G\ncabling: t.dot\n' >managed.yaml
  echo 'graph { a:x -- leaf:1; a:bmc -- oob:1 }' >t.dot
  exits 0 railcheck check managed.yaml && said "^Note: .*'oob' on line 1 .*ignore_cables"
  exits 2 railcheck check absent.yaml && said absent.yaml
  printf 'hosts: ["-x", h2]\nrails: [a]\nlink_speed: 400G\n' >dash.yaml
  exits 2 railcheck check dash.yaml && said "^dash.yaml:1: .*'-x' begins with a dash"
}

emptied_database() {
  mkdir emptied && touch emptied/railcheck.db
  exits 2 railcheck runs --state-dir emptied && said 'emptied/railcheck.db is empty.*backup'
  exits 2 railcheck-controller --state-dir emptied --listen 127.0.0.1:0 --http 127.0.0.1:0
  said 'emptied/railcheck.db is empty.*backup'
}

plan() {
  exits 0 railcheck plan all-pairs --fabric fabric.yaml --json
  printed_json '.pairs == 120 and .expected_seconds > 0 and .stages[1].uplinks == 12'
  exits 0 railcheck plan acceptance --fabric fabric.yaml && said '^per_rail .* 5 +60 pairs'
  printf 'gpu001.dc slots=8\nGPU002:8\n' >hostfile
  exits 0 railcheck plan quick --fabric fabric.yaml --hosts @hostfile && said ': 2 hosts'
  exits 2 railcheck plan quik --fabric fabric.yaml && said "did you mean 'quick'"
}

simulate() {
  exits 0 railcheck simulate acceptance --fabric fabric.yaml && said '^SIMULATED PASS'
  exits 0 railcheck simulate acceptance --fabric fabric.yaml --server pollara && said '^SIMULATED PASS'
  exits 2 railcheck simulate quick --fabric fabric.yaml --server connectx && said connectx-ofed
  exits 1 railcheck simulate quick --fabric fabric.yaml --faults slow.yaml --out slow --measurements
  expect_failing slow low_bandwidth:port:gpu002/1
  expect_json slow .simulated
  expect grep -q simulated slow/measurements.csv
  echo '- {part: "host:gpu001", fault: down}' >absent.yaml
  exits 3 railcheck simulate quick --fabric fabric.yaml --faults absent.yaml && said 'no agent'
}

scenario "every program and command has help" help_and_version
scenario "bad usage exits 2, and says why" bad_usage
scenario "check" check
scenario "an emptied database is refused" emptied_database
scenario "plan" plan
scenario "simulate" simulate
