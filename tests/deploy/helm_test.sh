#!/usr/bin/env bash
# The Helm chart: a real API server accepts it, and its pods start the built programs.
root=$(realpath "$(dirname "$0")/../..")
build=$(realpath "${1:?usage: helm_test.sh BUILD_DIR}")
source "$root/tests/deploy/containers.sh"

if [[ -z ${RAILCHECK_ISOLATED:-} ]]; then
  install_missing bubblewrap curl iproute2 jq openssl prometheus &&
    install_from_conda_forge "$build/conda/kubernetes" \
      kubernetes-helm=4 kubernetes-server=1.34 kubernetes-client=1.34 etcd=3 &&
    install_from_conda_forge "$build/conda/helm3" kubernetes-helm=3 || exit
  run_isolated
fi
ip link set lo up
PATH=$build/conda/kubernetes/bin:$PATH
source "$root/tests/e2e/harness.sh" "$build"
source "$root/tests/deploy/kubernetes.sh"

chart=$root/deploy/helm/railcheck
examples=$root/deploy/examples
operator=(--tls-dir certs/operators/ops)
echo 'probe: {duration: 20ms}' >>fabric.yaml

image=(--set image.repository=localhost/railcheck)
files=(--set-file fabric.file=fabric.yaml --set-file fabric.cabling=cabling.csv)
secrets=(--set tls.controllerSecret=controller-tls --set tls.agentSecret=agent-tls)
plugin=(--set agent.rdmaResources.rdma/rails=1)
no_fabric=("${image[@]}" "${secrets[@]}" "${plugin[@]}")
least=("${no_fabric[@]}" "${files[@]}")
plain=("${image[@]}" --set 'tls.insecure=true,agent.privileged=true,fabric.discover=true')
everything=("${least[@]}" --values "$root/tests/deploy/every-value.yaml")

helm3() { "$build/conda/helm3/bin/helm" "$@"; }
is_true() { kubectl get "$1" --output json >stdout && printed_json "$2"; }  # KIND/NAME JQ_EXPRESSION
enter() { kubectl create namespace "$1" && kubectl config set-context test --namespace "$1"; } >/dev/null

agent_is_attached() {  # HOST [FLAG...]
  railcheck status --json "${@:2}" |
    jq -e --arg host "$1" 'any(.agents[]; .host == $host and .state == "connected")' >/dev/null
}
agent_is_gone() { ! agent_is_attached "$@"; }

# Helm 3 would let an unknown field pass, and a template's pod is checked only when it is made.
deploy() {  # install|upgrade RELEASE HELM_FLAG...
  local workload
  exits 0 helm "$1" "$2" "$chart" "${@:3}" || return
  cp stdout notes
  helm get manifest "$2" >manifest.yaml
  exits 0 kubectl replace --dry-run=server --validate=strict --warnings-as-errors --filename manifest.yaml
  for workload in $(kubectl get statefulsets,daemonsets --output name); do
    pod_spec "$workload" | jq '{apiVersion: "v1", kind: "Pod", metadata: {name: "pod"}, spec: .}' >"${workload%%.*}-pod.json"
    exits 0 kubectl create --dry-run=server --validate=strict --filename "${workload%%.*}-pod.json"
  done
}

renew_secret() {  # NAME FOLDER
  kubectl create secret generic "$1" "--from-file=$2" --dry-run=client --output yaml |
    kubectl replace --filename -
}

lints() {
  local program
  for program in helm helm3; do
    "$program" lint --strict "$chart" >stdout 2>&1 || fail "$(<stdout)"
    "$program" lint --strict "$chart" "${everything[@]}" >stdout 2>&1 || fail "$(<stdout)"
    expect_not grep -i 'fail[: ]' stdout
  done
  exits 0 helm show chart "$chart"
  said "^appVersion: $(railcheck --version | cut -d' ' -f2)$"
}

refuses() { exits 1 helm template railcheck "$chart" --namespace fabric "${@:2}" && said "$1"; }  # REGEX HELM_FLAG...

refusals() {
  refuses 'image.repository is empty'
  said 'there is no fabric file' && said 'certs controller railcheck.fabric.svc`'
  said 'tls.agentSecret is empty' && said 'no way to the RDMA devices'
  refuses 'exclude each other' "${least[@]}" --set fabric.existingConfigMap=mine
  refuses 'tls.insecure excludes' "${least[@]}" --set tls.insecure=true
  refuses "is the controller's Secret" "${least[@]}" --set tls.agentSecret=controller-tls
  refuses 'runs as root' "${plain[@]}" --set agent.runAsRoot=false
  refuses 'with --set-file, not --set' "${no_fabric[@]}" --set fabric.file=fabric.yaml
  refuses 'set-file fabric.cabling=cabling.csv' "${no_fabric[@]}" --set-file fabric.file=fabric.yaml
  refuses 'has no key .cabling' "${least[@]}" --set-file "fabric.file=$examples/back-to-back.yaml"
  sed 's|cabling.csv|plans/&|' fabric.yaml >nested.yaml
  refuses 'with no folder' "${least[@]}" --set-file fabric.file=nested.yaml
  iconv -t UTF-16 cabling.csv >wide.csv
  refuses 'fabric.cabling is not UTF-8' "${least[@]}" --set-file fabric.cabling=wide.csv
  make-fabric huge --hosts 2048
  refuses 'a ConfigMap holds 1 MiB' "${least[@]}" --set-file fabric.cabling=huge/cabling.csv
  refuses nodeselector "${least[@]}" --set agent.nodeselector.rdma=yes
  refuses agent/capabilities "${least[@]}" --set 'agent.capabilities={CAP_NET_RAW}'
  cp -r "$chart" unlinked && rm unlinked/files/*
  chart=unlinked refuses 'alerts.yaml is missing' "${least[@]}" --set prometheusRule.enabled=true
  chart=unlinked refuses 'overview.json is missing' "${least[@]}" --set dashboards.enabled=true
}

api_server_starts() {
  start_api_server || return
  exits 0 kubectl create --filename "$root/tests/deploy/monitoring-crds.yaml"
  exits 0 kubectl wait --for condition=established crd --all
  expect test "$(ip -brief link | awk '$2 != "DOWN" { print $1 }')" = lo
}

# The steps of docs/containers.md.
installs() {
  enter fabric
  exits 0 railcheck certs ca
  exits 0 railcheck certs controller railcheck.fabric.svc
  exits 0 railcheck certs fleet
  exits 0 railcheck certs operator ops
  exits 0 kubectl create secret generic controller-tls --from-file=certs/controller
  exits 0 kubectl create secret generic agent-tls --from-file=certs/fleet
  deploy install railcheck "${least[@]}" || return
  exits 1 grep -F 'lack the capabilities' notes
  is_true daemonset/railcheck-agent '.spec.template.spec | .hostNetwork and .hostPID
    and .dnsPolicy == "ClusterFirstWithHostNet" and .containers[0].resources.limits == {"rdma/rails": "1"}'

  kubectl create namespace strict >/dev/null
  kubectl label namespace strict pod-security.kubernetes.io/enforce=restricted >/dev/null
  exits 0 kubectl create --dry-run=server --namespace strict --filename statefulset-pod.json
  exits 1 kubectl create --dry-run=server --namespace strict --filename daemonset-pod.json && said PodSecurity

  kubectl get statefulsets,services --output json >stdout
  # shellcheck disable=SC2016
  printed_json '.items[0].spec as $set | .items[1:] | length == 2 and any(.metadata.name == $set.serviceName)
    and all(.spec | .selector == $set.template.metadata.labels and ([.ports[0] | .targetPort, .port]
      | IN($set.template.spec.containers[0].ports[] | [.name, .containerPort])))'
}

agent_pod_is() {  # JQ_EXPRESSION HELM_FLAG...
  deploy upgrade railcheck "${least[@]}" "${@:2}" && is_true daemonset/railcheck-agent ".spec.template.spec | $1"
}

add_node() {  # NAME CAPACITY_AS_JSON
  jq -n --arg name "$1" --argjson capacity "$2" \
    '{apiVersion: "v1", kind: "Node", metadata: {name: $name, labels: {pool: $name}}, status: {capacity: $capacity}}' |
    exits 0 kubectl create --filename -
}

# A host path would stop the pod on a node that lacks it, and a GPU resource would be taken from jobs.
reaches_gpus() {
  local unprivileged='.containers[0].securityContext | .privileged != true and .capabilities.drop == ["ALL"]'
  agent_pod_is 'all(.volumes[]; .hostPath == null) and (.containers[0] |
    (.resources.limits | keys) == ["rdma/rails"] and (.env | from_entries
      | .NVIDIA_VISIBLE_DEVICES == "all" and .NVIDIA_DRIVER_CAPABILITIES == "compute,utility"))'

  add_node head '{"cpu": "4"}'
  add_node nvidia '{"rdma/rails": "1", "nvidia.com/gpu": "8"}'
  agent_pod_is ".runtimeClassName == null and ($unprivileged)"
  expect grep -q "the nodes' default runtime" notes
  echo '{"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "nvidia"}, "handler": "nvidia"}' |
    exits 0 kubectl create --filename -
  agent_pod_is '.runtimeClassName == "nvidia"'
  agent_pod_is '.runtimeClassName == null' --set agent.runtimeClassName=
  add_node amd '{"rdma/rails": "1", "amd.com/gpu": "8"}'
  agent_pod_is ".runtimeClassName == \"nvidia\" and ($unprivileged)" --set agent.nodeSelector.pool=nvidia
  agent_pod_is '.runtimeClassName == null and .containers[0].securityContext.privileged'
  agent_pod_is "$unprivileged" --set agent.amdGpus=false
  agent_pod_is "$unprivileged" --set agent.runAsRoot=false
  agent_pod_is "$unprivileged" --set 'agent.capabilities={IPC_LOCK}'
  exits 0 kubectl delete node/head node/nvidia node/amd runtimeclass/nvidia
}

pods_start() {
  start_pod controller statefulset/railcheck-controller && logs controller 'listens on port 7470' || return
  answers_probes controller
  deploy upgrade railcheck "${least[@]}" --set agent.amdGpus=true
  start_pod agent daemonset/railcheck-agent gpu001.nodes.invalid
  eventually agent_is_attached gpu001 "${operator[@]}" || cat agent.log
  expect test -w "/proc/$(pid_of agent)/root/tmp"  # For HIP.
  stop_container agent
  eventually agent_is_gone gpu001 "${operator[@]}"

  deploy upgrade railcheck "${least[@]}"
  start_pod agent daemonset/railcheck-agent gpu001
  eventually agent_is_attached gpu001 "${operator[@]}" || cat agent.log
  expect grep -qP '^CapEff:\t0+207000$' "/proc/$(pid_of agent)/status"  # NET_ADMIN, NET_RAW, IPC_LOCK and SYS_ADMIN
  stop_container agent
  eventually agent_is_gone gpu001 "${operator[@]}"

  simulated_agents 127.0.0.1:7470 fabric.yaml slow.yaml certs/fleet &
  agents=$!
  exits 1 railcheck run quick --wait-for-agents 30s "${operator[@]}" && said port:gpu002/1
  stop TERM "$agents"
  exits 0 railcheck backup copy.db "${operator[@]}"
}

# A new authority too, so that the old files cannot pass for the new.
secrets_rotate() {
  rm -r certs
  railcheck certs ca && railcheck certs controller railcheck.fabric.svc
  railcheck certs operator ops && railcheck certs fleet
  exits 3 railcheck status "${operator[@]}"
  renew_secret controller-tls certs/controller && expect sync_volumes controller
  eventually railcheck status "${operator[@]}" 2>/dev/null
  start_pod agent daemonset/railcheck-agent gpu003
  logs agent 'dials'
  expect_not agent_is_attached gpu003 "${operator[@]}"
  renew_secret agent-tls certs/fleet && expect sync_volumes agent
  eventually agent_is_attached gpu003 "${operator[@]}"
  stop_container agent
} >/dev/null

generation() { kubectl get statefulset/railcheck-controller --output 'jsonpath={.metadata.generation}'; }

fabric_changes() {
  local quiet=(--set fabric.restartOnChange=false)
  exits 0 helm package "$chart" --version 99.0.0 --destination packaged
  chart=packaged/railcheck-99.0.0.tgz deploy upgrade railcheck "${least[@]}"
  expect test "$(generation)" = 1
  echo '# A change.' >>cabling.csv
  deploy upgrade railcheck "${least[@]}"
  expect test "$(generation)" = 2

  deploy upgrade railcheck "${least[@]}" "${quiet[@]}"
  echo 'name: renamed' >>fabric.yaml
  deploy upgrade railcheck "${least[@]}" "${quiet[@]}"
  expect test "$(generation)" = 3
  expect grep -qF 'kill -HUP 1' notes
  sync_volumes controller
  exits 0 nsenter --target "$(pid_of controller)" --pid --mount --setuid 65532 sh -c 'kill -HUP 1'
  logs controller 'for renamed listens'
  stop_container controller
}

upgrades_to_everything() {
  kubectl create namespace grafana >/dev/null
  echo '{"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "gpus"}, "handler": "gpus"}' |
    exits 0 kubectl create --filename -
  chart=packaged/railcheck-99.0.0.tgz deploy upgrade railcheck "${everything[@]}" || return
  start_pod controller statefulset/railcheck-controller && logs controller 'listens on port 7470' || return
  answers_probes controller
  exits 0 railcheck runs "${operator[@]}" && said quick  # The volume kept it.
  start_pod agent daemonset/railcheck-agent gpu004
  eventually agent_is_attached gpu004 "${operator[@]}" || cat agent.log
  expect grep -qP '^Uid:\t65532\t' "/proc/$(pid_of agent)/status"
  stop_container agent
}

# Prometheus gets the rules and the job as the Operator would write them.
monitors() {
  local file selector
  mkdir rules && cp "$root"/dashboards/prometheus/*_test.yaml rules/
  kubectl get prometheusrule/railcheck --output 'jsonpath={.spec}' >rules/alerts.yaml
  exits 0 promtool check rules rules/alerts.yaml
  exits 0 promtool test rules rules/*_test.yaml

  kubectl get servicemonitor/railcheck --output json >monitor.json
  selector=$(jq -r '.spec.selector.matchLabels | to_entries | map("\(.key)=\(.value)") | join(",")' monitor.json)
  kubectl get services --selector "$selector" --output json >services.json
  jq --slurpfile services services.json '.spec.endpoints[0] | . as $endpoint | {scrape_configs: [{
      job_name: "serviceMonitor/fabric/railcheck/0", scrape_interval: "1s", scheme, metrics_path: .path,
      tls_config: {server_name: .tlsConfig.serverName, ca_file: "volumes/controller/tls/\(.tlsConfig.ca.secret.key)"},
      static_configs: [{targets: [$services[0].items[].spec.ports[] | select(.name == $endpoint.port) | "127.0.0.1:\(.port)"]}],
      relabel_configs: [.relabelings[] | {action, target_label: .targetLabel, replacement}]}]}' \
    monitor.json >prometheus.yml
  prometheus --config.file prometheus.yml --storage.tsdb.path tsdb --web.listen-address 127.0.0.1:9090 2>prometheus.log &
  eventually prometheus_has 'railcheck_agent_connected{job="railcheck", host="gpu001",
    instance="railcheck-http.fabric.svc:9470", report_url="https://railcheck.invalid"}'
  stop TERM $!
  stop_container controller

  kubectl get configmaps --namespace grafana --selector grafana_dashboard=1 --output json >dashboards.json
  for file in "$root"/dashboards/json/*.json; do
    jq -j --arg name "${file##*/}" '.items[].data[$name] // empty' dashboards.json | expect cmp - "$file"
  done
}

as_controller() { exits "$1" env KUBECONFIG=controller.kubeconfig "${@:2}"; }  # STATUS COMMAND...

rights_suffice_and_end() {
  local cordon=$root/deploy/kubernetes/railcheck-cordon
  log_in controller.kubeconfig "$(kubectl create token railcheck-controller)"
  echo '{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "gpu001"}}' | exits 0 kubectl create --filename -
  as_controller 0 kubectl get pods --all-namespaces --selector=workload=training
  as_controller 0 "$cordon" drain gpu001 'a slow port'
  is_true node/gpu001 .spec.unschedulable
  as_controller 0 "$cordon" resume gpu001
  is_true node/gpu001 '.spec.unschedulable | not'
  as_controller 1 kubectl get secrets --namespace fabric && said Forbidden

  deploy upgrade railcheck "${least[@]}"
  as_controller 1 kubectl get nodes gpu001 && said Forbidden
  is_true statefulset/railcheck-controller '.spec.template.spec.automountServiceAccountToken == false'
}

# With the longest name that Helm allows, and then each other source of a fabric.
discovers_in_plaintext() {
  local release=1-a.release-whose-name-is-as-long-as-helm-allows-them workloads
  enter plain
  deploy install "$release" "${plain[@]}" --set controller.storage.existingClaim=mine || return
  expect grep -q 'WARNING: there is no TLS' notes
  mapfile -t workloads < <(kubectl get statefulsets,daemonsets --output name)
  is_true "${workloads[1]}" '.spec.template.spec | .containers[0].securityContext.privileged
    and [.volumes[].hostPath.path // empty] == ["/dev/infiniband"]'
  start_pod plain "${workloads[0]}" && logs plain 'without a fabric file listens' || return
  start_pod plain-agent "${workloads[1]}" anybody
  eventually agent_is_attached anybody
  stop_container plain-agent && stop_container plain

  kubectl create configmap mine "--from-file=fabric.yaml=$examples/32x100g.yaml" "--from-file=$examples/32x100g.csv" >/dev/null
  starts_with 32x100g --set fabric.existingConfigMap=mine
  # As a spreadsheet saves it, and under names of its own.
  { printf '\xef\xbb\xbf'; sed 's/,/\t/g; s/$/\r/; s/DAC/Kupfer, grün/' "$examples/32x100g.csv"; } >sheet.tsv
  echo 'gpu[01-32]' >nodes
  sed 's|^cabling:.*|cabling: ./sheet.tsv|; s/^hosts:.*/hostfile: nodes/' "$examples/32x100g.yaml" >saved.yaml
  starts_with 32x100g --set-file fabric.file=saved.yaml,fabric.cabling=sheet.tsv,fabric.hostfile=nodes
  expect cmp sheet.tsv volumes/plain/fabric/sheet.tsv
  make-fabric pod
  sed 's/^# cabling:/cabling:/' "$examples/reference.yaml" >pod/fabric.yaml
  starts_with reference --set-file fabric.file=pod/fabric.yaml,fabric.cabling=pod/cabling.csv --set dashboards.enabled=true
  exits 0 helm uninstall "$release"
}

starts_with() {  # FABRIC_NAME HELM_FLAG...
  deploy upgrade "$release" "${plain[@]}" --set controller.storage.existingClaim=mine,fabric.discover=false "${@:2}" &&
    start_pod plain "${workloads[0]}" && logs plain "for $1 listens" && stop_container plain
}

helm3_installs() {
  enter old
  helm3 install railcheck "$chart" "${least[@]}" >stdout 2>&1 || fail "$(<stdout)"
  helm3 upgrade railcheck "$chart" "${everything[@]}" --set dashboards.namespace= >stdout 2>&1 || fail "$(<stdout)"
}

scenario "the chart passes helm lint" lints
scenario "wrong values are refused with their fix" refusals
scenario "an API server starts on loopback" api_server_starts
[[ -s $KUBECONFIG ]] || exit 1
scenario "it installs with the fewest values" installs
scenario "its defaults reach AMD's and NVIDIA's GPUs, and need neither" reaches_gpus
scenario "its pods start, and a run finds a slow port" pods_start
scenario "renewed Secrets need no restart" secrets_rotate
scenario "a changed fabric restarts the controller, or waits for SIGHUP" fabric_changes
scenario "it upgrades to every value" upgrades_to_everything
scenario "the rules, the scrape and the dashboards work" monitors
scenario "the controller's rights suffice, and can be withdrawn" rights_suffice_and_end
scenario "it installs without TLS, and takes each source of a fabric" discovers_in_plaintext
scenario "Helm 3 installs and upgrades it" helm3_installs
stop_api_server
