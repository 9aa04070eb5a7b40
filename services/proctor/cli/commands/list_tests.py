"""`proctor list-tests`"""

from typing import Annotated

import typer

from proctor.cli import options
from proctor.kinds import kind_named


def list_tests(
    benchmark: Annotated[
        str | None, typer.Argument(metavar="BENCHMARK", help="Default: every bundled challenge.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Show a benchmark's tests, and how each will run.

    \b
    proctor list-tests room-booking
    """
    from json import dumps

    from proctor import loader
    from proctor.cli.output import listing
    from proctor.client.inputs import Inputs

    loaded = []
    for name in [benchmark] if benchmark else loader.bundled():
        (inputs := Inputs()).benchmark(name, has_server=False)
        if inputs.loaded and (benchmark or kind_named(inputs.loaded.kind_name).has_extenders):
            loaded.append(inputs.loaded)
    tests = [test for each in loaded for test in listing.tests_of(each)]
    print(dumps({"tests": tests}, indent=2) if json else listing.as_text(tests))
