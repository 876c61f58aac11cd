# shellcheck shell=bash
# For benchmarks that stand beside the last release. Source it before leaving the checkout.

released_commit=8ed538d
released=$(realpath "${BUILD_DIR:-build}")/released

# Builds it once, which takes some minutes.
build_released() {
  [[ ! -e $released/built ]] || return 0
  mkdir -p "$released/source"
  git archive "$released_commit" | tar -x -C "$released/source" &&
    cmake -S "$released/source" -B "$released" -G Ninja -DRAILCHECK_TESTS=ON >/dev/null &&
    ninja -C "$released" -j "$(nproc)" railcheck railcheck-controller simulated_hosts >/dev/null &&
    touch "$released/built"
}

as_released() { PATH=$released/bin:$released/test-bin:$PATH "$@"; }  # COMMAND...

build_released || { echo "cannot build $released_commit; fetch the whole history" >&2; exit 1; }
