# LiteLLM picks the wire format by the host, which here is the gateway. So it is told.
case $MODEL_API in
  messages) model=(--model "anthropic/$MODEL") ;;
  responses) model=(--model "openai/$MODEL" --model-class litellm_response) ;;
  *) model=(--model "openai/$MODEL") ;;
esac
# It has no cost limit of its own here: the gateway keeps the budget.
task=${SYSTEM_PROMPT:+$SYSTEM_PROMPT$'\n\n'}$1
# In a task's image, the Python that it was installed with is $AGENT_PYTHON.
python=${AGENT_PYTHON:-$INSTALL_DIR/bin/python}
start='import site, sys; site.addsitedir(sys.argv.pop(1)); from minisweagent.run.mini import app; app()'
"$python" -I -c "$start" "$INSTALL_DIR"/lib/python*/site-packages "${model[@]}" --task="$task" --yolo --exit-immediately \
  --cost-limit 0 --output ~/trajectory.json >&2 || exit
"$python" -I - ~/trajectory.json <<'PYTHON'
import json, sys

said = []
for message in json.load(open(sys.argv[1]))["messages"]:
    if message.get("object") == "response":
        items = [item for item in message["output"] if item["type"] == "message"]
        said += [part.get("text") for item in items for part in item["content"]]
    elif message.get("role") == "assistant":
        said.append(message["content"])
print(next(filter(None, reversed(said)), ""))
PYTHON
