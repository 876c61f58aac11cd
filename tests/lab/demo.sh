# shellcheck shell=bash
# The job behind ./dev demo: one cable runs at half rate, and railcheck must name it and no other.
source "$LAB/railcheck.sh"

leaf=leaf$(leaf_of 1 0)
echo "The lab has $HOSTS hosts with $RAILS rails each, on $MBIT Mb/s Soft-RoCE links."
echo "The cable between gpu1's rail 0 and $leaf now carries $((MBIT / 2)) Mb/s."
set_rate "$leaf" swp1 $((MBIT / 2)) || exit 1
set_rate host gpu1r0 $((MBIT / 2)) || exit 1
start_railcheck

printf '\n$ railcheck run quick\n'
run_profile quick report
status=$?

named=$(jq -r '[.findings[] | select(.severity == "fail").suspects[]] | unique | join(" ")' \
  "$OUT/report/report.json")
if [[ $status != 1 || $named != port:gpu1/0 ]]; then
  printf '\nThe demo failed: railcheck exited %s and named "%s", not port:gpu1/0.\n' "$status" "$named"
  exit 1
fi
printf '\nrailcheck named the bad cable, and nothing else. Its report is in %s/demo/report.\n' \
  "${BUILD_DIR:-build}"
