#!/usr/bin/env bash
# Removes the test cluster, or what a failed start left of it. Programs and images are kept.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/cluster/common.sh

for host in "${NODES[@]}" control; do halt "$host"; done

remove_cgroups() { # fails while a process is still in one
  for group in /sys/fs/cgroup/*/$NAME; do
    [ ! -d "$group" ] || find "$group" -depth -type d -exec rmdir {} + || return
  done
}
until_true remove_cgroups
for host in "${NODES[@]}" control; do
  [ ! -e "/run/netns/$NAME-$host" ] || ip netns delete "$NAME-$host"
done
rm --recursive --force --one-file-system $STATE
