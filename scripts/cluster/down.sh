#!/usr/bin/env bash
# Removes the test cluster, or what a failed start left of it. Programs and images are kept.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/cluster/common.sh

pid=$(cat $STATE/pid 2>/dev/null || true)
if [ -n "$pid" ] && grep --quiet --no-messages scripts/cluster/init.sh "/proc/$pid/cmdline"; then
  kill -KILL "$pid"
fi

remove_cgroups() { # fails while a process is still in one
  for group in /sys/fs/cgroup/*/$NAME; do
    [ ! -d "$group" ] || find "$group" -depth -type d -exec rmdir {} + || return
  done
}
until_true remove_cgroups
[ ! -e /run/netns/$NAME ] || ip netns delete $NAME
rm --recursive --force --one-file-system $STATE
