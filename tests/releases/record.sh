#!/usr/bin/env bash
# Writes a database with the programs of one release, and what they say of it.
#
#   tests/releases/record.sh RELEASE_BUILD_FOLDER OUT_FOLDER
set -euo pipefail
PATH=$(realpath "$1")/bin:$(realpath "$1")/test-bin:$PATH
mkdir -p "$2"
out=$(realpath "$2")
work=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null; wait; rm -rf "$work"' EXIT
cd "$work"

make-fabric . --hosts 4 --rails 2 --hosts-per-leaf 2 --spines 2
printf '%s\n' 'name: pod' 'probe: {duration: 20ms}' 'watch: false' >>fabric.yaml
slow='{part: "port:gpu002/1", fault: slow, factor: 0.5}'
lossy='{part: "uplink:leaf002/swp3", fault: loss, rate: 0.001}'

railcheck-controller --fabric fabric.yaml --state-dir state --listen 127.0.0.1:0 --http 127.0.0.1:0 2>log &
controller=$!
until grep -q 'listens on port' log; do sleep 0.1; done
RAILCHECK_CONTROLLER=127.0.0.1:$(grep -oP 'listens on port \K\d+' log)
export RAILCHECK_CONTROLLER

record() {  # NAME FAULTS COMMAND...
  echo "[$2]" >faults.yaml
  simulated_agents "$RAILCHECK_CONTROLLER" fabric.yaml faults.yaml &
  local agents=$!
  railcheck "${@:3}" --wait-for-agents 30s --out "$1" --measurements | tail -n 1 || true
  gzip -9n <"$1/report.json" >"$out/$1.json.gz"
  gzip -9n <"$1/measurements.csv" >"$out/$1.csv.gz"
  kill "$agents"
  wait "$agents" || true
  sleep 1
}

record baseline "" run acceptance
railcheck baseline set latest
record failing "$slow, $lossy" run acceptance
record retest "$slow" retest latest --duration 1s
railcheck hold gpu004 --reason 'new riser'
kill "$controller"
wait "$controller" || true
gzip -9n <state/railcheck.db >"$out/railcheck.db.gz"
cp fabric.yaml cabling.csv "$out"
