#!/usr/bin/env bash
# The first process of the test cluster. Its end is the end of every daemon, pod and mount.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/cluster/common.sh

# The near ends of the three crossings, in the machine's network.
socat TCP-LISTEN:$API_PORT,bind=127.0.0.1,fork,reuseaddr,nodelay,backlog=512 UNIX:$STATE/api.sock &
socat TCP-LISTEN:$IMAGES_PORT,bind=127.0.0.1,fork,reuseaddr UNIX:$STATE/images.sock &
.venv/bin/python scripts/cluster/registry_proxy.py $STATE/registry.sock &

exec 9</run/netns/$NAME
hostname $NAME
mount --types tmpfs tmpfs /run
for folder in /var/lib /var/log; do mount --bind $STATE$folder $folder; done
mkdir -p /var/lib/volumes/{0,1}
chmod 777 /var/lib/volumes/*
# The kubelet would set these for the whole machine. It is shown files that say what it wants.
while read -r setting value; do
  echo "$value" >"/run/${setting##*/}"
  mount --bind "/run/${setting##*/}" "/proc/sys/$setting"
done <$STATE/config/kernel-settings
mount --make-rshared /

start() {
  (
    pid=$BASHPID
    tee /sys/fs/cgroup/*/$NAME/daemons/cgroup.procs <<<$pid >/dev/null
    exec nsenter --net=/proc/self/fd/9 env -i PATH="$PATH" "$@"
  ) >>"$STATE/logs/$1" 2>&1 &
}
pki=$STATE/pki admin=$STATE/super-admin.conf

start socat UNIX-LISTEN:$STATE/api.sock,fork,backlog=512 TCP:127.0.0.1:$API_PORT,nodelay
start socat TCP-LISTEN:3128,bind=$NODE_IP,fork,nodelay,backlog=512 UNIX:$STATE/registry.sock
start socat UNIX-LISTEN:$STATE/images.sock,fork TCP:127.0.0.1:$IMAGES_PORT
start docker-registry serve $STATE/config/images.yaml
start containerd --config $STATE/config/containerd.toml
start etcd --data-dir /run/etcd --listen-client-urls http://127.0.0.1:2379 \
  --advertise-client-urls http://127.0.0.1:2379 --log-level warn
start kube-apiserver --etcd-servers http://127.0.0.1:2379 --authorization-mode Node,RBAC \
  --advertise-address $NODE_IP --secure-port $API_PORT --service-cluster-ip-range 10.214.0.0/24 \
  --client-ca-file $pki/ca.crt --tls-cert-file $pki/apiserver.crt \
  --tls-private-key-file $pki/apiserver.key --kubelet-preferred-address-types InternalIP \
  --kubelet-client-certificate $pki/apiserver-kubelet-client.crt \
  --kubelet-client-key $pki/apiserver-kubelet-client.key \
  --service-account-issuer https://kubernetes.default.svc --service-account-key-file $pki/sa.pub \
  --service-account-signing-key-file $pki/sa.key
until_true kubectl --kubeconfig $admin --cache-dir $STATE/cache get --raw /readyz
alone=(--kubeconfig $admin --leader-elect=false --secure-port 0)
start kube-scheduler "${alone[@]}"
start kube-controller-manager "${alone[@]}" --root-ca-file $pki/ca.crt \
  --service-account-private-key-file $pki/sa.key --flex-volume-plugin-dir /run/plugins
start kube-proxy --kubeconfig $admin --cluster-cidr 10.213.0.0/24 --conntrack-max-per-core 0
start coredns -conf $STATE/config/Corefile
start kubelet --kubeconfig $STATE/kubelet.conf --config $STATE/config/kubelet.yaml --node-ip $NODE_IP
wait
