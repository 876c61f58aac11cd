#!/usr/bin/env bash
# railcheck's frontend rate beside Debian's iperf3, on a shaped link of the lab.
HOSTS=2 RAILS=1 LEAVES_PER_RAIL=1 SPINES=1 MBIT=20 LAB_SECONDS=300 \
  exec tests/lab/rocelab tests/bench/frontend_job.sh "${BUILD_DIR:-build}/bench/frontend"
