#!/usr/bin/env bash
# What `railcheck simulate` and `plan` cost, and how that grows with ten times the ports and uplinks.
here=$(dirname "$(realpath "$0")")
source "$here/released.sh"
set -- "$(realpath "${BUILD_DIR:-build}")"
source "$here/../e2e/harness.sh"
source "$here/rows.sh"

# Sets `seconds` and `mebibytes`, each the median of its tries.
cost() {  # TRIES FOLDER WORD...
  local try start
  : >costs
  for ((try = 0; try < $1; try++)); do
    start=$EPOCHREALTIME
    command time -o memory -f %M timeout 600 railcheck "${@:3}" --fabric "$2/fabric.yaml" >stdout 2>stderr ||
      fail "${*:3} did not pass on $2: $(tail stdout stderr)"
    echo "$(seconds_since "$start") $(<memory)" >>costs
  done
  seconds=$(cut -d ' ' -f 1 costs | sort -g | sed -n "$(($1 / 2 + 1))p")
  mebibytes=$(($(cut -d ' ' -f 2 costs | sort -g | sed -n "$(($1 / 2 + 1))p") / 1024))
}

# Sets `times` and `memories`.
growth() {  # TRIES WORD...
  local seconds mebibytes small_seconds small_mebibytes
  cost 5 small "${@:2}"
  small_seconds=$seconds small_mebibytes=$mebibytes
  cost "$1" large "${@:2}"
  times=$(calculate "$seconds / $small_seconds") memories=$(calculate "$mebibytes / $small_mebibytes")
  sizes="$small_seconds to $seconds s, $small_mebibytes to $mebibytes MiB"
}

grows() {  # WORD...
  local times memories sizes released_times released_memories
  as_released growth 1 "$@"
  released_times=$times released_memories=$memories
  growth 3 "$@"
  echo "$1 $2 from 512 to 5,120 hosts in three tiers: $sizes"
  row "  times the time (released: $released_times)" "$times" 0 12
  row "  times the memory (released: $released_memories)" "$memories" 0 12
}

reference() {
  local seconds mebibytes
  make-fabric reference
  cost 1 reference simulate acceptance --out results
  row "simulate acceptance, s" "$seconds" 0 30
  cost 5 reference simulate quick --out results
  row "simulate quick, s" "$seconds" 0 5
  figure "  MiB" "$mebibytes"
}

make-fabric small --hosts 512 --leaves-per-pod 32 --cores-per-spine 32
make-fabric large --hosts 5120 --leaves-per-pod 32 --cores-per-spine 32
scenario "the simulator's cost" reference
scenario "the simulator's growth" grows simulate quick --out results
scenario "the growth of plan" grows plan acceptance
