#!/usr/bin/env bash
# The scripts of deploy/slurm, as a real slurmd and the controller call them.
source "$(dirname "$0")/launch.sh"

drain=$project/deploy/slurm/railcheck-drain
mount -t tmpfs none /usr/local/bin
mount -t tmpfs none /etc/default
cp "$project/deploy/slurm/railcheck-epilog" /usr/local/bin
ln -s "$(command -v railcheck)" /usr/local/bin
printf '#!/bin/sh\necho "$*" >>%s/syslog\n' "$OUT" >/usr/local/bin/logger
# As NHC does: its own PATH, and the node is drained if the check fails.
cat >nhc <<SCRIPT
#!/bin/bash
export PATH=/sbin:/usr/sbin:/bin:/usr/bin
[[ -e $OUT/nhc.conf ]] || exit 0
line=\$(<"$OUT/nhc.conf")
eval "\${line#*||}" >/dev/null && verdict=passed || verdict=failed
touch "$OUT/\$verdict.\$SLURMD_NODENAME"
SCRIPT
chmod +x /usr/local/bin/logger nhc

settings() { printf '%s\n' "FLAGS='--controller $address'" "$@" >/etc/default/railcheck-epilog; }  # [LINE...]
node_is() { [[ $(sinfo --all -h -N -n "$1" -o %T | sort -u) =~ ^($2)$ ]]; }  # NODE STATE
logged() { eventually grep -qsE -- "$1" syslog; }  # REGEX

job_leaves() {  # NODE STATE
  : >syslog
  exits 0 srun --nodelist "$1" true
  eventually node_is "$1" "$2"
}

epilog() {
  settings
  job_leaves gpu001 idle
  exits 0 railcheck health gpu001 --controller "$address"  # Only the epilog can have tested it.
  job_leaves gpu002 idle
  logged 'daemon.crit .*job [0-9]+: CRITICAL: gpu002'
  settings DRAIN_CRITICAL=yes
  job_leaves gpu001 idle
  job_leaves gpu002 drained
  scontrol update NodeName=gpu002 State=RESUME
}

hidden_job() {
  local job
  scontrol create PartitionName=secret Nodes=gpu003 Hidden=YES
  job=$(sbatch --parsable --partition=secret -o /dev/null --wrap 'sleep 60')
  eventually node_is gpu003 'mixed|allocated'
  exits 0 setpriv --reuid tester --regid 100 --clear-groups "${busy_command[@]}" && said '^gpu003$'
  exits 0 setpriv --reuid tester --regid 100 --clear-groups squeue --all --noheader
  expect test ! -s stdout
  exits 3 railcheck run short --controller "$address" --hosts 'gpu[003-005]' --out spared
  expect_json spared '.hosts.skipped == [{hosts: "gpu003", reason: "busy, by busy_command"}]'
  scancel "$job"
  eventually node_is gpu003 idle
  scontrol delete PartitionName=secret
}

nhc() {
  settings
  echo '* || /usr/local/bin/railcheck-epilog --nhc' >line && mv line nhc.conf
  eventually test -e passed.gpu001 -a -e failed.gpu002
  rm nhc.conf
  expect test ! -e failed.gpu001 -a ! -e passed.gpu002
}

unchecked() {
  stop TERM "$controller"
  settings DRAIN_CRITICAL=yes
  job_leaves gpu001 idle
  logged 'daemon.err .*no controller answers.*gpu001 was NOT CHECKED'
  settings 'FLAGS="--no-closing-quote'
  job_leaves gpu001 idle
  logged '/etc/default/railcheck-epilog.*NOT CHECKED'
  settings DRAIN_UNCHECKED=yes
  job_leaves gpu001 drained
  scontrol update NodeName=gpu001 State=RESUME
}

drains() {
  scontrol update PartitionName=all Hidden=YES
  exits 0 "$drain" drain gpu003 'a slow port'
  expect node_is gpu003 drained
  exits 0 "$drain" resume gpu003
  eventually node_is gpu003 idle

  scontrol update NodeName=gpu003 State=DRAIN Reason='bad DIMM'
  exits 1 "$drain" drain gpu003 'a slow port' && said 'bad DIMM'
  exits 0 "$drain" resume gpu003
  expect node_is gpu003 drained

  stop KILL "${slurmd_pid[1]}"
  exits 0 "$drain" drain gpu001 'a slow port'
  scontrol update NodeName=gpu001 State=DOWN Reason='railcheck: a slow port'
  exits 0 "$drain" resume gpu001
  exits 0 sinfo --all -h -N -n gpu001 -o %T && said '^down'
}

# Before the controller, so that no slurmd inherits its address.
start_slurm 3 '' Epilog=/usr/local/bin/railcheck-epilog "HealthCheckProgram=$OUT/nhc" HealthCheckInterval=5 \
  PrivateData=jobs
# It must not list a node whose Epilog is running.
busy_command=(sinfo --all --noheader '--states=allocated,mixed' --format=%N)
echo "busy_command: [$(printf "'%s'," "${busy_command[@]}")]" >>fabric.yaml
start_controller --fabric fabric.yaml
address=$RAILCHECK_CONTROLLER
start_agents slow.yaml
eventually status_is '[.agents[] | select(.state == "connected")] | length == 6'
scenario "the Epilog tests the node, and drains it if the settings say so" epilog
scenario "the busy_command sees a job that Slurm hides" hidden_job
scenario "the NHC line fails only a critical node" nhc
scenario "a node that could not be checked is logged, or drained" unchecked
scenario "railcheck-drain sees hidden partitions, and brings back no node that is down" drains
