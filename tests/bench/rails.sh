#!/usr/bin/env bash
# The lab's `rails` profile: its wall time over the time for which its probes run, beside a script
# that runs perftest over the same pairs.
LAB_SECONDS=600 exec tests/lab/rocelab tests/bench/rails_job.sh "${BUILD_DIR:-build}/bench/rails"
