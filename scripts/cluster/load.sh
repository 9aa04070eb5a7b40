#!/usr/bin/env bash
# Gives images from buildah to nodes that have not started yet. The images are unpacked once, and the
# nodes get hard links to their files.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/cluster/common.sh

store=$STATE/containerd socket=$STATE/containerd.sock
containerd --config $STATE/config/loading.toml --root $store --state $store-state --address $socket \
  >$STATE/logs/loading 2>&1 &
containerd=$!
trap 'kill $containerd' EXIT
until_true ctr --address $socket version
for image in "$@"; do
  say "loading $image"
  buildah push --quiet "$image" "docker-archive:/dev/stdout:$image" |
    ctr --address $socket --namespace k8s.io images import - >/dev/null
done
trap - EXIT
kill $containerd
wait $containerd

for node in "${NODES[@]}"; do
  cp --archive --link $store "$STATE/$node/lib"
  # These change in place, so each node needs its own.
  (cd $store && cp --parents --remove-destination ./*/*.db "$STATE/$node/lib/containerd")
done
