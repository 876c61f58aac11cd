#!/usr/bin/env bash
# Switch access from the real programs: gNMI to simulated switches, and SNMP to Debian's snmpd.
here=$(dirname "$(realpath "$0")")
source "$(dirname "$0")/harness.sh"
# shellcheck source=switch_access.sh
source "$here/switch_access.sh"
dashboards=$here/../../dashboards
# shellcheck source=monitoring.sh
source "$here/monitoring.sh"
PATH=$PATH:/usr/sbin
snmp_port=$((30000 + $$ % 2000))

start_snmpd() {
  cat >snmpd.conf <<CONF
agentaddress udp:127.0.0.1:$snmp_port
rocommunity right-community 127.0.0.1
createUser reader SHA-256 right-password AES right-privacy
rouser reader priv
sysdescr Test OS Version 1.2.3
CONF
  MIBS='' SNMP_PERSISTENT_DIR=$PWD/snmpd snmpd -f -C -c snmpd.conf -Lf snmpd.log &
  eventually grep -qs 'NET-SNMP version' snmpd.log
  printf '%s\n' a_node,a_port,z_node,z_port gpu1,rail0,leaf,lo >snmp.csv
  cat >snmp.yaml <<YAML
hosts: gpu1
rails: [mlx5_0]
link_speed: 400G
cabling: snmp.csv
switch_access: [{protocol: snmp, address: "127.0.0.1:$snmp_port", credentials: snmp-login.yaml}]
YAML
}

tries() {  # CREDENTIALS STATUS REGEX
  echo "$1" >snmp-login.yaml
  exits "$2" railcheck check snmp.yaml --switches && said "$3"
  expect_not grep -E '(right|wrong)-' stdout stderr
}

snmp() {
  local tells='leaf +1.2.3 +1 of 1 +state speed MTU packets octets'
  local user='username: reader, auth_protocol: SHA-256, priv_password: right-privacy'
  start_snmpd || return
  tries '{community: right-community}' 0 "$tells"
  expect test ! -s stderr
  tries "{$user, auth_password: right-password}" 0 "$tells"
  tries "{$user, auth_password: wrong-password}" 3 'leaf could not be read: it refused the login'
  tries '{community: wrong-community}' 3 'nothing answers.*wrong community'
  tries "{$user, auth_password: right-password, priv_protocol: ROT13}" 3 'unknown protocol'
  sed -i 's/,lo$/,swp99/' snmp.csv
  tries '{community: right-community}' 3 "leaf has no port 'swp99'.*: .*"
}

dead_switches() {
  printf '%s\n' a_node,a_port,z_node,z_port gpu1,rail0,leaf,lo >snmp.csv
  for n in {1..10}; do echo "leaf,up$n,dead$n,down"; done >>snmp.csv
  sed -i "s/^switch_access: \[/&{switches: 'dead*', protocol: snmp, address: '127.0.0.2:$snmp_port', credentials: snmp-login.yaml}, /" snmp.yaml
  tries '{username: reader, auth_protocol: SHA-256, auth_password: right-password, priv_password: right-privacy}' 3 'leaf +1.2.3 +1 of 11'
}

gnmi_run() {
  make-fabric . --hosts 6 --rails 2 --hosts-per-leaf 3 --spines 3 --no-addresses
  printf '%s\n' "load_balancing: adaptive" "watch: {read_every: 1s}" >>fabric.yaml
  add_gnmi_access cumulus sonic eos
  echo '- {part: "uplink:leaf002/swp5", fault: loss, rate: 1e-5, direction: up}' >lossy.yaml
  SPDLOG_LEVEL=debug start_controller --fabric fabric.yaml
  AGENT_SECONDS=240 start_agents lossy.yaml
  eventually status_is 'all(.agents[]; .state == "connected")'
  exits 0 railcheck check fabric.yaml --switches && said 'spine03 +5.15.0 +4 of 4 +state speed'
  timeout 200 railcheck run quick --out results >stdout 2>stderr
  expect_failing results packet_loss:uplink:leaf002/swp5
  expect_json results '.coverage.uplinks.group_only == 0'
  expect grep -qE '^,uplink:leaf002/swp5,.*,SW[0-9]+,packet_loss,.*,SW[0-9]+,,F-' results/repairs.csv
}

has_metric() { page /metrics | grep -qE "$1"; }  # REGEX

secrets_stay_out() {
  eventually has_metric '^railcheck_switch_info\{switch="spine01",version="5.15.0"\} 1'
  page /metrics >metrics.txt
  expect_not grep -r right-password state results controller.log metrics.txt
}

dashboard() {
  start_prometheus "$http" || return
  # Graphs end at the last whole second.
  eventually has_data 'rate(railcheck_switch_discards_total[4s] offset 1s)' || return
  expect has_data 'railcheck_switch_readable == 1'
  expect has_data 'railcheck_uplink_up == 1'
  open_dashboard switches
  none "no data" '.[] | select(.rows == [] and .title != "Uplinks down") | "\(.title): \(.error)"' answers.json
  shows 'Switches unreadable' value exactly 0
  shows 'Software' version/value exactly 5.15.0/7
  shows 'Uplinks down' leaf/port exactly
}

discovers() {
  exits 0 railcheck discover --out found && said "The switches' LLDP gave 12 uplinks"
  expect grep -q '^leaf002,swp5,,spine02,swp2,' found/cabling.csv
  exits 0 railcheck check found/fabric.yaml --switches
}

scenario "SNMP v2c and v3, with right and wrong credentials" snmp
scenario "dead SNMPv3 switches hold up no other" dead_switches
scenario "gNMI names a lossy uplink under spraying" gnmi_run
scenario "the watch's metrics show the switches, and nothing holds the password" secrets_stay_out
scenario "the dashboard of switches" dashboard
scenario "discover writes the switches' own names" discovers
