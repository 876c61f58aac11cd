#!/usr/bin/env bash
# The reference fabric in real time: the real controller with mutual TLS and its database, and 512
# agents' real control code, each on its own connection, over simulated NICs.
#
#   tests/bench/scale.sh [overhead|flow_cost|reconnection|quick|acceptance|released_acceptance]...
here=$(dirname "$(realpath "$0")")
parts=("$@")
((${#parts[@]} > 0)) || parts=(overhead flow_cost reconnection quick acceptance released_acceptance)
[[ ${parts[*]} != *released* ]] || source "$here/released.sh"
set -- "$(realpath "${BUILD_DIR:-build}")"
source "$here/../e2e/harness.sh"
source "$here/rows.sh"
ulimit -n "$(ulimit -Hn)"

operator=(--tls-dir certs/operators/ops)
make-fabric .
echo 'profiles: {writes: [{pattern: per_rail, probes: [write_bw]}]}' >>fabric.yaml
for subject in ca "controller localhost" fleet "operator ops"; do
  # shellcheck disable=SC2086  # It is two words.
  railcheck certs $subject >/dev/null
done

all_attached() {
  [[ $(railcheck status "${operator[@]}" --json | jq '[.agents[] | select(.state == "connected")] | length') == 512 ]]
}

start_afresh() {
  rm -rf state turns
  start_controller --fabric fabric.yaml --tls-dir certs/controller
  SPDLOG_LEVEL=off TURN_LOG=turns simulated_hosts "$RAILCHECK_CONTROLLER" fabric.yaml healthy.yaml 'gpu[001-512]' certs/fleet &
  hosts=$!
  eventually all_attached
}

stop_all() { stop TERM "$hosts" && stop TERM "$controller"; }

bare_milliseconds() {
  local port milliseconds
  { read -r port && bare_exchange answer 512 certs/fleet "$port" && read -r milliseconds; } \
    < <(bare_exchange ask 512 certs/controller)
  echo "$milliseconds"
}

has_played() { [[ -f turns ]] && (($(wc -l <turns) >= $1)); }  # TURNS

# All the time between two rounds' starts in which the first was not measuring.
overhead() {
  local before after ours run
  before=$(bare_milliseconds)
  start_afresh || return
  timeout 120 railcheck run writes "${operator[@]}" >/dev/null 2>&1 &
  run=$!
  until has_played 102 || ! kill -0 "$run"; do sleep 1; done
  stop TERM "$run"
  stop_all
  ours=$(awk 'NR > 2 && NR <= 102 { sum += $3 - $2 } END { if (NR >= 102) printf "%.1f", 10 * sum }' turns)
  after=$(bare_milliseconds)
  figure "A bare exchange with 512 streams, before and after, ms" "$(calculate "($before + $after) / 2")" " ($before, $after)"
  figure "Control overhead for a round of write_bw, ms" "$ours"
  row "  as a multiple of that" "$(calculate "2 * $ours / ($before + $after)")" 0 2.5
}

matrix_rounds() {
  railcheck status "${operator[@]}" --json | jq '[.runs[] | select(.activity == "per_rail") | .rounds_done] | add // 0'
}

# Prints the rounds done, and the nanoseconds of CPU that the event loop and the whole controller have had.
sample_after() {  # ROUNDS
  local rounds
  until rounds=$(matrix_rounds) && ((rounds >= $1)); do
    kill -0 "$run" || return
    sleep 1
  done
  echo "$rounds $(cut -d ' ' -f 1 "$loop/schedstat")" \
    "$(awk -v tick="$(getconf CLK_TCK)" '{ printf "%.0f", ($14 + $15) * 1e9 / tick }' "/proc/$controller/stat")"
}

# What paces a matrix of thousands of hosts. 8,192 hosts in 90 minutes leave 2.4 us.
flow_cost() {
  local run loop before after flows
  start_afresh || return
  loop=$(dirname "$(grep -lx event-loop "/proc/$controller/task/"*/comm)")
  timeout 300 railcheck run acceptance "${operator[@]}" >/dev/null 2>&1 &
  run=$!
  read -r -a before < <(sample_after 10)
  read -r -a after < <(sample_after 110)
  stop TERM "$run"
  stop_all
  flows=$(((after[0] - before[0]) * 4096 * 4))
  figure "The controller's CPU time for each flow of a matrix, us" "$(calculate "(${after[2]} - ${before[2]}) / 1000 / $flows")"
  row "  of which in its event loop" "$(calculate "(${after[1]} - ${before[1]}) / 1000 / $flows")" 0 2.4
}

# The agents have been without a controller for long enough to dial at their slowest.
reconnection() {
  local start
  start_afresh || return
  stop KILL "$controller"
  sleep 8
  start=$EPOCHREALTIME
  LISTEN=$RAILCHECK_CONTROLLER start_controller --fabric fabric.yaml --tls-dir certs/controller
  eventually all_attached
  row "From a controller's start until 512 agents are back, s" "$(seconds_since "$start")" 0 10
  stop_all
}

timed_run() {  # PROFILE MOST_SECONDS
  local start=$EPOCHREALTIME seconds planned
  timeout 1200 railcheck run "$1" "${operator[@]}" --out "$1" >stdout 2>stderr ||
    fail "$1 did not pass: $(tail -n 30 stdout)"
  seconds=$(seconds_since "$start")
  after_last_turn=$(calculate "$EPOCHREALTIME - $(stat -c %.3Y turns)")
  row "$1, from the command to its files, s" "$seconds" 0 "$2"
  figure "  in which probes ran" "$(awk '{ sum += $2 } END { printf "%.1f", sum }' turns)"
  planned=$(railcheck plan "$1" --fabric fabric.yaml --json | jq '.expected_seconds * 10 | round / 10')
  figure "  as railcheck plan predicts" "$planned"
  row "  the prediction over the time" "$(calculate "$planned / $seconds")" 0.9 1.1
}

peak_mebibytes() { awk '/^VmHWM/ { printf "%d", $2 / 1024 }' "/proc/$controller/status"; }

quick() { start_afresh && timed_run quick 60; stop_all; }

acceptance() {
  local measurements start
  start_afresh && timed_run acceptance 300
  row "From the last turn's start to the files, s" "$after_last_turn" 0 10
  start=$EPOCHREALTIME
  timeout 300 railcheck report latest "${operator[@]}" --out whole --measurements >/dev/null
  figure "Writing them again with measurements.csv, s" "$(seconds_since "$start")"
  measurements=$(($(wc -l <whole/measurements.csv) - 1))
  row "Measurements" "$measurements" 8400000 9000000
  row "The controller's peak memory, MiB" "$(peak_mebibytes)" 0 512
  stop_all
  row "The state folder, in bytes a measurement" "$(calculate "$(du -sb state | cut -f1) / $measurements")" 0 24
}

released_acceptance() {
  local start
  as_released start_afresh || return
  start=$EPOCHREALTIME
  as_released timeout 1200 railcheck run acceptance "${operator[@]}" --out released >stdout 2>stderr
  figure "acceptance with the released programs, s" "$(seconds_since "$start")"
  figure "  the controller's peak memory, MiB" "$(peak_mebibytes)"
  stop_all
}

echo "Measured on $(nproc) cores, over simulated NICs and switches"
for part in "${parts[@]}"; do scenario "$part" "$part"; done
