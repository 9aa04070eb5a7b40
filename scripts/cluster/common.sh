# Sourced by the cluster's scripts, from the top of the checkout.
source scripts/system.sh

NAME=proctor-cluster       # of its node, its network namespace and its cgroups
STATE=/var/tmp/$NAME       # short, since it holds sockets; the files in node/ name it too
TOOLS=$PWD/.tools/cluster
NODE_IP=10.213.0.1         # exists only in the cluster's own network namespace
API_PORT=26443
IMAGES_PORT=26500          # of the registry that tasks' images are pushed to
export PATH="$TOOLS/kubernetes/bin:$PATH:/usr/sbin"

say() { echo "[cluster, ${SECONDS}s] $*" >&2; }

until_true() {
  for _ in $(seq 600); do
    "$@" >/dev/null 2>&1 && return
    sleep 0.25
  done
  say "gave up waiting for: $*. The logs are in $STATE/logs"
  return 1
}
