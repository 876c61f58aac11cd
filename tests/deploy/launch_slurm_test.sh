#!/usr/bin/env bash
# --launch slurm against Slurm, with six slurmd on loopback.
source "$(dirname "$0")/launch.sh"

simulated=(--launch slurm --agent-tarball "$OUT/simulated.tar.gz")
example=$project/deploy/slurm/acceptance.sbatch

# A login node's limits and settings must not reach the agents.
passes() {
  CUDA_VISIBLE_DEVICES=7 SRUN_CPUS_PER_TASK=1 exits 0 prlimit --memlock=65536 \
    railcheck run quick --fabric fabric.yaml "${simulated[@]}" --out results
  expect_json results '.verdict == "pass" and .coverage.ports.measured == 12'
  expect grep -q " gpus=0,1 cpus=$(nproc) " seen/gpu003
  expect_not grep -q ' locked=64 ' seen/gpu003
  expect_between "the number of steps" "$(grep -oh 'step=.*' seen/* | sort -u | wc -l)" 6 6
  expect_clean
}

real_agents() {
  exits 1 railcheck run quick --fabric fabric.yaml --launch slurm --sudo --out real
  expect_not grep -q 'no agent' stdout stderr
  expect_between "the agents started" "$(grep -c 'dials 127.0.0.1:.*RDMA ports: 0' real/launch.log)" 6 6
  expect_clean
}

# The real tarball is more than srun holds for a node that does not read.
bad_nodes() {
  expect_between "the tarball's MiB" "$(du -m /run/build/lib/railcheck/agent.tar.gz | cut -f1)" 3 1024
  echo 'exit 1' >prolog.gpu002
  echo 'sleep 25' >prolog.gpu005
  begin railcheck run short --fabric fabric.yaml --launch slurm --wait-for-agents 20s --out bad
  ends_with 1
  rm prolog.gpu*
  said 'no agent on gpu002: '
  said 'no agent on gpu005: no agent started within 20'
  expect_not grep -qE 'no agent on gpu(00[1346]|\[)' stderr
  expect_between "the agents started" "$(grep -c '^gpu00[1346]: .*dials 127' bad/launch.log)" 4 4
  eventually_clean
  eventually slurm_is_idle
}

# srun takes that for an I/O error, and aborts its step.
stepd_killed() {
  local pid
  begin_measuring railcheck run matrix --fabric fabric.yaml "${simulated[@]}" --out io
  pid=$(pgrep -f 'simulated_hosts .* gpu003 ') || { fail "gpu003 has no agent"; return; }
  while ((pid > 1)) && [[ $(<"/proc/$pid/comm") != slurmstepd ]]; do pid=$(($(ps -o ppid= -p "$pid"))); done
  ((pid > 1)) && kill -KILL "$pid"
  ends_with 3
  expect_not grep -qE 'no agent on gpu(00[12456]|\[)' stdout stderr
  expect_json io '.coverage.pairs.measured >= 40'  # All among the other five hosts, on two rails.
  eventually_clean
  eventually slurm_is_idle
}

# The cluster has PrivateData, which root does not notice.
as_a_user() {
  install -d -o tester /tmp/tester
  TMPDIR=/tmp/tester exits 0 setpriv --reuid tester --regid 100 --clear-groups \
    railcheck run short --fabric fabric.yaml "${simulated[@]}" --out /tmp/tester/private
  expect grep -q '^user=tester ' seen/gpu004
  rm -r /tmp/tester
  expect_clean
}

nodes_out_of_reach() {
  local job
  scontrol update NodeName=gpu001 State=DRAIN Reason='bad fan'
  job=$(sbatch --parsable -w gpu002 -o /dev/null --wrap 'sleep 60')
  eventually job_is "$job" RUNNING
  sed 's/^hosts:.*/hosts: ["gpu[001-006]", stray]/; /^cabling/d' fabric.yaml >stray.yaml
  exits 3 railcheck run short --fabric stray.yaml "${simulated[@]}" --out some
  said 'no agent on gpu001: Slurm has it as drained \(bad fan\)'
  said 'no agent on gpu002: another Slurm job has it'
  said 'no agent on stray: Slurm has no node'
  expect_json some '.coverage.ports.measured == 8'
  exits 0 railcheck run short --hosts gpu003 --fabric fabric.yaml "${simulated[@]}" --out one
  expect_json one '.hosts.borrowed == "gpu[004-005]"'  # None of those.
  # It tells its own job from somebody's, and spares that one's uplinks: gpu003 is on its leaf.
  { cat fabric.yaml; echo 'busy_command: [squeue, -h, -o, "%N"]'; } >busy.yaml
  exits 3 railcheck run short --fabric busy.yaml "${simulated[@]}" --out beside
  expect_json beside '.hosts.skipped == [{hosts: "gpu002", reason: "busy, by busy_command"}]
    and .coverage.ports.measured == 6'
  scancel "$job"
  scontrol update NodeName=gpu001 State=RESUME
  eventually slurm_is_idle
  exits 0 railcheck retest latest --fabric fabric.yaml "${simulated[@]}" --out one
  expect_json one '.earlier_runs | length == 1'
  expect_clean
}

reserved_node() {
  scontrol create reservation ReservationName=other Nodes=gpu002 Users=tester StartTime=now Duration=5 >/dev/null
  exits 3 railcheck run short --fabric fabric.yaml "${simulated[@]}" --wait-for-agents 10s --out rest
  said 'no agent on gpu002: Slurm did not give it, and has it as reserved'
  expect_json rest '.coverage.ports.measured == 10'
  scontrol delete ReservationName=other
  eventually_clean
  eventually slurm_is_idle
}

job_is() { [[ $(squeue -h -t all -j "$1" -o %T) == "$2" ]]; }  # JOB STATE

refused_job() {
  exits 3 railcheck run short --fabric fabric.yaml "${simulated[@]}" --out refused \
    --slurm-option=--partition=none
  said 'no agent on gpu\[001-006\]: salloc: error: .*partition'
  expect_clean
}

is_pending() { [[ -n $(squeue -h -t pending) ]]; }

pending_job() {
  local run=(railcheck run short --fabric fabric.yaml "${simulated[@]}" --out pending --slurm-option=--hold)
  exits 3 "${run[@]}" --wait-for-agents 2s && said 'queued and waiting.*use sbatch'
  expect_clean
  begin "${run[@]}"
  eventually is_pending
  kill -KILL "$cli"
  ends_with 137
  eventually_clean
}

in_an_allocation() {
  local allocate=(salloc --exclusive --nodes=3 --nodelist='gpu[001-003]')
  exits 3 "${allocate[@]}" railcheck run short --fabric fabric.yaml "${simulated[@]}" --out part
  said 'no agent on gpu\[004-006\]: it is not in this Slurm job'
  expect_json part '.coverage.ports.measured == 6'
  exits 0 "${allocate[@]}" railcheck discover "${simulated[@]}" --out found
  exits 0 railcheck check found/fabric.yaml && said '3 hosts, 2 rails'
  expect_clean
}

names_with_a_domain() {
  sed 's/^hosts:.*/hosts: gpu[001-006].pod.test/' fabric.yaml >domain.yaml
  ln -sf domain.yaml built.yaml
  exits 0 railcheck run short --fabric domain.yaml "${simulated[@]}" --out domain
  expect test -e seen/gpu004.pod.test
  ln -sf fabric.yaml built.yaml
}

sbatch_example() {
  local submit=(sbatch --parsable --nodes=6 --output=job.log "$example") job
  PROFILE=quick exits 0 sbatch --wait "${submit[@]:1}" fabric.yaml "${simulated[@]:2}"
  job=$(<stdout)
  expect_json "railcheck-$job" '.verdict == "pass" and .coverage.ports.measured == 12'
  expect grep -q " gpus=0,1 cpus=$(nproc) .* step=$job\.[0-9]" seen/gpu002
  eventually_clean

  job=$(PROFILE=long "${submit[@]}" fabric.yaml "${simulated[@]:2}")
  eventually grep -q 'per_rail, round ' job.log
  scancel --batch --signal=INT "$job"  # As its #SBATCH line does before the time limit.
  eventually job_is "$job" FAILED
  expect_json "railcheck-$job" '.state == "cancelled"'
  eventually_clean

  rm job.log
  job=$(PROFILE=long "${submit[@]}" fabric.yaml "${simulated[@]:2}")
  eventually grep -qs 'per_rail, round ' job.log
  scancel "$job"
  eventually job_is "$job" CANCELLED
  eventually_clean
  expect_json "railcheck-$job" '.verdict == "incomplete"'
}

# srun then kills its tasks, which cannot clean up.
step_killed() {
  begin_measuring railcheck run long --fabric fabric.yaml "${simulated[@]}" --out torn
  sleep 1
  pkill -TERM -P "$cli" -x srun
  ends_with 3 && said 'no agent on gpu'
  expect_clean
}

# Slurm has not noticed yet.
dead_node() {
  stop KILL "${slurmd_pid[6]}"
  exits 3 railcheck run short --fabric fabric.yaml "${simulated[@]}" --out dead
  said 'no agent on gpu006: .*failed on node gpu006'
  expect_json dead '.coverage.ports.measured == 10'
  expect_clean
}

echo 'Name=gpu Type=made File=/dev/shm/gpu[0-1]' >gres.conf
mknod /dev/shm/gpu0 c 1 3 && mknod /dev/shm/gpu1 c 1 5
cat >prolog <<SCRIPT
#!/bin/sh
[ ! -e "$OUT/prolog.\$SLURMD_NODENAME" ] || . "$OUT/prolog.\$SLURMD_NODENAME"
SCRIPT
chmod +x prolog
start_slurm 6 Gres=gpu:made:2 "TaskProlog=$OUT/prolog" PrivateData=jobs,nodes,partitions
scenario "a run passes in a step for each node, with whole nodes, and leaves nothing" passes
scenario "the real agents start and attach" real_agents
scenario "a task that exits, or hangs, costs only its own node" bad_nodes
scenario "a user from whom Slurm hides its nodes" as_a_user
scenario "drained, busy and unknown nodes are named, and the rest are tested" nodes_out_of_reach
scenario "a node that Slurm keeps back costs only itself" reserved_node
scenario "a job that Slurm refuses" refused_job
scenario "a job that never starts is withdrawn" pending_job
scenario "run and discover inside an allocation" in_an_allocation
scenario "the fabric file's names may have a domain" names_with_a_domain
scenario "the sbatch example, to its end, its time limit and scancel" sbatch_example
scenario "Ctrl-C" ctrl_c "${simulated[@]}"
scenario "a second Ctrl-C" second_ctrl_c "${simulated[@]}"
scenario "kill -9" killed "${simulated[@]}"
scenario "a step that is killed leaves no file" step_killed
scenario "an I/O error costs only its own node" stepd_killed
scenario "a dead slurmd costs only its own node" dead_node
