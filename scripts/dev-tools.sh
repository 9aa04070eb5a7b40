#!/usr/bin/env bash
# Installs what only the linters and the tests need: buf, grpcurl and SeaweedFS into .tools, and
# diffstat, zsh, fish and PostgreSQL from the system's packages.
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
! $complete || touch .tools/.ready
