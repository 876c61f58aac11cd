#!/usr/bin/env bash
# railcheck beside Debian's perftest, on two Soft-RoCE ports of one leaf.
HOSTS=2 RAILS=1 LEAVES_PER_RAIL=1 SPINES=1 MBIT=20 LAB_SECONDS=1200 \
  exec tests/lab/rocelab tests/bench/perftest_job.sh "${BUILD_DIR:-build}/bench/perftest"
