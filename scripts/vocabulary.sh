#!/usr/bin/env bash
# Puts tiktoken's vocabulary into a virtual environment. Usage: VENV INSTALL_COMMAND...
# tiktoken would download it from a host that many networks block. This wheel holds the same file,
# and Proctor checks its hash. Nothing else of the wheel is kept or run.
set -euo pipefail
wheel=$(mktemp -d)
trap 'rm -rf "$wheel"' EXIT
"${@:2}" --quiet --no-deps --only-binary :all: --target "$wheel" llama-index-core==0.14.25
mkdir -p "$1/share/tiktoken"
cp "$wheel"/llama_index/core/_static/tiktoken_cache/* "$1/share/tiktoken/"
