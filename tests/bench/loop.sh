#!/usr/bin/env bash
# What the bandwidth loop costs for each message, over a verbs layer that completes at once.
exec "${BUILD_DIR:-build}/test-bin/loop_bench"
