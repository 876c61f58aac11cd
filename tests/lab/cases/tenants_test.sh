# shellcheck shell=bash
# Two VXLAN tenants, and the frontend.
# lab: LAB_SECONDS=900
# full-only
source "$LAB/assert.sh"
source "$LAB/networks.sh"
source "$LAB/railcheck.sh"

isolated() {
  run_profile isolation isolated
  expect_exit isolated 0
  expect_json isolated '.workloads[0].figures | .reached == 8 and .blocked >= 8 and .leaks == 0'
}

leak() {
  leak_tenants red blue
  run_profile isolation leak
  unleak_tenants
  expect_exit leak 1
  expect_json leak '[.findings[] | select(.severity == "fail") | .kind] == ["tenant_leak"]'
  expect_json leak '[.workloads[0].rows[] | select(.figures.leaks > 0) | .subject] == ["red -> blue"]'
}

no_room_for_vxlan() {
  set_underlay_mtu 4180
  run_profile isolation mtu
  set_underlay_mtu 9000
  expect_exit mtu 1
  expect_json mtu '.findings[] | select(.severity == "fail") | .kind == "path_mtu" and (.action | test("50 bytes"))'
}

slow_frontend() {
  set_rate front fe1 10
  set_queue front fe1 131072  # TCP would fill the usual one with seconds of data.
  run_profile frontend slow-frontend
  expect_exit slow-frontend 1
  expect_failing slow-frontend frontend_slow:host:gpu1
}

build_frontend "$MBIT" && build_tenants red:0,2 blue:1,3 || exit 125
write_fabric_file
add_profiles isolation frontend
cat >>"$OUT/fabric.yaml" <<YAML
tenants: {red: "gpu[0,2]", blue: "gpu[1,3]"}
frontend: {netdev: "{host}fe", link_speed: ${MBIT}M}
YAML
start_railcheck
scenario "tenants reach themselves and not each other" isolated
scenario "a leak in one direction" leak
scenario "an underlay with no room for VXLAN's 50 bytes" no_room_for_vxlan
scenario "a slow frontend" slow_frontend
