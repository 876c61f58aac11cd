#!/usr/bin/env bash
# How soon the watch names faults on the simulated reference fabric.
SPDLOG_LEVEL=off exec "${BUILD_DIR:-build}/test-bin/watch_bench"
