# shellcheck shell=bash
# For benchmarks that print a table of figures and their targets. Source it after assert.sh.

calculate() { awk "BEGIN { printf \"%.3f\", $1 }"; }  # EXPRESSION
seconds_since() { calculate "$EPOCHREALTIME - $1"; }  # EPOCHREALTIME

figure() { printf '%-64s %10s %s\n' "$1" "$2" "${*:3}"; }  # WHAT NUMBER [REMARK...]

row() {  # WHAT NUMBER LEAST MOST
  if [[ $3 == 0 ]]; then figure "$1" "$2" " at most $4"; else figure "$1" "$2" " $3 to $4"; fi
  expect_between "$@"
}
