"""Loads agents, from how the user names them or from their YAML files, and prices."""

import json
import os
import re
import urllib.parse
from collections.abc import Callable
from pathlib import Path

from proctor.display import one_line, printable, suggestion
from proctor.errors import BadInput
from proctor.gateway.egress import Address
from proctor.loader import yaml_nodes
from proctor.loader.nodes import Fields, Node
from proctor.models.providers import BASE_URLS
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
_FORMS = (
    "An agent is claude-code, codex, mini-swe-agent, a bash script, a .yaml file, openai:MODEL, "
    "anthropic:MODEL, a URL, python:MODULE:FUNCTION or reference[:NAME]."
)
_CLI_KEYS = "install", "provider", "model"
# The keys that each kind takes, beside `agent` and `name`.
_KEYS = {
    "model": ("system_prompt", "options"),
    "http": ("system_prompt", "headers", "request", "answer"),
    "python": ("system_prompt",),
    "script": ("system_prompt", "files", "variables", "allowed_hosts", *_CLI_KEYS),
    "bundled": ("system_prompt", "variables", "allowed_hosts"),
    "reference": (),
}
_PLACEHOLDERS = "input", "system", "history", "messages"


def load(given: str, upload: Upload) -> Agent:
    if given.lower().endswith((".yaml", ".yml")) and "://" not in given:
        return _from_file(user_path(given), upload)
    return _from_words(given, Path(), upload)


def bundled() -> dict[str, Path]:
    return {file.parent.name: file for file in sorted(bundled_agents().glob("*/agent.yaml"))}


def load_bundled(given: str, upload: Upload) -> Agent:
    """Takes NAME, NAME:MODEL, or NAME:PROVIDER:MODEL where it can work with several."""
    name, _, chosen = given.partition(":")
    if name not in (known := bundled()):
        raise BadInput(f"there is no agent '{one_line(name)}'; {suggestion(name, known)}")
    agent = _from_file(known[name], upload)
    model = agent.script.model
    if named := re.match(rf"({'|'.join(BASE_URLS)}):", chosen):
        if named[1] not in _providers(_parse(known[name], "agent file").fields(None)["provider"]):
            raise BadInput(f"{name} cannot work with the provider {named[1]}")
        model.provider, chosen = named[1], chosen[named.end() :]
    agent.name, model.name = one_line(given), chosen.strip() or model.name
    return agent


def model(given: str) -> Model:
    provider, _, name = printable(given).partition(":")
    if provider not in BASE_URLS or not name.strip():
        raise BadInput(f"a model is openai:MODEL or anthropic:MODEL, not '{one_line(given)}'")
    return Model(provider=provider, name=name.strip())


def prices(path: Path) -> dict[str, Price]:
    found = {}
    for name, node in _parse(path, "price file").fields(None).items():
        fields = node.fields([each.name for each in Price.DESCRIPTOR.fields], ["input", "output"])
        found[name] = Price(**{k: v.number(least=0, most=1e6, unit="$") for k, v in fields.items()})
    return found


def _from_words(given: str, base: Path, upload: Upload) -> Agent:
    name = printable(given)
    kind, _, rest = name.partition(":")
    if kind == "reference":
        return Agent(name=name, reference=ReferenceAgent(name=rest))
    if kind in bundled():
        return Agent(name=name, bundled=BundledAgent(name=name))
    if kind in BASE_URLS:
        return Agent(name=name, model=model(given))
    if kind in ("http", "https"):
        return _web_service(name)
    if kind == "python":
        module, _, function = rest.removesuffix("()").partition(":")
        if not (module and function):
            raise BadInput(f"'{name}' must be python:MODULE:FUNCTION")
        module = module.removesuffix(".py").removeprefix("./").replace("/", ".")
        return Agent(name=name, python=PythonAgent(module=module, function=function))
    path = base / user_path(given)
    script = ScriptAgent(script_digest=upload(_script(path)))
    return Agent(name=printable(path.name), script=script)


def _web_service(url: str) -> Agent:
    try:
        parts = urllib.parse.urlsplit(url)
    except ValueError as error:
        raise BadInput(f"'{url}' is not a URL: {error}") from error
    # A password or a query may hold a secret, and the name is in every report.
    name = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    return Agent(name=name, http=HttpAgent(url=url))


def _from_file(path: Path, upload: Upload) -> Agent:
    root = _parse(path, "agent file")
    fields = root.fields({"agent", "name"}.union(*_KEYS.values()), required=["agent"])
    try:
        agent = _from_words(fields["agent"].text().strip(), path.parent, upload)
    except BadInput as error:
        raise fields["agent"].error(str(error)) from error
    kind = str(agent.WhichOneof("kind"))
    for key in fields.keys() - {"agent", "name", *_KEYS[kind]}:
        raise fields[key].error(f"'{key}' does not go with this kind of agent ({kind})")
    agent.name = one_line(fields["name"].text() if "name" in fields else path.stem)
    if "system_prompt" in fields:
        agent.system_prompt = fields["system_prompt"].text().strip()
    if "options" in fields:
        for key in fields["options"].fields(None).keys() & {"model", "messages"}:
            raise fields["options"].error(f"'{key}' is Proctor's to set")
        agent.model.options_json = json.dumps(fields["options"].data())
    if kind == "http":
        _add_http(agent.http, fields)
    if kind == "script":
        _add_script(agent.script, fields, path.parent, upload)
        _add_cli(agent.script, fields, path.parent)
    if kind == "bundled":
        _add_script(agent.bundled.more, fields, path.parent, upload)
    return agent


def _add_http(http: HttpAgent, fields: Fields) -> None:
    http.headers.update(_texts(fields.get("headers"), r"[\w!#$%&'*+.^`|~-]+"))
    if "answer" in fields:
        http.answer_path = fields["answer"].text().strip()
    if request := fields.get("request"):
        if not (request.is_mapping or request.is_list):
            raise request.error("'request' is the JSON body, written as YAML keys, not as text")
        http.request_json = json.dumps(request.data())
        used = re.findall(r"\{\{\s*(.*?)\s*\}\}", re.sub(r'"\s*:\s*\{', "", http.request_json))
        for word in set(used) - set(_PLACEHOLDERS):
            raise request.error(f"there is no {{{{{word}}}}}; {suggestion(word, _PLACEHOLDERS)}")
        if not {"input", "messages"} & set(used):
            raise request.error('the request never holds the question: add "{{input}}"')


def _add_script(script: ScriptAgent, fields: Fields, base: Path, upload: Upload) -> None:
    script.variables.update(_texts(fields.get("variables"), r"[A-Za-z_]\w*"))
    for host in fields["allowed_hosts"].items() if "allowed_hosts" in fields else []:
        try:
            Address.of(host.text().strip())
        except ValueError as error:
            raise host.error(f"'{one_line(host.text())}' cannot be a host: {error}") from error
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
                f"cannot take {source}: {getattr(error, 'strerror', error)}"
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
        script.model.provider = _providers(fields["provider"])[0]
    if "model" in fields:
        if "provider" not in fields:
            raise fields["model"].error("'model' needs a 'provider': openai or anthropic")
        script.model.name = fields["model"].text().strip()


def _providers(node: Node) -> list[str]:
    """The first is the default."""
    items = node.items() if node.is_list and not node.is_empty else [node]
    return [item.choice(BASE_URLS) for item in items]


def _texts(node: Node | None, name_pattern: str) -> dict[str, str]:
    fields = node.fields(None) if node else {}
    for name, value in fields.items():
        if not re.fullmatch(name_pattern, name, re.ASCII):
            raise value.error(f"'{one_line(name)}' cannot be a name here")
    return {name: value.text(may_be_empty=True).strip() for name, value in fields.items()}


def user_path(given: str) -> Path:
    return Path(os.path.expanduser(given))  # noqa: PTH111 (it never raises)


def _parse(path: Path, what: str) -> Node:
    try:
        return yaml_nodes.parse(path.read_bytes(), str(path))
    except OSError as error:
        raise BadInput(f"cannot read the {what} {path}: {error.strerror}") from error


def _script(path: Path) -> bytes:
    """Refuses what bash would stumble over, since the agent would be blamed."""
    try:
        script = path.read_bytes()
    except IsADirectoryError:
        raise BadInput(
            f"{path} is a folder, not a script. To score its code, use `proctor existing`."
        ) from None
    except OSError as error:
        raise BadInput(f"cannot read the script {path}: {error.strerror}. {_FORMS}") from error
    first_line = script.partition(b"\n")[0]
    if b"\0" in first_line:
        raise BadInput(f"{path}:1: this is not a bash script; save it as UTF-8 text")
    if script.startswith(b"\xef\xbb\xbf"):
        raise BadInput(f"{path}:1: bash cannot read a byte order mark; save it as plain UTF-8")
    if first_line.endswith(b"\r"):
        raise BadInput(f"{path}:1: bash cannot read Windows line endings; save it with LF")
    if (first_line.startswith(b"#!") and b"sh" not in first_line) or path.suffix in (".py", ".js"):
        raise BadInput(f"{path}:1: a script is run by bash, and this is not bash. {_FORMS}")
    return script
