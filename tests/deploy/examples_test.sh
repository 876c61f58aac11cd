#!/usr/bin/env bash
# The fabric files of deploy/examples, as they are and with their comments' suggestions.
root=$(realpath "$(dirname "$0")/../..")
source "$root/tools/packages.sh"
install_missing jq || exit
source "$root/tests/e2e/harness.sh" "$(realpath "${1:?usage: examples_test.sh BUILD_DIR}")"
cp -r "$root"/deploy/examples/* .

simulates() {  # STATUS PROFILE FILE [FLAG...]
  exits "$1" railcheck simulate "$2" --fabric "$3" --seed 1 --json "${@:4}"
}

finds() {  # FILE PART SUSPECTS_AS_JSON
  echo "- {part: '$2', fault: slow, factor: 0.5}" >faults.yaml
  simulates 1 quick "$1" --faults faults.yaml
  printed_json "[.findings[] | select(.severity == \"fail\").suspects | sort] == [$3]"
}

all_are_valid() {
  local file
  make-fabric pod && cp pod/cabling.csv .
  for file in "$root"/deploy/examples/*.yaml; do
    exits 0 railcheck check "$file"
    sed -E 's/^( *)# ([a-z_]+:( |$)|  [- ] )/\1\2/' "$file" >"whole-${file##*/}"
    expect_not cmp -s "$file" "whole-${file##*/}"
    exits 0 railcheck check "whole-${file##*/}"
  done
}

back_to_back() {
  simulates 0 quick back-to-back.yaml && printed_json '.findings == [] and .coverage.ports.measured == 4'
  simulates 0 acceptance back-to-back.yaml
  finds back-to-back.yaml port:node1/1 '["port:node1/1", "port:node2/1"]'
}

two_leaves() {
  simulates 0 quick 32x100g.yaml
  printed_json '.findings == [] and .coverage.ports.measured == 32 and .coverage.uplinks.measured == 8'
  simulates 0 acceptance 32x100g.yaml
  finds 32x100g.yaml uplink:leaf2/swp30 '["uplink:leaf2/swp30"]'
  sed '/^uplink_speed/d; s/^cabling:.*/topology: single_switch/' 32x100g.yaml >one-switch.yaml
  simulates 0 acceptance one-switch.yaml
}

reference() {
  exits 0 railcheck plan handover --fabric reference.yaml
  sed 's/^# cabling:/cabling:/' reference.yaml >cabled.yaml
  simulates 0 quick cabled.yaml
  printed_json '.coverage.ports.measured == 4096 and .coverage.uplinks.measured == 4096'
}

scenario "every example is valid" all_are_valid
scenario "two hosts back to back" back_to_back
scenario "32 x 100G" two_leaves
scenario "the reference fabric" reference
