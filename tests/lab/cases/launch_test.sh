# shellcheck shell=bash
# --launch ssh with the real tarball, on real verbs, as a user who is not root.
# lab: LAB_SECONDS=500
# full-only
# packages: openssh-server openssh-client procps
source "$LAB/assert.sh"
source "$LAB/railcheck.sh"

keys=$TMPDIR/ssh

start_sshd() {
  mkdir "$keys" /run/sshd
  mount -t tmpfs none /var/tmp  # The other places are read-only, or not the user's.
  chmod a+rw /dev/infiniband/*
  { cat /etc/passwd; echo 'tester:*:54321:100::/:/bin/sh'; } >"$keys/passwd"
  mount --bind "$keys/passwd" /etc/passwd
  ssh-keygen -qN '' -t ed25519 -f "$keys/host" && ssh-keygen -qN '' -t ed25519 -f "$keys/user"
  echo "127.0.0.1 $(<"$keys/host.pub")" >"$keys/known"
  printf '%s\n' 'HostName 127.0.0.1' "IdentityFile $keys/user" "UserKnownHostsFile $keys/known" \
    'KexAlgorithms curve25519-sha256' >"$keys/config"
  /usr/sbin/sshd -f /dev/null -h "$keys/host" -E "$OUT/sshd.log" -o ListenAddress=127.0.0.1 \
    -o "AuthorizedKeysFile=$keys/user.pub" -o StrictModes=no -o PidFile=none
}

launch() {  # FOLDER WORD...
  mkdir "$OUT/$1"
  railcheck "${@:2}" --fabric "$OUT/fabric.yaml" --out "$OUT/$1" --state-dir "$TMPDIR/state" \
    --launch ssh --ssh-config "$keys/config" --ssh-user tester --devices 'rxe_{host}r*' 2>&1 |
    tee "$OUT/$1/output"
  echo "${PIPESTATUS[0]}" >"$OUT/$1/exit"
}

expect_clean() {
  expect_not pgrep -f 'railcheck-(launch|agent|controller)'
  expect test -z "$(find /var/tmp "$TMPDIR" -maxdepth 1 -name 'railcheck-*')"
  expect_not grep -q 'type RC' <(rdma resource show qp)
}

finds_a_bad_cable() {
  set_rate host gpu1r0 $((MBIT / 2))
  launch bad run quick
  expect_exit bad 1
  expect_failing bad low_bandwidth:port:gpu1/0
  expect_clean
}

retest_passes() {
  heal
  launch mended retest latest --duration 3s
  expect_exit mended 0
  expect_json mended '.coverage.ports.measured == 8 and .coverage.uplinks.measured == 8'
  expect_clean
}

is_watched() { grep -qE 'type U[CD] .*comm railcheck-agent' <(rdma resource show qp); }

beside_the_watch() {
  add_profiles 'line_rate, probes: [write_bw]'
  echo 'watch: true' >>"$OUT/fabric.yaml"
  mkdir "$TMPDIR/installed"
  TMPDIR=$TMPDIR/installed start_railcheck
  eventually is_watched
  launch watched run line_rate
  expect_json watched '.coverage.ports.measured == 8 and (.hosts.skipped | length) == 0'
}

write_fabric_file
start_sshd
scenario "a launched run finds a bad cable, and leaves nothing" finds_a_bad_cable
scenario "a launched retest passes after the repair" retest_passes
scenario "the watch of the installed agents is not taken for a job" beside_the_watch
