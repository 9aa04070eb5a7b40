"""Prints what this version offers to programs, and how it reads the files that are named."""

import asyncio
import enum
import hashlib
import inspect
import json
import os
import sys
from pathlib import Path
from unittest import mock

import typer
from google.protobuf.json_format import MessageToDict

from proctor import client, errors, loader
from proctor.cli.main import app
from proctor.settings import Settings


def command_line(name, command):
    yield name
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        is_argument = each in arguments
        names = [f"argument {arguments.index(each)}"] if is_argument else each.opts
        for label in (f"{name} {word}" for word in [*names, *each.secondary_opts]):
            yield f"{label} takes {'no' if getattr(each, 'is_flag', False) else 'a'} value"
            if not each.required:
                yield f"{label} may be left out"
            if each.multiple or each.nargs < 0:
                yield f"{label} may be repeated"
            if each.envvar:
                yield f"{label} reads {each.envvar}"
            if isinstance(kind := each.type_descriptor.annotation, enum.EnumType):
                yield from (f"{label} may be {choice.value}" for choice in kind)
    for word, below in getattr(command, "commands", {}).items():
        yield from command_line(f"{name} {word}", below)


def settings():
    with mock.patch.object(os.environ, "get", wraps=os.environ.get) as get:
        usual = Settings()
    for name in {call.args[0] for call in get.call_args_list}:
        for value in ("0", "0.5", "77", "true", "false"):
            with mock.patch.dict(os.environ, {name: value}):
                try:
                    has_effect = Settings() != usual
                except errors.BadInput:
                    continue
            yield f"{name} may be {value}"
            if has_effect:
                yield f"{name}={value} changes a setting"


def function(name, value):
    yield f"{name} is {'async' if inspect.iscoroutinefunction(value) else 'plain'}"
    parameters = inspect.signature(value).parameters.values()
    for place, each in enumerate(parameters):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"{name} takes any {each.kind.description}"
            continue
        if each.kind != each.KEYWORD_ONLY:
            yield f"{name} takes {each.name} in place {place}"
        if each.kind != each.POSITIONAL_ONLY:
            yield f"{name} takes {each.name}="
        if each.default is not each.empty:
            yield f"{name} has the default {each.name}={each.default!r}"
    needed = sum(each.default is each.empty and "*" not in str(each) for each in parameters)
    yield from (f"{name} needs at most {n} arguments" for n in range(needed, len(parameters) + 1))


def python(module):
    for name, value in vars(module).items():
        if inspect.isclass(value) and not name.startswith("_"):
            label = f"{module.__name__}.{name}"
            yield from (f"{label} is a {base.__name__}" for base in value.__mro__)
            for member, method in inspect.getmembers(value, inspect.isfunction):
                if member.endswith("__") or not member.startswith("_"):
                    yield from function(f"{label}.{member}", method)


async def agent(path):
    """What the client would send for an agent file. It reaches no server."""
    async with client.AsyncClient("unix:no-server") as offline:
        offline.artifacts.put = mock.AsyncMock(side_effect=lambda b: hashlib.sha256(b).hexdigest())
        offline.create_run = mock.AsyncMock(side_effect=lambda spec: spec)
        return (await offline.start("support-agent", [path])).agents[0]


def read(path):
    if path.name == "benchmark.yaml":
        return loader.load(loader.read(path))
    return asyncio.run(agent(path))


offers = [
    *command_line("proctor", typer.main.get_command(app)),
    *settings(),
    *python(client),
    *python(errors),
    *(f"{name} is bundled" for name in [*loader.bundled(), *loader.groups()]),
]
files = {path: MessageToDict(read(Path(path))) for path in sys.argv[1:]}
print(json.dumps({"offers": offers, "files": files}))
