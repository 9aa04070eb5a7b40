"""The entry point: the list of commands, and how an error ends one."""

import gc
import os
import signal
import sys
from typing import Annotated

import typer

from proctor.cli import again, authoring, doctor, evaluate, inspect, serve
from proctor.cli.process import BAD_INPUT, INCOMPLETE, complain
from proctor.errors import BadInput, NotReady, ProctorError

app = typer.Typer(
    help="Evaluate AI agents: run them in sandboxes, test what they built, and score it.",
    epilog="Exit status: 0 done, 1 a gate or a test failed, 2 bad input, 3 incomplete or UNSCORED.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    *(evaluate.run, evaluate.existing, evaluate.refactor, evaluate.grade, evaluate.test),
    *(inspect.diff, inspect.list_, authoring.list_tests),
    *(again.retry, again.rescore, authoring.validate, authoring.init),
    *(inspect.runs, inspect.watch, inspect.cancel, inspect.report, serve.serve, doctor.doctor),
):
    app.command(command.__name__.rstrip("_").replace("_", "-"))(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"proctor {version('proctor-evals')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    from proctor.rpc import logging

    logging.configure("info" if context.invoked_subcommand == "serve" else "warning")


def main() -> None:
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")  # its fork handlers can hang us
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    gc.set_threshold(50_000)  # imports make many objects and no garbage
    signal.signal(signal.SIGINT, lambda *_: sys.exit(INCOMPLETE))
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app(prog_name="proctor")
    except ProctorError as error:
        complain(str(error))
        sys.exit(BAD_INPUT if isinstance(error, BadInput | NotReady) else INCOMPLETE)
    finally:
        gc.freeze()  # nor is there a point in collecting at exit
