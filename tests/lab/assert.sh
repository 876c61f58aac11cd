# shellcheck shell=bash
# Scenarios and expectations for the cases that tests/lab/run boots. FOLDER is as in run_profile.
# Results go to files in $OUT, so that a failure in a subshell or a pipe counts too.

: >"$OUT/scenarios"
: >"$OUT/failures"

# Runs a function, which fails if an expectation does or if it returns non-zero, and goes on.
scenario() {  # NAME FUNCTION [ARGUMENT...]
  local scenario_start=$SECONDS scenario_failures scenario_result=ok
  scenario_failures=$(<"$OUT/failures")
  echo "started $1" >>"$OUT/scenarios"
  "${@:2}" || [[ $(<"$OUT/failures") != "$scenario_failures" ]] || fail "$2 returned non-zero"
  [[ $(<"$OUT/failures") == "$scenario_failures" ]] || scenario_result=FAILED
  echo "$scenario_result $1 ($((SECONDS - scenario_start)) s)" | tee -a "$OUT/scenarios"
}

fail() {  # MESSAGE
  echo "  failure: $*" | tee -a "$OUT/failures" >&2
  return 1
}

# A misspelt expectation must not pass unnoticed.
command_not_found_handle() {
  echo "  failure: $1: command not found" >>"$OUT/failures"
  echo "$1: command not found" >&2
  return 127
}

expect() { "$@" || fail "expected to succeed: $*"; }      # COMMAND...
expect_not() { ! "$@" || fail "expected to fail: $*"; }  # COMMAND...

expect_between() {  # WHAT NUMBER MIN MAX
  awk -v n="$2" -v min="$3" -v max="$4" \
    'BEGIN { exit !(n ~ /^-?[0-9.]+(e[-+]?[0-9]+)?$/ && n + 0 >= min && n + 0 <= max) }' ||
    fail "$1 is '$2', expected $3 to $4"
}

expect_exit() {  # FOLDER STATUS
  local status
  status=$(cat "$OUT/$1/exit")
  [[ $status == "$2" ]] || fail_with_findings "$1" "exit status '$status', expected $2"
}

# The expression must give at least one result, and none may be false or null.
expect_json() {  # FOLDER JQ_EXPRESSION
  jq -en "[input | ($2)] | length > 0 and all" "$OUT/$1/report.json" >/dev/null ||
    fail_with_findings "$1" "not true of report.json: $2"
}

# Exactly these failing findings, in any order. One with several suspects is written KIND:A,B.
expect_failing() {  # FOLDER [KIND:SUSPECT...]
  jq -en '([input.findings[] | select(.severity == "fail") | [.kind, (.suspects | sort)]] | sort)
      == ([$ARGS.positional[] | split(":") | [.[0], (.[1:] | join(":") | split(",") | sort)]] | sort)' \
    "$OUT/$1/report.json" --args "${@:2}" >/dev/null ||
    fail_with_findings "$1" "expected exactly these failing findings: ${*:2}"
}

fail_with_findings() {  # FOLDER MESSAGE
  jq -r '"  verdict \(.verdict), coverage \(.coverage | tojson)",
      (.findings[] | "  \(.severity) \(.kind):\(.suspects | join(",")) \(.summary)")' \
    "$OUT/$1/report.json" >&2
  fail "$1: $2"
}
