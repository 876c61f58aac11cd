#!/usr/bin/env bash
# report.html of 512 and of 8,192 hosts: its size, and how soon it is usable. The reports and their
# first screens are left in build/bench/page.
build=$(realpath "${BUILD_DIR:-build}")
exec "$(dirname "$(realpath "$0")")/../browser/run" "$build" page_bench.js "$build/bench/page"
