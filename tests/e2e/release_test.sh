#!/usr/bin/env bash
# A database that a release wrote opens whole. tests/releases/record.sh made it.
release=$(dirname "$(realpath "$0")")/../releases/version4
source "$(dirname "$0")/harness.sh"

cp "$release"/{fabric.yaml,cabling.csv} .
mkdir state
zcat "$release/railcheck.db.gz" >state/railcheck.db
run_of() { zcat "$release/$1.json.gz" | jq -r .run; }  # NAME

# A later release may add fields, and must keep every value of those that there were.
holds_all_of() {  # OLD_JSON NEW_JSON
  jq -en --slurpfile old "$1" --slurpfile new "$2" '[$old[0] | paths(type != "object") as $path
    | [getpath($path), ($new[0] | getpath($path))] | map(if type == "array" then length else . end)
    | .[0] == .[1]] | all' >/dev/null
}

read_only() {
  local before
  before=$(sha256sum state/*)
  exits 0 railcheck runs --state-dir state && said "$(run_of failing)"
  exits 0 railcheck diff baseline "$(run_of failing)" --state-dir state && said '^New \(2\)'
  expect test "$(sha256sum state/*)" = "$before"
}

as_they_were() {
  local name
  start_controller --fabric fabric.yaml
  exits 2 railcheck runs --state-dir state && said 'another controller'
  for name in baseline failing retest; do
    railcheck report "$(run_of $name)" --out $name --measurements >/dev/null
    expect holds_all_of <(zcat "$release/$name.json.gz") $name/report.json
    expect cmp <(zcat "$release/$name.csv.gz") $name/measurements.csv
  done
  exits 0 railcheck show baseline && said '^PASS'
  expect status_is '.held | map([.host, .reason]) == [["gpu004", "new riser"]]'
  exits 2 railcheck health gpu002 && said 'gpu002/1 is slow'
  exits 0 railcheck diff --json && printed_json 'any(.new_findings[]; .suspects == ["port:gpu002/1"])'
  exits 0 railcheck history gpu002 --json && printed_json '[.entries[].verdict] == ["pass", "fail", "fail"]'
}

carried_on() {
  start_agents healthy.yaml
  exits 0 railcheck release gpu004
  exits 0 railcheck retest latest --duration 1s --wait-for-agents 30s --out repaired
  said '^Fixed: gpu002/1 is slow' && said '^PASS: .*after 2 retests'
  # shellcheck disable=SC2016  # It is jq's variable.
  expect jq -e --arg run "$(run_of failing)" '.coverage.uplinks.measured == 8 and .coverage.ports.measured == 8
    and any(.workloads[]; .pattern == "bisection" and .run != null) and any(.ports[]; .run == $run)' repaired/report.json
  exits 0 railcheck diff "$(run_of failing)" latest --json
  printed_json '[.fixed_findings[].suspects[]] | sort == ["port:gpu002/1", "uplink:leaf002/swp3"]'
  exits 0 railcheck health gpu002
}

scenario "--state-dir reads it, and changes nothing" read_only
scenario "its reports, measurements, hold and open finding are as they were" as_they_were
scenario "retest and diff carry it on" carried_on
