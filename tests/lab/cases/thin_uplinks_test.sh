# shellcheck shell=bash
# So does one whose uplinks are half as fast as its ports.
# lab: UPLINK_MBIT=10 LAB_SECONDS=900
# full-only
source "$LAB/healthy.sh"
