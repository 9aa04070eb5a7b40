"""Validates agents, models and prices, whether they came from a file or over gRPC.

Each error's `field` is the key of an agent file that is at fault.
"""

import json
import re
from collections.abc import Iterable

from proctor.display import one_line, suggestion
from proctor.errors import BadInput
from proctor.gateway.egress import Address
from proctor.models.providers.provider import APIS
from proctor.settings import MAX_ARGUMENT_BYTES
from proctor.v1.agent_pb2 import Agent, HttpAgent, ScriptAgent
from proctor.v1.model_pb2 import Model

MAX_PRICE = 1e6
PROTOCOLS = "openai", "ag-ui", "a2a"
_RESERVED_OPTIONS = {"model", "messages", "input"}
PLACEHOLDERS = "input", "system", "history", "messages", "session_id"
_HEADER_NAME, _VARIABLE_NAME = r"[\w!#$%&'*+.^`|~-]+", r"[A-Za-z_]\w*"


def check_agent(agent: Agent) -> None:
    match agent.WhichOneof("kind"):
        case "model":
            check_model(agent.model)
        case "http":
            _check_http(agent.http)
        case "script":
            _check_script(agent.script, agent.system_prompt)
        case "bundled":
            _check_script(agent.bundled.more, agent.system_prompt)
        case "python" if not (agent.python.module and agent.python.function):
            raise BadInput("a function must be named as python:MODULE:FUNCTION", field="agent")
        case "reference" if agent.system_prompt:
            raise BadInput("a reference takes no system prompt", field="system_prompt")


def check_model(model: Model) -> None:
    if not model.name.strip():
        raise BadInput("name a model", field="agent")
    if model.api and model.api not in APIS:
        raise _no_such_api(model.api)
    if not isinstance(options := _json(model.options_json or "{}", "options"), dict):
        raise BadInput("a model's options must be a JSON object", field="options")
    for key in options.keys() & _RESERVED_OPTIONS:
        raise BadInput(f"Proctor sets '{key}' itself; remove it from the options", field="options")


def check_bash(script: bytes) -> None:
    """Rejects a file that bash cannot run, because the agent would be blamed for the failure."""
    first_line = script.partition(b"\n")[0]
    if b"\0" in first_line:
        raise BadInput("this is not a bash script; save it as UTF-8 text")
    if script.startswith(b"\xef\xbb\xbf"):
        raise BadInput("bash cannot read a byte order mark; save it as plain UTF-8")
    if first_line.endswith(b"\r"):
        raise BadInput("bash cannot read Windows line endings; save it with LF")
    if first_line.startswith(b"#!") and b"sh" not in first_line:
        raise BadInput("a script is run by bash, and this is not bash")


def public_url(url: str) -> str:
    """Strips the credentials, query and fragment from a URL, because they may hold secrets."""
    return re.sub(r"(?<=://)[^/]*@|[?#].*", "", url)


def _check_http(http: HttpAgent) -> None:
    try:
        Address.of_web_url(http.url)
    except ValueError as error:
        url = one_line(public_url(http.url))
        raise BadInput(f"'{url}' is not a URL: {error}", field="agent") from error
    for name, value in http.headers.items():
        if re.search(r"[\r\n\0]", name + value):
            raise BadInput(f"the header '{one_line(name)}' has a line break", field="headers")
    _check_names(http.headers, _HEADER_NAME, "headers")
    if http.protocol and http.protocol not in PROTOCOLS:
        hint = suggestion(http.protocol, PROTOCOLS)
        raise BadInput(
            f"there is no protocol '{one_line(http.protocol)}'; {hint}", field="protocol"
        )
    if http.protocol and http.answer_path:
        raise BadInput(f"{http.protocol} says where the answer is; remove 'answer'", field="answer")
    if http.request_json:
        _check_request(_json(http.request_json, "request"), is_whole=not http.protocol)


def _check_request(body: object, is_whole: bool) -> None:
    """With a protocol, the body only adds keys to that protocol's request."""
    if not isinstance(body, dict | list if is_whole else dict):
        raise BadInput("'request' is the JSON body, written as keys, not as text", field="request")
    used = set(re.findall(r"\{\{\s*(.*?)\s*\}\}", re.sub(r'"\s*:\s*\{', "", json.dumps(body))))
    for word in used - set(PLACEHOLDERS):
        hint = suggestion(word, PLACEHOLDERS)
        raise BadInput(f"there is no {{{{{word}}}}}; {hint}", field="request")
    if is_whole and not {"input", "messages"} & used:
        raise BadInput('the request never holds the question: add "{{input}}"', field="request")


def _check_script(script: ScriptAgent, system_prompt: str) -> None:
    _check_names(script.variables, _VARIABLE_NAME, "variables")
    texts = [("system_prompt", system_prompt), ("install", script.install)]
    for key, text in [*texts, *(("variables", value) for value in script.variables.values())]:
        if len(text.encode()) > MAX_ARGUMENT_BYTES or "\0" in text:
            raise BadInput("a script's prompt or variable is over 120 KiB, or has a NUL", field=key)
    for host in script.allowed_hosts:
        try:
            Address.of(host)
        except ValueError as error:
            message = f"'{one_line(host)}' cannot be a host: {error}"
            raise BadInput(message, field="allowed_hosts") from error
    for api in set(script.apis) - APIS.keys():
        raise _no_such_api(api)
    for key, given in ("model", script.model.name), ("api", script.apis):
        if given and not script.model.provider:
            raise BadInput(f"'{key}' needs a 'provider', such as openai or anthropic", field=key)


def _check_names(names: Iterable[str], pattern: str, key: str) -> None:
    for name in names:
        if not re.fullmatch(pattern, name, re.ASCII):
            raise BadInput(f"'{one_line(name)}' cannot be a name here", field=key)


def _no_such_api(name: str) -> BadInput:
    return BadInput(f"there is no API '{one_line(name)}'; {suggestion(name, APIS)}", field="api")


def _json(text: str, key: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"this is not JSON: {error}", field=key) from error
