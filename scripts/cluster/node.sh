#!/usr/bin/env bash
# The first process of one of the test cluster's nodes.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/cluster/common.sh
HOST=$1 number=${1#node-}

exec 9<"/run/netns/$NAME-$HOST"
hostname "$HOST"
mount --types tmpfs tmpfs /run
for folder in lib log; do mount --bind "$STATE/$HOST/$folder" /var/$folder; done
mkdir -p /var/lib/volumes/{0,1} /run/cni
chmod 777 /var/lib/volumes/*
sed "s/NUMBER/$number/" $STATE/config/pods.conflist >/run/cni/pods.conflist
# The kubelet would set these for the whole machine. It is shown files that say what it wants.
while read -r setting value; do
  echo "$value" >"/run/${setting##*/}"
  mount --bind "/run/${setting##*/}" "/proc/sys/$setting"
done <$STATE/config/kernel-settings
mount --make-rshared /

# Only pods that ask for it run on the second node, so that a test can break it and disturb no other.
[ "$number" = 1 ] || taint=unreliable=:NoSchedule
start socat TCP-LISTEN:$IMAGES_PORT,bind=127.0.0.1,fork,reuseaddr TCP:$CONTROL_IP:$IMAGES_PORT
start containerd --config $STATE/config/containerd.toml
start kube-proxy --kubeconfig $STATE/node.conf --cluster-cidr 10.213.0.0/16 --conntrack-max-per-core 0
start .venv/bin/python scripts/cluster/network_policies.py $STATE/node.conf "$HOST"
until_true ctr version
start kubelet --kubeconfig $STATE/node.conf --config $STATE/config/kubelet.yaml \
  --node-ip "10.213.0.1$number" --cgroup-root "/$NAME/$HOST" ${taint:+--register-with-taints $taint}
wait
