# shellcheck shell=bash
# What the tests of the chart and the Compose file share. They have no container engine, so
# bubblewrap stands in for one. Source it with `root` and `build` set to absolute paths.

: "${root:?}" "${build:?}"
source "$root/tools/packages.sh"

# Debian lacks these programs, or has them in versions that are too old.
install_from_conda_forge() {  # FOLDER PACKAGE...
  [[ $(cat "$1/wanted" 2>/dev/null) != "${*:2}" ]] || return 0
  if ! command -v micromamba >/dev/null; then
    echo "This test needs micromamba, to install from conda-forge: ${*:2}." \
      "Put micromamba on the PATH, and run the test again." >&2
    return 1
  fi
  echo "Installing ${*:2} in $1"
  rm -rf "$1"
  timeout 600 micromamba create --quiet --yes --prefix "$1" --override-channels \
    --channel conda-forge "${@:2}" >/dev/null && echo "${*:2}" >"$1/wanted"
}

# Runs the test again as root, in a network that has only loopback. So its servers can have their
# usual ports, reach nothing else, and end with it.
run_isolated() {
  as_root unshare --net --pid --fork --kill-child --mount-proc \
    timeout --foreground 600 env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin RAILCHECK_ISOLATED=1 \
    "$0" "$build"
  exit
}

# Starts a command as process 1 of a read-only root, with the built programs where the image has
# them. It logs to NAME.log.
start_container() {  # NAME UID:GID CAPABILITIES [BWRAP_FLAG...] -- COMMAND...
  local name=$1 user=$2 capabilities=-all capability first flags=()
  for capability in $3; do capabilities+=,+${capability,,}; done
  for ((first = 4; first < $#; first++)); do
    [[ ${!first} != -- ]] || break
    flags+=("${!first}")
  done
  rm -f "$name.info"
  bwrap --unshare-pid --as-pid-1 --cap-add ALL --info-fd 3 --clearenv --ro-bind /usr /usr \
    --symlink usr/lib /lib --symlink usr/lib64 /lib64 --symlink usr/bin /bin --proc /proc --dev /dev \
    --ro-bind /sys /sys --ro-bind "$build/bin" /usr/local/bin --setenv PATH /usr/local/bin:/usr/bin \
    --dir /etc/railcheck --dir /var/lib "${flags[@]}" --remount-ro / --chdir / \
    setpriv --reuid "${user%:*}" --regid "${user#*:}" --clear-groups --no-new-privs \
    --inh-caps=-all --bounding-set="$capabilities" --pdeathsig KILL "${@:first+1}" \
    3>"$name.info" >"$name.log" 2>&1 &
  echo $! >"$name.job"
  eventually grep -qs '}' "$name.info"
}

pid_of() { jq '."child-pid"' "$1.info"; }                    # NAME
signal_container() { kill "-$2" "$(pid_of "$1")"; }          # NAME SIGNAL
stop_container() { signal_container "$1" TERM && expect wait "$(<"$1.job")"; }  # NAME

logs() { eventually grep -qE -- "$2" "$1.log" || { cat "$1.log" >&2; return 1; }; }  # NAME REGEX

# Asks the Prometheus on its usual port.
prometheus_has() {  # QUERY
  [[ $(curl -sG -m 10 http://127.0.0.1:9090/api/v1/query --data-urlencode "query=$1") == *'"result":[{'* ]]
}
