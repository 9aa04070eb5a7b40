"""Loads the built-in providers, and those in the file that PROCTOR_PROVIDERS names."""

import os
import re

from proctor.display import one_line
from proctor.gateway.egress import Address
from proctor.loader import agents, yaml_nodes
from proctor.loader.nodes import Node
from proctor.models.providers import endpoints
from proctor.models.providers.endpoints import Endpoint
from proctor.models.providers.provider import APIS

_VARIABLE = "PROCTOR_PROVIDERS"


def load() -> dict[str, Endpoint]:
    found = endpoints.named()
    if not (given := os.environ.get(_VARIABLE, "").strip()):
        return found
    root = yaml_nodes.read(agents.user_path(given), f"{_VARIABLE} file")
    taken = {*found, *agents.OTHER_FORMS, *agents.bundled()}
    for name, node in root.fields(None).items():
        if not re.fullmatch(agents.PROVIDER_NAME, name):
            raise node.error(f"'{one_line(name)}' cannot be a name: use letters, digits and '-'")
        if name in taken:
            raise node.error(f"'{name}' has a meaning already; choose another name")
        found[name] = _endpoint(name, node)
    return found


def _endpoint(name: str, node: Node) -> Endpoint:
    fields = node.fields(("api", "base_url", "key_variable"), required=("api", "base_url"))
    api = APIS[fields["api"].choice(APIS)]
    url = fields["base_url"].text().strip().rstrip("/").removesuffix(api.PATH)
    try:
        Address.of_web_url(url)
    except ValueError as error:
        raise fields["base_url"].error(f"'base_url' is not a URL: {error}") from error
    if api.PATH.startswith("/v1"):  # so that one server has one address, whatever the format
        url = url.removesuffix("/v1")
    variable = fields["key_variable"].text().strip() if "key_variable" in fields else ""
    if variable and not re.fullmatch(r"[A-Za-z_]\w*", variable, re.ASCII):
        # The value may be the API key itself, so the error does not quote it.
        raise fields["key_variable"].error("'key_variable' is the name of a variable, like MY_KEY")
    setting = f"the base_url of {name} in {_VARIABLE}"
    return Endpoint(name, api.NAME, url, setting, variable, needs_key=bool(variable))
