"""The settings of every HTML template. They keep users' and agents' text as text."""

from collections.abc import Sequence
from pathlib import Path

import jinja2

from proctor.display import plural, printable
from proctor.messages import outcome_name


def html_environment(folders: Sequence[Path]) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folders),
        autoescape=True,
        auto_reload=False,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"outcome": outcome_name, "plural": plural}
    return environment
