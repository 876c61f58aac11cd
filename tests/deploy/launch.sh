# shellcheck shell=bash
# What the tests of --launch share. They run as root in namespaces of their own: loopback is their
# only network, they see only their own processes, and their temporary folders, users and host
# names are their own.

if (($$ != 1)); then
  source "$(dirname "${BASH_SOURCE[0]}")/../../tools/packages.sh"
  install_missing slurm-wlm munge openssh-server openssh-client sudo jq procps iproute2 || exit
  as_root timeout --foreground -s KILL 900 \
    unshare --net --mount --uts --pid --fork --mount-proc --kill-child \
    env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin bash "$(realpath "$0")" "$(realpath "$1")"
  exit
fi
# The project and its build stay in sight, wherever they are.
project=/run/project
mount -t tmpfs none /run
mount --bind --mkdir "$(dirname "${BASH_SOURCE[0]}")/../.." "$project"
mount --bind --mkdir "$1" /run/build
for folder in /tmp /var/tmp /dev/shm; do mount -t tmpfs none "$folder"; done
# shellcheck source=../e2e/harness.sh
source "$project/tests/e2e/harness.sh" /run/build
chmod 755 "$OUT"
mkdir etc keys home
export HOME=$OUT/home TMPDIR=$OUT/keys
ip link set lo up
ip address add 198.51.100.1/32 dev lo  # Slurm's resolver wants one besides 127.0.0.1.
hostname head

add_to_etc() {  # FILE <LINES
  cat "/etc/$1" - >"etc/$1" && chmod --reference="/etc/$1" "etc/$1" && mount --bind "etc/$1" "/etc/$1"
}
mount -t tmpfs -o noexec --mkdir none /run/noexec
printf '127.0.0.1 %s\n' head | add_to_etc hosts
printf '%s:x:%s:100::'"$HOME"':/bin/sh\n' tester 54321 sudoer 54322 | add_to_etc passwd
printf '%s:*:20000::::::\n' tester sudoer | add_to_etc shadow
echo 'sudoer ALL=(ALL) NOPASSWD: ALL' | add_to_etc sudoers
ln -s fabric.yaml built.yaml
cp healthy.yaml faults.yaml
install -d -m 777 seen
cat >>fabric.yaml <<YAML
probe: {duration: 40ms}
profiles:
  short: [{pattern: line_rate}]
  long: [{pattern: per_rail, duration: 10s}]
  matrix: [{pattern: per_rail, duration: 500ms}]
  medium: [{pattern: line_rate, duration: 500ms}]
YAML

# simulated.tar.gz stands in for agent.tar.gz. Its agent has the NICs of built.yaml and the faults of
# faults.yaml, and notes in seen/HOST how it was started.
mkdir -p simulated/bin
cp "$(command -v simulated_hosts)" .
cat >simulated/bin/railcheck-agent <<SCRIPT
#!/bin/bash
[[ \$1 != --version ]] || exit 0
umask 0
echo "user=\$(id -un) folder=\$PWD mode=\$(stat -c %a .) gpus=\${CUDA_VISIBLE_DEVICES:-} cpus=\$(nproc)" \
  "locked=\$(ulimit -l) step=\${SLURM_JOB_ID:-}.\${SLURM_STEP_ID:-}" >"$OUT/seen/\$4"
cat "\$6/tls.crt" >"$OUT/seen/.\$4.crt"
exec "$OUT/simulated_hosts" "\$2" "$OUT/built.yaml" "$OUT/faults.yaml" "\$4" "\$6"
SCRIPT
chmod +x simulated/bin/railcheck-agent
tar -czf simulated.tar.gz -C simulated bin

start_sshd() {  # PORT [COMMAND_THAT_CHANGES_ITS_MOUNTS]
  if [[ ! -e ssh_config ]]; then
    mkdir /run/sshd
    ssh-keygen -qN '' -t ed25519 -f host_key && ssh-keygen -qN '' -t ed25519 -f user_key
    echo "known $(<host_key.pub)" >known_hosts
    printf '%s\n' 'ListenAddress 127.0.0.1' "HostKey $OUT/host_key" 'PidFile none' 'StrictModes no' \
      "AuthorizedKeysFile $OUT/user_key.pub" 'PermitUserRC no' "SetEnv TMPDIR=/run/noexec" \
      'KexAlgorithms curve25519-sha256' 'AllowUsers tester sudoer' \
      "MaxStartups ${MAX_STARTUPS:-100}" >sshd_config
    printf '%s\n' "Include $OUT/ssh_exceptions" 'Host *' 'HostName 127.0.0.1' 'HostKeyAlias known' \
      "Port $1" "IdentityFile $OUT/user_key" "UserKnownHostsFile $OUT/known_hosts" 'User tester' \
      >ssh_config
  fi
  unshare --mount sh -ec "${2:-}
    exec /usr/sbin/sshd -D -e -f '$OUT/sshd_config' -p $1" 2>"sshd$1.log" &
  eventually grep -qs 'Server listening' "sshd$1.log"
}

# shellcheck disable=SC2034  # The tests use what it sets.
start_slurm() {  # NODE_COUNT [SETTINGS_OF_THE_NODES [LINE...]]
  local node number last slurmctld
  last=$(printf %03d "$1")
  export SLURM_CONF=$OUT/slurm.conf
  mkdir -p slurm/state /run/munge
  mungekey --create --keyfile=slurm/munge.key
  munged --foreground --force --key-file="$OUT/slurm/munge.key" --socket=/run/munge/private \
    --seed-file="$OUT/slurm/seed" --pid-file="$OUT/slurm/munge.pid" 2>slurm/munge.log &
  eventually test -S /run/munge/private
  printf '%s\n' ClusterName=test 'SlurmctldHost=head(127.0.0.1)' AuthInfo=socket=/run/munge/private \
    "StateSaveLocation=$OUT/slurm/state" "SlurmdSpoolDir=$OUT/slurm/%n" SlurmdParameters=config_overrides \
    "SlurmctldPidFile=$OUT/slurm/ctld.pid" "SlurmdPidFile=$OUT/slurm/%n.pid" MailProg=/bin/true \
    ProctrackType=proctrack/linuxproc TaskPlugin=task/affinity SelectType=select/cons_tres \
    SelectTypeParameters=CR_Core GresTypes=gpu MpiDefault=none ReturnToService=2 \
    SchedulerParameters=batch_sched_delay=0 \
    "NodeName=gpu[001-$last] NodeHostname=head NodeAddr=127.0.0.1 Port=[17001-17$last] CPUs=$(nproc) ${2:-}" \
    'PartitionName=all Nodes=ALL Default=YES' "${@:3}" >slurm.conf
  slurmctld -D >slurm/ctld.log 2>&1 &
  slurmctld=$!
  for ((number = 1; number <= $1; number++)); do
    printf -v node gpu%03d "$number"
    mkdir "slurm/$node"
    TMPDIR=/run/noexec slurmd -D -N "$node" >"slurm/$node.log" 2>&1 &
    slurmd_pid[number]=$!
  done
  sleep 1
  kill -0 "$slurmctld" || { fail "slurmctld ended: $(tail slurm/ctld.log)"; exit 1; }
  eventually slurm_is_idle || exit 1
}

slurm_is_idle() { [[ $(sinfo --all -h -o %T 2>&1 | sort -u) == idle ]]; }

files_on_hosts() { find /run/noexec /tmp /dev/shm /var/tmp home -maxdepth 1 -name 'railcheck-launch.*'; }

leftovers() {
  files_on_hosts
  find keys -mindepth 1
  pgrep -af 'railcheck-(launch|agent|controller|keys)|simulated_hosts'
  [[ -z ${SLURM_CONF:-} ]] || squeue -h -t pending,running
}

is_clean() { [[ -z $(leftovers) ]]; }
expect_clean() { is_clean || fail "left behind: $(leftovers)"; }
eventually_clean() { eventually is_clean || expect_clean; }

# Leaves the command running, in a process group of its own as a terminal would, and sets `cli`.
begin() {  # COMMAND...
  : >stderr
  env --default-signal=INT setsid "$@" >stdout 2>stderr &
  cli=$!
}

begin_measuring() { begin "$@" && eventually grep -q ', round ' stderr; }  # COMMAND...

ends_with() {  # STATUS
  local status=0
  wait "$cli" 2>/dev/null || status=$?
  ((status == $1)) || fail "exit status $status, not $1: $(cat stdout stderr)"
}

# The scenarios that are the same for both methods. Each takes the flags of the launch.

ctrl_c() {
  begin_measuring railcheck run long --fabric fabric.yaml --out cancelled "$@"
  expect_between "the number of agents" "$(pgrep -c simulated_hosts)" 6 6
  expect_between "the mode of the controller's keys" "$(stat -c %a keys/*)" 700 700
  expect_not grep -qs 'PRIVATE KEY' /proc/[0-9]*/environ
  expect_not pgrep -f 'PRIVATE KEY'
  kill -INT -- "-$cli"
  ends_with 3
  expect_json cancelled '.state == "cancelled"'
  expect_clean
}

second_ctrl_c() {
  begin_measuring railcheck run long --fabric fabric.yaml --out abandoned "$@"
  local controller
  controller=$(pgrep -f 'railcheck-controller --temporary')
  kill -STOP "$controller"  # So that the first cannot finish.
  kill -INT -- "-$cli"
  eventually grep -q cancelling stderr
  kill -INT -- "-$cli"
  ends_with 3
  kill -CONT "$controller"
  eventually_clean
}

killed() {
  begin_measuring railcheck run long --fabric fabric.yaml --out killed "$@"
  kill -KILL "$cli"
  ends_with 137
  eventually_clean
  exits 0 railcheck runs --state-dir killed --json && printed_json '.runs[0].state == "interrupted"'
}
