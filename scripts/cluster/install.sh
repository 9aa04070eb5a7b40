#!/usr/bin/env bash
# Installs the programs that the test cluster is made of, and builds the images that it cannot pull.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/cluster/common.sh

if [ "$(id -u)" != 0 ] || [ ! -d /sys/fs/cgroup/memory ]; then
  say "this needs root and cgroup v1. CONTRIBUTING.md says how to test on a cluster of your own"
  exit 1
fi

missing=()
for package in buildah catatonit conntrack containerd containernetworking-plugins docker-registry \
  iproute2 iptables mmdebstrap nftables podman runc socat; do
  [ "$(dpkg-query --show --showformat '${db:Status-Status}' $package 2>/dev/null)" = installed ] ||
    missing+=($package)
done
install_packages ${missing[@]+"${missing[@]}"}
has micromamba || { say "micromamba is needed, to install Kubernetes from conda-forge"; exit 1; }

conda() {
  local prefix=$TOOLS/$1
  [ -e "$prefix/.ready" ] && return
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix" -c conda-forge "${@:2}"
  touch "$prefix/.ready"
}
conda kubernetes kubernetes-{client,node,server}=1.34.3 coredns etcd
conda node nodejs=22
conda prometheus prometheus

build() { # TARGET TAG
  buildah inspect --type image "$2" >/dev/null 2>&1 && return
  say "building $2"
  buildah bud --quiet --isolation chroot --pull-never --file scripts/cluster/stand-ins.Dockerfile \
    --target "$1" --tag "$2" --build-arg "REGISTRY=$(npm config get registry)" "$parts" >/dev/null
}
parts=$(mktemp -d -p "$TOOLS")
trap 'rm -rf "$parts"' EXIT
if ! buildah inspect --type image localhost/proctor-test-base >/dev/null 2>&1; then
  say "bootstrapping Debian"
  sources=/etc/apt/sources.list.d/debian.sources
  [ -e $sources ] || sources=/etc/apt/sources.list
  unshare --mount mmdebstrap --quiet --variant=minbase --dpkgopt='path-exclude=/usr/share/doc/*' \
    --dpkgopt=force-unsafe-io bookworm "$parts/debian.tar" $sources
  tar -C "$TOOLS" -cf "$parts/node.tar" node
fi
cp /etc/ssl/certs/ca-certificates.crt /usr/bin/catatonit .tools/bin/weed "$parts"
build base localhost/proctor-test-base
build bare localhost/proctor-test-bare
build pause localhost/proctor-test-pause
build servers localhost/proctor-test-servers:test
