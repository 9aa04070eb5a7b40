#!/usr/bin/env bash
# Runs a command against a small real model, served by llama.cpp as both OpenAI and Anthropic.
# The model is named smollm2. The first run installs it and llama.cpp into .tools/small-model.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
cache=$root/.tools/small-model
model=$cache/smollm2-1.7b.gguf
log=$cache/server.log

fail() { echo "$1" >&2; exit "${2:-1}"; }
[ $# -gt 0 ] || fail "Usage: scripts/small-model.sh COMMAND..." 2

if [ ! -f "$cache/llama/.ready" ]; then
  command -v micromamba >/dev/null ||
    fail "Install micromamba, then try again: it is needed to get llama.cpp from conda-forge."
  echo "Installing llama.cpp into .tools/small-model" >&2
  rm -rf "$cache/llama"
  build='cpu*'
  [ "$(uname)" = Linux ] || build='*'
  micromamba create --quiet --yes --prefix "$cache/llama" --override-channels -c conda-forge \
    "llama.cpp=9222=$build" >&2
  touch "$cache/llama/.ready"
fi

if [ ! -f "$model" ]; then
  uv=$(PATH=$PATH:$root/.tools/bin command -v uv) || fail "uv is missing. Run: make setup"
  echo "Downloading and converting the model (about 3.4 GB)" >&2
  "$uv" run --quiet --script "$root/scripts/small_model_gguf.py" "$model.part" >&2
  mv "$model.part" "$model"
fi

port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
url=http://127.0.0.1:$port
# Threads that spin while they wait are very slow on a busy machine.
OMP_WAIT_POLICY=passive "$cache/llama/bin/llama-server" --model "$model" --alias smollm2 \
  --chat-template-file "$root/scripts/small-model.jinja" --host 127.0.0.1 --port "$port" \
  --ctx-size 4096 --parallel 1 --cache-ram 2048 >"$log" 2>&1 &
server=$!
trap 'kill "$server" 2>/dev/null || true; wait "$server" || true' EXIT

deadline=$((SECONDS + 120))
until curl --silent --fail --noproxy '*' --max-time 5 --output /dev/null "$url/health"; do
  kill -0 "$server" 2>/dev/null || fail "llama-server stopped. See $log"
  [ "$SECONDS" -lt "$deadline" ] || fail "llama-server was not ready in two minutes. See $log"
  sleep 0.2
done

# The tests clear the providers' variables, so they read SMALL_MODEL_URL.
SMALL_MODEL_URL=$url OPENAI_BASE_URL=$url/v1 OPENAI_API_KEY=dummy \
  ANTHROPIC_BASE_URL=$url ANTHROPIC_API_KEY=dummy "$@"
