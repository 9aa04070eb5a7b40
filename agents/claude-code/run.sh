# A search runs at the provider, so it would lead past the gateway to the tests.
exec "$INSTALL_DIR/claude" --print --dangerously-skip-permissions --disallowedTools=WebSearch \
  --model "$MODEL" ${SYSTEM_PROMPT:+"--append-system-prompt=$SYSTEM_PROMPT"} <<<"$1"
