#!/usr/bin/env bash
# Installs what only the linters and the tests need: buf, grpcurl, SeaweedFS and Debian's Node into
# .tools, and diffstat, zsh, fish, PostgreSQL and PgBouncer from the system's packages.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/system.sh
mkdir -p .tools/bin

npm install --prefix .tools/buf --no-save --no-audit --no-fund --loglevel error @bufbuild/buf@1.76.0
ln -sf ../buf/node_modules/.bin/buf .tools/bin/buf

# Without these, the tests that need them are skipped; in CI, they fail.
complete=true
for tool in diffstat zsh fish; do has $tool || install_packages $tool || complete=false; done
# The tests take less time with it, and work without.
has chromium-headless-shell || ! grep -qx 'ID=debian' /etc/os-release || install_packages chromium-headless-shell || true
compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || install_packages postgresql || complete=false
has pgbouncer || [ -x /usr/sbin/pgbouncer ] || install_packages pgbouncer || complete=false

from_conda() { # PROGRAM PACKAGE
  [ ! -x ".tools/bin/$1" ] || return 0
  if has "$1"; then
    ln -sf "$(command -v "$1")" ".tools/bin/$1"
  elif has micromamba; then
    micromamba create --quiet --yes --prefix "$PWD/.tools/$1" -c conda-forge "$2"
    ln -sf "../$1/bin/$1" ".tools/bin/$1"
  else
    echo "To run every test, put $1 on PATH, or micromamba so that it can be installed." >&2
    complete=false
  fi
}
from_conda grpcurl grpcurl=1.9.3
from_conda weed seaweedfs=4.18

# Debian 12's nodejs and npm, with the packages that they need and this machine lacks. They are only
# unpacked, so the machine's own Node stays as it is.
unpack_debian_node() {
  local work=$PWD/.tools/debian-node.partial version
  rm -rf "$work"
  mkdir -p "$work/packages/partial"
  as_root apt-get update -qq || true # an ordinary user makes do with the lists that are there
  version=$(apt-cache madison nodejs | awk '/dfsg/ && !found++ { print $3 }')
  apt-get install -qq --download-only --reinstall --allow-downgrades --no-install-recommends \
    -o Debug::NoLocking=true -o APT::Sandbox::User="$(id -un)" -o Dir::Cache::archives="$work/packages" \
    "nodejs=$version" npm >/dev/null || return
  for package in "$work"/packages/*.deb; do dpkg-deb --extract "$package" "$work/root" || return; done
  mv "$work/root" .tools/debian-node
  rm -rf "$work"
}
if [ ! -d .tools/debian-node ] && grep -qsx 'VERSION_CODENAME=bookworm' /etc/os-release; then
  unpack_debian_node || complete=false
fi
! $complete || touch .tools/.ready
