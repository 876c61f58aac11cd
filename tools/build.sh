# shellcheck shell=bash
# How ./dev gets a compiler and libraries: from Debian 12 where it can, and otherwise from the pinned
# environment. RAILCHECK_PINNED=1 asks for that one anywhere.

toolchain=''

use_environment() {  # MACHINE
  local folder
  folder=$(tools/environment/create "$1")
  toolchain=$folder/toolchain.cmake
  PATH=$folder/tools/bin:$PATH
  # The agent takes libibverbs from the machine, if that has one.
  if [[ $1 == "$(uname -m)" && $(PATH=$PATH:/sbin:/usr/sbin ldconfig -p) != *libibverbs.so.1* ]]; then
    export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$folder/libraries/verbs
  fi
}

use_compiler() {  # DEBIAN_PACKAGE...
  if [[ -z ${RAILCHECK_PINNED:-} ]] && can_have "$@"; then install_missing "$@"; else use_environment "$(uname -m)"; fi
}

use_debian() {  # WHAT DEBIAN_PACKAGE...
  if ! can_have "${@:2}"; then
    echo "dev: $1 needs Debian 12, and root or sudo to install packages; a container of it will do" >&2
    exit 2
  fi
  install_missing "${@:2}"
}

cached() { sed -n "s/^$2:[A-Z]*=//p" "$1/CMakeCache.txt" 2>/dev/null || true; }  # FOLDER VARIABLE

is_configured() { [[ -f $1/build.ninja && $(cached "$1" CMAKE_TOOLCHAIN_FILE) == "$toolchain" ]]; }  # FOLDER

# Does nothing if the folder has this compiler and these values.
configure() {  # FOLDER [VARIABLE=VALUE...]
  local setting options=("${@:2}")
  options=("${options[@]/#/-D}")
  if ! is_configured "$1"; then
    cmake --fresh -S . -B "$1" -G Ninja ${toolchain:+--toolchain "$toolchain"} "${options[@]}"
    return
  fi
  for setting in "${@:2}"; do
    [[ $(cached "$1" "${setting%%=*}") == "${setting#*=}" ]] || cmake -B "$1" "${options[@]}"
  done
}

# Ninja's own choice, two more jobs than cores, only adds memory pressure.
build() { ninja -j "$(nproc)" -C "$@"; }  # FOLDER [TARGET...]

# Where packages for MACHINE are built: in BUILD_DIR itself, if that has the same environment.
portable_folder() {  # MACHINE
  if [[ $(cached "$BUILD_DIR" CMAKE_TOOLCHAIN_FILE) == */$1-*/toolchain.cmake ]]; then echo "$BUILD_DIR"; else echo "$BUILD_DIR/$1"; fi
}

# Build this machine's first, since only it can make the man pages.
build_portable() (  # MACHINE TARGET...
  local folder
  folder=$(portable_folder "$1")
  use_environment "$1"
  configure "$folder" "RAILCHECK_MANUALS=$(realpath -m "$(portable_folder "$(uname -m)")/man")"
  build "$folder" "${@:2}"
)
