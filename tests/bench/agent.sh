#!/usr/bin/env bash
# What the watch costs an agent with eight ports, in the lab.
HOSTS=2 RAILS=8 LEAVES_PER_RAIL=1 SPINES=2 MBIT=20 LAB_SECONDS=400 \
  exec tests/lab/rocelab tests/bench/agent_job.sh "${BUILD_DIR:-build}/bench/agent"
