#!/usr/bin/env bash
# railcheck's storage figures beside Debian's fio, in turns on one folder: STORAGE_FOLDER, or one
# in the build folder.
build=$(realpath "${BUILD_DIR:-build}")
source tests/bench/rows.sh
source tests/e2e/harness.sh "$build"
folder=$(mktemp -d "${STORAGE_FOLDER:-$build}/storage.XXXXXX")
trap 'rm -rf "$folder"; end_harness' EXIT
# Many short turns, since a shared drive's rate drifts.
turns=25 seconds=1

make-fabric . --hosts 2 --rails 1 --spines 0
cat >>fabric.yaml <<YAML
storage: [$folder]
profiles: {timed: [{pattern: storage, duration: ${seconds}s}]}
YAML

# As docs/reference/tests.md gives it. The reads have the files that the write has left.
fio_pass() {  # MODE BLOCK DEPTH SIZE [FLAG...]
  fio --name=pass --directory="$folder" --direct=1 --ioengine=libaio --numjobs=4 --time_based \
    --rw="$1" --bs="$2" --iodepth="$3" --size="$4" --runtime="$seconds" --output-format=json "${@:5}"
}

fio_turn() {
  local size
  fio_pass write 1M 8 4G --end_fsync=1 >write.json
  # What was allocated but never written would be read without the drive.
  size=$(jq '[.jobs[].write.io_bytes, 4 * pow(2; 30)] | min' write.json)
  fio_pass read 1M 8 "$size" >read.json
  fio_pass randread 4k 64 "$size" --norandommap >random.json
  rm "$folder"/pass.*
  jq -s '[([.[0].jobs[].write.bw_bytes] | add), ([.[1].jobs[].read.bw_bytes] | add),
    ([.[2].jobs[].read.iops] | add)]' write.json read.json random.json
}

railcheck_turn() {
  railcheck run timed --hosts gpu001 --wait-for-agents 0s --json 2>>stderr |
    jq '.workloads[0].figures | [.write_gbyte_per_s * 1e9, .read_gbyte_per_s * 1e9, .read_iops]'
}

compare() {
  local turn i names=("sequential writes" "sequential reads" "random reads")
  for ((turn = 0; turn < turns; turn++)); do
    echo "[$(fio_turn), $(railcheck_turn)]"
  done >turns.json
  figure "railcheck's writes and reads in GB/s, and random reads" \
    "$(jq -sr 'map(.[1]) | transpose | map(add / length) | "\(.[0] / 1e8 | round / 10), \(.[1] / 1e8 | round / 10), \(.[2] | round)"' turns.json)"
  for i in 0 1 2; do
    row "${names[i]}, railcheck over fio, median of $turns turns" \
      "$(calculate "$(jq -s "map(.[1][$i] / .[0][$i]) | sort | .[length / 2 | floor]" turns.json)")" 0.9 1.1
  done
}

start_controller --fabric fabric.yaml
railcheck-agent --controller "$RAILCHECK_CONTROLLER" --name gpu001 --devices none 2>agent.log &
eventually status_is '.agents[0].state == "connected"'
scenario "storage beside fio" compare
