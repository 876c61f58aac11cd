#!/usr/bin/env bash
# `cmake --install` from a fresh clone of the last commit, which is deleted before the programs run.
source "$(dirname "$0")/installed.sh"
prefix="$OUT/a prefix"

install_from_clone() {
  install_missing git systemd man-db || return
  quietly git clone "$checkout" clone || return
  # As in ./dev, so that ccache finds the checkout's objects.
  local -x CCACHE_BASEDIR=$OUT/clone CCACHE_NOHASHDIR=1
  quietly cmake -S clone -B clone/build -G Ninja -DRAILCHECK_TESTS=OFF &&
    quietly cmake --build clone/build -j "$(nproc)" &&
    quietly cmake --install clone/build --prefix "$prefix" && rm -rf clone
}

has_everything() {
  local file
  for file in bin/railcheck-{drain,cordon,epilog} lib/railcheck/agent.tar.gz \
    lib/sysusers.d/railcheck-{agent,controller}.conf share/man/man1/railcheck.1 \
    share/{bash-completion/completions/railcheck,zsh/site-functions/_railcheck,doc/railcheck/docs/reference/flags.md} \
    share/railcheck/{default/railcheck-agent,dashboards/{json/railcheck-overview.json,prometheus/alerts.yaml}}; do
    expect test -s "$prefix/$file"
  done
}

units_verify() {
  expect grep -qF "ExecStart=\"$prefix/bin/railcheck-agent\"" "$prefix/lib/systemd/system/railcheck-agent.service"
  quietly env MANPATH="$prefix/share/man" systemd-analyze verify "$prefix"/lib/systemd/system/*.service
  expect_not grep railcheck log
}

essential_scenario "a fresh clone builds and installs" install_from_clone
scenario "the prefix has manuals, dashboards and scripts" has_everything
scenario "the units name the prefix, and pass systemd-analyze verify" units_verify
scenario "the installed programs pass the lab's end-to-end test" \
  run_in_lab install "$prefix" "$checkout/tests/lab/cases/end_to_end_test.sh"
