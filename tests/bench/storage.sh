#!/usr/bin/env bash
# railcheck's storage figures beside Debian's fio, in turns on one folder: STORAGE_FOLDER, or one
# in the build folder.
build=$(realpath "${BUILD_DIR:-build}")
source tests/bench/rows.sh
source tests/e2e/harness.sh "$build"
folder=$(mktemp -d "${STORAGE_FOLDER:-$build}/storage.XXXXXX")
trap 'rm -rf "$folder"; end_harness' EXIT
turns=7 seconds=3

make-fabric . --hosts 2 --rails 1 --spines 0
cat >>fabric.yaml <<YAML
storage: [$folder]
profiles: {timed: [{pattern: storage, duration: ${seconds}s}]}
YAML

# As docs/gpus-and-storage.md gives it. The reads have the files that the write has left.
fio_pass() {  # MODE BLOCK DEPTH FIGURE [FLAG...]
  fio --name=pass --directory="$folder" --direct=1 --ioengine=libaio --numjobs=4 --group_reporting \
    --rw="$1" --bs="$2" --iodepth="$3" --runtime="$seconds" --output-format=json "${@:5}" |
    jq ".jobs[0].$4"
}

fio_turn() {
  local write size
  write=$(fio_pass write 1M 8 write.bw_bytes --size=4G --fallocate=native --end_fsync=1 --time_based)
  # What was allocated but never written would be read without the drive.
  size=$(calculate "$write * $seconds / 4 / 2^20 * 0.8")
  size=$((${size%.*} < 4096 ? ${size%.*} : 4096))M
  echo "[$write, $(fio_pass read 1M 8 read.bw_bytes --size="$size" --time_based),
    $(fio_pass randread 4k 64 read.iops --size="$size" --time_based --norandommap)]"
  rm "$folder"/pass.*
}

railcheck_turn() {
  railcheck run timed --hosts gpu001 --wait-for-agents 1s --json 2>>stderr |
    jq '.workloads[0].figures | [.write_gbyte_per_s * 1e9, .read_gbyte_per_s * 1e9, .read_iops]'
}

compare() {
  local turn i names=("sequential writes" "sequential reads" "random reads")
  for ((turn = 0; turn < turns; turn++)); do
    echo "[$(fio_turn), $(railcheck_turn)]"
  done >turns.json
  jq -c . turns.json
  for i in 0 1 2; do
    row "${names[i]}, railcheck over fio, median of $turns turns" \
      "$(calculate "$(jq -s "map(.[1][$i] / .[0][$i]) | sort | .[length / 2 | floor]" turns.json)")" 0.9 1.1
  done
}

start_controller --fabric fabric.yaml
railcheck-agent --controller "$RAILCHECK_CONTROLLER" --name gpu001 --devices none 2>agent.log &
scenario "storage beside fio" compare
