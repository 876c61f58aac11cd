#!/usr/bin/env bash
# What the agent declares of CUDA, NVML and NCCL, against NVIDIA's own headers and libraries.
root=$(realpath "$(dirname "$0")/../..")
build=$(realpath "${1:?usage: vendor_headers_test.sh BUILD_DIR}")
source "$root/tests/deploy/containers.sh"
nvidia=${NVIDIA_PREFIX:-$build/conda/nvidia}
[[ -n ${NVIDIA_PREFIX:-} ]] || install_from_conda_forge "$nvidia" \
  nccl=2.29 cuda-version=13.2 cuda-nvml-dev cuda-cudart-dev cuda-crt || exit
source "$root/tests/e2e/harness.sh" "$build"

# Each call that a source file loads, as "MEMBER SYMBOL".
calls_of() { sed -nE 's/.*library->(Require|Find)\(\w+\.(\w+), "(\w+)"\);/\2 \3/p' "$root/agent/$1"; }  # FILE

declarations() {
  local api
  for api in Cuda:verbs/cuda_gpu.cc Nvml:child/nvml.cc Nccl:child/nccl_library.cc; do
    calls_of "${api#*:}" | awk -v api="${api%:*}Api" '{print "SAME_CALL(" api "::" $1 ", " $2 ");"}'
  done >calls.inc
  expect_between "the number of calls" "$(wc -l <calls.inc)" 55 100
  exits 0 g++ -std=c++20 -fsyntax-only -Wall -Wextra -Werror -Wno-deprecated-declarations -I "$root" -I . \
    -isystem "$nvidia/include" -isystem "$nvidia/targets/x86_64-linux/include" \
    "$root/tests/deploy/vendor_headers.cc"
}

symbols() {  # SOURCE LIBRARY
  local symbol exported
  exported=$(nm -D --defined-only "$nvidia/lib/$2")
  for symbol in $(calls_of "$1" | cut -d ' ' -f 2); do expect grep -qw "$symbol" <<<"$exported"; done
}

# CUDA is the stand-in, so the real library is loaded, and then finds no device of its own.
real_nccl_without_a_device() {
  echo 'profiles: {collectives: [{pattern: nccl}]}' >>fabric.yaml
  start_controller --fabric fabric.yaml
  mkdir libraries
  ln -s "$nvidia"/lib/lib{nccl.so.2,stdc++.so.6} "$build"/tests/stand-in/lib{cuda,nvidia-ml}.so.1 libraries
  LD_LIBRARY_PATH=$PWD/libraries STAND_IN_CUDA_GPUS=0000:05:00.0,0001:05:00.0 start_host 1 healthy.yaml
  exits 1 railcheck run collectives --hosts gpu001 --wait-for-agents 2s --json
  printed_json 'any(.findings[]; .kind == "gpu_failed" and (.evidence | any(test("NCCL cannot .*cuda error"))))'
}

scenario "declarations" declarations
scenario "NCCL's symbols" symbols child/nccl_library.cc libnccl.so.2
scenario "NVML's symbols" symbols child/nvml.cc stubs/libnvidia-ml.so
scenario "the real NCCL without a device" real_nccl_without_a_device
