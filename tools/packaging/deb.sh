# shellcheck shell=bash disable=SC2154  # tools/package sets the variables.

write_deb_script() {  # FILE ACTION FUNCTION PACKAGE
  # shellcheck disable=SC2016  # dpkg gives the action.
  { printf '#!/bin/sh\nset -e\n[ "$1" = %s ] || exit 0\n' "$2" && "$3" "$4"; } >"$1"
  chmod 755 "$1"
}

# Moves some of ROOT's files to where Debian has them.
make_deb() {  # PACKAGE ROOT MACHINE
  local architecture=amd64 parts=$work/deb depends='libc6 (>= 2.28)' suggests=''
  local users='systemd | systemd-standalone-sysusers'
  [[ $3 == x86_64 ]] || architecture=arm64
  case $1 in
    railcheck) depends+=", railcheck-controller (= $version-1)" suggests='openssh-client, slurm-client, bash-completion' ;;
    railcheck-agent) depends+=", $users, libibverbs1 (>= 34), ibverbs-providers" ;;
    railcheck-controller) depends+=", $users, procps" suggests='railcheck, prometheus' ;;
  esac
  rm -rf "$parts" && mkdir -p "$parts/control"
  mv "$2/usr/share/zsh/site-functions" "$2/usr/share/zsh/vendor-completions"
  if [[ $1 != railcheck ]]; then
    mkdir "$2/lib" && mv "$2/usr/lib/systemd" "$2/lib/"
    write_deb_script "$parts/control/postinst" configure after_installing "$1"
    write_deb_script "$parts/control/prerm" remove before_removing "$1"
    write_deb_script "$parts/control/postrm" purge after_purging "$1"
  fi
  (cd "$2" && find etc -type f -printf '/%p\n') >"$parts/control/conffiles"
  (cd "$2" && find . -type f ! -path './etc/*' -printf '%P\0' | sort -z | xargs -0 md5sum) >"$parts/control/md5sums"
  sed '/: $/d' >"$parts/control/control" <<CONTROL
Package: $1
Version: $version-1
Architecture: $architecture
Maintainer: $maintainer
Installed-Size: $(du -sk --apparent-size "$2" | cut -f 1)
Depends: $depends
Suggests: $suggests
Section: net
Priority: optional
Description: $(summary_of "$1")
$(description_of "$1" | sed 's/^$/./; s/^/ /')
CONTROL
  echo 2.0 >"$parts/debian-binary"
  pack "$parts/control" . >"$parts/control.tar.gz"
  pack "$2" . >"$parts/data.tar.gz"
  "$AR" qcD "$out/${1}_$version-1_$architecture.deb" "$parts"/{debian-binary,control.tar.gz,data.tar.gz}
}
