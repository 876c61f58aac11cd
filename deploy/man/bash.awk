# Writes a completion for bash from the rows of parse_help.awk.

$2 == "summary" { commands[++count] = $1 }
$2 == "subcommand" { operands[$1] = operands[$1] " " $3; known = known "    ['" $1 " " $3 "']=1\n" }
$2 == "positional" && $6 != "" { operands[$1] = $6 }

$2 == "option" {
  spellings = split($3, spelling, ",")
  for (i = 1; i <= spellings; ++i) {
    flags[$1] = flags[$1] " " spelling[i]
    if ($4 != "") values = values "    ['" $1 " " spelling[i] "']='" $6 "'\n"
  }
}

function print_table(name, table,    i) {
  print "  local -A " name "=("
  for (i = 1; i <= count; ++i) print "    ['" commands[i] "']='" table[commands[i]] "'"
  print "  )"
}

END {
  function_name = "_" program
  gsub(/-/, "_", function_name)
  print "# Generated from `" program " --help`.\n" function_name "() {"
  print "  local -A subcommands=(\n" known "  )"
  print "  local -A values=(\n" values "  )"
  print_table("flags", flags)
  print_table("operands", operands)
  print "  local command=" program " word=$2 previous=$3 choices i"
  print "  for ((i = 1; i < COMP_CWORD; i++)); do"
  print "    [[ -n ${values[$command ${COMP_WORDS[i - 1]}]+set} ]] && continue"
  print "    [[ -n ${subcommands[$command ${COMP_WORDS[i]}]-} ]] && command+=\" ${COMP_WORDS[i]}\""
  print "  done"
  print "  # bash makes a word of the = in --flag=value."
  print "  [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}"
  print "  if [[ -n ${values[$command $previous]+set} ]]; then"
  print "    choices=${values[$command $previous]}"
  print "  elif [[ $word == -* || -z ${operands[$command]} ]]; then"
  print "    choices=${flags[$command]}"
  print "  else"
  print "    choices=${operands[$command]}"
  print "  fi"
  print "  case $choices in"
  print "    '<file>') mapfile -t COMPREPLY < <(compgen -f -- \"$word\") ;;"
  print "    '<dir>') mapfile -t COMPREPLY < <(compgen -d -- \"$word\") ;;"
  print "    *) mapfile -t COMPREPLY < <(compgen -W \"$choices\" -- \"$word\") ;;"
  print "  esac"
  print "  [[ $choices != '<'* ]] || compopt -o filenames 2>/dev/null"
  print "  return 0"
  print "}\ncomplete -F " function_name " " program
}
