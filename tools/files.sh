# shellcheck shell=bash
# Lists of the project's files, one a line. Source it in the project's root.

# Tracked or not, but never ignored.
project_files() {
  local file
  if [[ -e .git ]] && git rev-parse --git-dir >/dev/null 2>&1; then
    git -c core.quotePath=false ls-files --cached --others --exclude-standard
  else
    find . \( -path ./build -o -path './build-*' -o -path ./.cache -o -path ./.git \
      -o -path "./${BUILD_DIR:-build}" \) -prune -o -type f -printf '%P\n'
  fi | sort -u | while IFS= read -r file; do
    if [[ -f $file ]]; then echo "$file"; fi
  done
}

# Keeps the files that end in .EXTENSION, or have none and start with a matching #! line.
scripts_in() {  # EXTENSION INTERPRETER_REGEX
  local file first
  while IFS= read -r file; do
    first=
    if [[ ${file##*/} != *.* ]]; then read -r -n 80 first <"$file" || true; fi
    if [[ $file == *."$1" || $first =~ ^#!.*$2 ]]; then echo "$file"; fi
  done
}

shell_files() { scripts_in sh '[/ ](ba)?sh( |$)'; }
python_files() { scripts_in py python; }
