# It has no cost limit of its own here: the gateway keeps the budget.
task=${SYSTEM_PROMPT:+$SYSTEM_PROMPT$'\n\n'}$1
"$INSTALL_DIR/bin/mini" --model "$PROVIDER/$MODEL" --task="$task" --yolo --exit-immediately \
  --cost-limit 0 --output ~/trajectory.json >&2 || exit
"$INSTALL_DIR/bin/python" - ~/trajectory.json <<'PYTHON'
import json, sys

said = [each["content"] for each in json.load(open(sys.argv[1]))["messages"] if each["role"] == "assistant"]
print(next(filter(None, reversed(said)), ""))
PYTHON
