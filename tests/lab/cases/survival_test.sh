# shellcheck shell=bash
# A controller that is frozen, cut off, or out of disk space.
# lab: RAILS=1 LEAVES_PER_RAIL=1 LAB_SECONDS=400
# full-only
source "$LAB/assert.sh"
source "$LAB/railcheck.sh"

counter=/sys/class/net/gpu1r0/statistics/tx_bytes
# `sleep` is a process, and under emulation slow to start.
pause() { read -rt "$1" -u "$never" || true; }  # SECONDS
mkfifo "$TMPDIR/never"
exec {never}<>"$TMPDIR/never"

start_long_run() {  # FOLDER
  local before now tries
  read -r before <$counter
  run_profile long "$1" &
  run=$!
  for ((tries = 0; tries < 900; tries++)); do
    read -r now <$counter
    ((now < before + 500000)) || return 0
    pause 0.1
  done
  fail "nothing was sent"
}

expect_silence_in_two_seconds() {
  local before after
  pause 2
  read -r before <$counter
  pause 1
  read -r after <$counter
  expect_between "bytes sent in the third second" $((after - before)) 0 4096
}

expect_made_up() {  # FOLDER
  wait "$run"
  expect_exit "$1" 0
  expect_json "$1" '.coverage.pairs.measured == 12 and (.findings | any(.summary | test("came back")))'
}

frozen() {
  start_long_run frozen
  kill -STOP "$controller_pid"
  expect_silence_in_two_seconds
  kill -CONT "$controller_pid"
  expect_made_up frozen
}

partition() {
  start_long_run partition
  tc qdisc add dev lo root netem loss 100%
  expect_silence_in_two_seconds
  tc qdisc del dev lo root
  expect_made_up partition
  expect test "$(grep -c 'fell silent during a run' "$OUT/gpu1.log")" = 2
}

full_disk() {
  start_long_run full
  cat /dev/zero >"$TMPDIR/state/ballast" 2>/dev/null
  wait "$run"
  expect_exit full 3
  expect_json full '.state == "interrupted" and (.gaps[0] | test("disk is full; free some space"))'
  expect grep -q '^Database .*disk is full' <<<"$(railcheck status --insecure)"
  rm "$TMPDIR/state/ballast"
  run_profile short mended
  expect_exit mended 0
}

write_fabric_file
cat >>"$OUT/fabric.yaml" <<YAML
  long: [{pattern: per_rail, probes: [write_bw], duration: 6s}]
  short: [{pattern: per_rail, probes: [write_bw]}]
YAML
mkdir "$TMPDIR/state"
mount -t tmpfs -o size=16m none "$TMPDIR/state" || exit 125
start_railcheck
scenario "agents stop within two seconds of a controller's freezing" frozen
scenario "and within two seconds of a partition" partition
scenario "a full disk" full_disk
