# shellcheck shell=bash
# A short run, in which gpu0 has the agent of agent.tar.gz.
source "$LAB/assert.sh"
source "$LAB/railcheck.sh"

measures() {
  write_fabric_file
  start_controller
  chroot root /agent/bin/railcheck-agent --controller 127.0.0.1:7470 --name gpu0 \
    --devices 'rxe_gpu0r*' 2>"$OUT/gpu0.log" &
  start_agent 1
  run_profile rails rails
  expect_exit rails 0
  expect_json rails '.coverage.pairs | .planned == 2 and .measured == 2'
}

scenario "a run measures both directions" measures
