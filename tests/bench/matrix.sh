#!/usr/bin/env bash
# How many pairs `acceptance` judges and how long it takes, simulated and projected.
here=$(dirname "$(realpath "$0")")
source "$here/released.sh"
set -- "$(realpath "${BUILD_DIR:-build}")"
source "$here/../e2e/harness.sh"
source "$here/rows.sh"

accept() {  # FABRIC_FILE [FLAG...]
  rm -rf results
  timeout 900 railcheck simulate acceptance --fabric "$1" --seed 1 --out results "${@:2}" >stdout 2>stderr ||
    fail "acceptance did not pass on $1: $(tail stdout stderr)"
}

unjudged() { jq '.coverage.pairs | 100000 * .rate_not_judged / .planned | round / 1000' results/report.json; }
duration() { jq .duration_seconds results/report.json; }

judged() {  # FOLDER
  local released_share released_seconds
  # The release neither knows this check nor needs it skipped.
  grep -v uplinks.each "$1/fabric.yaml" >"$1/released.yaml"
  as_released accept "$1/released.yaml"
  released_share=$(unjudged) released_seconds=$(duration)
  accept "$1/fabric.yaml"
  row "$1: pairs whose rate is not judged, % (released: $released_share)" "$(unjudged)" 0 1
  if [[ $1 == reference ]]; then
    row "  simulated seconds (released: $released_seconds)" "$(duration)" 0 270
    accept reference/fabric.yaml --queue-pair-time 10ms
    figure "  with 10 ms for each queue pair, and not 2" "$(duration)"
  else
    figure "  simulated seconds (released: $released_seconds)" "$(duration)"
  fi
}

minutes() { railcheck plan acceptance --fabric "$1/fabric.yaml" --json | jq '.expected_seconds / 6 | round / 10'; }

projected() {  # HOSTS MOST_MINUTES
  make-fabric large --hosts "$1" --leaves-per-pod 32 --cores-per-spine 32
  row "Projected minutes for $1 hosts (released: $(as_released minutes large))" "$(minutes large)" 0 "$2"
}

make-fabric reference
make-fabric 2-to-1 --hosts 256 --spines 16
make-fabric three-tiers --hosts 256 --leaves-per-pod 4 --cores-per-spine 4
make-fabric spraying --hosts 256
printf '%s\n' 'load_balancing: adaptive' 'skip_checks: [uplinks.each]' >>spraying/fabric.yaml
for fabric in reference 2-to-1 three-tiers spraying; do scenario "$fabric" judged "$fabric"; done
scenario "2,048 hosts" projected 2048 20
scenario "8,192 hosts" projected 8192 90
