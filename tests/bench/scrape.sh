#!/usr/bin/env bash
# The metrics, `railcheck health` and `railcheck explain` of a real controller, for the reference fabric with
# simulated agents and switches.
set -- "$(realpath "${BUILD_DIR:-build}")" "$(dirname "$(realpath "$0")")"
source "$2/../e2e/harness.sh"
source "$2/../e2e/switch_access.sh"

slowest_of_ten() {  # COMMAND...: in seconds
  local i start slowest=0
  for ((i = 0; i < 10; i++)); do
    start=${EPOCHREALTIME/./}
    "$@" >output || fail "$* failed"
    start=$((${EPOCHREALTIME/./} - start))
    ((start < slowest)) || slowest=$start
    sleep 0.7
  done
  jq -n "$slowest / 1e3 | round / 1e3"
}

ticks() { awk '{print $14 + $15}' "/proc/$controller/stat"; }

# Any answer will do: the readings may not reach back far enough for a no.
explain_all() { railcheck explain 'gpu[001-512]' || (($? == 3)); }

measure() {
  local series scrape health explain before
  make-fabric .
  printf '%s\n' "watch: {read_every: 10s}" "icmp_replies_per_second: 2000" >>fabric.yaml
  add_gnmi_access cumulus sonic eos
  start_controller --fabric fabric.yaml
  AGENT_SECONDS=600 start_agents healthy.yaml
  timeout 400 railcheck run quick --wait-for-agents 30s >stdout 2>stderr || fail "$(tail stdout stderr)"
  eventually status_is '.watch.uplinks == 4096'
  sleep 20
  before=$(ticks)
  sleep 20
  echo "The controller takes $((($(ticks) - before) / 20))% of a core while it watches"
  scrape=$(slowest_of_ten page /metrics)
  series=$(grep -vc '^#' output)
  expect test "$(grep -c '^railcheck_uplink_up' output)" = 4096
  health=$(slowest_of_ten railcheck health gpu017)
  echo "$series series (under 200,000); the slowest of ten scrapes $scrape s, and of ten health checks $health s (each under 1)"
  explain=$(slowest_of_ten explain_all)
  expect grep -q retransmits output
  echo "The slowest of ten explanations for all hosts: $explain s (under 1)"
  expect_between "an explanation" "$explain" 0 1
  expect_between "series" "$series" 150000 199999
  expect_between "a scrape" "$scrape" 0 1
  expect_between "a health check" "$health" 0 1
}

scenario "the reference fabric's metrics" measure
