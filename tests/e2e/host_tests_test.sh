#!/usr/bin/env bash
# Collectives and storage through the real controller, in the real agent's children. The GPUs'
# libraries are stand-ins, and the rates of this machine are not judged.
build=$(realpath "$1")
source "$(dirname "$0")/harness.sh"
folder=$(mktemp -d "$build/storage.XXXXXX")  # /tmp may be in memory.
trap 'rm -rf "$folder"; end_harness' EXIT

make-fabric . --hosts 4 --rails 2 --spines 0
cat >>fabric.yaml <<YAML
probe: {duration: 10ms}
storage: [$folder]
limits:
  host_copy: 0.000001%
  nvlink: 0.000001%
  nccl: 0.000001%
  like_gpus: 0.000001%
  like_storage: 0.000001%
  hang: 4s
profiles:
  collectives: [{pattern: nccl}]
  long_write: [{pattern: storage, duration: 60s}]
YAML

is_away() { status_is ".agents[$1 - 1].state != \"connected\""; }  # NUMBER

replace_host() {  # NUMBER COMMAND...
  [[ -z ${host_pid[$1]:-} ]] || stop KILL "${host_pid[$1]}"
  eventually is_away "$1"
  "${@:2}" 2>>"gpu00$1.log" &
  host_pid[$1]=$!
  eventually status_is ".agents[$1 - 1].state == \"connected\""
}

with_gpus() {  # NUMBER [FAULT]
  replace_host "$1" env LD_LIBRARY_PATH="$build/tests/stand-in:${LD_LIBRARY_PATH:-}" STAND_IN_NCCL_FAULT="${2:-}" \
    STAND_IN_CUDA_GPUS=0000:05:00.0,0001:05:00.0 \
    simulated_hosts "$RAILCHECK_CONTROLLER" fabric.yaml healthy.yaml "gpu00$1"
}

with_no_devices() {  # NUMBER
  replace_host "$1" railcheck-agent --controller "$RAILCHECK_CONTROLLER" --name "gpu00$1" --devices none
}

child_of() { child=$(pgrep -P "${host_pid[$1]}"); }  # NUMBER
is_gone() { [[ $(ps -o state= -p "$1") != [^Z]* ]]; }  # PID
has_no_child() { ! child_of "$1"; }  # NUMBER
is_writing() { child_of "$1" && find "/proc/$child/fd" -lname "$folder/*" 2>/dev/null | grep -q .; }  # NUMBER

expect_nothing_left() {
  local host
  for host in 1 2 3 4; do eventually has_no_child "$host"; done
  [[ -z $(ls -A "$folder") ]] || fail "files are left: $(ls -A "$folder")"
}

printed_only_failure() {  # KIND HOST
  printed_json "[.findings[] | select(.severity == \"fail\") | [.kind, .suspects]] == [[\"$1\", [\"host:$2\"]]]"
}

healthy_gpus() {
  exits 0 railcheck run gpu --json
  printed_json '[.workloads[] | [.pattern, .status]] == [["host_copy", "pass"], ["nvlink", "pass"], ["nccl", "pass"]]'
  printed_json '.workloads[2] | .figures.ranks == 8 and (.environment | test("NCCL_IB_HCA"))'
  expect grep -q '^railcheck_workload_bus_' <<<"$(page /metrics)"
  expect_nothing_left
}

bad_rank() {  # FAULT KIND
  with_gpus 3 "$1"
  exits 1 railcheck run collectives --json && printed_only_failure "$2" gpu003
  expect_nothing_left
}

# Only a child that hangs lives as long.
is_hung() { child_of "$1" && (($(ps -o etimes= -p "$child" || echo 0) >= 2)); }  # NUMBER

agent_killed_in_a_collective() {
  with_gpus 3 hang
  railcheck run collectives --out killed >killed.log 2>&1 &
  local run=$!
  eventually is_hung 3
  stop KILL "${host_pid[3]}"
  eventually is_gone "$child"
  wait "$run"
  expect_between "the run's exit status" $? 3 3
  expect_json killed 'any(.gaps[]; test("gpu003: the agent was lost during the test"))
    and all(.findings[]; .severity != "fail") and .workloads[0].figures.ranks == 6'
  expect_nothing_left
  host_pid[3]=
}

storage_without_devices() {
  local host
  for host in 1 2 3 4; do with_no_devices "$host"; done
  exits 0 railcheck run storage --json
  printed_json '.workloads[0] | .figures.total_read_gbps > 0 and (.rows | length) == 5'
  expect_nothing_left
}

hung_mount() {
  local try
  railcheck run storage --hosts gpu002 --json >stdout 2>stderr &
  local run=$!
  for try in 1 2; do
    eventually is_writing 2 && kill -STOP "$child"
    eventually is_gone "$child" || fail "try $try was not ended"
  done
  wait "$run"
  printed_only_failure storage_hung gpu002
  expect_nothing_left
  exits 0 railcheck retest latest
}

agent_killed_in_a_write() {
  local host
  # As its partners they would each write for a minute.
  for host in 1 2 3; do
    stop TERM "${host_pid[$host]}"
    eventually is_away "$host"
  done
  railcheck run long_write --hosts gpu004 --wait-for-agents 0s --out written >written.log 2>&1 &
  local run=$!
  eventually is_writing 4
  stop KILL "${host_pid[4]}"
  eventually is_gone "$child"
  wait "$run"
  expect_json written '.verdict == "incomplete" and any(.gaps[]; test("gpu004: .*the agent was lost during the test"))'
  expect_nothing_left
}

start_controller --fabric fabric.yaml
for host in 1 2 3 4; do with_gpus "$host"; done
scenario "healthy GPUs" healthy_gpus
scenario "a rank that hangs" bad_rank hang nccl_hung
scenario "a rank that gives wrong values" bad_rank corrupt nccl_corruption
scenario "an agent killed in a collective" agent_killed_in_a_collective
scenario "storage without RDMA devices" storage_without_devices
scenario "a mount that hangs" hung_mount
scenario "an agent killed in a write" agent_killed_in_a_write
