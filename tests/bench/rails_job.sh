# shellcheck shell=bash
# The guest's half of rails.sh.
source "$LAB/assert.sh"
source "$LAB/railcheck.sh"
source "$LAB/../bench/rows.sh"

# A round's bandwidth probes run at once, for 1 s. Latency probes run one at a time, and are counted
# at their median round trip, which is less than their mean.
probing_seconds() {  # FOLDER PATTERN_REGEX
  awk -F, -v patterns="$2" '$1 !~ patterns || $7 != "ok" { next }
    $2 ~ /_bw$/ && !seen[$1, $18, $2]++ { sum += 1 }
    $2 ~ /_lat$/ { sum += 50 * $10 / 1e6 * ($2 == "write_lat" ? 2 : 1) }
    END { printf "%.3f", sum }' "$OUT/$1/measurements.csv"
}

listeners() { grep -c ' 00000000:0000 0A' /proc/net/tcp; }

perftest_round() {  # SHIFT PROGRAM FLAG...
  local host rail job tries jobs=() flags=(-x 1 -u 17 -F "${@:3}") wanted=$(($(listeners) + HOSTS * RAILS))
  for ((host = 0; host < HOSTS; host++)); do
    for ((rail = 0; rail < RAILS; rail++)); do
      timeout 60 "$2" -d "rxe_gpu$(((host + $1) % HOSTS))r$rail" -p $((18515 + host * RAILS + rail)) "${flags[@]}" &
      jobs+=($!)
    done
  done
  for ((tries = 0; tries < 400 && $(listeners) < wanted; tries++)); do sleep 0.05; done
  for ((host = 0; host < HOSTS; host++)); do
    for ((rail = 0; rail < RAILS; rail++)); do
      timeout 60 "$2" -d "rxe_gpu${host}r$rail" -p $((18515 + host * RAILS + rail)) "${flags[@]}" 127.0.0.1 &
      jobs+=($!)
    done
  done
  for job in "${jobs[@]}"; do wait "$job" || fail "$2 failed; see perftest.log"; done
} >>"$OUT/perftest.log" 2>&1

perftest_script() {
  local shift program
  for ((shift = 1; shift < HOSTS; shift++)); do
    for program in ib_write_lat ib_read_lat; do perftest_round "$shift" "$program" -n 50; done
    for program in ib_write_bw ib_read_bw; do perftest_round "$shift" "$program" -s 16384 -t 4 -Q 1 -D 1; done
  done
}

measure() {
  local try start wall probing retesting script
  run_profile rails first >/dev/null  # Waits for the agents, and brings the programs into the guest's cache.
  for try in 1 2 3; do
    start=$EPOCHREALTIME
    run_profile rails "try$try" >/dev/null
    echo "$(seconds_since "$start") $(probing_seconds "try$try" .) $(probing_seconds "try$try" retest)"
    expect_exit "try$try" 0
  done >"$OUT/times"
  read -r wall probing retesting < <(sort -g "$OUT/times" | sed -n 2p)
  echo "Measured on Soft-RoCE under emulation; the median of three"
  figure "railcheck run rails, from the command to its files, s" "$wall"
  figure "  in which probes ran" "$probing"
  figure "    of which in retests" "$retesting"
  row "  in which none ran" "$(calculate "$wall - $probing")" 0 5.5
  start=$EPOCHREALTIME
  perftest_script
  script=$(seconds_since "$start")
  figure "A script of perftest over the same pairs, once, s" "$script"
  row "  as a multiple of railcheck's time" "$(calculate "$script / $wall")" 4 100
}

start_railcheck
scenario "the rails profile's wall time" measure
[[ ! -s $OUT/failures ]]
