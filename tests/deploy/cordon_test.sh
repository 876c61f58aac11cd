#!/usr/bin/env bash
# railcheck-cordon against a real API server.
root=$(realpath "$(dirname "$0")/../..")
build=$(realpath "${1:?usage: cordon_test.sh BUILD_DIR}")
source "$root/tests/deploy/containers.sh"

if [[ -z ${RAILCHECK_ISOLATED:-} ]]; then
  install_missing bubblewrap curl iproute2 jq openssl &&
    install_from_conda_forge "$build/conda/kubernetes" \
      kubernetes-helm=4 kubernetes-server=1.34 kubernetes-client=1.34 etcd=3 || exit
  run_isolated
fi
ip link set lo up
PATH=$build/conda/kubernetes/bin:$PATH
source "$root/tests/e2e/harness.sh" "$build"
source "$root/tests/deploy/kubernetes.sh"

cordon=$root/deploy/kubernetes/railcheck-cordon

node_has() { exits 0 kubectl get node gpu001 --output json && printed_json "$1"; }  # JQ_TEST

its_own() {
  exits 0 "$cordon" drain gpu001 'a slow port'
  exits 0 "$cordon" drain gpu001 'a "dead" port\1'
  node_has '.spec.unschedulable and .metadata.annotations.railcheck == "a \"dead\" port\\1"'
  exits 0 "$cordon" resume gpu001
  node_has '(.spec.unschedulable | not) and .metadata.annotations.railcheck == null and .metadata.labels.rack == "1"'
  exits 1 "$cordon" drain gpu002 'a slow port' && said NotFound
}

a_later_cordon() {
  exits 0 "$cordon" drain gpu001 'a slow port'
  exits 0 kubectl uncordon gpu001
  exits 0 kubectl cordon gpu001
  exits 1 "$cordon" drain gpu001 'a slow port' && said 'cordoned already'
  exits 0 "$cordon" resume gpu001
  node_has '.spec.unschedulable and .metadata.annotations.railcheck == null'
  exits 0 "$cordon" resume gpu001
  node_has .spec.unschedulable
  exits 0 kubectl uncordon gpu001
}

an_earlier_release() {
  exits 0 kubectl annotate node gpu001 railcheck=drained
  exits 0 kubectl cordon gpu001
  exits 1 "$cordon" resume gpu001 && said 'kubectl uncordon gpu001'
  node_has .spec.unschedulable
  exits 0 kubectl uncordon gpu001
  exits 0 "$cordon" resume gpu001
}

start_api_server || exit 1
echo '{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "gpu001", "labels": {"rack": "1"}}}' |
  exits 0 kubectl create --filename -
scenario "it cordons and uncordons" its_own
scenario "a later cordon by somebody else stays" a_later_cordon
scenario "a cordon of an earlier release is left to the operator" an_earlier_release
stop_api_server
