#!/usr/bin/env bash
# How long `railcheck simulate` takes, and how that grows with ten times the hosts.
here=$(dirname "$(realpath "$0")")
set -- "$(realpath "${BUILD_DIR:-build}")"
source "$here/../e2e/harness.sh"
source "$here/rows.sh"

# Sets `seconds` and `mebibytes`, each the median of its tries.
simulate() {  # FOLDER PROFILE TRIES
  local try
  : >costs
  for ((try = 0; try < $3; try++)); do
    command time -a -o costs -f '%e %M' timeout 600 railcheck simulate "$2" --fabric "$1/fabric.yaml" \
      --out results >stdout 2>stderr || fail "$2 did not pass on $1: $(tail stdout stderr)"
  done
  seconds=$(cut -d ' ' -f 1 costs | sort -g | sed -n "$(($3 / 2 + 1))p")
  mebibytes=$(($(cut -d ' ' -f 2 costs | sort -g | sed -n "$(($3 / 2 + 1))p") / 1024))
}

measure() {
  local seconds mebibytes small_seconds small_mebibytes
  make-fabric reference
  make-fabric large --hosts 5120 --leaves-per-pod 32 --cores-per-spine 32
  simulate reference acceptance 1
  row "simulate acceptance, s" "$seconds" 0 30
  simulate reference quick 5
  row "simulate quick, s" "$seconds" 0 5
  figure "  MiB" "$mebibytes"
  small_seconds=$seconds small_mebibytes=$mebibytes
  simulate large quick 3
  figure "simulate quick on 5,120 hosts in three tiers, s" "$seconds"
  row "  as a multiple" "$(calculate "$seconds / $small_seconds")" 0 12
  figure "  MiB" "$mebibytes"
  row "  as a multiple" "$(calculate "$mebibytes / $small_mebibytes")" 0 12
}

scenario "the simulator's cost" measure
