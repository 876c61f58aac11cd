# shellcheck shell=bash
# A real API server, and as much of a kubelet as it takes to start the chart's pods. Source it after
# containers.sh and harness.sh.

export HOME=$OUT KUBECONFIG=$OUT/kubeconfig

log_in() {  # KUBECONFIG TOKEN
  KUBECONFIG=$1 kubectl config set-cluster test --server https://127.0.0.1:6443 \
    --certificate-authority "$OUT/api/apiserver.crt" &&
    KUBECONFIG=$1 kubectl config set-credentials test --token "$2" &&
    KUBECONFIG=$1 kubectl config set-context test --cluster test --user test &&
    KUBECONFIG=$1 kubectl config use-context test
} >/dev/null

api_is_ready() { [[ $(curl -s -m 2 --cacert api/apiserver.crt https://127.0.0.1:6443/readyz) == ok ]]; }

start_api_server() {
  local token deadline=$((SECONDS + 120))
  token=$(openssl rand -hex 16)
  mkdir api
  echo "$token,admin,admin,system:masters" >api/tokens
  openssl ecparam -genkey -name prime256v1 -noout -out api/accounts.key
  etcd --data-dir api/etcd --listen-client-urls http://127.0.0.1:2379 \
    --advertise-client-urls http://127.0.0.1:2379 --listen-peer-urls http://127.0.0.1:2380 \
    --initial-advertise-peer-urls http://127.0.0.1:2380 \
    --initial-cluster default=http://127.0.0.1:2380 2>etcd.log &
  # It advertises loopback only without a reconciler. Nothing here makes namespaces' accounts.
  kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address 127.0.0.1 \
    --advertise-address 127.0.0.1 --endpoint-reconciler-type none --cert-dir api \
    --token-auth-file api/tokens --authorization-mode RBAC --allow-privileged \
    --disable-admission-plugins ServiceAccount --service-cluster-ip-range 198.18.0.0/24 \
    --service-account-issuer https://127.0.0.1:6443 --service-account-key-file api/accounts.key \
    --service-account-signing-key-file api/accounts.key 2>apiserver.log &
  api_server=$!
  until api_is_ready; do
    if ((SECONDS > deadline)) || ! kill -0 "$api_server"; then
      fail "the API server did not start: $(tail -n 5 etcd.log apiserver.log)"
      return
    fi
    sleep 0.5
  done
  log_in "$KUBECONFIG" "$token"
}

# Before etcd, for which it would wait.
stop_api_server() { kill -KILL "$api_server" && ! wait "$api_server" 2>/dev/null; }

# Writes a Secret or a ConfigMap as the kubelet does: root's files, behind one link that it replaces.
project() {  # FOLDER KIND NAME MODE GROUP
  local version key content
  mkdir -p "$1" && version=$(mktemp -d "$1/..XXXXXX") && chmod 755 "$version"
  kubectl get "$2" "$3" --output json >object.json || return
  while read -r key content; do
    base64 -d <<<"$content" | install -m "$(printf %o "$4")" -g "$5" /dev/stdin "$version/$key"
    [[ -L $1/$key ]] || ln -s "..data/$key" "$1/$key"
  done < <(jq -r '.kind as $kind | .data | to_entries[]
    | "\(.key) \(.value | if $kind == "Secret" then . else @base64 end)"' object.json)
  ln -s "${version##*/}" "$1/..new" && mv -T "$1/..new" "$1/..data"
}

# Brings the pod's volumes, in volumes/POD, up to date.
sync_volumes() {  # POD
  local name kind source mode folder group
  group=$(jq '.securityContext.fsGroup // 0' "$1.json")
  while read -r name kind source mode; do
    folder=volumes/$1/$name
    case $kind in
      secret | configmap) project "$folder" "$kind" "$source" "$mode" "$group" || return ;;
      *) install -d -m 2775 -g "$group" "$folder" ;;
    esac
  done < <(jq -r '.volumes[]? | [.name, (.secret // empty | "secret", .secretName, .defaultMode),
    (.configMap // empty | "configmap", .name, .defaultMode)] | join(" ")' "$1.json")
}

# Prints the spec of a StatefulSet's or a DaemonSet's pod, as the API server stored it.
pod_spec() {  # KIND/NAME
  kubectl get "$1" --output json | jq '.spec | .template.spec.volumes += [.volumeClaimTemplates[]?
    | {name: .metadata.name, persistentVolumeClaim: {claimName: .metadata.name}}] | .template.spec'
}

# With its own command, user, capabilities and volumes. Services resolve to loopback.
start_pod() {  # POD KIND/NAME [NODE]
  local flags command
  pod_spec "$2" >"$1.json" && sync_volumes "$1" || return
  kubectl get services --output json |
    jq -r '.items[].metadata | "127.0.0.1 \(.name).\(.namespace).svc"' >"$1.hosts"
  mapfile -t flags < <(jq -r --arg folder "$OUT/volumes/$1" '.containers[0].volumeMounts[]?
    | if .readOnly then "--ro-bind" else "--bind" end, "\($folder)/\(.name)", .mountPath' "$1.json")
  mapfile -t command < <(jq -r --arg node "${3:-}" '.containers[0]
    | [.env[] | {key: .name, value: (.value // {"spec.nodeName": $node}[.valueFrom.fieldRef.fieldPath])}]
      as $env | "env", ($env[] | "\(.key)=\(.value)"),
      (.command + .args | .[] | gsub("\\$\\((?<name>\\w+)\\)"; ($env | from_entries)[.name]))' "$1.json")
  start_container "$1" "$(jq -r '.securityContext | "\(.runAsUser):\(.runAsGroup)"' "$1.json")" \
    "$(jq -r '.containers[0].securityContext.capabilities.add // [] | join(" ")' "$1.json")" \
    --ro-bind "$1.hosts" /etc/hosts "${flags[@]}" -- "${command[@]}"
}

answers_probes() {  # POD
  local urls url
  mapfile -t urls < <(jq -r '.containers[0] | .ports as $ports
    | (.startupProbe, .readinessProbe, .livenessProbe).httpGet | . as $get
    | "\(.scheme)://127.0.0.1:\($ports[] | select(.name == $get.port).containerPort)\(.path)"' "$1.json")
  expect test "${#urls[@]}" = 3
  # The kubelet checks no certificate.
  for url in "${urls[@]}"; do expect test "$(curl -fsSk -m 10 "$url")" = ok; done
}
