#!/usr/bin/env bash
# The Debian packages, in a minimal Debian 12: from installing them to purging them.
source "$(dirname "$0")/installed.sh"
packages=(railcheck railcheck-agent railcheck-controller)

set_up() { make_packages && make_root && install_packages; }

complete_and_idle() {
  local program user
  for program in "${packages[@]}"; do
    expect test "$(in_root "$program" --version)" = "$("$build/bin/$program" --version)"
    expect test -s "root/usr/share/bash-completion/completions/$program"
  done
  expect test -s root/usr/share/man/man1/railcheck.1.gz
  expect test -s root/usr/share/railcheck/dashboards/prometheus/alerts.yaml
  expect cmp root/usr/lib/railcheck/agent.tar.gz "$build/x86_64/lib/railcheck/agent.tar.gz"
  expect cmp root/usr/lib/railcheck/agent-aarch64.tar.gz "$build/aarch64/lib/railcheck/agent.tar.gz"
  quietly in_root dpkg --verify "${packages[@]}"
  expect test ! -s log
  for user in railcheck railcheck-agent; do
    expect grep -qE "^$user:x:[1-9][0-9]{2}:.*/nologin$" root/etc/passwd
  done
  expect test -z "$(find root/etc/systemd -name 'railcheck*')"
}

units_verify() {
  # It exits with 0 after most warnings, such as that of a misspelt key.
  quietly in_root systemd-analyze verify --man=no railcheck-agent.service railcheck-controller.service
  [[ ! -s log ]] || fail "systemd-analyze said: $(<log)"
}

upgrade_keeps_settings_and_runs() {
  as_root mkdir root/var/lib/railcheck
  echo runs | as_root tee root/var/lib/railcheck/railcheck.db >/dev/null
  echo 'FLAGS=mine' | as_root tee root/etc/default/railcheck-{agent,controller} >/dev/null
  quietly in_root sh -c 'dpkg --install /packages/*.deb'
  expect grep -qx FLAGS=mine root/etc/default/railcheck-agent
  expect grep -qx FLAGS=mine root/etc/default/railcheck-controller
  expect grep -qx runs root/var/lib/railcheck/railcheck.db
}

removal_keeps_settings() {
  quietly in_root systemctl enable railcheck-agent
  apt_in_root remove "${packages[@]}"
  expect test -z "$(find root/usr -name '*railcheck*')"
  expect grep -qx FLAGS=mine root/etc/default/railcheck-controller
}

purge_keeps_runs() {
  apt_in_root purge "${packages[@]}"
  logged 'the stored runs stay in /var/lib/railcheck'
  expect grep -qx runs root/var/lib/railcheck/railcheck.db
  expect test -z "$(as_root find root/etc -name '*railcheck*')"
}

agent_alone() {
  apt_in_root install "/packages/$(cd root/packages && echo railcheck-agent_*.deb)"
  expect test ! -e root/usr/lib/railcheck
  quietly in_root railcheck-agent --version
}

essential_scenario "the packages install with their dependencies" set_up
scenario "they are complete, make their users and enable nothing" complete_and_idle
scenario "systemd-analyze verify has nothing to say" units_verify
scenario "the installed programs pass the lab's end-to-end test" \
  run_in_lab_from_root packages /usr/bin "$checkout/tests/lab/cases/end_to_end_test.sh"
scenario "installing again keeps settings and runs" upgrade_keeps_settings_and_runs
scenario "removing keeps the settings" removal_keeps_settings
scenario "purging keeps only the runs, and says so" purge_keeps_runs
scenario "the agent's package needs no other" agent_alone
