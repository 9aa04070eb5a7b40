"""Loads agents from command-line arguments or agent files, and loads price files."""

import json
import os
import re
import urllib.parse
from collections.abc import Callable, Collection
from pathlib import Path

from proctor.display import one_line, printable, suggestion
from proctor.errors import BadInput
from proctor.loader import yaml_nodes
from proctor.loader.agent_checks import MAX_PRICE, PROTOCOLS, check_agent, check_bash
from proctor.loader.nodes import Fields, Node
from proctor.models.providers import endpoints
from proctor.models.providers.provider import APIS
from proctor.settings import bundled_agents
from proctor.v1.agent_pb2 import (
    Agent,
    BundledAgent,
    HttpAgent,
    PythonAgent,
    ReferenceAgent,
    ScriptAgent,
)
from proctor.v1.model_pb2 import Model, Price
from proctor_supervisor import archive

Upload = Callable[[bytes], str]  # returns the digest
PROVIDER_NAME = r"[A-Za-z][A-Za-z0-9_-]*"
OTHER_FORMS = "reference", "http", "https", "python"  # prefixes that are not providers
_INTERPRETER = re.compile(r".*/(python|pypy)[\d.t]*")
_FORMS = (
    "An agent is claude-code, codex, mini-swe-agent, a bash script, a .yaml file, PROVIDER:MODEL, "
    "a URL, python:MODULE:FUNCTION or reference[:NAME]."
)
_CLI_KEYS = "install", "provider", "model", "api", "model_aliases"
_OWN_CODE_KEYS = "system_prompt", "reports_tool_calls"
# The keys that each kind takes, beside `agent` and `name`.
_KEYS = {
    "model": ("system_prompt", "options"),
    "http": (*_OWN_CODE_KEYS, "headers", "request", "answer", "protocol", "session"),
    "python": _OWN_CODE_KEYS,
    "script": (*_OWN_CODE_KEYS, "files", "variables", "allowed_hosts", *_CLI_KEYS),
    "bundled": ("system_prompt", "variables", "allowed_hosts"),
    "reference": (),
}


def load(given: str, upload: Upload) -> Agent:
    if _is_agent_file(given):
        return _from_file(user_path(given), upload)
    return _from_argument(given, Path(), upload)


def bundled() -> dict[str, Path]:
    return {file.parent.name: file for file in sorted(bundled_agents().glob("*/agent.yaml"))}


def load_bundled(given: str, upload: Upload, providers: Collection[str] = ()) -> Agent:
    """Takes NAME, NAME:MODEL or NAME:PROVIDER:MODEL."""
    name, _, model_name = given.partition(":")
    if name not in (known := bundled()):
        raise BadInput(f"there is no agent '{one_line(name)}'; {suggestion(name, known)}")
    agent = _from_file(known[name], upload)
    model = agent.script.model
    provider, colon, rest = model_name.partition(":")
    if colon and provider in providers:  # a model's own name may have a colon too
        model.provider, model_name = provider, rest
    agent.name, model.name = one_line(given), model_name.strip() or model.name
    return agent


def model(given: str) -> Model:
    """Takes PROVIDER:MODEL, or an agent file that names a model and its options."""
    if not _is_agent_file(given):
        return _named_model(given)
    agent = _from_file(user_path(given), lambda _: "")
    if not agent.HasField("model"):
        raise BadInput(f"{given} must name a model, as in 'agent: PROVIDER:MODEL'")
    if agent.system_prompt:
        raise BadInput(
            f"{given} has a system_prompt, but a judge, a tester or a user gets Proctor's own"
        )
    return agent.model


def prices(path: Path) -> dict[str, Price]:
    found = {}
    for name, node in yaml_nodes.read(path, "price file").fields(None).items():
        fields = node.fields([each.name for each in Price.DESCRIPTOR.fields], ["input", "output"])
        found[name] = Price(
            **{k: v.number(least=0, most=MAX_PRICE, unit="$") for k, v in fields.items()}
        )
    return found


def _is_agent_file(given: str) -> bool:
    return given.lower().endswith((".yaml", ".yml")) and "://" not in given


def _named_model(given: str) -> Model:
    provider, _, name = printable(given).partition(":")
    if provider in OTHER_FORMS or not (re.fullmatch(PROVIDER_NAME, provider) and name.strip()):
        raise BadInput(
            f"a model is PROVIDER:MODEL, such as openai:gpt-6-luna, not '{one_line(given)}'"
        )
    return Model(provider=provider, name=name.strip())


def _from_argument(given: str, base: Path, upload: Upload) -> Agent:
    name = printable(given)
    kind, _, rest = name.partition(":")
    if kind == "reference":
        return Agent(name=name, reference=ReferenceAgent(name=rest))
    if kind in bundled():
        return Agent(name=name, bundled=BundledAgent(name=name))
    if kind in ("http", "https"):
        return _web_service(name)
    if kind in PROTOCOLS and rest.startswith(("http://", "https://")):
        agent = _web_service(rest)
        agent.http.protocol = kind
        return agent
    if kind == "python" or (rest and _INTERPRETER.fullmatch(kind)):
        return _function(name, base)
    path = base / user_path(given)
    if re.fullmatch(r"[\w.-]+:\d+(/.*)?", name) and kind not in endpoints.named():
        raise BadInput(f"a URL starts with http:// or https://, as in http://{name}")
    # The provider's name is not checked here, because only the server knows its providers.
    if ":" in name and re.fullmatch(PROVIDER_NAME, kind) and not os.path.exists(path):  # noqa: PTH110
        return Agent(name=name, model=_named_model(given))
    script = ScriptAgent(script_digest=upload(_script(path)))
    return Agent(name=printable(path.name), script=script)


def _function(given: str, base: Path) -> Agent:
    python, _, rest = given.removesuffix("()").partition(":")
    module, _, function = rest.partition(":")
    if not (module and function):
        raise BadInput(f"'{given}' must be {python}:MODULE:FUNCTION")
    module = module.removesuffix(".py").removeprefix("./").replace("/", ".")
    named = PythonAgent(module=module, function=function)
    if python != "python":
        # A link is not followed, since the link's own place selects the virtualenv.
        named.interpreter = str((base / user_path(python)).absolute())
        named.folder = str(base.absolute())
    return Agent(name=given, python=named)


def _web_service(url: str) -> Agent:
    try:
        parts = urllib.parse.urlsplit(url)
    except ValueError as error:
        raise BadInput(f"'{url}' is not a URL: {error}") from error
    # A password or a query may hold a secret, and the name is in every report.
    name = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    return Agent(name=name, http=HttpAgent(url=url))


def _from_file(path: Path, upload: Upload) -> Agent:
    root = yaml_nodes.read(path, "agent file")
    fields = root.fields({"agent", "name"}.union(*_KEYS.values()), required=["agent"])
    try:
        agent = _from_argument(fields["agent"].text().strip(), path.parent, upload)
    except BadInput as error:
        raise fields["agent"].error(str(error)) from error
    kind = str(agent.WhichOneof("kind"))
    for key in fields.keys() - {"agent", "name", *_KEYS[kind]}:
        raise fields[key].error(f"'{key}' does not go with this kind of agent ({kind})")
    agent.name = one_line(fields["name"].text() if "name" in fields else path.stem)
    if "system_prompt" in fields:
        agent.system_prompt = fields["system_prompt"].text().strip()
    agent.reports_tool_calls = (
        "reports_tool_calls" in fields and fields["reports_tool_calls"].flag()
    )
    if "options" in fields:
        agent.model.options_json = json.dumps(fields["options"].data())
    if kind == "http":
        _add_http(agent.http, fields)
    if kind == "script":
        _add_script(agent.script, fields, path.parent, upload)
        _add_cli(agent.script, fields, path.parent)
    if kind == "bundled":
        _add_script(agent.bundled.more, fields, path.parent, upload)
    try:
        check_agent(agent)
    except BadInput as error:
        raise fields.get(error.field, root).error(str(error)) from error
    return agent


def _add_http(http: HttpAgent, fields: Fields) -> None:
    http.headers.update(_texts(fields.get("headers")))
    if "answer" in fields:
        http.answer_path = fields["answer"].text().strip()
    if "protocol" in fields:
        http.protocol = fields["protocol"].choice(PROTOCOLS)
    if "session" in fields:
        http.session_path = fields["session"].text().strip()
    if "request" in fields:
        http.request_json = json.dumps(fields["request"].data())


def _add_script(script: ScriptAgent, fields: Fields, base: Path, upload: Upload) -> None:
    script.variables.update(_texts(fields.get("variables")))
    for host in fields["allowed_hosts"].items() if "allowed_hosts" in fields else []:
        script.allowed_hosts.append(host.text().strip())
    files = archive.Files()
    for item in fields["files"].items() if "files" in fields else []:
        source = base / user_path(item.text())
        name = Path(os.path.abspath(source)).name  # noqa: PTH100 (a link keeps its own name)
        try:
            if source.is_dir():
                inside = archive.read_folder(source, lambda *_: (".git", "__pycache__"))
                files |= {f"{name}/{path}": entry for path, entry in inside.items()}
            else:
                kind = archive.Kind.EXECUTABLE if os.access(source, os.X_OK) else archive.Kind.FILE
                files[name] = archive.Entry(source.read_bytes(), kind)
        except (OSError, archive.ArchiveError) as error:
            raise item.error(
                f"cannot read {source}: {getattr(error, 'strerror', error)}"
            ) from error
    if files:
        script.files_digest = upload(archive.pack(files))


def _add_cli(script: ScriptAgent, fields: Fields, base: Path) -> None:
    if install := fields.get("install"):
        script.install = install.text()
        if re.fullmatch(r"\S+\.sh", name := script.install.strip()):
            try:
                script.install = _script(base / user_path(name)).decode(errors="replace")
            except BadInput as error:
                raise install.error(str(error).removesuffix(f" {_FORMS}")) from error
    if "provider" in fields:
        given = _one_or_more(fields["provider"])[0].text().strip()
        script.model.provider = given.lower() if given.lower() in endpoints.named() else given
    if "model" in fields:
        script.model.name = fields["model"].text().strip()
    script.apis.extend(item.choice(APIS) for item in _one_or_more(fields.get("api")))
    script.model_aliases.extend(item.text() for item in _one_or_more(fields.get("model_aliases")))


def _one_or_more(node: Node | None) -> list[Node]:
    if not node:
        return []
    return node.items() if node.is_list and not node.is_empty else [node]


def _texts(node: Node | None) -> dict[str, str]:
    fields = node.fields(None) if node else {}
    return {name: value.text(may_be_empty=True).strip() for name, value in fields.items()}


def user_path(given: str) -> Path:
    return Path(os.path.expanduser(given))  # noqa: PTH111 (it never raises)


def _script(path: Path) -> bytes:
    try:
        script = path.read_bytes()
    except IsADirectoryError:
        raise BadInput(
            f"{path} is a folder, not a script. To score its code, use `proctor existing`."
        ) from None
    except OSError as error:
        raise BadInput(f"cannot read the script {path}: {error.strerror}. {_FORMS}") from error
    if path.suffix in (".py", ".js"):
        raise BadInput(f"{path}:1: a script is run by bash, and this is not bash. {_FORMS}")
    try:
        check_bash(script)
    except BadInput as error:
        raise BadInput(f"{path}:1: {error}") from error
    return script
