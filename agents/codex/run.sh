# Its own sandbox cannot start inside ours. A search would lead past the gateway to the tests.
gateway="{name=\"gateway\", base_url=\"$OPENAI_BASE_URL\", env_key=\"OPENAI_API_KEY\", wire_api=\"responses\","
gateway+=" request_max_retries=0, stream_max_retries=2}" # the gateway has retried already
# A task's image may have no Node, so the prompt is quoted here, and npm's launcher is not used.
instructions=${SYSTEM_PROMPT//\\/\\\\}
for code in {1..31} 34 127; do
  printf -v character "\\$(printf %03o $code)"
  instructions=${instructions//"$character"/$(printf '\\u%04x' $code)}
done
codex=("$INSTALL_DIR"/node_modules/@openai/codex-*/vendor/*/bin/codex)
exec "$codex" exec --skip-git-repo-check --sandbox danger-full-access \
  -c model_provider=gateway -c "model_providers.gateway=$gateway" -c web_search=disabled \
  -c analytics.enabled=false -c features.plugins=false \
  --model "$MODEL" ${instructions:+-c "developer_instructions=\"$instructions\""} - <<<"$1"
