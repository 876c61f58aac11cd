#!/usr/bin/env bash
# --launch ssh against OpenSSH's server, and the commands that use what a launch leaves in --out.
source "$(dirname "$0")/launch.sh"

real=(--launch ssh --ssh-config ssh_config)
simulated=("${real[@]}" --agent-tarball simulated.tar.gz)
never_answers='ProxyCommand sh -c "cat 3>&1 >/dev/null"'

misuse() {
  local run=(railcheck run quick --fabric fabric.yaml --out refused)
  exits 2 railcheck run quick --launch ssh && said 'needs --fabric'
  exits 2 railcheck run quick --sudo && said 'sudo goes with --launch'
  exits 2 "${run[@]}" && said 'fabric goes with --launch'
  exits 2 "${run[@]}" --launch rsh
  exits 2 "${run[@]}" --launch slurm --ssh-user tester && said 'goes with --launch ssh'
  exits 2 "${run[@]}" "${real[@]}" --controller 127.0.0.1:1 && said 'leave --controller out'
  exits 2 railcheck --insecure run quick --fabric fabric.yaml "${real[@]}" && said 'leave --insecure'
  exits 2 "${run[@]}" "${real[@]}" --advertise 0.0.0.0 && said 'cannot dial'
  exits 2 "${run[@]}" "${real[@]}" --advertise head:http && said 'cannot dial'
  exits 2 "${run[@]}" "${real[@]}" --agent-tarball fabric.yaml && said 'not a gzipped tarball'
  exits 2 "${run[@]}" "${real[@]}" --ssh-option Colour=red && said 'Bad configuration option'
  exits 2 "${run[@]}" "${real[@]}" --hosts gpu007 && said gpu007
  exits 2 prlimit --nofile=70 "${run[@]}" "${real[@]}" && said 'needs 206 open files'
  exits 2 railcheck retest latest --fabric fabric.yaml "${real[@]}" && said 'no stored runs'
  exits 2 railcheck discover "${real[@]}" && said 'give --hosts'
  exits 2 railcheck runs --state-dir refused && said 'no stored runs'
  expect_not grep -q Accepted sshd2201.log
  expect_clean
}

passes() {
  RAILCHECK_CONTROLLER=127.0.0.1:1 exits 0 railcheck run quick --fabric fabric.yaml "${simulated[@]}"
  expect_json railcheck-results '.verdict == "pass" and .coverage.ports.measured == 12'
  expect_clean
  # The first choice, $TMPDIR, is mounted noexec.
  expect grep -q '^user=tester folder=/tmp/railcheck-launch.* mode=700' seen/gpu003
  expect grep -q 'OU = railcheck-agent, CN = gpu003' <(openssl x509 -noout -subject -in seen/.gpu003.crt)
}

real_agents() {
  exits 1 railcheck run quick --fabric fabric.yaml --hosts 'gpu[001-002]' "${real[@]}" --out real \
    --advertise 127.0.0.1:7471
  expect_not grep -q 'no agent' stdout stderr
  expect grep -q 'gpu002: .* on gpu002 dials 127.0.0.1:7471; RDMA ports: 0' real/launch.log
  expect_clean
}

repair_loop() {
  cp slow.yaml faults.yaml
  exits 1 railcheck run quick --fabric fabric.yaml "${simulated[@]}" --out results
  expect_failing results low_bandwidth:port:gpu002/1
  exits 0 railcheck baseline set latest --state-dir results
  cp healthy.yaml faults.yaml
  exits 0 railcheck retest latest --duration 1s --fabric fabric.yaml "${simulated[@]}" --out results
  expect_json results '.earlier_runs[0].fixed[0].suspects == ["port:gpu002/1"]'
  exits 0 railcheck diff --state-dir results --json && printed_json '.fixed_findings | length == 1'
  exits 0 railcheck runs --state-dir results/state --json && printed_json '.runs | length == 2'
  exits 0 railcheck show baseline --state-dir results && said '^FAIL'
  exits 0 railcheck history gpu002/1 --state-dir results && said low_bandwidth
  exits 0 railcheck topology --format slurm --state-dir results && said '^SwitchName'
  exits 0 railcheck report latest --state-dir results --out copy && expect_json copy '.verdict == "pass"'
  exits 0 railcheck backup copy.db --state-dir results
  expect_clean
}

adoption() {
  mv results/state state
  start_controller --fabric fabric.yaml
  exits 0 railcheck diff --json && printed_json '.fixed_findings | length == 1'
  exits 0 railcheck health gpu002
  exits 2 railcheck runs --state-dir state && said 'another controller'
  stop TERM "$controller"
  unset RAILCHECK_CONTROLLER
}

discovers() {
  exits 0 railcheck discover --hosts 'gpu[001-006]' "${simulated[@]}" --out found
  said '12 of 12 host cables' && said 'Next: railcheck run quick .*--launch ssh'
  exits 0 railcheck check found/fabric.yaml && said '6 hosts, 2 rails, 12 ports, 7 switches, 12 uplinks'
  expect_clean
}

some_hosts() {
  { cat fabric.yaml; echo 'exclude: [{hosts: gpu002, reason: burnt}]'; } >excluding.yaml
  printf '%s\n' 'Host gpu003' 'Port 2299' >ssh_exceptions
  rm seen/*
  exits 0 railcheck run short --hosts gpu001 --fabric excluding.yaml "${simulated[@]}" --out one
  expect_json one '.hosts.borrowed == "gpu[004-005]" and any(.notes[]; test("gpu003.*refused"))'
  expect test "$(echo seen/*)" = 'seen/gpu001 seen/gpu004 seen/gpu005'
  rm ssh_exceptions
}

some_parts() {
  exits 0 railcheck run quick --parts switch:leaf001 --fabric fabric.yaml "${simulated[@]}" --out leaf
  expect_json leaf '.coverage.ports.measured == 3 and .coverage.uplinks.measured == 3
    and .hosts.borrowed == "gpu[004-006]"'
  expect_clean
}

no_upkeep() {
  cat fabric.yaml - >upkeep.yaml <<YAML
sweeps: [{at: "$(date -u +%H:%M)"}, {name: next, at: "$(date -u -d '1 minute' +%H:%M)"}]
drain_command: [touch, "$OUT/drained-{host}"]
resume_command: [touch, "$OUT/resumed-{host}"]
YAML
  cp slow.yaml faults.yaml
  exits 1 railcheck run quick --fabric upkeep.yaml "${simulated[@]}" --out upkept
  cp healthy.yaml faults.yaml
  expect_not test -e drained-gpu002
  start_controller --fabric upkeep.yaml --temporary
  expect status_is '.sweeps == [] and .watch == null'
  stop TERM "$controller"
  # A permanent one does act on that run.
  rm -r state && mv upkept/state state
  start_controller --fabric upkeep.yaml
  start_agents slow.yaml  # A host without one is not drained.
  eventually test -e drained-gpu002
  stop TERM "$agents"
  stop TERM "$controller"
  unset RAILCHECK_CONTROLLER
}

names_each_reason() {
  printf '%s\n' 'Host gpu001' 'Port 2299' 'Host gpu002' 'HostKeyAlias stranger' 'Host gpu003' \
    'User nobody' 'Host gpu004' "$never_answers" >ssh_exceptions
  exits 3 railcheck run short --fabric fabric.yaml "${simulated[@]}" --out some --wait-for-agents 6s
  said 'no agent on gpu001: .*Connection refused'
  said 'no agent on gpu002: Host key verification failed; .*known_hosts'
  said 'no agent on gpu003: .*Permission denied'
  said 'no agent on gpu004: no agent started within 6'
  expect_json some '.coverage.ports.measured == 4 and any(.gaps[]; test("gpu001.*refused"))'
  expect_clean
  rm ssh_exceptions
}

uses_sudo() {
  exits 3 railcheck run short --fabric fabric.yaml "${simulated[@]}" --sudo --out sudo
  said 'no agent on gpu\[001-006\]: sudo: a password is required'
  exits 0 railcheck run short --fabric fabric.yaml "${simulated[@]}" --sudo --ssh-user sudoer --out sudo
  expect grep -q '^user=root ' seen/gpu001
  expect_clean
}

unfit_hosts() {
  local run=(railcheck run short --fabric fabric.yaml --hosts 'gpu[001-003]' --out unfit)
  start_sshd 2202 "mount --bind /dev/null $(ldconfig -p | awk '/libibverbs.so.1 /{print $NF; exit}')"
  start_sshd 2203 "$(printf 'mount --rbind -o noexec %s %s\n' /tmp{,} /dev/shm{,} /var/tmp{,})"
  printf '%s\n' 'Host gpu001' 'Port 2202' 'Host gpu002' 'Port 2203' >ssh_exceptions
  exits 3 "${run[@]}" "${real[@]}" --advertise 192.0.2.1 --wait-for-agents 5s
  said 'no agent on gpu001: .*libibverbs.so.1.*install rdma-core'
  said 'no agent on gpu002: no program can be written'
  said 'no agent on gpu003: its agent cannot reach the controller at 192.0.2.1:.*--advertise'
  rm ssh_exceptions
  mkdir -p foreign/bin && cp /bin/true foreign/bin/railcheck-agent
  printf '\xfe' | dd of=foreign/bin/railcheck-agent bs=1 seek=18 conv=notrunc status=none  # e_machine
  tar -czf foreign.tar.gz -C foreign bin
  exits 3 "${run[@]}" "${real[@]}" --agent-tarball foreign.tar.gz
  said "no agent on gpu.001-003.: the agent does not run on this $(uname -m) host: .*Exec format"
  expect_clean
}

# Only the agent for aarch64 is the simulated one, which notes where it ran.
agent_for_each_machine() {
  local machine port=2204 program
  mkdir -p installed/{bin,lib/railcheck}
  for program in railcheck railcheck-controller; do cp "$(command -v $program)" installed/bin/; done
  cp /run/build/lib/railcheck/agent.tar.gz installed/lib/railcheck/
  cp simulated.tar.gz installed/lib/railcheck/agent-aarch64.tar.gz
  for machine in aarch64 riscv64; do
    printf '#!/bin/sh\necho %s\n' "$machine" >"uname-$machine" && chmod +x "uname-$machine"
    start_sshd $((port++)) "mount --bind uname-$machine /usr/bin/uname"
  done
  printf '%s\n' 'Host gpu001' 'Port 2204' 'Host gpu002' 'Port 2205' >ssh_exceptions
  rm -f seen/gpu*
  exits 1 installed/bin/railcheck run short --fabric fabric.yaml --hosts 'gpu[001-003]' "${real[@]}" --out machines
  said 'no agent on gpu002: this installation has no agent for riscv64'
  expect test "$(cd seen && echo gpu*)" = gpu001
  said 'gpu003: an RDMA device is missing'  # As the real agent says here.
  rm ssh_exceptions
  expect_clean
}

ctrl_c_while_starting() {
  printf '%s\n' 'Host gpu004' "$never_answers" >ssh_exceptions
  rm -f seen/*
  begin railcheck run short --fabric fabric.yaml "${simulated[@]}" --out early
  eventually test -e seen/gpu001
  kill -INT -- "-$cli"
  ends_with 3 && said 'nothing was measured'
  expect_clean
  rm ssh_exceptions
}

agent_of() { pgrep -f "simulated_hosts .* $1 "; }  # HOST
has_no_agent() { ! agent_of "$1" >/dev/null; }

# One connection is closed, and one falls silent as if its cable were pulled.
dropped_connections() {
  local frozen start
  sed 's/duration: 10s/duration: 30s/' fabric.yaml >patient.yaml
  begin_measuring railcheck run long --fabric patient.yaml "${simulated[@]}" --out dropped
  kill -KILL "$(pgrep -P "$cli" -f -- '-- gpu001 ')"
  frozen=$(pgrep -P "$cli" -f -- '-- gpu002 ')
  kill -STOP "$frozen"
  start=$SECONDS
  eventually has_no_agent gpu001
  timeout 70 tail --pid="$(agent_of gpu002)" -f /dev/null
  expect_between "the silent host's wait" $((SECONDS - start)) 55 65
  expect_between "the number of agents" "$(pgrep -c simulated_hosts)" 4 4
  kill -CONT "$frozen"
  kill -INT -- "-$cli"
  ends_with 3 && said 'no agent on gpu001: ssh was ended by signal 9'
  expect_clean
}

no_files_on_hosts() { [[ -z $(files_on_hosts) ]]; }

controller_crash() {
  begin_measuring railcheck run medium --fabric fabric.yaml "${simulated[@]}" --out crashed
  eventually no_files_on_hosts
  kill -KILL "$(pgrep -f 'railcheck-controller --temporary')"
  ends_with 0 && said 'restarting it'
  expect_json crashed '.coverage.ports.measured == 12'
  expect_clean
}

# With so few connections allowed to start at once, the server turns some away.
MAX_STARTUPS=5 start_sshd 2201
scenario "misused flags exit 2, and touch no host" misuse
scenario "a run passes, and leaves nothing" passes
scenario "the real agents start and attach" real_agents
scenario "retest, baseline, diff and the rest use --out" repair_loop
scenario "a permanent controller adopts it" adoption
scenario "discover" discovers
scenario "a one-host run launches only it and its partners" some_hosts
scenario "a run on parts launches their partners too" some_parts
scenario "the temporary controller does no upkeep" no_upkeep
scenario "hosts that ssh cannot enter are named, and the rest are tested" names_each_reason
scenario "--sudo" uses_sudo
scenario "hosts that cannot run an agent are named" unfit_hosts
scenario "each host gets the agent for its machine" agent_for_each_machine
scenario "Ctrl-C" ctrl_c "${simulated[@]}" --sudo --ssh-user sudoer
scenario "Ctrl-C while the agents start" ctrl_c_while_starting
scenario "a second Ctrl-C" second_ctrl_c "${simulated[@]}"
scenario "kill -9" killed "${simulated[@]}" --sudo --ssh-user sudoer
scenario "the run outlives a crash of its controller" controller_crash
scenario "dropped connections" dropped_connections
