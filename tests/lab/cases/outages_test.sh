# shellcheck shell=bash
# Soak and failover: quiet when nothing happens, and right about what does.
# A soak judges every second, and at 20 Mb/s the emulated CPUs now and then cannot fill all links.
# lab: MBIT=10 LAB_SECONDS=600
# full-only
source "$LAB/assert.sh"
source "$LAB/railcheck.sh"

# `sleep` is a process, and under emulation slow to start.
pause() { read -rt "$1" -u "$never" || true; }  # SECONDS
mkfifo "$TMPDIR/never"
exec {never}<>"$TMPDIR/never"

await() {  # COMMAND...
  local end=$((SECONDS + 90))
  until "$@"; do
    ((SECONDS < end)) || fail "never succeeded: $*" || return
    pause 0.5
  done
}

sent_bytes() { cat /sys/class/net/gpu1r0/statistics/tx_bytes; }
has_sent() { (($(sent_bytes) > $1)); }
is_probing() { [[ $(railcheck status --insecure) == *"reboot or unplug now"* ]]; }

quiet_soak() {
  run_profile soak quiet-soak --duration 60s
  expect_exit quiet-soak 0
  expect_json quiet-soak '.workloads[0] | .status == "pass" and .figures.total_gbps > 0.07'
}

flap() {
  local run before
  # As a leaf's summary route does. Without it, the dead port's packets circle through the spines.
  ip -n leaf0 route add blackhole 198.18.0.0/24
  before=$(sent_bytes)
  run_profile soak flap --duration 20s &
  run=$!
  await has_sent $((before + 5000000))
  { echo "link set swp1 down"; pause 2; echo "link set swp1 up"; } | ip -n leaf0 -batch -
  wait "$run"
  expect_exit flap 1
  expect_failing flap link_flap:port:gpu1/0
  expect_json flap '.workloads[0] | .figures.flaps == 1 and any(.events[]; .suspects | index("port:gpu1/0"))'
}

quiet_failover() {
  run_profile failover quiet-failover --duration 5s
  expect_exit quiet-failover 3
  expect_json quiet-failover '.workloads[0].figures | .paths >= 8 and .outages == 0 and .lost_packets == 0'
}

# The first pause lets `ip` start, so that the rule stands for just the second.
outage() {
  local run
  run_profile failover outage --duration 15s &
  run=$!
  await is_probing
  { pause 2; echo "rule add pref 1 blackhole"; pause 2; echo "rule del pref 1"; } | ip -n spine1 -batch -
  wait "$run"
  expect_exit outage 1
  expect_failing outage outage:switch:spine1
  expect_json outage '.workloads[0].figures | .outages == 1 and .outage_seconds > 1.8 and .outage_seconds < 2.2'
}

start_railcheck
scenario "a quiet soak" quiet_soak
scenario "a quiet failover is incomplete" quiet_failover
scenario "a two-second outage is timed to within 200 ms" outage
scenario "a flap in a soak" flap
