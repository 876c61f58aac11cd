#!/usr/bin/env bash
# Precision and recall of the localiser, on simulated faults.
exec "${BUILD_DIR:-build}/test-bin/campaign_bench"
