# shellcheck shell=bash
# Drives headless Chromium through WebDriver, on loopback. Source it after harness.sh.

webdriver() {  # PATH JSON: prints the answer's value
  local answer
  answer=$(curl -sS --noproxy '*' -m 120 -H 'Content-Type: application/json' -d "$2" "$webdriver_url$1") &&
    jq -c '.value | if type == "object" and has("error") then error(.message) else . end' <<<"$answer"
}

start_browser() {
  local flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync "--window-size=1400,1000" "--user-data-dir=$OUT/browser")
  ((EUID != 0)) || flags+=(--no-sandbox)
  chromedriver --port=0 >chromedriver.log 2>&1 &
  eventually grep -q 'successfully on port' chromedriver.log || exit
  webdriver_url=http://127.0.0.1:$(grep -oP 'successfully on port \K\d+' chromedriver.log)/session
  webdriver_url+=/$(webdriver "" "$(jq -n --arg binary "$(command -v chromium)" '{capabilities: {alwaysMatch: {
    "goog:loggingPrefs": {browser: "ALL", performance: "ALL"},
    "goog:chromeOptions": {binary: $binary, args: $ARGS.positional}}}}' --args -- "${flags[@]}")" | jq -r .sessionId)
  trap 'curl -s --noproxy "*" -m 20 -X DELETE "$webdriver_url" >/dev/null; end_harness' EXIT
}

evaluate() { webdriver /execute/sync "$(jq -n --arg code "return $1" '{script: $code, args: []}')"; }
holds() { [[ $(evaluate "Boolean($1)") == true ]]; }  # EXPRESSION

open_page() {  # FILE
  webdriver /url '{"url": "about:blank"}' >/dev/null
  webdriver /se/log '{"type": "performance"}' >/dev/null
  webdriver /url "$(jq -n --arg url "file://$(realpath "$1")" '{$url}')" >/dev/null
  eventually holds "performance.getEntriesByName('complete').length"
}

element() { webdriver /element "$(jq -n --arg value "$1" '{using: "xpath", $value}')"; }  # XPATH

# WebDriver's own scrolling would leave it under the page's top bar.
click() {  # XPATH
  local target
  target=$(element "$1") || return
  webdriver /execute/sync "{\"script\": \"arguments[0].scrollIntoView({block: 'center'})\", \"args\": [$target]}" >/dev/null
  webdriver "/element/$(jq -r '.[]' <<<"$target")/click" '{}' >/dev/null
}

type_into() {  # XPATH TEXT
  webdriver "/element/$(element "$1" | jq -r '.[]')/value" "$(jq -n --arg text "$2" '{$text}')" >/dev/null
}

hover() {  # XPATH X Y, from its middle
  webdriver /actions "$(jq -n --argjson origin "$(element "$1")" --argjson x "$2" --argjson y "$3" \
    '{actions: [{type: "pointer", id: "mouse", actions: [{type: "pointerMove", $origin, $x, $y}]}]}')" >/dev/null
}

print_pdf() { webdriver /goog/cdp/execute '{"cmd": "Page.printToPDF", "params": {}}' | jq -r .data | base64 -d >"$1"; }
screenshot() { webdriver /goog/cdp/execute '{"cmd": "Page.captureScreenshot", "params": {}}' | jq -r .data | base64 -d >"$1"; }

# Since the page was opened: nothing on the console, and no request but for the page itself.
expect_quiet() {
  local messages requests
  messages=$(webdriver /se/log '{"type": "browser"}')
  [[ $messages == '[]' ]] || fail "the console has: $messages"
  requests=$(webdriver /se/log '{"type": "performance"}' | jq -c '[.[].message | fromjson.message
    | select(.method == "Network.requestWillBeSent").params.request.url | select(startswith("data:") | not)]')
  jq -e 'length == 1 and (.[0] | endswith("/report.html"))' <<<"$requests" >/dev/null || fail "it asked for: $requests"
}

# The open page must have a finding on that port, and one on that uplink.
expect_links_and_search() {  # HOST RAIL UPLINK
  local part in_view='(box => box.top >= 0 && box.bottom <= innerHeight)(document.querySelector(".spot").getBoundingClientRect())'
  for part in "$3" "port:$1/$2"; do
    expect click "//section[@id='findings']//a[.='$part']"
    expect holds "document.querySelector('.cell.fail.spot').dataset.part === '$part' && $in_view"
  done
  expect click "//i[@data-part='port:$1/$2']"
  expect holds "document.querySelector('.finding.spot').textContent.includes('$1/$2') && $in_view"
  expect holds "document.querySelector('.rail.shown.pointing figcaption').textContent.startsWith('Rail $2')"
  expect type_into "//input[@id='search']" "${1^^}"
  expect holds "document.querySelector('#matches h3').textContent === '$1' && $in_view"
  expect holds "[...document.querySelectorAll('.spot')].every(cell => cell.dataset.part.startsWith('port:$1/'))"
}

# Four hosts to a rack, and the switches in racks of their own.
add_racks() {  # CABLING_FILE
  awk -F, -v OFS=, 'function rack(node, n) {
      n = substr(node, match(node, /[0-9]+/)) - 1
      return node ~ /^gpu/ ? sprintf("A%03d", n / 4 + 1) : sprintf("%s%02d", toupper(substr(node, 1, 1)), n / 8 + 1)
    }
    NR == 1 { print $0, "a_rack", "z_rack"; next } { print $0, rack($1), rack($4) }' "$1" >"$1.new" && mv "$1.new" "$1"
}
