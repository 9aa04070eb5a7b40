#!/usr/bin/env bash
# Builds the images, and runs the tests that need them: in containers, and on a fresh cluster or on
# that of KUBECONFIG.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/cluster/common.sh
export TAG=${TAG:-test}

# Making the cluster leaves a core idle for a while. MEANWHILE is a command that can use it.
bash -c "${MEANWHILE:-}" &
meanwhile=$!

if [ "${CLUSTER:-}" = existing ]; then
  : "${KUBECONFIG:?name the cluster in KUBECONFIG}" "${REGISTRY:?name a REGISTRY that it pulls from}"
  PUSH=yes scripts/images.sh
  export TEST_ENGINE=${BUILDER:-docker} TEST_TASK_REPOSITORY=$REGISTRY/proctor-tasks
else
  [ ! -e $STATE ] || { say "one is there already; scripts/cluster/down.sh removes it"; exit 1; }
  scripts/cluster/install.sh
  say "building Proctor's images"
  export REGISTRY=localhost BUILDER=buildah BUILDAH_ISOLATION=chroot BASE=localhost/proctor-test-base
  builds=()
  for image in services sandbox; do
    { log=$(scripts/images.sh $image 2>&1) || { tail -n 40 <<<"$log" >&2; exit 1; }; } &
    builds+=($!)
  done
  for build in "${builds[@]}"; do wait "$build"; done
  trap scripts/cluster/down.sh EXIT
  scripts/cluster/up.sh localhost/proctor-{services,sandbox}:"$TAG"
  export KUBECONFIG=$STATE/super-admin.conf KUBECACHEDIR=$STATE/cache TEST_OWN_CLUSTER=yes
  export TEST_SERVERS_IMAGE=localhost/proctor-test-servers TEST_PROXY=http://$CONTROL_IP:3128
  # The container tests copy the agents of this image into volumes, which no later run can use.
  id=$(podman image inspect --format '{{.Id}}' "localhost/proctor-sandbox:$TAG")
  trap 'scripts/cluster/down.sh
    podman volume ls --quiet --filter "name=proctor-${id:0:12}" | xargs -r podman volume rm >/dev/null || true' EXIT
  export TEST_ENGINE="podman --runtime runc" TEST_BARE_IMAGE=localhost/proctor-test-bare
  export TEST_TASK_REPOSITORY=127.0.0.1:$IMAGES_PORT/proctor-tasks
  export CONTAINERS_REGISTRIES_CONF=$STATE/config/registries.conf
fi
wait $meanwhile
# These tests mostly wait. Those of the deployment take longest, and their file comes first.
TEST_IMAGES=$REGISTRY/proctor-%s:$TAG .venv/bin/pytest -m "cluster or container" \
  --numprocesses 3 --dist loadfile --no-loadscope-reorder "$@"
