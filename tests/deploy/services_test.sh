#!/usr/bin/env bash
# The packages' services under a real systemd, which boots in the lab; see jobs/services.sh.
source "$(dirname "$0")/installed.sh"

set_up() { make_packages && make_root && install_packages; }

essential_scenario "the packages install" set_up
scenario "the services work under their hardening" \
  run_in_lab services "$OUT/root/usr" "$checkout/tests/deploy/jobs/services.sh" \
  HOSTS=2 RAILS=1 LEAVES_PER_RAIL=1 SPINES=1
