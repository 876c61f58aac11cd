#!/usr/bin/env bash
# report.html in Chromium. `./dev bench page` does the same at the reference fabric's size.
here=$(dirname "$(realpath "$0")")
source "$here/harness.sh"
source "$here/browser.sh"

faulty() {
  echo '- {part: "uplink:leaf001/swp5", fault: loss, rate: 0.01}' | cat slow.yaml - >faults.yaml
  exits 1 railcheck simulate acceptance --fabric fabric.yaml --faults faults.yaml --out faulty
  open_page faulty/report.html
  expect holds "document.querySelector('.word').textContent === 'fail'"
  expect holds "[...document.querySelectorAll('#repairs .rack')].map(cell => cell.textContent).join() === 'A001,L01'"
  expect_links_and_search gpu002 1 uplink:leaf001/swp5
  evaluate "document.querySelector('.rail.shown canvas').scrollIntoView({block: 'center'})" >/dev/null
  local cell
  cell=$(evaluate "Math.round(document.querySelector('.rail.shown canvas').clientWidth / 6)")
  hover "//div[contains(@class, 'shown')]//canvas" $((-5 * cell / 2)) $((-3 * cell / 2))
  expect holds "/^gpu002 → gpu001(1[89]|20)\\d\\.\\d Gb.sbeyond the limit$/.test(document.querySelector('#tip').textContent)"
  print_pdf report.pdf
  expect_between "pages" "$(grep -ac '^<</Type /Page$' report.pdf)" 3 9
  expect_quiet
}

hostile() {
  local text='</script><img src=x onerror=alert(1)>'
  echo "name: '$text'" >>fabric.yaml
  echo "exclude: [{hosts: gpu006, reason: '$text'}]" >>fabric.yaml
  sed -i "s|A001|$text|" cabling.csv
  echo "- {part: 'host:gpu002', kind: low_bandwidth, reason: '$text', expires: 2999-01-01}" >waivers.yaml
  exits 0 railcheck simulate quick --fabric fabric.yaml --faults slow.yaml --waivers waivers.yaml --out hostile
  expect xmllint --noout hostile/junit.xml
  open_page hostile/report.html
  expect holds "document.images.length === 0 && document.querySelector('.badge.waived')"
  expect holds "['h1', '#coverage', '#findings', '#inventory'].every(name => document.querySelector(name).textContent.includes('$text'))"
  expect_quiet
}

some_parts() {
  exits 0 railcheck simulate quick --fabric fabric.yaml --parts port:gpu002/1 --out parts
  open_page parts/report.html
  expect holds "document.querySelector('#verdict .quiet').textContent.startsWith('only port:gpu002/1 ')"
  expect_quiet
}

nothing_measured() {
  echo '- {part: "host:gpu001", fault: down}' >down.yaml
  exits 3 railcheck simulate quick --fabric fabric.yaml --hosts gpu001 --faults down.yaml --out empty
  open_page empty/report.html
  expect holds "document.querySelector('.word').textContent === 'incomplete' && document.querySelector('.grid .untested')"
  expect_quiet
}

add_racks cabling.csv
start_browser
scenario "findings link to their cells, hosts are found, pairs show their values" faulty
scenario "outside text stays text" hostile
scenario "a run on parts names them" some_parts
scenario "a run that measured nothing" nothing_measured
