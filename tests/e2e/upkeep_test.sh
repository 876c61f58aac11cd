#!/usr/bin/env bash
# A controller that sweeps, watches and drains, with real commands and the real clock.
source_dir=$(realpath "$(dirname "$0")/../..")
source "$(dirname "$0")/harness.sh"

# It writes each argument on a line, so that any splitting or expansion would show.
cat >record <<'SCRIPT'
#!/bin/sh
printf '%s\n' "$@" >>recorded
SCRIPT
chmod +x record
cp fabric.yaml plain.yaml
cat >>fabric.yaml <<YAML
probe: {duration: 20ms, latency_samples: 20}
sweeps: [{at: "$(date -u +%H:%M)", budget: 10m}]
busy_command: [echo, "gpu00[6-7]"]
drain_command: [./record, "{host}", "{reason}", "\$(touch expanded); *"]
YAML

sweep() {
  start_controller --fabric fabric.yaml
  start_agents slow.yaml
  eventually test -s recorded
  exits 0 railcheck show latest --json
  printed_json '.sweep == "nightly" and .hosts.skipped == [{hosts: "gpu006", reason: "busy, by busy_command"}]'
  eventually status_is '.drained[0].host == "gpu002" and .watch.ports == 12'
  # shellcheck disable=SC2016  # No shell may expand it.
  expect test "$(<recorded)" = "$(printf '%s\n' gpu002 'low_bandwidth on port:gpu002/1' '$(touch expanded); *')"
  exits 0 railcheck status && said 'Sweep nightly +nightly, next at' && said 'Drained +gpu002: low_bandwidth'
  exits 0 railcheck findings && said 'part: port:gpu002/1' && said 'since: .*; from run 2'
}

explain() {
  local start
  start=$(date -d '-6 hours' +%FT%T)
  exits 1 railcheck explain 'gpu[001-002]' && said 'Is it the network\? YES: gpu002/1 is slow'
  exits 3 railcheck explain gpu001 --json && printed_json '.answer == "cannot tell"'
  exits 2 railcheck explain gpu009
  mkdir -p slurm
  printf '#!/bin/sh\nexit 1\n' >slurm/squeue
  printf '#!/bin/sh\necho "gpu[001-002]|%s|%s"\n' "$start" "$(date -d '-4 hours' +%FT%T)" >slurm/sacct
  chmod +x slurm/*
  PATH=$PWD/slurm:$PATH exits 3 railcheck explain 48213 && said '^Job 48213 on gpu'
  printf '#!/bin/sh\necho "gpu[001-002]|%s|"\n' "$start" >slurm/squeue
  PATH=$PWD/slurm:$PATH exits 1 railcheck explain 48213
}

health() {
  exits 0 railcheck health gpu001 && said '^OK: gpu001: 2 ports passed'
  exits 2 railcheck health GPU002.example.org && said '^CRITICAL: gpu002: gpu002/1 is slow'
  exits 3 railcheck health gpu006 --json && printed_json '.status == "unknown" and .untested_ports == 2'
  exits 3 railcheck health gpu009 && said "^UNKNOWN: .*no host 'gpu009'"
  exits 3 railcheck health gpu001 --tset
  exits 3 railcheck health
  exits 0 railcheck health gpu003 --test
  exits 0 railcheck runs --limit 1 --json && printed_json '.runs[0].headline | test("epilog on .* 1 of 6 hosts")'
  exits 0 railcheck show latest && said 'nightly on '
  SLURMD_NODENAME=gpu002 exits 0 "$source_dir/deploy/slurm/railcheck-epilog" && said ^CRITICAL
  SLURMD_NODENAME=gpu002 exits 1 "$source_dir/deploy/slurm/railcheck-epilog" --drain
  SLURMD_NODENAME=gpu002 exits 1 "$source_dir/deploy/slurm/railcheck-epilog" --nhc
  SLURMD_NODENAME=gpu006 exits 0 "$source_dir/deploy/slurm/railcheck-epilog" --nhc && said '^UNKNOWN.*NOT CHECKED'
  exits 3 railcheck health gpu006 --test && said 'not tested now: busy, by busy_command'
}

holds() {
  exits 0 railcheck hold 'gpu[003-004]' --reason 'new optics' && said 'Held: gpu\[003-004\]'
  exits 2 railcheck hold gpu001,gpu007 && said "no host 'gpu007'"
  exits 0 railcheck release gpu004 --json && printed_json '[.hosts[] | [.host, .reason]] == [["gpu003", "new optics"]]'
  exits 3 railcheck health gpu003 --test && said 'not tested now: held, new optics'
  exits 0 railcheck hold switch:leaf002,port:gpu001/0 --for 4h --reason swap
  said 'Held: port:gpu001/0,switch:leaf002 until 2.*Z: swap'
  eventually status_is '.held_parts | length == 2'
  exits 0 railcheck status && said 'Held +port:gpu001/0,switch:leaf002 until '
  exits 2 railcheck hold switch:leaf099 && said "no part 'switch:leaf099'"
  exits 0 railcheck release switch:leaf002,port:gpu001/0 --json && printed_json '.parts | length == 0'
}

busy_hosts() {
  exits 3 railcheck probe gpu005/0 gpu006/0 && said 'skipped gpu006: busy, by busy_command; .*--include-busy'
  exits 0 railcheck probe gpu005/0 gpu006/0 --include-busy
  SLURM_JOB_NODELIST='gpu[005-006]' exits 0 railcheck probe gpu005/0 gpu006/0
}

stored_series() { page /metrics | grep -E '^railcheck_(port_(verdict|last)|uplink_(band|last)|leaf_|rail_|finding|host_|run_|runs_total|sweep_)'; }

restart() {
  local runs
  stored_series >before
  runs=$(railcheck runs)
  stop KILL "$controller"
  exits 3 railcheck health gpu002 && said '^UNKNOWN: gpu002: no controller answers'
  start_controller --fabric fabric.yaml
  exits 2 railcheck health gpu002
  expect diff before <(stored_series)
  expect grep -q '^railcheck_finding_info{host="gpu002",kind="low_bandwidth",leaf="leaf003",part="port:gpu002/1"' before
  expect test "$(railcheck runs)" = "$runs"
  expect test "$(wc -l <recorded)" = 3
  stop TERM "$controller"
}

failing_commands() {
  local command
  for command in '[./absent]=cannot run ..\/absent.: No such file' '[ls, absent]=exited with status 2: ls: cannot access' '[yes]=printed more than'; do
    { cat plain.yaml; echo "busy_command: ${command%%=*}"; } >fabric.yaml
    start_controller --fabric fabric.yaml
    exits 3 railcheck run quick --idle-only --wait-for-agents 0s && said "busy_command failed: .*${command#*=}"
    stop TERM "$controller"
  done
}

scenario "a sweep starts, skips a busy host, and a faulty one is drained" sweep
scenario "explain takes hosts, or a job that runs or has ended" explain
scenario "health exits as a Nagios plugin does" health
scenario "hosts and parts are held and released" holds
scenario "a probe skips a busy host, unless it is told otherwise or the job is its own" busy_hosts
scenario "a restart keeps the metrics, and repeats neither the sweep nor the drain" restart
scenario "a busy_command that fails keeps every host out, and says why" failing_commands
