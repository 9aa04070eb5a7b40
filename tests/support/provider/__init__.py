"""A model provider that says what a test scripts, and refuses what the real ones refuse."""

from tests.support.provider.script import Refuse, Request, Say, user_says, verdict
from tests.support.provider.server import KEY, scripted_provider

__all__ = [
    "ASK",
    "CALL",
    "KEY",
    "MINI",
    "Refuse",
    "Request",
    "Say",
    "scripted_provider",
    "user_says",
    "verdict",
]

MINI = {"provider": "openai", "name": "gpt-5.4-mini"}
CALL = (1000 * 0.75 + 100 * 4.5) / 1e6  # what a reply with the plain usage costs there
# Defines `ask TEXT` for a script, which calls that model and prints the reply.
ASK = r"""
ask() {
  python3 -SE - "$1" <<'END'
import http.client, json, os, sys
link = http.client.HTTPConnection(os.environ["OPENAI_BASE_URL"].split("/")[2])
body = {"model": "gpt-5.4-mini", "messages": [{"role": "user", "content": sys.argv[1]}]}
key = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
link.request("POST", "/v1/chat/completions", json.dumps(body), key)
print(json.load(link.getresponse())["choices"][0]["message"]["content"])
END
}
"""
