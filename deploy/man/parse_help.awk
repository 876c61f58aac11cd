# Turns CLI11's help for `command` into rows with these fields, separated by tabs:
#
#   1 command   2 kind   3 name   4 value   5 text   6 what completes the value
#
# The kinds are summary, usage, positional, option, subcommand and footer. An option's name lists its
# spellings, with commas. The last field is <file>, <dir>, words with spaces between them, or empty.

function row(kind, name, value, text, completion) {
  printf "%s\t%s\t%s\t%s\t%s\t%s\n", command, kind, name, value, text, completion
}

function completion_of(value, label, text,    words) {
  if (value == "FILE") return "<file>"
  if (value == "DIR") return "<dir>"
  if (value ~ /^[a-z]+(\|[a-z]+)+$/) words = value
  else if (match(label, /[{][a-z,-]+[}]/)) words = substr(label, RSTART, RLENGTH)
  else if (match(text, /^([a-z-]+, )+or /)) words = substr(text, 1, RLENGTH - 3)
  gsub(/[^a-z-]+/, " ", words)
  gsub(/^ | $/, "", words)
  return words
}

function finish_entry(    words, value) {
  if (label == "") return
  split(label, words, " ")
  if (kind == "positional") value = words[1]
  else if (kind == "option" && words[2] !~ /^(Needs:|Excludes:|REQUIRED)$/) value = words[2]
  row(kind, words[1], value, text, completion_of(value, label, text))
  label = ""
}

# The text has a column of its own, and starts on the next line if the label reaches into that.
function read_entry(line, next_line) {
  if (line ~ indented) {
    text = text (text == "" ? "" : " ") substr(line, COLUMN + 1)
    return
  }
  finish_entry()
  if (substr(line, COLUMN, 1) != " " || (next_line ~ indented && substr(line, 3) !~ /  /)) {
    label = line
    text = ""
  } else {
    label = substr(line, 1, COLUMN)
    text = substr(line, COLUMN + 1)
  }
}

BEGIN {
  COLUMN = 30
  indented = sprintf("^%" COLUMN "s", "")
}

{ lines[NR] = $0 }

END {
  if (lines[2] !~ /^Usage: /) {
    print "the help of `" command "` does not open with a summary and a usage line" >"/dev/stderr"
    exit 1
  }
  row("summary", "", "", lines[1])
  row("usage", "", "", substr(lines[2], length("Usage: ") + 1))
  for (i = 3; i <= NR; ++i) {
    if (kind == "footer" || lines[i] == "Examples:") {
      row(kind = "footer", "", "", lines[i])
    } else if (lines[i] == "") {
      finish_entry()
    } else if (lines[i] ~ /^ /) {
      read_entry(lines[i], lines[i + 1])
    } else {
      kind = lines[i] == "Positionals:" ? "positional" : lines[i] == "Subcommands:" ? "subcommand" : "option"
    }
  }
  finish_entry()
}
