#!/usr/bin/env bash
# Starts a Kubernetes cluster of two nodes, with no Docker and no public image. The arguments are further
# images from buildah for its nodes. It needs Debian, root and cgroup v1.
# The cluster lives in namespaces of its own and changes no setting of the machine. Three things cross
# its border: its API and its image registry, on loopback, and a proxy to npm's registry.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/cluster/common.sh

[ ! -e $STATE ] || { say "one is there already; scripts/cluster/down.sh removes it"; exit 1; }
scripts/cluster/install.sh

say "starting"
mkdir -m 700 $STATE
mkdir $STATE/logs
cp -r scripts/cluster/config $STATE
kubeadm() { command kubeadm init phase "$@" --config $STATE/config/kubeadm.yaml >>$STATE/logs/kubeadm 2>&1; }
kubeadm certs all
kubeadm kubeconfig super-admin --kubeconfig-dir $STATE
export KUBECONFIG=$STATE/super-admin.conf KUBECACHEDIR=$STATE/cache
sed "s|//127.0.0.1:|//$CONTROL_IP:|" $KUBECONFIG >$STATE/node.conf

for host in control "${NODES[@]}"; do
  ip netns add "$NAME-$host"
  ip -netns "$NAME-$host" link set lo up
  ip netns exec "$NAME-$host" sysctl --quiet net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1 \
    net.ipv4.conf.{all,default}.send_redirects=0
  for controller in /sys/fs/cgroup/*/; do
    # A new cpuset has no CPUs until it is given some.
    for group in "$controller$NAME"{,/"$host",/"$host"/daemons}; do
      mkdir -p "$group"
      for inherited in cpuset.cpus cpuset.mems; do
        [ ! -e "$group/$inherited" ] || cat "$controller$inherited" >"$group/$inherited"
      done
    done
  done
done

# The control plane is also the nodes' switch and router.
ip -netns $NAME-control -batch - <<IP
link add nodes address 02:00:0a:d5:00:01 type bridge
address add $CONTROL_IP/24 dev nodes
link set nodes up
IP
for node in "${NODES[@]}"; do
  number=${node#node-}
  ip -netns $NAME-control -batch - <<IP
link add $node type veth peer name eth0 netns $NAME-$node
link set $node master nodes up
route add 10.213.$number.0/24 via 10.213.0.1$number
IP
  ip -netns "$NAME-$node" -batch - <<IP
address add 10.213.0.1$number/24 dev eth0
link set eth0 up
route add default via $CONTROL_IP
link add pods address 02:00:0a:d5:0$number:01 type bridge
IP
  mkdir -p "$STATE/$node"/{lib,log}
done

boot control control-plane.sh
scripts/cluster/load.sh localhost/proctor-test-{pause,servers:test} "$@"
until_true kubectl get serviceaccount default
for node in "${NODES[@]}"; do boot "$node" node.sh; done
until_true kubectl wait --for condition=Ready "${NODES[@]/#/node/}" --timeout 1s
kubectl apply --filename $STATE/config/volumes.yaml >/dev/null
say "ready: export KUBECONFIG=$KUBECONFIG"
