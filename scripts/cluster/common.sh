# Sourced by the cluster's scripts, from the top of the checkout.
source scripts/system.sh

NAME=proctor-cluster       # of its cgroups, and the start of its network namespaces' names
STATE=/var/tmp/$NAME       # short, since it holds sockets; the files in config/ name it too
TOOLS=$PWD/.tools/cluster
NODES=(node-1 node-2)      # node-N has the address 10.213.0.1N, and its pods have 10.213.N.0/24
CONTROL_IP=10.213.0.1      # these addresses exist only in the cluster's own network namespaces
API_PORT=26443
IMAGES_PORT=26500          # of the registry that tasks' images are pushed to
export PATH="$TOOLS/kubernetes/bin:$TOOLS/prometheus/bin:$PATH:/usr/sbin"

say() { echo "[cluster, ${SECONDS}s] $*" >&2; }

until_true() {
  for _ in $(seq 600); do
    "$@" >/dev/null 2>&1 && return
    sleep 0.25
  done
  say "gave up waiting for: $*. The logs are in $STATE/logs"
  return 1
}

# A host is the control plane or a node. Its script is the first process of its namespaces, so the
# script's end is the end of every daemon, pod and mount there.
boot() { # HOST SCRIPT
  setsid unshare --pid --mount --uts --fork --kill-child --mount-proc "$PWD/scripts/cluster/$2" "$1" \
    </dev/null >>"$STATE/logs/$1" 2>&1 &
  echo $! >"$STATE/$1.pid"
}

halt() { # HOST
  local pid
  pid=$(cat "$STATE/$1.pid" 2>/dev/null) || return 0
  ! grep --quiet --no-messages scripts/cluster/ "/proc/$pid/cmdline" || kill -KILL "$pid"
}

# Starts a daemon in the network and the cgroup of $HOST, whose script has opened descriptor 9.
start() {
  (
    pid=$BASHPID
    tee /sys/fs/cgroup/*/$NAME/"$HOST"/daemons/cgroup.procs <<<$pid >/dev/null
    exec nsenter --net=/proc/self/fd/9 env -i PATH="$PATH" "$@"
  ) >>"$STATE/logs/$HOST-${1##*/}" 2>&1 &
}
