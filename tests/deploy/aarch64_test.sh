#!/usr/bin/env bash
# The programs for aarch64, under qemu-user with glibc 2.28.
source "$(dirname "$0")/installed.sh"
unit_tests=(agent_test frontend_test common_test)
# qemu-user lacks TCP_INFO and the options of packet sockets, and gives each process its own name.
# child_test is left out too: it starts the agent, which only binfmt_misc could hand to qemu-user.
beyond_qemu='Pair.KeepsToItsPace*:Pair.ReleaseInMidFlow*:Pair.TheEndOfTheStream*:BridgedPort.*:ProcessOfTest.KnowsTheAgent*'
arm=(timeout 1200 qemu-aarch64 -L "$OUT/root")

set_up() {
  install_missing qemu-user jq && make_packages && make_old_root aarch64 root && mkdir x86_64 aarch64 agent &&
    tar -C x86_64 --strip-components=1 -xf "$build"/packages/railcheck-*-linux-x86_64.tar.gz &&
    tar -C aarch64 --strip-components=1 -xf "$build"/packages/railcheck-*-linux-aarch64.tar.gz &&
    tar -C agent -xf x86_64/lib/railcheck/agent-aarch64.tar.gz
}

# Grace's kernels have pages of 64 KiB.
suits_large_pages() {
  local file
  for file in aarch64/bin/railcheck{,-agent,-controller} aarch64/lib/railcheck/*.so*; do
    expect test "$(readelf --wide --segments "$file" | awk '$1 == "LOAD" {print $NF}' | sort -u)" = 0x10000
  done
  # jemalloc ends a program if the kernel's pages are larger than those that it was built for.
  quietly "${arm[@]}" -E MALLOC_CONF=stats_print:true aarch64/bin/railcheck --version
  logged '^Page size: 65536'
}

attaches() {  # CONTROLLER_COMMAND...
  local controller agent tries examples=x86_64/share/railcheck/examples
  : >controller.log
  "$@" --fabric "$examples/32x100g.yaml" --state-dir "$(mktemp -dp .)" --tls-dir certs/controller \
    --listen 127.0.0.1:0 --http 127.0.0.1:0 2>controller.log &
  controller=$!
  expect timeout 60 sh -c 'until grep -q "listens on port" controller.log; do sleep 0.1; done'
  local -x RAILCHECK_CONTROLLER
  RAILCHECK_CONTROLLER=127.0.0.1:$(grep -oP 'listens on port \K\d+' controller.log)
  "${arm[@]}" agent/bin/railcheck-agent --controller "$RAILCHECK_CONTROLLER" --name gpu01 --tls-dir certs/agents/gpu01 \
    2>agent.log &
  agent=$!
  for ((tries = 0; tries < 300; tries++)); do
    x86_64/bin/railcheck status --json --tls-dir certs/operators/ops >status.json &&
      jq -e '.agents[] | select(.host == "gpu01").state == "connected"' status.json >/dev/null && break
    sleep 0.1
  done
  ((tries < 300)) || fail "the agent did not attach: $(cat agent.log controller.log)"
  kill "$agent" "$controller"
  wait "$agent" "$controller"
}

attaches_to_either() {
  local words
  for words in ca 'controller 127.0.0.1' 'agent gpu01' 'operator ops'; do
    # shellcheck disable=SC2086  # They are words.
    quietly "${arm[@]}" aarch64/bin/railcheck certs $words || return
  done
  attaches timeout 120 x86_64/bin/railcheck-controller
  attaches "${arm[@]}" aarch64/bin/railcheck-controller
}

same_findings() {
  local examples=x86_64/share/railcheck/examples machine
  local simulate=(simulate quick --fabric "$examples/32x100g.yaml" --faults "$examples/faults/32x100g.yaml" --json)
  x86_64/bin/railcheck "${simulate[@]}" >x86_64.json 2>log
  "${arm[@]}" aarch64/bin/railcheck "${simulate[@]}" >aarch64.json 2>log
  for machine in x86_64 aarch64; do
    expect test "$(jq -c '[.findings[] | select(.severity == "fail").suspects[]] | sort' "$machine.json")" = \
      '["port:gpu07/0","uplink:leaf2/swp30"]'
  done
}

passes_unit_tests() {
  local test
  quietly env -C "$checkout" BUILD_DIR="$build" CCACHE_BASEDIR="$checkout" CCACHE_NOHASHDIR=1 \
    bash -ec 'source tools/build.sh; build_portable aarch64 "$@"' bash "${unit_tests[@]}" || return
  for test in "${unit_tests[@]}"; do
    quietly env -C "$checkout" "${arm[@]}" "$build/aarch64/test-bin/$test" --gtest_brief=1 --gtest_filter="-$beyond_qemu"
    echo "  $test: $(grep -E '^\[ +(PASSED|SKIPPED) +\] [0-9]' log | xargs)"
  done
}

essential_scenario "the tarballs unpack" set_up
scenario "its programs are built for pages of 64 KiB" suits_large_pages
scenario "the agent attaches over TLS to a controller of either kind" attaches_to_either
scenario "a simulation names the same faults as on x86-64" same_findings
scenario "the agent's unit tests pass" passes_unit_tests
