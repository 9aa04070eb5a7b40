#!/usr/bin/env bash
# Starts a one-node Kubernetes cluster, with no Docker and no public image. It needs Debian, root and
# cgroup v1. The cluster lives in namespaces of its own and changes no setting of the machine. Three
# things cross its border: its API and its image registry, on loopback, and a proxy to npm's registry.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/cluster/common.sh

if [ "$(id -u)" != 0 ] || [ ! -d /sys/fs/cgroup/memory ]; then
  say "this needs root and cgroup v1. CONTRIBUTING.md says how to test on a cluster of your own"
  exit 1
fi
[ ! -e $STATE ] || { say "one is there already; scripts/cluster/down.sh removes it"; exit 1; }
scripts/cluster/install.sh

say "starting"
mkdir -m 700 $STATE
mkdir -p $STATE/{logs,var/lib,var/log}
cp -r scripts/cluster/node $STATE/config
ln -s /usr/lib/cni/{bridge,host-local,loopback} $STATE/config/cni
for phase in certs kubeconfig; do
  kubeadm init phase $phase all --config $STATE/config/kubeadm.yaml --v 0 \
    $([ $phase = certs ] || echo --kubeconfig-dir $STATE) >>$STATE/logs/kubeadm 2>&1
done
export KUBECONFIG=$STATE/super-admin.conf KUBECACHEDIR=$STATE/cache

ip netns add $NAME
ip -netns $NAME -batch - <<IP
link set lo up
link add pods address 02:00:0a:d5:00:01 type bridge
address add $NODE_IP/24 dev pods
link set pods up
route add 10.214.0.0/24 dev pods
IP
ip netns exec $NAME sysctl --quiet net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1
ip netns exec $NAME nft --file $STATE/config/fence.nft

for controller in /sys/fs/cgroup/*/; do
  # A new cpuset has no CPUs until it is given some.
  for group in "$controller$NAME" "$controller$NAME/daemons"; do
    mkdir -p "$group"
    for inherited in cpuset.cpus cpuset.mems; do
      [ ! -e "$group/$inherited" ] || cat "$controller$inherited" >"$group/$inherited"
    done
  done
done

setsid unshare --pid --mount --uts --fork --kill-child --mount-proc "$PWD/scripts/cluster/init.sh" \
  </dev/null >$STATE/logs/init 2>&1 &
echo $! >$STATE/pid

until_true test -S $STATE/containerd.sock
scripts/cluster/load.sh localhost/proctor-test-{pause,servers:test}
until_true kubectl wait --for condition=Ready node/$NAME --timeout 1s
until_true kubectl get serviceaccount default
kubectl apply --filename $STATE/config/volumes.yaml >/dev/null
say "ready: export KUBECONFIG=$KUBECONFIG"
