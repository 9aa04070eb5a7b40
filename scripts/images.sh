#!/usr/bin/env bash
# Builds REGISTRY/proctor-services:TAG and REGISTRY/proctor-sandbox:TAG, on BASE if that is set.
# An argument picks one of the two.
# With PUSH=yes it pushes them too. BUILDER is docker, podman or buildah.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/system.sh

for candidate in docker podman buildah; do
  [ -n "${BUILDER:-}" ] || ! has $candidate || BUILDER=$candidate
done
[ -n "${BUILDER:-}" ] || { echo "To build images, install docker, podman or buildah." >&2; exit 1; }
# With layers, a change of code installs no package again. CI would only pay for them.
[ -n "${CI:-}" ] || export BUILDAH_LAYERS=true

for image in services:k8s sandbox:sandbox; do
  [[ " ${*:-services sandbox} " = *" ${image%:*} "* ]] || continue
  tag=${REGISTRY:-localhost}/proctor-${image%:*}:${TAG:-dev}
  "$BUILDER" build --file "${image#*:}/Dockerfile" --tag "$tag" ${BASE:+--build-arg "BASE=$BASE"} .
  [ -z "${PUSH:-}" ] || "$BUILDER" push "$tag"
  echo "Built $tag" >&2
done
