#!/usr/bin/env bash
# Copies images from buildah into the test cluster.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/cluster/common.sh

for image in "$@"; do
  say "loading $image"
  buildah push --quiet "$image" "docker-archive:/dev/stdout:$image" |
    ctr --address $STATE/containerd.sock --namespace k8s.io images import - >/dev/null
done
