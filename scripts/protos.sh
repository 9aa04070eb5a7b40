#!/usr/bin/env bash
# Rewrites the stubs and the API reference. With --check, fails if they differ from what protos/ gives.
set -euo pipefail
cd "$(dirname "$0")/.."
export PATH="$PWD/.venv/bin:$PATH"

fresh=$(mktemp -d)
trap 'rm -rf "$fresh"' EXIT
python -m grpc_tools.protoc -I protos --python_out="$fresh" --grpc_python_out="$fresh" \
  --mypy_out="quiet:$fresh" --mypy_grpc_out="quiet,only_async:$fresh" \
  --include_source_info --descriptor_set_out="$fresh/descriptors" protos/*/v1/*.proto
python scripts/api_reference.py "$fresh/descriptors" >"$fresh/reference.md"
[ "${1:-}" = --check ] || cp "$fresh/reference.md" docs/
cmp -s "$fresh/reference.md" docs/reference.md || {
  echo "docs/reference.md does not match protos/. Run: make protos" >&2
  exit 1
}

for stubs in services/proctor/v1 sandbox/proctor_supervisor/v1; do
  generated=$fresh/${stubs#*/}
  touch "$generated/__init__.py"
  if [ "${1:-}" = --check ]; then
    diff -r -q -x __pycache__ "$generated" "$stubs" || {
      echo "The stubs do not match protos/. Run: make protos" >&2
      exit 1
    }
  else
    rm -rf "$stubs"
    cp -R "$generated" "$stubs"
  fi
done
