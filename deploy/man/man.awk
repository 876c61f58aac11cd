# Writes a man page from the rows of parse_help.awk.

function escaped(text) {
  gsub(/\\/, "\\e", text)
  gsub(/-/, "\\-", text)
  gsub(/'/, "\\(aq", text)
  gsub(/`/, "\\(ga", text)
  return (text ~ /^\./ ? "\\&" : "") text
}

function heading(title) {
  if (title != last_heading) print ".SH " title
  last_heading = title
}

function print_footer(    lines, count, i) {
  # A subcommand without examples of its own repeats the program's.
  if (footer == "" || footer == program_footer) { footer = ""; return }
  if (current == program) program_footer = footer
  count = split(footer, lines, "\n")
  for (i = 1; i < count; ++i) {
    if (lines[i] == "Examples:") {
      if (current == program) heading("EXAMPLES")
      else print ".PP\nExamples:"
    } else if (lines[i] ~ /^ /) {
      if (lines[i - 1] !~ /^ /) print ".EX"
      print escaped(lines[i])
      if (lines[i + 1] !~ /^ /) print ".EE"
    } else {
      print (lines[i] == "" ? ".PP" : escaped(lines[i]))
    }
  }
  footer = ""
}

BEGIN { printf ".TH %s %s \"\" \"%s\" railcheck\n.nh\n.ad l\n", toupper(program), section, version }

$1 != current { print_footer(); current = $1 }

$2 == "summary" { summary = $5; sub(/\.$/, "", summary) }

$2 == "usage" && $1 == program {
  print ".SH NAME\n" program " \\- " escaped(tolower(substr(summary, 1, 1)) substr(summary, 2))
  print ".SH SYNOPSIS\n" escaped($5)
}

$2 == "usage" && $1 != program {
  heading("COMMANDS")
  print ".SS \"" escaped($5) "\"\n" escaped(summary) "."
}

$2 == "positional" { print ".TP\n\\fI" escaped($3) "\\fR\n" escaped($5) }

$2 == "option" && ($1 == program || $3 != "-h,--help") {
  if ($1 == program) heading("OPTIONS")
  gsub(/,/, ", ", $3)
  print ".TP\n\\fB" escaped($3) "\\fR" ($4 == "" ? "" : " \\fI" escaped($4) "\\fR") "\n" escaped($5)
}

$2 == "footer" { footer = footer $5 "\n" }

END { print_footer() }
