#!/usr/bin/env bash
# Precision and recall on each model of server, with access to the switches.
exec "${BUILD_DIR:-build}/test-bin/campaign_bench" servers
