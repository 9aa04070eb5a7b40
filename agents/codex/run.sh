# Its own sandbox cannot start inside ours. A search would lead past the gateway to the tests.
gateway="{name=\"gateway\", base_url=\"$OPENAI_BASE_URL\", env_key=\"OPENAI_API_KEY\", wire_api=\"responses\","
gateway+=" request_max_retries=0, stream_max_retries=2}" # the gateway has retried already
instructions=${SYSTEM_PROMPT:+$(node -p 'JSON.stringify(process.env.SYSTEM_PROMPT)')}
exec "$INSTALL_DIR/node_modules/.bin/codex" exec --skip-git-repo-check --sandbox danger-full-access \
  -c model_provider=gateway -c "model_providers.gateway=$gateway" -c web_search=disabled \
  -c analytics.enabled=false -c features.plugins=false \
  --model "$MODEL" ${instructions:+-c "developer_instructions=$instructions"} - <<<"$1"
