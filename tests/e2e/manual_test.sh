#!/usr/bin/env bash
# The manual: its links lead somewhere, its flags exist, and its `console` blocks print what they show.
root=$(realpath "$(dirname "$0")/../..")
build=$1
source "$(dirname "$0")/harness.sh"
pages=("$root"/{README,CHANGELOG}.md "$root"/docs/*.md "$root"/docs/reference/*.md)

reference() {
  local page
  mkdir generated
  exits 0 "$root/tools/reference/generate" "$build" generated
  for page in generated/*; do
    cmp -s "$page" "$root/docs/reference/${page##*/}" || fail "${page##*/} is stale; run ./dev reference"
  done
}

anchors() { sed -nE 's/^#+ //p' "$1" | tr 'A-Z ' 'a-z-' | tr -cd 'a-z0-9_\n-'; }  # PAGE

links() {
  local page link target
  for page in "${pages[@]}"; do
    while read -r link; do
      target=$page
      [[ $link == '#'* ]] || target=${page%/*}/${link%%#*}
      if [[ ! -e $target ]]; then
        fail "${page##*/} links to $link, which is no file"
      elif [[ $link == *'#'* ]] && ! grep -qxF -- "${link#*#}" < <(anchors "$target"); then
        fail "${page##*/} links to $link, which is no heading"
      fi
    done < <(grep -oP '\]\(\K(?!https?:)[^)]+' "$page")
  done
}

# These commands need a cluster, so they are only held against --help.
flags() {
  local program command rest flag help
  while read -r program command rest; do
    help=$("$program" "$command" --help; "$program" "$command" set --help 2>/dev/null)
    grep -q "^Usage: $program $command" <<<"$help" || fail "there is no command $program $command"
    while read -r flag; do
      grep -qE -- "^ +$flag( |$)" <<<"$help" || fail "$program $command has no $flag"
    done < <(grep -oP -- ' \K--[a-z-]+' <<<" ${rest%%#*}")
  done < <(grep -hE '^ *railcheck(-agent)? [a-z]' "${pages[@]}" | grep -E ' (--|#)')
}

# Times, ids and simulated noise differ from run to run, and the width of columns with them.
without_figures() { sed -E 's/[0-9]{8}-[0-9]{6}-[0-9a-f]{4}/RUN/g; s/\b[0-9][0-9.,:T-]*Z?/N/g; s/; N warnings?//; s/ +/ /g; s/^ | $//g'; }

# What the page shows must be there, in its order. A line "..." stands for any others.
check_output() {  # COMMAND
  local missing
  missing=$(diff --minimal <(without_figures <"$OUT/shown" | grep -vx '\.\.\.\|') <(without_figures <"$OUT/printed") | grep '^<')
  [[ -z $missing ]] || fail "$1 did not print: $missing"$'\n'"It printed: $(<"$OUT/printed")"
  [[ -s $OUT/shown ]] || fail "the page shows nothing of $1, which printed: $(<"$OUT/printed")"
}

# A comment <!-- test: NAME --> calls that function, for what the reader does in between.
follow() {  # PAGE
  local line command='' inside=false
  while IFS= read -r -u 3 line; do
    if [[ -n $command && ($line == '$ '* || $line == '```') ]]; then
      check_output "$command"
      command=''
    fi
    if [[ $line == '```'* ]]; then
      if [[ $line == '```console' ]]; then inside=true; else inside=false; fi
    elif $inside && [[ $line == '$ '* ]]; then
      command=${line#$ }
      : >"$OUT/shown"
      timeout 120 bash -c "$command" >"$OUT/printed" 2>"$OUT/progress"
      cat "$OUT/progress" >>"$OUT/printed"
    elif $inside; then
      echo "$line" >>"$OUT/shown"
    elif [[ $line =~ ^'<!-- test: '([a-z]+) ]]; then
      "${BASH_REMATCH[1]}"
    fi
  done 3<"$root/$1"
}

readme() {
  mkdir deploy && cp -r "$root/deploy/examples" deploy
  follow README.md
  expect test -s results/report.html
}

start_pod() {
  cp deploy/examples/32x100g.csv .
  cp deploy/examples/32x100g.yaml fabric.yaml
  export AGENT_SECONDS=280
  start_controller --fabric fabric.yaml
  start_agents deploy/examples/faults/32x100g.yaml
  eventually status_is 'all(.agents[]; .state == "connected")'
}

repair() {
  stop TERM "$agents"
  start_agents healthy.yaml
  eventually status_is 'all(.agents[]; .state == "connected")'
}

tasks() {
  local page
  start_pod
  for page in install acceptance nightly on-call repair; do follow "docs/$page.md"; done
  expect test "$(grep -l '^```console' "${pages[@]}" | wc -l)" = 6
}

scenario "the generated pages are those of the code" reference
scenario "every link leads to a file and a heading" links
scenario "every command and flag exists" flags
scenario "the README's first run" readme
scenario "the task pages' commands print what they show" tasks
