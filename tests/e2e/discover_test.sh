#!/usr/bin/env bash
# From a controller without a fabric file to a passing run and its topology, with simulated agents.
source "$(dirname "$0")/harness.sh"

host_cables() { awk -F, '/^gpu/ { print $1, $2, $4, $5 }' "$1" | sort; }  # CABLING_FILE

restart_with() {  # [FLAG...]
  stop TERM "$controller"
  wait "$agents"
  start_controller "$@"
  start_agents healthy.yaml
  eventually status_is '[.agents[] | select(.state == "connected")] | length == 6'
}

without_agents() {
  exits 0 railcheck status && said 'without a fabric file'
  exits 2 railcheck run quick && said 'railcheck discover'
  exits 2 railcheck discover && said 'fabric.yaml exists.*--force'
  exits 2 railcheck discover --out none --hosts 'gpu[1-' && said bracket
  exits 3 railcheck discover --out none --wait-for-agents 100ms && said 'no agent answered'
  expect_not test -e none/fabric.yaml
  exits 2 railcheck topology --format slurm
  exits 2 railcheck-controller --fabric '' --state-dir other
}

odd_name() {
  railcheck-agent --controller "$RAILCHECK_CONTROLLER" --name '=a b' --devices none 2>odd.log &
  eventually grep -q 'cannot hold the host' odd.log
  stop TERM $!
  expect status_is '.agents == []'
}

discovers() {
  start_agents healthy.yaml
  seq -f 'gpu%03g slots=8' 6 >hostfile
  exits 0 railcheck discover --out found --hosts @hostfile --wait-for-agents 30s
  said '12 of 12 host cables, to 4 leaves' && said '12 uplinks, and 3 switches'
  expect diff <(host_cables cabling.csv) <(host_cables found/cabling.csv)
  exits 0 railcheck check found/fabric.yaml && said '6 hosts, 2 rails, 12 ports, 7 switches, 12 uplinks'
  exits 0 railcheck status && said 'connected.*6: gpu\[001-006\]'
}

absent_hosts() {
  mkdir some && echo old >some/fabric.yaml
  exits 3 railcheck discover --out some --force --hosts 'gpu[001-002,007]' --wait-for-agents 100ms
  said 'did not answer discover: gpu007'
  exits 0 railcheck simulate quick --fabric some/fabric.yaml && said 'Excluded: gpu007'
}

runs_on_the_files() {
  cat >>found/fabric.yaml <<YAML
probe: {duration: 20ms}
profiles: {endless: [{pattern: per_rail, duration: 1m}]}
YAML
  restart_with --fabric found/fabric.yaml
  exits 0 railcheck run quick --out quick
  expect_json quick '.coverage.uplinks == {planned: 12, measured: 12, group_only: 0}'
}

exports() {
  exits 0 railcheck topology --format slurm
  said "run $(jq -r .run quick/report.json)" && said 'confirmed 12 of 12'
  said '^SwitchName=block2 Nodes=gpu\[004-006\]$'
  exits 0 railcheck topology latest --format dot && cp stdout found/topology.dot
  sed 's/^cabling: .*/cabling: topology.dot/' found/fabric.yaml >found/dot.yaml
  exits 0 railcheck check found/dot.yaml && said '7 switches, 12 uplinks'
  exits 0 railcheck topology --format dot --fabric fabric.yaml && said PLANNED
  exits 2 railcheck topology latest --format dot --fabric fabric.yaml
  exits 2 railcheck topology --format png
}

spares_runs() {
  railcheck run endless >endless.log 2>&1 &
  local run=$!
  eventually status_is '.runs[0].activity == "per_rail"'
  exits 3 railcheck discover --out during && said 'is in progress'
  expect status_is '.runs[0].activity == "per_rail"'
  stop INT "$run"

  railcheck discover --out left --hosts gpu099 --wait-for-agents 1m 2>left.log &
  local discovery=$!
  eventually status_is '.discovery == "waiting for 1 agent"'
  exits 3 railcheck discover --out second && said 'another discovery'
  railcheck run quick --rails 0 --out one-rail >queued.log 2>&1 &
  run=$!
  eventually status_is '.runs[0].activity // "" | test("queued")'
  stop TERM "$discovery"
  expect wait "$run"
}

with_a_fabric_file() {
  railcheck-agent --controller "$RAILCHECK_CONTROLLER" --name login1 --devices none 2>login1.log &
  eventually status_is '.refused_agents == ["login1"]'
  stop TERM $!
  exits 0 railcheck discover --out again && said 'without --fabric to discover them too: login1'
  expect diff found/cabling.csv again/cabling.csv
}

keeps_stored_runs() {
  restart_with
  exits 0 railcheck show "$(jq -r .run quick/report.json)" && said PASS
  exits 0 railcheck topology "$(jq -r .run one-rail/report.json)" --format slurm &&
    said 'confirmed 6 of 12.*UNVERIFIED'
}

start_controller
scenario "a controller without a fabric file says what to do" without_agents
scenario "an agent whose name no fabric file can hold is refused" odd_name
scenario "discover finds the fabric" discovers
scenario "hosts that do not answer are listed and excluded" absent_hosts
scenario "a run on the files covers every uplink" runs_on_the_files
scenario "topology" exports
scenario "runs and discoveries do not disturb each other" spares_runs
scenario "a controller with a fabric file discovers its hosts, and names the rest" with_a_fabric_file
scenario "stored runs need no fabric file" keeps_stored_runs
