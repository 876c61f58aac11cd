#!/usr/bin/env bash
# The dashboards and the alerts, on a real Prometheus that scrapes the controller of a faulty fabric.
# shellcheck disable=SC2016  # Those variables are jq's and Grafana's.
here=$(dirname "$(realpath "$0")")
dashboards=$here/../../dashboards
source "$(dirname "$0")/harness.sh"
# shellcheck source=monitoring.sh
source "$here/monitoring.sh"

# Rail 0 is on leaf001 to leaf003, and rail 1 on leaf004 to leaf006. There are 48 ports and 24
# uplinks, which is more than any panel may list. The limits leave room for a regression, and
# the other settings make the retests short.
make-fabric . --hosts 24 --rails 2 --hosts-per-leaf 8 --spines 4
cat >>fabric.yaml <<YAML
probe: {duration: 20ms, ack_timeout: 8, latency_samples: 20}
limits: {bandwidth: 70%, duplex_bandwidth: 60%}
icmp_replies_per_second: 10000
storage: [/mnt/shared]
profiles: {hosts: [{pattern: host_copy}, {pattern: nvlink}, {pattern: nccl}, {pattern: storage, duration: 1s}]}
YAML
cat >faults.yaml <<YAML
- {part: "port:gpu001/1", fault: slow, factor: 0.4}
- {part: "port:gpu002/0", fault: slow, factor: 0.8}
- {part: "port:gpu003/0", fault: pause_storm}
- {part: "port:gpu004/1", fault: flap}
- {part: "host:gpu005", fault: busy}
- {part: "port:gpu005/1", fault: crc_errors}
- {part: "port:gpu006/0", fault: dim_optic}
- {part: "port:gpu007/1", fault: hot_optic}
- {part: "port:gpu009/1", fault: down}
- {part: "port:gpu011/1", fault: delay, time: 40us}
- {part: "port:gpu012/0", fault: loss, rate: 0.3}
- {part: "host:gpu015", fault: down}
- {part: "host:gpu016", fault: down}
- {part: "uplink:leaf002/swp11", fault: slow, factor: 0.3}
- {part: "uplink:leaf005/swp10", fault: loss, rate: 0.1}
YAML

# The baseline leaves out the hosts that the sweep will miss too, so that they are never tested.
stage_faults() {
  start_controller --fabric fabric.yaml
  start_agents healthy.yaml
  exits 0 railcheck run nightly --hosts 'gpu[001-004,006-014,017-024]' --wait-for-agents 30s || return
  exits 0 railcheck baseline set latest
  exits 0 railcheck run hosts --hosts 'gpu[019-020]'
  stop TERM "$controller"
  cat >>fabric.yaml <<YAML
sweeps:
  - {name: night, profile: nightly, at: "$(date -u +%H:%M)", time_zone: UTC, budget: 10m}
busy_command: ["true"]
watch: {read_every: 1s}
drain_command: ["true", "{host}"]
resume_command: ["true", "{host}"]
drain_limit: 1
YAML
  start_controller --fabric fabric.yaml
  start_agents faults.yaml
  exits 0 railcheck hold gpu016
  start_prometheus "$http"
}

rules() {
  exits 0 promtool check config --lint-fatal "$dashboards/prometheus/prometheus.yml" && said 'rules found'
  exits 0 promtool test rules "$dashboards"/prometheus/*_test.yaml
  prometheus_get rules | jq '[.data.groups[].rules[] | select(.type == "alerting")]' >rules.json
  expect_between "the number of alerts" "$(jq length rules.json)" 1 100
  local alert runbook
  while read -r alert runbook; do
    expect test "$runbook" = "docs/monitoring.md#${alert,,}"
    expect grep -qx "### $alert" "$here/../../docs/monitoring.md"
    expect grep -qE "alertname: $alert,.* exp_alerts: \[\]" "$dashboards"/prometheus/*_test.yaml
    expect grep -qF "runbook: $runbook" "$dashboards"/prometheus/*_test.yaml  # So a case fires it.
  done < <(jq -r '.[] | "\(.name) \(.annotations.runbook)"' rules.json)
}

conventions() {
  local files=("$dashboards"/json/*.json)
  expect test "${#files[@]}" = 7
  none "editable, or without a fixed uid" 'select(.editable or .id or (.uid | length | . < 1 or . > 40))
    | .title' "${files[@]}"
  none "no description or unit" '.panels[] | select(.description == "" or
    ([.fieldConfig | .. | objects | select(.unit or .id == "unit")] == [])) | .title' "${files[@]}"
  none "not limited to one controller" '.panels[].targets[].expr | scan("railcheck_\\w+(?:{[^}]*})?")
    | select(contains("job=\"$job\", instance=\"$instance\"") | not)' "${files[@]}"
  none "does not link to every other dashboard" -s 'map("/d/\(.uid)") as $all | .[]
    | select([.links[].url, "/d/\(.uid)"] | sort != ($all | sort)) | .uid' "${files[@]}"
  none "a link to no dashboard, or to a variable that it lacks" -s '
    (map({key: "/d/\(.uid)", value: [.templating.list[].name]}) | from_entries) as $variables
    | .. | .url? // empty | select(startswith("${reports:raw}/runs/") | not)
    | $variables[split("?")[0]] as $known
    | select($known == null or [scan("var-(\\w+)")[]] - $known != [])' "${files[@]}"
}

settle() {
  eventually has_data 'railcheck_sweep_last_success_timestamp_seconds > 0' || return
  eventually has_data 'railcheck_drains_blocked > 0'
  eventually has_data 'max_over_time(railcheck_watch_paused[2s]) == 0'
  eventually has_data 'increase(railcheck_port_link_downs_total[2m]) > 0'
  eventually has_data 'increase(railcheck_uplink_watch_lost_packets_total{leaf="leaf005", port="swp10"}[2m]) > 0'
}

metrics_page() {
  page /metrics >page.txt
  exits 0 promtool check metrics <page.txt
  expect grep -qx 'railcheck_port_held{host="gpu016",rail="0"} 1' page.txt
  # In tls_test.sh and switches_test.sh; and no switch or uplink is held here.
  local name elsewhere='certificate|_switch_readable|_uplink_up$|_(switch|uplink)_held'
  while read -r name; do
    expect grep -q "^${name}[{ ]" page.txt
  done < <(grep -oP '(?<!:)\brailcheck_\w+' alerts.yaml | sort -u | grep -vE "$elsewhere")
}

# With the variables that it opens with, every query has an answer, and a short one.
open_whole() {  # DASHBOARD
  open_dashboard "$1"
  none "$1: no queries" 'select(. == [])' answers.json
  none "$1: no data" '.[] | select(.rows == []) | "\(.title): \(.error // .expr)"' answers.json
  none "$1: too many series" '.[] | select(.title != "Open findings")
    | select((.rows | length) > {stat: 1, timeseries: 10, table: 20}[.type]) | .title' answers.json
}

overview() {
  open_whole overview
  shows 'Controller' value exactly 1
  shows 'Ports down' value exactly 1
  shows 'Failed uplinks' value exactly 2
  shows 'Lost agents' value exactly 1
  shows 'Open findings' part/kind/severity includes port:gpu001/1/low_bandwidth/fail \
    port:gpu002/0/regression/warn uplink:leaf002/swp11/low_bandwidth/fail
  shows 'Ports with loss' host/rail includes gpu012/0
  shows 'Ports with loss' host/rail highest gpu012/0 gpu009/1
  shows 'Uplinks with loss' leaf/port includes leaf005/swp10
  shows 'Hosts out of service' host/why includes 'gpu015/no agent' gpu016/held
  shows 'Last runs' profile/verdict exactly hosts/pass nightly/fail
}

report_links() {
  local run
  open_dashboard sweeps
  expect test "$(jq -r .reports <<<"$values")" = "http://$http"
  run=$(jq -r '.[] | select(.title == "Schedule").rows[0].run' answers.json)
  shows 'Last runs' run includes "$run"
  shows 'Regressions' run exactly "$run"
  expect grep -qF "$run" <<<"$(page "/runs/$run")"
}

rail_and_leaf() {
  open_whole leaf
  shows 'Slowest ports' host/rail/leaf includes gpu001/1/leaf004
  shows 'Highest latencies' host/rail highest gpu011/1 gpu012/0
  shows 'Failed uplinks' leaf/port/upper exactly leaf002/swp11/spine03 leaf005/swp10/spine02
  shows 'Loss, worst ports' host/rail highest gpu012/0 gpu009/1
  shows 'Round trip, worst ports' host/rail highest gpu011/1
  open_dashboard leaf rail=1
  shows 'Slowest ports' host/rail lowest gpu001/1
  shows 'Slowest leaves' leaf lowest leaf004
  shows 'Highest latencies' host/rail highest gpu011/1
  shows 'Failed uplinks' leaf/port exactly leaf005/swp10
  shows 'Loss, worst uplinks' leaf/port includes leaf005/swp10
  open_dashboard leaf leaf=leaf001
  shows 'Slowest ports' host/rail lowest gpu002/0
  shows 'Open findings' part includes port:gpu006/0
  open_dashboard leaf leaf=leaf002
  shows 'Slowest uplinks' leaf/port lowest leaf002/swp11
  shows 'Open findings' part includes uplink:leaf002/swp11
  shows 'Leaves with parts that do not pass' leaf/parts/state/value includes leaf002/uplinks/fail/1
  none "rows of other leaves" '.[].rows[] | select(.leaf and .leaf != "leaf002") | tojson' answers.json
}

host_and_port() {
  open_whole host
  shows 'Health' host/value exactly gpu001/2
  shows 'Open findings' part exactly port:gpu001/1
  shows 'Ports' rail/device/leaf/verdict exactly 0/mlx5_0/leaf001/pass 1/mlx5_1/leaf004/fail
  shows 'Tested bandwidth' rail lowest 1
  open_dashboard host host=gpu009
  shows 'Link up' rail lowest 1
}

congestion() {
  open_whole congestion
  shows 'Pause storms' host/rail exactly gpu003/0
  shows 'Pauses by leaf' leaf exactly leaf001
  shows 'Pauses sent, worst ports' host/rail highest gpu003/0
  shows 'ECN marks by leaf' leaf exactly leaf001 leaf004
  shows 'ECN marks, worst ports' host highest gpu005
  shows 'CNPs handled, worst ports' host highest gpu005
}

optics() {
  open_whole optics
  shows 'Ports down' host/rail/leaf exactly gpu009/1/leaf005
  shows 'Link flaps' host/rail exactly gpu004/1
  shows 'CRC errors' host/rail exactly gpu005/1
  shows 'Errors after FEC' host/rail exactly gpu005/1
  shows 'Raw bit error ratio, worst ports' host/rail highest gpu006/0
  shows 'Weakest received light' host/rail lowest gpu006/0
  shows 'Hottest optics' host/rail highest gpu007/1
}

sweeps() {
  open_whole sweeps
  shows 'Schedule' event highest 'next due'
  shows 'Longest untested ports' host/rail/value includes gpu005/{0,1}/0 gpu015/{0,1}/0 gpu016/{0,1}/0
  shows 'Regressions' part exactly port:gpu002/0
}

# Each pending or firing alert, as "PART ALERT".
list_alerts() {
  prometheus_get alerts | jq -r '.data.alerts[].labels
    | "\(.part // (select(.rail) | "port:\(.host)/\(.rail)") // .host // "fabric") \(.alertname)"' |
    sort >alerts.txt
}

is_alerted() { list_alerts && grep -q "^$1" alerts.txt; }  # PART

# A counter's alert stands only until a finding names its port, so either will do.
one_alert_for_each_fault() {
  local line expected=(
    'port:gpu001/1 RailcheckFailingFinding'
    'port:gpu002/0 RailcheckRegression'
    'port:gpu003/0 Railcheck(FailingFinding|PauseStorm)'
    'port:gpu004/1 Railcheck(FailingFinding|LinkFlapping)'
    'port:gpu005/1 Railcheck(FailingFinding|BitErrors)'
    port:gpu0{06/0,07/1,09/1,11/1,12/0}' RailcheckFailingFinding'
    uplink:leaf00{2/swp11,5/swp10}' RailcheckFailingFinding'
    'gpu015 RailcheckAgentLost'
    'fabric RailcheckDrainsBlocked'
  )
  eventually is_alerted port:gpu004/1
  for line in "${expected[@]}"; do expect grep -qxE "$line" alerts.txt; done
  (($(wc -l <alerts.txt) == ${#expected[@]})) || fail "not one alert for each: $(cat alerts.txt)"
  prometheus_get rules >loaded.json
  none "a rule failed" '.data.groups[].rules[] | select(.health != "ok") | .lastError // .name' loaded.json
}

controller_down() {
  stop TERM "$controller"
  eventually is_alerted 'fabric RailcheckControllerDown'
}

scenario "a sweep and the watch start on a faulty fabric" stage_faults
[[ -n ${api:-} ]] || exit
scenario "each rule is valid, tested and in the runbook" rules
scenario "the dashboards' conventions and links" conventions
scenario "Prometheus sees the sweep end, and the watch go on" settle
scenario "the page is valid, and has what the rules use" metrics_page
scenario "fabric overview" overview
scenario "rail and leaf" rail_and_leaf
scenario "host and port" host_and_port
scenario "congestion" congestion
scenario "optics and errors" optics
scenario "sweeps" sweeps
scenario "a run's link leads to its report" report_links
scenario "one alert for each fault" one_alert_for_each_fault
scenario "a controller that is down is an alert" controller_down
