# shellcheck shell=bash
# What the tests of installed programs share. Their one argument is the build folder. They work in a
# temporary folder, outside the checkout.

checkout=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
build=$(realpath -e "${1:?the build folder}") || exit 2
PATH=$PATH:/usr/sbin:/sbin
unset RAILCHECK_CONTROLLER
source "$checkout/tools/packages.sh"
OUT=$(mktemp -d)
source "$checkout/tests/lab/assert.sh"
cd "$OUT" || exit 1

end_test() {
  local status=0
  [[ -s scenarios && ! -s failures ]] || status=1
  rm -rf --one-file-system "$OUT" 2>/dev/null || as_root rm -rf --one-file-system "$OUT"
  exit "$status"
}
trap end_test EXIT

# For a scenario that those after it depend on.
essential_scenario() {  # NAME FUNCTION [ARGUMENT...]
  scenario "$@"
  [[ ! -s $OUT/failures ]] || exit 1
}

# Shows what the command printed only if it fails, and leaves that in the file `log`.
quietly() { "$@" >"$OUT/log" 2>&1 || fail "status $?: $*: $(tail -n 30 "$OUT/log")"; }  # COMMAND...
logged() { grep -qE -- "$1" "$OUT/log" || fail "'$1' is not in: $(tail -n 30 "$OUT/log")"; }  # REGEX

# Makes $build/packages, unless it is newer than all that goes into it.
make_packages() {
  local sums=$build/packages/SHA256SUMS
  if [[ ! -f $sums || $(<"$sums") != *aarch64* ||
    -n $(find "$checkout"/* \( -path "$build" -o -path "$checkout/tests" \) -prune -o -type f -newer "$sums" -print -quit) ]]; then
    quietly env BUILD_DIR="$build" "$checkout/dev" package || return
  fi
  (cd "$build/packages" && quietly sha256sum --check SHA256SUMS)
}

# Lays out a root with nothing but glibc 2.28, and libibverbs with Soft-RoCE's provider.
make_old_root() {  # MACHINE FOLDER
  local environment
  environment=$("$checkout/tools/environment/create" "$1") || return
  local sysroot=$environment/tools/$1-conda-linux-gnu/sysroot
  mkdir -p "$2"/{dev,etc/libibverbs.d,lib64,opt,proc,run,sys,tmp,usr/lib64} && ln -s lib64 "$2/lib" &&
    cp -a "$sysroot"/lib64/. "$environment"/libraries/verbs/. "$2/lib64/" &&
    cp -aL "$sysroot/usr/lib64/gconv" "$2/usr/lib64/" && echo 'driver rxe' >"$2/etc/libibverbs.d/rxe.driver"
}

# Unpacks a minimal Debian 12, from this machine's own mirror, to $OUT/root.
make_root() {
  local cache=$build/debian-root mirror
  install_missing debootstrap || return
  if [[ ! -f $cache/base.tar ]]; then
    # shellcheck disable=SC2016  # apt expands it.
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Codename: bookworm' | head -n 1)
    [[ -n $mirror ]] || fail "apt knows no mirror of Debian 12; run apt-get update" || return
    mkdir -p "$cache"
    # Its mounts end with their namespace.
    quietly as_root unshare --mount timeout 600 debootstrap --variant=minbase bookworm "$OUT/base" "$mirror" &&
      as_root tar -C "$OUT/base" --exclude='*.deb' -c . >"$cache/base.new" &&
      mv "$cache/base.new" "$cache/base.tar" || return
  fi
  mkdir root && as_root tar -C root -xf "$cache/base.tar" &&
    as_root cp /etc/resolv.conf /etc/hosts root/etc/ || return
  { apt-config dump Acquire::http Acquire::https; echo 'DPkg::Options:: "--force-unsafe-io";'; } |
    as_root tee root/etc/apt/apt.conf.d/test >/dev/null
}

in_root() {  # COMMAND...
  as_root timeout 600 unshare --root="$OUT/root" --pid --fork --kill-child --mount-proc \
    env DEBIAN_FRONTEND=noninteractive LC_ALL=C TMPDIR=/tmp PATH=/usr/sbin:/usr/bin "$@"
}

apt_in_root() { quietly in_root apt-get -y --no-install-recommends "$@"; }  # ARGUMENT...

# Leaves copies in the root's /packages.
install_packages() {
  local debs=("$build"/packages/*_amd64.deb)
  as_root install -D -m 644 -t root/packages "${debs[@]}" &&
    apt_in_root update && apt_in_root install "${debs[@]/#*\///packages/}"
}

# Runs a case of scenarios in the lab, from $OUT, with the programs in PREFIX/bin. The guest's files
# go to $build/lab/NAME.
run_in_lab() {  # NAME PREFIX CASE [SETTING=VALUE...]
  local results=$build/lab/$1
  # shellcheck disable=SC2154  # tools/packages.sh sets it.
  install_missing "${lab_packages[@]}" curl || return
  rm -rf "$results"
  mkdir -p "$results"
  env -u HOSTS -u RAILS -u LEAVES_PER_RAIL -u SPINES -u MBIT -u UPLINK_MBIT BUILD_DIR="$2" \
    LAB_SECONDS=400 "${@:4}" "$checkout/tests/lab/rocelab" "$3" "$results" >"$results/console.log" 2>&1
  local status=$? started passed
  started=$(grep -c '^started ' "$results/scenarios")
  passed=$(grep -c '^ok ' "$results/scenarios")
  sed -n 's/^ok /  &/p' "$results/scenarios"
  [[ $status == 0 && $passed -gt 0 && $passed == "$started" && ! -s $results/failures ]] ||
    fail "in the lab: $(tail -n 40 "$results/console.log")"
}

# The same with the programs in a FOLDER of the root, each of which sees only that root's files.
run_in_lab_from_root() {  # NAME FOLDER CASE [SETTING=VALUE...]
  local program
  mkdir -p wrappers/bin
  for program in railcheck railcheck-agent railcheck-controller; do
    printf '#!/bin/bash\nexec chroot %q %q "$@"\n' "$OUT/root" "$2/$program" >"wrappers/bin/$program"
  done
  chmod +x wrappers/bin/*
  # shellcheck disable=SC2016  # The guest expands them.
  printf 'for shared in dev proc run sys; do mount --rbind "/$shared" %q/"$shared" || exit 125; done\nsource %q\n' \
    "$OUT/root" "$3" >job.sh
  run_in_lab "$1" "$OUT/wrappers" job.sh "${@:4}"
}
