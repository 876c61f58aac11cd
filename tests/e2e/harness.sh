# shellcheck shell=bash
# What the end-to-end tests share. Their one argument is the build folder. They work in a temporary
# folder that holds a small fabric, and use loopback only.

PATH=$1/bin:$1/test-bin:$PATH
OUT=$(mktemp -d)
unset RAILCHECK_CONTROLLER
source "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/../lab/assert.sh"
cd "$OUT" || exit 1
make-fabric . --hosts 6 --rails 2 --hosts-per-leaf 3 --spines 3
echo '[]' >healthy.yaml
echo '- {part: "port:gpu002/1", fault: slow, factor: 0.5}' >slow.yaml

end_harness() {
  local job status=0
  for job in $(jobs -p); do kill "$job" 2>/dev/null && kill -CONT "$job" 2>/dev/null; done
  wait
  [[ -s scenarios && ! -s failures ]] || status=1
  rm -rf "$OUT"
  exit "$status"
}
trap end_harness EXIT

# Leaves what the command printed in the files `stdout` and `stderr`.
exits() {  # STATUS COMMAND...
  local status=0
  timeout 60 "${@:2}" >stdout 2>stderr || status=$?
  ((status == $1)) || fail "exit status $status, not $1: ${*:2}: $(cat stdout stderr)"
}

said() { grep -qE -- "$1" stdout stderr || fail "'$1' is not in: $(cat stdout stderr)"; }  # REGEX

printed_json() { jq -e "$1" stdout >/dev/null || fail "not true: $1: $(head -c 2000 stdout)"; }

eventually() {  # COMMAND...
  local tries
  for ((tries = 0; tries < 600; tries++)); do
    if "$@"; then return 0; fi
    sleep 0.05
  done
  fail "never succeeded: $*"
}

# shellcheck disable=SC2034  # The tests use what it sets.
start_controller() {  # [FLAG...]
  : >controller.log
  railcheck-controller --state-dir state --listen "${LISTEN:-127.0.0.1:0}" --http 127.0.0.1:0 "$@" \
    2>controller.log &
  controller=$!
  eventually grep -q 'listens on port' controller.log
  export RAILCHECK_CONTROLLER
  RAILCHECK_CONTROLLER=127.0.0.1:$(grep -oP 'listens on port \K\d+' controller.log)
  http=127.0.0.1:$(grep -oP 'HTTP on port \K\d+' controller.log)
}

# shellcheck disable=SC2034
start_agents() {  # FAULTS_FILE [TLS_DIR]
  # The controller refuses them while it thinks that their predecessors are attached.
  (($# > 1)) || eventually status_is 'all(.agents[]; .state != "connected")'
  simulated_agents "$RAILCHECK_CONTROLLER" fabric.yaml "$@" &
  agents=$!
}

# A process for each host, with the agent's real control code.
# shellcheck disable=SC2034
start_host() {  # NUMBER FAULTS_FILE
  simulated_hosts "$RAILCHECK_CONTROLLER" fabric.yaml "$2" "gpu00$1" 2>>"gpu00$1.log" &
  host_pid[$1]=$!
}

stop() { kill "-$1" "$2" && wait "$2" 2>/dev/null; }  # SIGNAL PID
status_is() { railcheck status --json | jq -e "$1" >/dev/null; }
page() { curl -fsS --noproxy '*' -m 10 "http://$http$1"; }  # PATH

# Leaves the headers and trailers of a gRPC call's answer in `stdout`, and its bytes in `answer`.
call_raw() {  # URL MESSAGE_IN_ESCAPES [CURL_FLAG...]
  local length
  length=$(printf %b "$2" | wc -c)
  printf %b "\\0\\0\\0\\0\\x$(printf %02x "$length")$2" |
    curl -sS --noproxy '*' -m 10 --http2-prior-knowledge -H 'content-type: application/grpc' \
      -H 'te: trailers' --data-binary @- -D stdout -o answer "${@:3}" "$1" 2>stderr
}
