#!/usr/bin/env bash
# The repair loop, a run's files and the controller's pages, with simulated agents.
source "$(dirname "$0")/harness.sh"

cat >>fabric.yaml <<'YAML'
name: "<b>pod & co</b>"
probe: {duration: 20ms}
profiles:
  endless: [{pattern: per_rail, duration: 1m}]
YAML

has_text() { grep -qF -- "$2" <<<"$(page "$1")" || fail "$1 lacks $2"; }  # PATH TEXT

nothing_yet() {
  exits 2 railcheck retest latest && said 'no run yet'
  exits 2 railcheck diff && said 'baseline set'
  exits 2 railcheck baseline
  has_text / 'No run has ended'
}

files() {
  start_agents slow.yaml
  exits 1 railcheck run quick --wait-for-agents 30s --out first --measurements
  expect_between "files that are summed" "$(cd first && sha256sum --check SHA256SUMS | grep -c ': OK$')" 6 6
  expect_between "failures" "$(xmllint --xpath 'count(//failure)' first/junit.xml)" 1 1
  expect grep -q '^,port:gpu002/1,gpu002 mlx5_1,leaf003 swp2,' first/repairs.csv
  exits 0 railcheck baseline set latest
}

waived() {
  exits 1 railcheck retest latest --duration 1s
  echo '- {part: "port:gpu002/1", kind: low_bandwidth, reason: on order, expires: soon}' >waivers.yaml
  exits 2 railcheck retest latest --waivers waivers.yaml && said '^waivers.yaml:1: .*not a date'
  sed -i s/soon/2999-12-31/ waivers.yaml
  exits 0 railcheck retest latest --duration 1s --waivers waivers.yaml && said '^WAIVED  gpu002/1'
}

repaired() {
  stop KILL "$agents"
  start_agents healthy.yaml
  exits 0 railcheck retest latest --duration 1s --wait-for-agents 30s --out last --measurements
  expect cmp first/measurements.csv last/measurements-run1.csv
  expect_between "files of measurements" "$(cd last && sha256sum --check SHA256SUMS | grep -c '^measurements.*: OK$')" 4 4
  said '^Fixed: gpu002/1 is slow' && said '^PASS: .*after 3 retests'
  exits 0 railcheck diff --json && printed_json 'any(.fixed_findings[]; .suspects == ["port:gpu002/1"])'
  exits 0 railcheck diff latest baseline && said '^New'
  exits 0 railcheck history gpu002/1 --json && printed_json '[.entries[].verdict][:3] == ["fail", "fail", "warn"]'
  exits 0 railcheck history leaf003/swp2 && said '^port:gpu002/1' && said ' dBm'
  exits 0 railcheck optics --limit 2 --json &&
    printed_json '(.modules | length) == 2 and .total > 2 and .modules[0].rx_drift_db == 0'
  exits 0 railcheck optics && said '^OK +port:gpu002/1'
  exits 2 railcheck history gpu002/9 && said 'write it as'
  exits 0 railcheck probe gpu001/0 gpu002/0 --out probed
  exits 2 railcheck retest "$(jq -r .run probed/report.json)" && said 'probe of one pair'
  exits 0 railcheck show latest && said '^PASS: .*after 3 retests'
}

pages() {
  local id run
  id=$(jq -r .run last/report.json)
  has_text / "runs/$id/report.html"
  has_text / '&lt;b&gt;pod &amp; co'
  has_text /agents '6 of 6 are connected'
  expect cmp last/report.html <(page "/runs/$id/report.html")
  expect cmp first/repairs.csv <(page /runs/baseline/repairs.csv)
  expect_not page /runs/absent/report.html 2>/dev/null
  expect_not curl -fs --noproxy '*' -m 10 -X POST -d x "http://$http/runs/latest"
  cp -r last cancelled
  railcheck run endless --out cancelled >/dev/null 2>&1 &
  run=$!
  eventually status_is '.runs[0].activity == "per_rail"'
  has_text / '<progress'
  exits 2 railcheck retest latest && said 'has not ended'
  exits 0 railcheck cancel latest
  wait "$run"
  expect grep -q '<title>INCOMPLETE' cancelled/report.html
  expect test ! -e cancelled/measurements-run3.csv
  exits 2 railcheck baseline set latest && said cancelled
}

start_controller --fabric fabric.yaml
scenario "before any run" nothing_yet
scenario "a run's files" files
scenario "without the repair a retest fails, unless it is waived" waived
scenario "after the repair it passes, and diff and history show it" repaired
scenario "the controller's pages" pages
