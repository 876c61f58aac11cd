# shellcheck shell=bash disable=SC2154  # tools/packages.sh has the lists.
# How ./dev test runs what this machine can, and says what it cannot.

left_out=()

# A test with the label needs-PROGRAM is left out without that program.
run_ctest() {  # LABEL_REGEX
  local label program test missing=() status=0
  local -A needs=()
  for label in $(ctest --test-dir "$BUILD_DIR" --print-labels | grep -o 'needs-.*'); do
    program=${label#needs-}
    if PATH=$PATH:/usr/sbin:/sbin command -v "$program" >/dev/null; then continue; fi
    missing+=("$label")
    for test in $(ctest --test-dir "$BUILD_DIR" -N -L "$1" -L "^$label$" | sed -n 's/^ *Test *#[0-9]*: //p'); do
      needs[$test]+=${needs[$test]:+, }$program
    done
  done
  for test in "${!needs[@]}"; do left_out+=("$test: it needs ${needs[$test]}"); done
  ctest --test-dir "$BUILD_DIR" -L "$1" -LE "^($(IFS='|' && echo "${missing[*]:-none}"))$" -j "$(nproc)" \
    --output-on-failure --no-tests=error || status=$?
  # GoogleTest prints the reason on the line after the place.
  mapfile -t -O "${#left_out[@]}" left_out < <(awk '/^\[ RUN +\]/ {test = $NF} /: Skipped$/ {getline; print test ": " $0}' \
    "$BUILD_DIR/Testing/Temporary/LastTest.log")
  return "$status"
}

run_lab() {  # [--full]
  if [[ $(uname -m) == x86_64 ]] && can_have "${lab_packages[@]}" "${test_tool_packages[@]}"; then
    tests/lab/run "$@"
  else
    left_out+=("tests/lab: it needs QEMU and the other lab_packages of tools/packages.sh, on Debian 12 for x86-64")
  fi
}

run_slow_tests() {
  local test failed=()
  # First, since it is the longest and meets real verbs.
  run_lab --full || failed+=(lab)
  run_ctest '^slow$' || failed+=("chaos or month")
  if [[ -z $toolchain ]] && can_be_root; then
    for test in address thread; do tools/sanitize "$test" || failed+=("$test sanitizer"); done
    for test in tests/deploy/*_test.sh; do
      echo "== $test"
      "$test" "$(realpath "$BUILD_DIR")" || failed+=("$test")
    done
  else
    left_out+=("the sanitizers and tests/deploy: they need Debian 12's libraries, and root or sudo")
  fi
  ((${#failed[@]} == 0)) || { echo "dev: failed: ${failed[*]}" >&2; return 1; }
}

say_what_was_left_out() {
  ((${#left_out[@]} == 0)) || printf '%s\n' "These tests were left out:" "${left_out[@]/#/  }"
}
