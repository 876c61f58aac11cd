#!/usr/bin/env bash
# report.html for the simulated reference fabric with 20 faults: its size, and how soon it is usable.
# The report, a screenshot and a PDF are left in build/bench/page.
here=$(dirname "$(realpath "$0")")
set -- "$(realpath "${BUILD_DIR:-build}")"
kept=$1/bench/page
source "$here/../e2e/harness.sh"
source "$here/../e2e/browser.sh"

write_faults() {
  local i kinds=("slow, factor: 0.5" "loss, rate: 0.001" down "mtu, bytes: 1500" "delay, time: 40us"
    narrow_pcie dim_optic old_firmware crc_errors no_pfc)
  for ((i = 0; i < 14; i++)); do
    printf -- '- {part: "port:gpu%03d/%d", fault: %s}\n' $((17 + 37 * i)) $(((3 + 3 * i) % 8)) "${kinds[i % 10]}"
  done
  for ((i = 0; i < 6; i++)); do
    printf -- '- {part: "uplink:leaf%03d/swp%d", fault: %s}\n' $((5 + 23 * i)) $((40 + 4 * i)) "${kinds[i % 2]}"
  done
}

measure() {
  local megabytes seconds
  make-fabric .
  add_racks cabling.csv
  echo "name: pod-a" >>fabric.yaml
  write_faults >faults.yaml
  railcheck simulate acceptance --fabric fabric.yaml --faults faults.yaml --out "$kept" >summary 2>&1
  expect_between "faults" "$(grep -c '^FAIL ' summary)" 20 20
  start_browser
  open_page "$kept/report.html"
  megabytes=$(jq -n "$(stat -c %s "$kept/report.html") / 1e4 | round / 100")
  seconds=$(evaluate "Math.round(performance.getEntriesByName('usable')[0].startTime / 10) / 100")
  echo "The page of a simulated run: $megabytes MB (at most 10), usable after $seconds s (at most 2)"
  expect_between "megabytes" "$megabytes" 0 10
  expect_between "seconds" "$seconds" 0 2
  screenshot "$kept/report.png"
  print_pdf "$kept/report.pdf"
  expect_links_and_search gpu017 3 uplink:leaf005/swp40
  expect_quiet
}

scenario "the reference fabric's page" measure
