# shellcheck shell=bash
# The all-reduce, all-to-all, bisection and incast each find a staged fault.
# lab: LAB_SECONDS=900
# full-only
source "$LAB/assert.sh"
source "$LAB/networks.sh"
source "$LAB/railcheck.sh"

slow_hop() {
  set_rate host gpu1r0 10
  run_profile allreduce slow-hop
  heal
  expect_exit slow-hop 1
  expect_failing slow-hop low_bandwidth:port:gpu1/0
  expect_json slow-hop '.workloads[0].rows | .[0].remark == "slowest hop gpu1/0 -> gpu2/0"
    and (.[0].figures.share | . > 0.4 and . < 0.55) and .[1].figures.share >= 0.9'
}

all_to_all() {
  run_profile all_to_all all
  expect_exit all 0
  expect_json all '.workloads[0] | .status == "pass" and .figures.total_gbps > 0.11'
  set_rate leaf3 swp2 8
  run_profile all_to_all slow-receiver
  heal
  expect_exit slow-receiver 1
  expect_failing slow-receiver low_bandwidth:port:gpu2/1
  # The acknowledgements of what it sends wait in the same queue, so either direction may be the slower.
  expect_json slow-receiver '.workloads[0].summary | test("gpu2/1 (receives|sends)")'
}

halved_uplinks() {
  set_rate leaf1 up0 10
  set_rate leaf1 up1 10
  run_profile bisection halved
  heal
  expect_exit halved 1
  expect_failing halved low_bisection:switch:leaf1
  expect_json halved '.workloads[0].figures.share | . > 0.4 and . < 0.6'
}

# It holds one sender's messages in flight, and not several senders'.
shallow_queue() {
  set_queue leaf0 swp1 49152
  run_profile incast shallow
  heal
  expect_exit shallow 1
  expect_failing shallow incast_lossy:switch:leaf0
  expect_json shallow '.workloads[0].figures.retransmits > 0'
}

write_fabric_file
add_profiles allreduce all_to_all bisection incast
start_railcheck
scenario "a slow hop in the ring" slow_hop
scenario "all-to-all passes, and finds a slow receiver" all_to_all
scenario "halved uplinks" halved_uplinks
scenario "a shallow queue under incast" shallow_queue
