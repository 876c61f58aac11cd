#!/usr/bin/env bash
# What the watch costs an agent with eight ports, in the lab. The guest's CPUs are emulated, so the
# same simulation is timed inside and outside it, to project the share of a real core.
set -euo pipefail
out=${BUILD_DIR:-build}/bench/agent
HOSTS=2 RAILS=8 LEAVES_PER_RAIL=1 SPINES=2 MBIT=20 LAB_SECONDS=400 \
  tests/lab/rocelab tests/bench/agent_job.sh "$out"
read -r share kib guest_seconds <"$out/figures"
source tests/bench/yardstick.sh
awk -v share="$share" -v kib="$kib" -v guest="$guest_seconds" -v host="$(yardstick_seconds)" 'BEGIN {
  projected = share * host / guest
  printf "Measured: %.1f MiB at most (under 64), and %.1f%% of an emulated core, which is %.0f times slower\n",
    kib / 1024, share, guest / host
  printf "Projected: %.2f%% of a real core (under 1)\n", projected
  exit !(kib < 64 * 1024 && projected > 0 && projected < 1)
}'
