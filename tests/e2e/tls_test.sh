#!/usr/bin/env bash
# Certificates, and who may do what with them.
source "$(dirname "$0")/harness.sh"

echo 'probe: {duration: 20ms}' >>fabric.yaml
operator=(--tls-dir certs/operators/ops)

as() { exits "$2" railcheck "${@:3}" --tls-dir "certs/$1"; }  # FOLDER STATUS WORD...
secure_page() { curl -fsS --noproxy '*' -m 10 --cacert certs/ca.crt "https://$http$1"; }  # PATH
agent_is() { railcheck status --json "${operator[@]}" | jq -e ".agents[0].state == \"$1\"" >/dev/null; }

# With curl, since railcheck itself would not dial with some of these.
ask_status() {  # [FOLDER]
  call_raw "https://$RAILCHECK_CONTROLLER/railcheck.v1.OperatorService/GetStatus" '' \
    --cacert certs/ca.crt ${1:+--cert "$1/tls.crt" --key "$1/tls.key"} && grep -q 'grpc-status: 0' stdout
}

start_agent() {  # NAME FOLDER
  railcheck-agent --controller "$RAILCHECK_CONTROLLER" --name "$1" --tls-dir "$2" --devices none 2>agent.log &
  agent=$!
}

refuses_agent() {  # NAME FOLDER REASON
  start_agent "$1" "$2"
  eventually grep -q "$3" agent.log
  stop TERM "$agent"
}

issuing() {
  exits 2 railcheck certs viewer guest && said 'certs ca'
  exits 0 railcheck certs ca
  exits 2 railcheck certs ca --force && said 'never replaced'
  exits 0 railcheck certs viewer brief --valid-for 1s
  exits 0 railcheck certs controller head01,fd00::5
  exits 0 railcheck certs agent 'gpu[001-002]'
  exits 0 railcheck certs agent gpu003 --epilog
  exits 0 railcheck certs fleet
  exits 0 railcheck certs operator ops
  exits 0 railcheck certs viewer guest
  exits 2 railcheck certs agent gpu002,gpu004 && said --force
  expect test ! -e certs/agents/gpu004
  exits 2 railcheck certs agent ../outside
  exits 2 railcheck certs operator ops2 --epilog
  expect test "$(stat -c %a certs/ca.key certs/fleet/tls.key | sort -u)" = 600
  exits 0 openssl verify -x509_strict -purpose sslserver -verify_hostname head01 -CAfile certs/ca.crt certs/controller/tls.crt
  exits 2 openssl verify -purpose sslserver -CAfile certs/ca.crt certs/fleet/tls.crt
}

strangers() {
  expect ask_status certs/viewers/guest
  expect_not ask_status
  exits 3 railcheck status && said --tls-dir
  exits 0 railcheck certs ca --dir other
  exits 0 railcheck certs operator ops --dir other
  expect_not ask_status other/operators/ops
  exits 3 railcheck status --tls-dir other/operators/ops && said 'one authority'
  eventually eval '! openssl x509 -checkend -1 -noout -in certs/viewers/brief/tls.crt >/dev/null'
  expect_not ask_status certs/viewers/brief
  as viewers/brief 2 status && said 'expired at'
}

agents() {
  refuses_agent gpu001 certs/agents/gpu002 "does not name the host 'gpu001'"
  refuses_agent gpu001 certs/operators/ops "is not an agent's"
  as viewers/guest 0 status && said 'Refused gpu001'
  # A hello from gpu001, in protocol 99.
  call_raw "https://$RAILCHECK_CONTROLLER/railcheck.v1.AgentService/Attach" '\x1a\x0a\x0a\x06gpu001\x20\x63' \
    --cacert certs/ca.crt --cert certs/fleet/tls.crt --key certs/fleet/tls.key
  said 'speaks protocol 99'
  start_agent gpu001 certs/agents/gpu001
  local first=$agent
  eventually agent_is connected
  mv agent.log first.log
  refuses_agent gpu001 certs/fleet 'another agent is attached as gpu001'
  expect_not grep -q 'not attached' first.log
  expect grep -q '^railcheck_certificate_expiry_timestamp_seconds{holder="agent",host="gpu001"}' <(secure_page /metrics)
  stop TERM "$first"
  eventually agent_is absent
}

roles() {
  local words
  start_agents healthy.yaml certs/fleet
  as operators/ops 0 run quick --wait-for-agents 30s
  for words in 'run quick' 'retest latest' 'probe gpu001/0 gpu002/0' 'cancel latest' 'baseline set latest' \
    'hold gpu001' 'release gpu001' 'discover --out found' 'backup copy.db'; do
    read -r -a words <<<"$words"
    as viewers/guest 2 "${words[@]}" && said "is not an operator's"
  done
  for words in status runs findings 'show latest' 'report latest --out shown --measurements' \
    'diff latest latest' 'history port:gpu001/0' 'topology --format dot'; do
    read -r -a words <<<"$words"
    as viewers/guest 0 "${words[@]}"
    as fleet 2 "${words[@]}" && said "is not a viewer's"
  done
  as agents/gpu001 0 health gpu001
  as agents/gpu001 3 health gpu001 --test && said --epilog
  as agents/gpu003 0 health gpu003 --test
  as agents/gpu003 3 health gpu001 --test && said 'does not name'
  as agents/gpu003 2 run epilog --hosts gpu003
}

served_serial() {  # ADDRESS
  openssl s_client -connect "$1" -alpn h2,http/1.1 </dev/null 2>/dev/null | openssl x509 -noout -serial
}
serves() { [[ $(served_serial "$1") == "$(openssl x509 -noout -serial -in "$2")" ]]; }  # ADDRESS FILE
expiry() { secure_page /metrics | awk '/^railcheck_certificate_expiry.*"controller"/ {printf "%.0f", $2}'; }

renewal() {
  cp certs/controller/tls.crt old.crt
  cp certs/fleet/tls.key certs/controller/tls.key
  eventually grep -q 'last good TLS files stay in use.*does not belong' controller.log
  sleep 1.5
  as viewers/guest 0 status
  expect serves "$http" old.crt
  exits 0 railcheck certs controller head01 --valid-for 10d --force
  eventually serves "$RAILCHECK_CONTROLLER" certs/controller/tls.crt
  expect serves "$http" certs/controller/tls.crt
  expect_between "days left" $((($(expiry) - EPOCHSECONDS) / 86400)) 9 10
  as operators/ops 0 run quick
  expect_not page /healthz 2>/dev/null
  expect test "$(ss -Hltnp | grep -c "pid=$controller,")" = 2  # No plaintext port beside them.
}

site_authority() {
  local key=(-newkey rsa:2048 -nodes -days 1)
  mkdir site
  openssl req -x509 "${key[@]}" -subj /CN=Site -keyout site.key -out site.crt 2>/dev/null
  openssl req -x509 "${key[@]}" -CA site.crt -CAkey site.key -addext basicConstraints=CA:FALSE \
    -subj /O=Site/OU=HPC/OU=railcheck-viewer/CN=guest -keyout site/tls.key -out site/tls.crt 2>/dev/null
  cp certs/ca.crt site
  expect_not ask_status site
  cat site.crt >>certs/controller/ca.crt
  eventually ask_status site
  exits 2 railcheck run quick --tls-dir site && said "is not an operator's"
}

agent_renewal() {
  stop KILL "$agents"
  cp -r certs/agents/gpu002 own
  start_agent gpu001 own
  eventually grep -q 'does not name' agent.log
  cp certs/agents/gpu001/* own
  eventually agent_is connected
}

scenario "an authority issues each kind" issuing
start_controller --fabric fabric.yaml --tls-dir certs/controller --http-tls
scenario "no certificate, another authority's and an expired one are refused" strangers
scenario "an agent speaks only for its own host, once, and in the controller's protocol" agents
scenario "viewers read, operators act, and hosts ask about their health" roles
scenario "the controller takes a renewed certificate, and no broken one" renewal
scenario "a site's own authority" site_authority
scenario "an agent takes a renewed certificate" agent_renewal
