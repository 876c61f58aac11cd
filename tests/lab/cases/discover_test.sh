# shellcheck shell=bash
# A first run with no fabric file: discover, and then quick on what it wrote.
# lab: LAB_SECONDS=400
# full-only
source "$LAB/assert.sh"
source "$LAB/railcheck.sh"

found=$OUT/found

# The lab's own file names a host's port by its netdev, and discover by its RDMA device.
host_cables() { awk -F, '/^gpu/ { sub(/^rxe_/, "", $2); print $1, $2, $4, $5 }' "$1" | sort; }
uplinks() { awk -F, '/^leaf/ { print $1, $3, $6 }' "$1" | sort; }

discovers() {
  railcheck discover --insecure --hosts "gpu[0-$((HOSTS - 1))]" --wait-for-agents 60s \
    --out "$found" 2>&1 | tee "$OUT/discover.log"
  expect_between "discover's exit status" "${PIPESTATUS[0]}" 0 0
  expect diff <(host_cables "$OUT/cabling.csv") <(host_cables "$found/cabling.csv")
  expect diff <(uplinks "$OUT/cabling.csv") <(uplinks "$found/cabling.csv")
  expect grep -qF 'rails: ["rxe_{host}r0", "rxe_{host}r1"]' "$found/fabric.yaml"
  expect grep -qxF 'planes: [[0, 1]]' "$found/fabric.yaml"
  expect_not grep -qE '^(groups|exclude):|No test read' "$found/fabric.yaml"
}

# No host can see that the lab's links are shaped, or how slow an emulated CPU is.
runs_quick() {
  write_fabric_file
  sed -n '/^rate_limit:/p; /^uplink_speed:/p; /^profiles:/q; /^probe:/,$p' "$OUT/fabric.yaml" \
    >>"$found/fabric.yaml"
  kill "$controller_pid" && wait "$controller_pid"
  start_controller_with --fabric "$found/fabric.yaml"
  run_profile quick quick
  expect_exit quick 0
  expect_json quick '.coverage.uplinks == {planned: 8, measured: 8, group_only: 0} and .grouped_uplinks == []'
  railcheck topology --insecure --format slurm >"$OUT/topology.conf"
  expect grep -q 'LLDP confirmed 8 of 8' "$OUT/topology.conf"
}

start_lldp
start_controller_with
for ((h = 0; h < HOSTS; h++)); do start_agent "$h"; done
scenario "discover reproduces the lab's cabling" discovers
scenario "quick passes on the discovered files" runs_quick
