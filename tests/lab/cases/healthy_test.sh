# shellcheck shell=bash
# A healthy fabric passes ten times out of ten.
# lab: LAB_SECONDS=900
# full-only
source "$LAB/healthy.sh"
