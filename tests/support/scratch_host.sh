#!/bin/bash
# Runs its input on a host that is thrown away: under `unshare -rnm`, with a netdev, and with plain
# files for the settings that only hardware has, or that no namespace keeps apart.
# Usage: scratch_host.sh STAND_IN_DCB
set -euo pipefail
PATH+=:/usr/sbin:/sbin
stand_in_dcb=$1

ip link add rail0 type veth peer name leaf
mount -t tmpfs none /sys
mount -t tmpfs none /proc/sys/net/core
mkdir -p /sys/class/net/rail0/ecn/roce_{n,r}p/enable /sys/class/infiniband/mlx5_0/tc/1
touch /sys/class/net/rail0/ecn/roce_{n,r}p/enable/3 /proc/sys/net/core/{r,w}mem_max

put() {  # FILE OFFSET BYTES
  printf %b "$3" | dd of="$1" bs=1 seek="$(($2))" conv=notrunc status=none
}

# PCIe bridges whose only extended capability is ACS, which redirects.
for bridge in /sys/bus/pci/devices/0000:0{0..3}:00.0; do
  mkdir -p "$bridge"
  echo 0x1000 | tee "$bridge"/{vendor,device,class} >/dev/null
  truncate -s 4096 "$bridge/config"
  put "$bridge/config" 0x06 '\x10'
  put "$bridge/config" 0x0e '\x01'
  put "$bridge/config" 0x34 '\x40'
  put "$bridge/config" 0x40 '\x10'
  put "$bridge/config" 0x100 '\x0d\x00\x01\x00\x5f\x00\x1d\x00'
done

dcb() { LD_PRELOAD=$stand_in_dcb command dcb "$@"; }

eval "$(cat)"
