#!/usr/bin/env bash
# --launch on many hosts, from a shell that may open only 128 files.
source "$(dirname "$0")/launch.sh"

passes() {  # HOSTS FLAG...
  make-fabric . --hosts "$1" --rails 1 --hosts-per-leaf 32 --spines 2
  cat >>fabric.yaml <<YAML
probe: {duration: 40ms}
profiles: {short: [{pattern: line_rate, probes: [write_bw]}]}
YAML
  begin prlimit --nofile=128: railcheck run short --fabric fabric.yaml --out "results$1" \
    --agent-tarball simulated.tar.gz "${@:2}"
  ends_with 0
  expect_json "results$1" ".coverage.ports.measured == $1"
  expect_clean
}

# With this limit, a launch that did not bound its connections would be turned away.
through_ssh() {
  MAX_STARTUPS=40 start_sshd 2201
  passes 512 --launch ssh --ssh-config ssh_config
  expect_not grep -q MaxStartups sshd2201.log
}

# With 512 slurmd on two cores, Slurm's own messages time out.
through_slurm() {
  start_slurm 96
  passes 96 --launch slurm
}

scenario "512 hosts through ssh" through_ssh
scenario "96 hosts through Slurm" through_slurm
