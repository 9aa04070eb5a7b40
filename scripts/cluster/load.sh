#!/usr/bin/env bash
# Copies images from buildah into the test cluster.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/cluster/common.sh

for image in "$@"; do
  say "loading $image"
  archive=$STATE/image-$$.tar
  buildah push --quiet "$image" "docker-archive:$archive:$image"
  ctr --address $STATE/containerd.sock --namespace k8s.io images import $archive >/dev/null
  rm $archive
done
