#!/usr/bin/env bash
# Precision and recall on faults of GPUs, NVLink, NCCL and storage, alone and among bad cables.
exec "${BUILD_DIR:-build}/test-bin/campaign_bench" hosts
