# Writes a completion for zsh from the rows of parse_help.awk: one function for each command.

function function_of(command) {
  gsub(/[ -]/, "_", command)
  return "__" command
}

# For single quotes, and for the brackets and colons of _arguments.
function escaped(text) {
  gsub(/\[|\]|:/, "\\\\&", text)
  gsub(/'/, "'\"'\"'", text)
  return text
}

function value_spec(action) {
  action = $6 == "<file>" ? "_files" : $6 == "<dir>" ? "_files -/" : $6 == "" ? " " : "(" $6 ")"
  return ":" escaped($4) ":" action
}

function add(spec) { specs[$1] = specs[$1] " \\\n    '" spec "'" }

$2 == "summary" { commands[++count] = $1 }
$2 == "positional" { add(value_spec()) }

$2 == "subcommand" {
  subcommands[$1] = subcommands[$1] "\n    '" $3 ":" escaped($5) "'"
  branches[$1] = branches[$1] "    rest:" $3 ") " function_of($1 " " $3) " ;;\n"
}

$2 == "option" {
  spellings = split($3, spelling, ",")
  for (i = 1; i <= spellings; ++i) {
    add(spelling[i] ($4 == "" ? "" : "=") "[" escaped($5) "]" ($4 == "" ? "" : value_spec()))
  }
}

END {
  print "#compdef " program "\n# Generated from `" program " --help`."
  for (i = 1; i <= count; ++i) {
    command = commands[i]
    print "\n" function_of(command) "() {"
    if (command in subcommands) {
      print "  local context state state_descr line\n  local -A opt_args"
      print "  local -a subcommands=(" subcommands[command] "\n  )"
      print "  _arguments" specs[command] " \\\n    ': :->subcommand' '*:: :->rest' && return"
      print "  case $state:$line[1] in\n    subcommand:*) _describe command subcommands ;;"
      print branches[command] "  esac"
    } else {
      print "  _arguments" specs[command]
    }
    print "}"
  }
  print "\n" function_of(program) " \"$@\""
}
