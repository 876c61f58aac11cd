# shellcheck shell=bash
# A healthy lab is accepted, with its workloads.
# lab: LAB_SECONDS=600
# full-only
source "$LAB/assert.sh"
source "$LAB/networks.sh"
source "$LAB/railcheck.sh"

accepted() {
  run_profile acceptance accepted
  expect_exit accepted 0
  expect_json accepted '[.workloads[] | [.pattern, .status]] ==
    [["allreduce", "pass"], ["bisection", "pass"], ["incast", "pass"], ["frontend", "pass"]]'
}

# One pause of the emulated guest costs a ring a tenth of its short window. With 90% as the stage's
# own limit, such a ring is measured again.
ring() {
  run_profile allreduce ring
  expect_exit ring 0
  expect_json ring '[.workloads[0].rows[].figures | .share >= 0.9 and .share < 1.02 and .checked > 0] == [true, true]'
}

one_pair() {
  expect run_command pair probe gpu0/0 gpu3/0
  expect_json pair '.workloads[0] | (.summary | test("^out gpu0/0 -> leaf0 up[01] -> spine[01] down1 -> leaf1 -> gpu3/0;"))
    and (.rows | length) >= 5 and .figures.write_gbps > 0.0185'
}

build_frontend "$MBIT" || exit 125
write_fabric_file
add_profiles "allreduce, duplex_bandwidth: 90%"
echo "frontend: {netdev: \"{host}fe\", link_speed: ${MBIT}M}" >>"$OUT/fabric.yaml"
start_railcheck
scenario "acceptance passes" accepted
scenario "the all-reduce reaches 90% of theoretical" ring
scenario "railcheck probe sweeps one pair and traces it" one_pair
