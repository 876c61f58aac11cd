# Writes a completion for fish from the rows of parse_help.awk.

function quoted(text) {
  gsub(/[\\']/, "\\\\&", text)
  return "'" text "'"
}

function choices() {
  if ($6 == "<file>") return " -F"
  if ($6 == "<dir>") return " -a '(__fish_complete_directories)'"
  return $6 == "" ? "" : " -a " quoted($6)
}

function add(rest) { rules = rules "complete -c " program " -n \"" test_name " '" $1 "'\"" rest "\n" }

BEGIN {
  test_name = "__" program "_is_at"
  gsub(/-/, "_", test_name)
}

$2 == "summary" { commands = commands " \\\n      '" $1 "'" }
$2 == "subcommand" { add(" -a " $3 " -d " quoted($5)) }
$2 == "positional" && $6 != "" { add(choices()) }

$2 == "option" {
  spellings = "," $3
  gsub(/,--/, " -l ", spellings)
  gsub(/,-/, " -s ", spellings)
  add(spellings ($4 == "" ? "" : $6 == "<file>" ? " -r" : " -x") choices() " -d " quoted($5))
}

END {
  print "# Generated from `" program " --help`.\nfunction " test_name
  print "  set -l command " program "\n  for word in (commandline -opc)[2..]"
  print "    contains -- \"$command $word\"" commands "\n    and set command \"$command $word\"\n  end"
  print "  test $command = $argv[1]\nend\n\ncomplete -c " program " -f"
  printf "%s", rules
}
