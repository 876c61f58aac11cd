# shellcheck shell=bash
# Each fault yields one failing finding that names its part, on real packets and in the simulator.
# lab: LAB_SECONDS=1500
# full-only
source "$LAB/assert.sh"
source "$LAB/railcheck.sh"

# The fault is in place. FAULTS is the same one, as a faults file.
both_find() {  # FOLDER FAULTS KIND:SUSPECT...
  run_profile quick "$1"
  heal
  expect_exit "$1" 1
  expect_failing "$1" "${@:3}"
  echo "[$2]" >"$OUT/$1/faults.yaml"
  railcheck simulate quick --fabric "$OUT/fabric.yaml" --faults "$OUT/$1/faults.yaml" \
    --out "$OUT/$1-simulated" >"$OUT/$1/simulated-output" 2>&1
  expect_failing "$1-simulated" "${@:3}"
}

slow_port() {
  set_rate host gpu2r1 10
  both_find slow-port '{part: "port:gpu2/1", fault: slow, factor: 0.5, direction: up}' low_bandwidth:port:gpu2/1
  expect_json slow-port '.findings[0].summary | test("send") and (test("receiv") | not)'
}

lossy_port() {
  set_loss leaf1 swp3 1%
  both_find lossy-port '{part: "port:gpu3/0", fault: loss, rate: 0.01, direction: down}' packet_loss:port:gpu3/0
}

cut_cable() {
  cut_link leaf2 swp0
  both_find cut-cable '{part: "port:gpu0/1", fault: down}' link_down:port:gpu0/1
}

late_port() {
  set_delay leaf0 swp1 30ms
  both_find late-port '{part: "port:gpu1/0", fault: delay, time: 30ms, direction: down}' high_latency:port:gpu1/0
}

slow_uplink() {
  set_rate leaf1 up0 10
  both_find slow-uplink '{part: "uplink:leaf1/up0", fault: slow, factor: 0.5, direction: up}' \
    low_bandwidth:uplink:leaf1/up0
}

lossy_uplink() {
  set_loss spine1 down2 1%
  both_find lossy-uplink '{part: "uplink:leaf2/up1", fault: loss, rate: 0.01, direction: down}' \
    packet_loss:uplink:leaf2/up1
}

small_mtu() {
  set_mtu spine0 down3 1500
  both_find small-mtu '{part: "uplink:leaf3/up0", fault: mtu, bytes: 1500}' path_mtu:uplink:leaf3/up0
}

dead_spine() {
  local leaf
  for leaf in 0 1 2 3; do set_loss spine1 down$leaf 100%; done
  both_find dead-spine '{part: "switch:spine1", fault: blackhole}' unreachable:switch:spine1
}

two_faults() {
  set_rate leaf3 swp2 10
  set_loss leaf0 up1 1%
  both_find two-faults '{part: "port:gpu2/1", fault: slow, factor: 0.5, direction: down},
    {part: "uplink:leaf0/up1", fault: loss, rate: 0.01, direction: up}' \
    low_bandwidth:port:gpu2/1 packet_loss:uplink:leaf0/up1
}

start_railcheck
scenario "a port that is slow in one direction" slow_port
scenario "1% loss on a port" lossy_port
scenario "a cut cable" cut_cable
scenario "a port 30 ms late" late_port
scenario "an uplink at half rate" slow_uplink
scenario "1% loss on an uplink" lossy_uplink
scenario "MTU 1500 on one spine port" small_mtu
scenario "a spine that drops everything" dead_spine
scenario "two faults at once" two_faults
