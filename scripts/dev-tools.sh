#!/usr/bin/env bash
# Installs what only the linters and the tests need: buf and grpcurl into .tools, and diffstat.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/system.sh
mkdir -p .tools/bin

npm install --prefix .tools/buf --no-save --no-audit --no-fund --loglevel error @bufbuild/buf@1.76.0
ln -sf ../buf/node_modules/.bin/buf .tools/bin/buf

# Without these two, the tests that need them are skipped; in CI, they fail.
complete=true
has diffstat || install_packages diffstat || complete=false
if ! has grpcurl; then
  if has micromamba; then
    micromamba create --quiet --yes --prefix "$PWD/.tools/grpcurl" -c conda-forge grpcurl=1.9.3
    ln -sf ../grpcurl/bin/grpcurl .tools/bin/grpcurl
  else
    echo "To run every test, put grpcurl on PATH, or micromamba so that it can be installed." >&2
    complete=false
  fi
fi
! $complete || touch .tools/.ready
