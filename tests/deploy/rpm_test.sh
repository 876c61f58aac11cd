#!/usr/bin/env bash
# The RPM packages, from installing them to erasing them. Debian's rpm does it, in a minimal Debian.
source "$(dirname "$0")/installed.sh"
packages=(railcheck railcheck-agent railcheck-controller)

# Its database does not know Debian's packages.
install_rpms() { quietly in_root sh -c 'rpm --upgrade --replacepkgs --nodeps /packages/*.rpm'; }

set_up() {
  make_packages && make_root && as_root install -D -m 644 -t root/packages "$build"/packages/*.x86_64.rpm &&
    apt_in_root update && apt_in_root install rpm systemd libibverbs1 && install_rpms
}

complete_and_idle() {
  local program
  for program in "${packages[@]}"; do
    expect test "$(in_root "$program" --version)" = "$("$build/bin/$program" --version)"
  done
  quietly in_root rpm --verify --nodeps "${packages[@]}"
  expect test "$(grep -cE '^railcheck(-agent)?:' root/etc/passwd)" = 2
  expect test -s root/usr/lib/systemd/system/railcheck-agent.service
  expect test -z "$(find root/etc/systemd -name 'railcheck*')"
}

# rpm 4.14 has the features of rpmlib that are listed.
asks_only_for_what_rhel_8_has() {
  local known='glibc >= 2.28|libibverbs.so.1\(IBVERBS_1.12\)\(64bit\)|systemd|/bin/sh|railcheck-controller = .*'
  known+='|(config\(railcheck.*|rpmlib\((CompressedFileNames|FileDigests|PayloadFilesHavePrefix))\).*'
  quietly in_root rpm --query --requires "${packages[@]}"
  logged IBVERBS
  expect_not grep -vxE "$known" log
  quietly in_root rpm --query --provides "${packages[@]}"
  expect_not grep -v railcheck log
}

upgrade_and_erasure() {
  as_root mkdir root/var/lib/railcheck
  echo runs | as_root tee root/var/lib/railcheck/railcheck.db >/dev/null
  echo 'FLAGS=mine' | as_root tee root/etc/default/railcheck-agent >/dev/null
  quietly in_root systemctl enable railcheck-agent
  install_rpms
  expect grep -qx FLAGS=mine root/etc/default/railcheck-agent
  quietly in_root systemctl is-enabled railcheck-agent
  quietly in_root rpm --erase "${packages[@]}"
  logged 'the stored runs stay in /var/lib/railcheck'
  expect grep -qx runs root/var/lib/railcheck/railcheck.db
  expect grep -qx FLAGS=mine root/etc/default/railcheck-agent.rpmsave
  expect test -z "$(find root/{usr,etc/systemd} -name '*railcheck*')"
}

essential_scenario "the packages install" set_up
scenario "they are complete, make their users and enable nothing" complete_and_idle
scenario "they ask only for what RHEL 8 has, and offer no library" asks_only_for_what_rhel_8_has
scenario "upgrading and erasing keep settings and runs" upgrade_and_erasure
