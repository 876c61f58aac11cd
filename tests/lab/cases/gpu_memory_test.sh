# shellcheck shell=bash
# GPU memory from a stand-in for CUDA's library, on real verbs.
# lab: HOSTS=2 RAILS=1 LEAVES_PER_RAIL=1 SPINES=1 LAB_SECONDS=300
# full-only
source "$LAB/assert.sh"
source "$LAB/railcheck.sh"

stand_in=(env "LD_LIBRARY_PATH=$(realpath "${BUILD_DIR:-build}")/tests/stand-in")

no_driver() {
  run_profile line_rate no-driver
  expect_exit no-driver 1
  expect_failing no-driver gpudirect_unavailable:host:gpu1
  expect_json no-driver '.coverage.ports.measured == 0 and any(.findings[]; .summary + .evidence[] | test("no CUDA driver"))'
}

measured() {
  kill "${agent_pid[1]}" && wait "${agent_pid[1]}"
  start_agent 1 "${stand_in[@]}"
  run_profile line_rate measured
  expect_exit measured 0
  expect_json measured '.ports[] | .gpu_send_gbps > 0.0185 and .gpu_receive_gbps > 0.0185'
}

write_fabric_file
add_profiles "line_rate, memory: gpu"
start_controller
start_agent 0 "${stand_in[@]}"
start_agent 1
scenario "without CUDA, host memory does not take its place" no_driver
scenario "all four probes run from the GPU's memory" measured
