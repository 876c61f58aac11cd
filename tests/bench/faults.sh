#!/usr/bin/env bash
# How long a simulated `quick` takes on a cluster's first day, when one cable in twenty is bad.
here=$(dirname "$(realpath "$0")")
source "$here/released.sh"
set -- "$(realpath "${BUILD_DIR:-build}")"
source "$here/../e2e/harness.sh"
source "$here/rows.sh"

# The kinds and sizes are the campaign's.
bad_cables() {  # FOLDER SEED
  awk -F, -v seed="$2" 'BEGIN { srand(seed); split("slow loss blackhole mtu down delay", kinds, " ") }
    NR > 1 && rand() < 0.05 {
      kind = kinds[1 + int(6 * rand())]
      if (kind == "slow") kind = sprintf("slow, factor: %.2f", 0.1 + 0.8 * rand())
      if (kind == "loss") kind = sprintf("loss, rate: %.6f", 10 ^ (-1 - 4 * rand()))
      if (kind == "mtu") kind = "mtu, bytes: 1500"
      if (kind == "delay") kind = sprintf("delay, time: %dus", 40 + 960 * rand())
      printf "- {part: \"%s\", fault: %s}\n", $1 ~ /^gpu/ ? "port:" $1 "/" substr($2, 6) : "uplink:" $1 "/" $2, kind
    }' "$1/cabling.csv"
}

quick_seconds() {  # FOLDER SEED
  timeout 600 railcheck simulate quick --fabric "$1/fabric.yaml" --faults faults.yaml --seed "$2" --out results >stdout 2>stderr
  jq .duration_seconds results/report.json
}

first_day() {  # WHAT MOST_SECONDS MAKE_FABRIC_FLAG...
  local seed before seconds
  make-fabric fabric "${@:3}"
  for seed in 1 2 3; do
    bad_cables fabric "$seed" >faults.yaml
    before=$(as_released quick_seconds fabric "$seed")
    seconds=$(quick_seconds fabric "$seed")
    row "$1, seed $seed, s (released: $before)" "$seconds" 0 "$2"
    row "  failing findings for each of $(wc -l <faults.yaml) faults" \
      "$(calculate "$(jq '[.findings[] | select(.severity == "fail")] | length' results/report.json) / $(wc -l <faults.yaml)")" 0.97 1.03
  done
}

for hosts in 64 128 256 512; do scenario "$hosts hosts" first_day "$hosts hosts" 60 --hosts "$hosts"; done
scenario "three tiers" first_day "128 hosts in three tiers" 90 --hosts 128 --leaves-per-pod 8 --cores-per-spine 8
