# shellcheck shell=bash
# LLDP from real switches' daemons, held against the cabling file; and a link that drops in a run.
# lab: LAB_SECONDS=700
# full-only
source "$LAB/assert.sh"
source "$LAB/railcheck.sh"

status_is() { expect_json "$1" ".checks[] | select(.check == \"$2\") | .status == \"$3\""; }

# Exchanges the switch ends of two NICs' rows, and starts the controller on that plan.
plan_with_swap() {  # NIC NIC
  awk -F, -v OFS=, -v a="$1" -v b="$2" '
    NR == FNR { far[$2] = $4 OFS $5 OFS $6; next }
    $2 == a { print $1, $2, $3, far[b]; next }
    $2 == b { print $1, $2, $3, far[a]; next }
    { print }' "$OUT/built.csv" "$OUT/built.csv" >"$OUT/cabling.csv"
  kill "$controller_pid"
  wait "$controller_pid"
  start_controller
}

as_planned() {
  run_profile quick planned
  expect_exit planned 0
  expect_json planned '.checks[] | select(.check == "cabling.neighbour") | .passed == 8'
  expect_json planned '.checks | all(.status != "fail" and .status != "unknown")'
  status_is planned optics.power not_applicable
  expect_json planned '.ports[] | .counters.sequence_naks != null'
}

swapped() {  # FOLDER NIC NIC SUSPECTS
  plan_with_swap "$2" "$3"
  run_profile quick "$1"
  expect_exit "$1" 1
  expect_failing "$1" "miswired:$4"
  expect_json "$1" '.findings[0].action | startswith("Swap these two cables")'
  expect_json "$1" '.coverage.uplinks.measured == 8 and .gaps == []'
}

flap() {
  local tries
  plan_with_swap none none
  rm -rf "$OUT/flap"
  run_profile quick flap &
  for ((tries = 0; tries < 600; tries++)); do
    grep -qs line_rate "$OUT/flap/output" && break
    sleep 0.1
  done
  cut_link leaf0 swp1
  on leaf0 ip link set swp1 up
  wait $!
  expect_json flap '[.findings[] | select(.severity == "fail")]
    | length == 1 and .[0].suspects == ["port:gpu1/0"] and .[0].checks == ["link.flaps"]'
}

write_fabric_file
sed -i /^skip_checks/d "$OUT/fabric.yaml"
cp "$OUT/cabling.csv" "$OUT/built.csv"
start_lldp
start_railcheck
scenario "the plan agrees, and no check is unknown" as_planned
scenario "two cables swapped on one leaf" swapped leaf gpu0r0 gpu1r0 port:gpu0/0,port:gpu1/0
scenario "two cables swapped between rails" swapped rails gpu0r0 gpu3r1 port:gpu0/0,port:gpu3/1
scenario "a link that drops for a moment" flap
