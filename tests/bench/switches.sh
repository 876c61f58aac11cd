#!/usr/bin/env bash
# What reading the reference fabric's 160 switches by gNMI adds to `quick`, on the real controller.
set -- "$(realpath "${BUILD_DIR:-build}")" "$(dirname "$(realpath "$0")")"
source "$2/../e2e/harness.sh"
source "$2/../e2e/switch_access.sh"
source "$2/rows.sh"

# Sets `seconds`, `mebibytes` and `readings`: those that waited for the counters.
time_quick() {
  local start
  rm -rf state
  SPDLOG_LEVEL=debug start_controller --fabric fabric.yaml
  AGENT_SECONDS=600 start_agents healthy.yaml
  eventually status_is 'all(.agents[]; .state == "connected")'
  start=$EPOCHREALTIME
  timeout 500 railcheck run quick --out results >stdout 2>stderr || fail "$(tail stdout stderr)"
  seconds=$(seconds_since "$start")
  mebibytes=$(awk '/VmHWM/ {print int($2 / 1024)}' "/proc/$controller/status")
  readings=$(grep -c 'a reading of 160 switches' controller.log)
  stop TERM "$controller"
  wait "$agents"
}

measure() {
  local lag=2 plain_seconds plain_mebibytes
  make-fabric .
  time_quick
  plain_seconds=$seconds plain_mebibytes=$mebibytes
  add_gnmi_access cumulus sonic eos
  time_quick
  expect_json results '[.uplinks[].proved_by | index("switch_counters")] | all'
  figure "quick without switch_access, seconds" "$plain_seconds"
  figure "with it" "$seconds" "($readings readings waited $lag s each)"
  row "added beyond the counters' lag, seconds" \
    "$(calculate "$seconds - $plain_seconds - $readings * $lag")" 0 20
  row "added to the controller's peak memory, MiB" $((mebibytes - plain_mebibytes)) 0 100
}

scenario "160 switches over gNMI" measure
