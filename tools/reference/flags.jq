# Makes one program's part of the reference from the rows of deploy/man/describe.
def code: "`" + gsub("\\|"; "\\|") + "`";
def row: "| " + join(" | ") + " |";
def short: if . == $program then . else ltrimstr($program + " ") end;

[inputs | split("\t") | {command: .[0], kind: .[1], name: .[2], value: .[3], text: .[4]}] as $rows
| ($rows | map(select(.kind == "summary"))) as $commands
| "", "## \($program)", "", ($commands[0].text | rtrimstr(".")) + ".",
  if ($commands | length) > 1 then
    "", "| Command | What it does |", "| --- | --- |",
    ($commands[1:][] | .command as $command
      | [([$command | short] + [$rows[] | select(.command == $command and .kind == "positional").name] | join(" ") | code), .text]
      | row)
  else empty end,
  "", "| Flag | Of | Meaning, and [default] |", "| --- | --- | --- |",
  ($rows | map(select(.kind == "option" and .name != "-h,--help")) | group_by([.name, .text])[]
    | [(.[0] | [.name, .value] | map(select(. != "")) | join(" ") | code),
       (if length > 12 then "most commands" else map(.command | short) | join(", ") end),
       (.[0].text | gsub("\\|"; "\\|"))]
    | row)
