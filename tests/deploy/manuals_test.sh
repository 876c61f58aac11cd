#!/usr/bin/env bash
# The man pages and completions that the build makes, as man and the shells themselves read them.
source "$(dirname "$0")/installed.sh"
install_missing man-db zsh fish || exit 1
manuals=$build/man
mkdir folder && touch fabric.yaml

# Each command has a page with all its flags, and its parent's page names it.
has_page() {  # SECTION PROGRAM [SUBCOMMAND...]
  local help flag subcommand page text
  page=$(IFS=- && echo "${*:2}")
  help=$("$build/bin/$2" "${@:3}" --help)
  text=$(MANWIDTH=200 man --warnings --local-file "$manuals/$2/$page.$1" 2>log)
  [[ ! -s log ]] || fail "$page: $(<log)"
  while read -r flag; do
    grep -qE -- "^ +$flag( |$)" <<<"$text" || fail "$page lacks $flag"
  done < <(grep -oP '^  \K--[a-z-]+' <<<"$help")
  while read -r subcommand; do
    grep -qF "$page-$subcommand($1)" <<<"$text" || fail "$page does not name $subcommand"
    has_page "$@" "$subcommand"
  done < <(sed -n '/^Subcommands:/,/^$/s/^  \([a-z-]\+\) .*/\1/p' <<<"$help")
}

pages() {
  has_page 1 railcheck
  has_page 8 railcheck-agent
  has_page 8 railcheck-controller
}

offers_bash() {  # LINE
  # shellcheck source=/dev/null
  source "$manuals/${1%% *}.bash"
  read -r -a COMP_WORDS <<<"$1"
  [[ $1 != *' ' ]] || COMP_WORDS+=('')
  COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
  "_${COMP_WORDS[0]//-/_}" "${COMP_WORDS[0]}" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
  printf '%s\n' "${COMPREPLY[@]}"
}

offers_fish() {  # LINE
  # shellcheck disable=SC2016  # fish expands them.
  HOME=$OUT/.home PATH=$build/bin:$PATH fish --no-config -c 'source $argv[1]; complete -C $argv[2]' \
    "$manuals/${1%% *}.fish" "$1" | cut -f 1
}

# zsh completes only on a terminal. A key inserts every match, and the line is then written out.
offers_zsh() {  # LINE
  mkdir -p .zsh && cp "$manuals/${1%% *}.zsh" ".zsh/_${1%% *}" && : >.zsh/line
  cat >.zsh/.zshrc <<'ZSH'
fpath=($ZDOTDIR $fpath)
autoload -U compinit && compinit -u -D
insert-all() { compstate[insert]=all; _main_complete; compstate[insert]=all }
zle -C insert-all complete-word insert-all
finish() { zle insert-all; print -r -- $BUFFER >$ZDOTDIR/line; exit }
zle -N finish && bindkey '^T' finish
ZSH
  # shellcheck disable=SC2016  # zsh expands it.
  ZDOTDIR=$OUT/.zsh timeout 20 zsh -fc 'zmodload zsh/zpty; zpty shell zsh -di; zpty -r shell prompt "*[#%] *"
    zpty -wn shell "$1"$'"'\\C-T'"'; zpty -r shell' zsh "$1" >/dev/null
  local line
  line=$(<.zsh/line)
  tr -s ' ' '\n' <<<"${line#"${1% *} "}"
}

offers() {  # SHELL LINE WORD...
  local offered
  offered=$("offers_$1" "$2" | sed 's|[/=]$||; /^$/d' | LC_ALL=C sort | xargs)
  [[ $offered == "${*:3}" ]] || fail "$1 completes '$2' with '$offered', not '${*:3}'"
}

completes() {  # SHELL
  offers "$1" 'railcheck disc' discover
  offers "$1" 'railcheck --tls-dir folder run a' acceptance all-pairs
  offers "$1" 'railcheck run quick --wait-for-' --wait-for-agents --wait-for-controller
  offers "$1" 'railcheck run quick --out fo' folder
  offers "$1" 'railcheck check fab' fabric.yaml
  offers "$1" 'railcheck topology --format ' dot slurm
  offers "$1" 'railcheck certs c' ca controller
  offers "$1" 'railcheck baseline set latest --js' --json
  offers "$1" 'railcheck-agent inspect --ll' --lldp-wait
  offers "$1" 'railcheck-controller --fabric fab' fabric.yaml
}

scenario "the man pages are well-formed, and have every command and flag" pages
for shell in bash zsh fish; do scenario "$shell completes commands, flags and values" completes "$shell"; done
