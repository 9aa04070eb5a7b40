#!/usr/bin/env bash
# Installs Proctor into .venv, and the system programs that it needs.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/system.sh
export PATH="$PATH:$PWD/.tools/bin"

UV_VERSION=0.13.15

# Ubuntu's Chromium is a snap, which cannot start in a sandbox. There, Playwright brings its own.
apt_has_chromium() { grep -qx 'ID=debian' /etc/os-release 2>/dev/null; }
has_chromium() { [ -n "${PROCTOR_CHROMIUM:-}" ] || has chromium-headless-shell || has chromium || has google-chrome; }

missing=()
has git || missing+=(git)
has node || missing+=(nodejs)
has npm || missing+=(npm)
has uv || python3 -c 'import ensurepip' 2>/dev/null || missing+=(python3-venv)
if [ "$(uname)" = Linux ]; then
  has bwrap || missing+=(bubblewrap)
  ! has apt-get || [ -s /etc/ssl/certs/ca-certificates.crt ] || missing+=(ca-certificates)
  ! has apt-get || compgen -G '/usr/lib/*/libatomic.so.1' >/dev/null || missing+=(libatomic1) # for Playwright
  ! apt_has_chromium || has_chromium || missing+=(chromium-headless-shell fonts-dejavu-core)
fi
install_packages ${missing[@]+"${missing[@]}"}

if ! has uv; then
  echo "Installing uv into .tools" >&2
  python3 -m venv .tools/uv
  .tools/uv/bin/pip install --quiet --disable-pip-version-check "uv==$UV_VERSION"
  mkdir -p .tools/bin
  ln -sf ../uv/bin/uv .tools/bin/uv
fi

echo "Installing Proctor into .venv" >&2
[ -x .venv/bin/python ] || uv venv --quiet --clear --python '>=3.11' .venv
# A sandbox cannot write bytecode, and PYTHONDONTWRITEBYTECODE keeps all others from it.
uv pip install --quiet --python .venv --compile-bytecode --constraint constraints.txt --editable '.[dev]'
.venv/bin/python -m compileall -q services sandbox

if ! .venv/bin/python -c '
import asyncio, proctor.host, proctor.settings
asyncio.run(proctor.host.find_chromium(proctor.settings.Settings()))' 2>/dev/null; then
  echo "Installing Playwright's Chromium" >&2
  if [ "$(uname)" = Linux ] && ! as_root "$PWD/.venv/bin/python" -B -m playwright install-deps chromium; then
    printf 'Run this, then try again:\n  .venv/bin/playwright install --with-deps chromium\n' >&2
    exit 1
  fi
  .venv/bin/playwright install --no-shell chromium
fi

if ! .venv/bin/python -c 'import proctor.models.tokens as t; assert t.vocabulary()' 2>/dev/null; then
  echo "Installing tiktoken's vocabulary" >&2
  scripts/vocabulary.sh .venv uv pip install --python .venv
fi

backend=local
[ "$(uname)" = Linux ] || backend=none
trial_home=$(mktemp -d)
trap 'rm -rf "$trial_home"' EXIT
PROCTOR_HOME=$trial_home .venv/bin/proctor doctor --sandbox $backend | { ! grep -v '^ok' >&2; }
touch .venv/.ready
