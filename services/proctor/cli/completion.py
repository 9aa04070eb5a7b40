"""Shell completion. The shell scripts get every candidate from here, so they never go stale."""

import enum
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from proctor.settings import SERVICES, bundled_agents, bundled_folder

FILES = "<files>"  # tells the shell to add its own file names


def script(shell: str) -> str:
    return Path(__file__).with_name("completions").joinpath(f"proctor.{shell}").read_text()


def candidates(root: Any, words: Sequence[str]) -> list[str]:
    """`words` are the arguments after `proctor`. The last one is still being typed."""
    *earlier, typed = words or [""]
    command = root.commands.get(earlier[0], root) if earlier else root
    flags = {flag: each for each in command.params for flag in each.opts if flag.startswith("-")}
    takes_value = {flag for flag, option in flags.items() if not option.is_flag}
    if earlier and earlier[-1] in takes_value:
        found = _values(flags[earlier[-1]])
    elif typed.startswith("-"):
        found = [*flags, "--help"]
    elif command is root:
        found = list(root.commands)
    else:
        pairs = itertools.pairwise(earlier)
        given = sum(
            not word.startswith("-") and before not in takes_value for before, word in pairs
        )
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        left = arguments[given:] or [each for each in arguments if each.nargs == -1]
        found = _values(left[0]) if left else []
    return [each for each in found if each.startswith(typed) or each == FILES]


def _values(parameter: Any) -> list[str]:
    kind = parameter.type_descriptor.annotation
    if isinstance(kind, enum.EnumType):
        return list(kind.__members__)
    match parameter.metavar:
        case "BENCHMARK":
            found = bundled_folder().glob("*/**/benchmark.yaml")
            names = {
                name for path in found for name in path.relative_to(bundled_folder()).parts[:-1]
            }
            return [*sorted(names), FILES]
        case "AGENT":
            bundled = sorted(path.parent.name for path in bundled_agents().glob("*/agent.yaml"))
            return [*bundled, "reference", *_providers(), FILES]
        case "MODEL":
            return [*_providers(), FILES]
        case "RUN":
            return ["latest"]
        case "RUN_OR_FILE":
            return ["latest", FILES]
        case "SERVICE":
            return list(SERVICES)
        case "BACKEND":
            from proctor.sandboxes import BACKENDS

            return list(BACKENDS)
    return [FILES] if str(parameter.metavar).endswith(("FILE", "DIR", "SCRIPT")) else []


def _providers() -> list[str]:
    from proctor.models.providers.endpoints import named

    return [f"{name}:" for name in named()]
