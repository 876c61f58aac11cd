#!/usr/bin/env bash
# --launch on 512 hosts, from a shell that may open only 256 files.
source "$(dirname "$0")/launch.sh"

make-fabric . --hosts 512 --rails 1 --hosts-per-leaf 32 --spines 2
cat >>fabric.yaml <<YAML
probe: {duration: 40ms}
profiles: {short: [{pattern: line_rate, probes: [write_bw]}]}
YAML

passes() {  # FLAG...
  begin prlimit --nofile=256: railcheck run short --fabric fabric.yaml --out results \
    --agent-tarball simulated.tar.gz "$@"
  ends_with 0
  expect_json results '.coverage.ports.measured == 512'
  expect_clean
}

# With this limit, a launch that did not bound its connections would be turned away.
through_ssh() {
  MAX_STARTUPS=40 start_sshd 2201
  passes --launch ssh --ssh-config ssh_config
  expect_not grep -q MaxStartups sshd2201.log
}

through_slurm() {
  start_slurm 512
  passes --launch slurm
}

scenario "512 hosts through ssh" through_ssh
scenario "512 hosts through Slurm" through_slurm
