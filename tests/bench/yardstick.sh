# shellcheck shell=bash
# The CPU time of one fixed piece of work: the least of three tries.
yardstick_seconds() {
  local bin=${BUILD_DIR:-build}/bin TIMEFORMAT='%U %S' folder try
  folder=$(mktemp -d)
  "$bin/make-fabric" --hosts 128 "$folder" >/dev/null
  for ((try = 0; try < 3; try++)); do
    { time "$bin/railcheck" simulate quick --fabric "$folder/fabric.yaml" >/dev/null 2>&1 || echo 0 0; } 2>&1
  done | awk '{print $1 + $2}' | sort -g | sed -n 1p
  rm -r "$folder"
}
