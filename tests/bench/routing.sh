#!/usr/bin/env bash
# Whether uplinks are judged rightly under each kind of routing, on simulated faults.
exec "${BUILD_DIR:-build}/test-bin/routing_bench"
