#!/usr/bin/env bash
# The first process of the test cluster's control plane, which runs no pods.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/cluster/common.sh
HOST=$1

# The near ends of the three crossings, in the machine's network.
socat TCP-LISTEN:$API_PORT,bind=127.0.0.1,fork,reuseaddr,nodelay,backlog=512 UNIX:$STATE/api.sock &
socat TCP-LISTEN:$IMAGES_PORT,bind=127.0.0.1,fork,reuseaddr UNIX:$STATE/images.sock &
.venv/bin/python scripts/cluster/registry_proxy.py $STATE/registry.sock &

exec 9<"/run/netns/$NAME-$HOST"
mount --types tmpfs tmpfs /run
pki=$STATE/pki admin=$STATE/super-admin.conf

start socat UNIX-LISTEN:$STATE/api.sock,fork,backlog=512 TCP:127.0.0.1:$API_PORT,nodelay
start socat TCP-LISTEN:3128,bind=$CONTROL_IP,fork,nodelay,backlog=512 UNIX:$STATE/registry.sock
start socat UNIX-LISTEN:$STATE/images.sock,fork TCP:127.0.0.1:$IMAGES_PORT
start docker-registry serve $STATE/config/images.yaml
start etcd --data-dir /run/etcd --listen-client-urls http://127.0.0.1:2379 \
  --advertise-client-urls http://127.0.0.1:2379 --log-level warn
# With PodNodeSelector the tests place pods, and with MutatingAdmissionPolicy they act as Autopilot.
start kube-apiserver --etcd-servers http://127.0.0.1:2379 --authorization-mode RBAC \
  --advertise-address $CONTROL_IP --secure-port $API_PORT --service-cluster-ip-range 10.214.0.0/24 \
  --client-ca-file $pki/ca.crt --tls-cert-file $pki/apiserver.crt \
  --tls-private-key-file $pki/apiserver.key --kubelet-preferred-address-types InternalIP \
  --kubelet-client-certificate $pki/apiserver-kubelet-client.crt \
  --kubelet-client-key $pki/apiserver-kubelet-client.key \
  --service-account-issuer https://kubernetes.default.svc --service-account-key-file $pki/sa.pub \
  --service-account-signing-key-file $pki/sa.key --enable-admission-plugins PodNodeSelector \
  --feature-gates MutatingAdmissionPolicy=true --runtime-config admissionregistration.k8s.io/v1beta1=true
until_true kubectl --kubeconfig $admin --cache-dir $STATE/cache get --raw /readyz
alone=(--kubeconfig $admin --leader-elect=false --secure-port 0)
start kube-scheduler "${alone[@]}"
start kube-controller-manager "${alone[@]}" --root-ca-file $pki/ca.crt \
  --service-account-private-key-file $pki/sa.key --flex-volume-plugin-dir /run/plugins \
  --node-monitor-period 2s --node-monitor-grace-period 25s
start coredns -conf $STATE/config/Corefile
wait
