"""The entry point. It registers the commands, and turns errors into exit statuses."""

import enum
import errno
import gc
import os
import signal
import sys
from typing import Annotated

import typer

from proctor.cli.commands import (
    agreement,
    cancel,
    compare,
    delete,
    diff,
    doctor,
    existing,
    grade,
    images,
    init,
    label,
    leaderboard,
    list_,
    list_tests,
    refactor,
    report,
    rescore,
    retry,
    run,
    runs,
    serve,
    test,
    trend,
    validate,
    view,
    watch,
)
from proctor.cli.process import BAD_INPUT, INCOMPLETE, print_stderr
from proctor.errors import BadInput, NotReady, ProctorError

app = typer.Typer(
    epilog="Exit status: 0 done, 1 a gate or a test failed, 2 bad input, 3 incomplete or UNSCORED.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    run.run,
    existing.existing,
    refactor.refactor,
    grade.grade,
    test.test,
    compare.compare,
    leaderboard.leaderboard,
    trend.trend,
    diff.diff,
    list_.list_,
    list_tests.list_tests,
    retry.retry,
    rescore.rescore,
    label.label,
    agreement.agreement,
    validate.validate,
    init.init,
    images.images,
    runs.runs,
    view.view,
    watch.watch,
    cancel.cancel,
    delete.delete,
    report.report,
    serve.serve,
    doctor.doctor,
):
    app.command(command.__name__.rstrip("_").replace("_", "-"))(command)


class Shell(enum.StrEnum):
    bash = "bash"
    zsh = "zsh"
    fish = "fish"


@app.callback(invoke_without_command=True)
def _before_any_command(
    context: typer.Context,
    wizard: Annotated[bool, typer.Option("--wizard", help="Build a command step by step.")] = False,
    completions: Annotated[Shell | None, typer.Option(help="Print a shell's completions.")] = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Evaluate AI agents: run them in sandboxes, test what they built, and score it.

    \b
    proctor run support-agent
    proctor compare 3f9a latest
    proctor --wizard
    source <(proctor --completions bash)
    """
    if version:
        from importlib import metadata

        print(f"proctor {metadata.version('proctor-evals')}")
    elif completions:
        from proctor.cli import completion

        print(completion.script(completions), end="")
    elif wizard:
        from proctor.cli.wizard import main

        main()
    else:
        from proctor.rpc import logging

        return logging.configure("info" if context.invoked_subcommand == "serve" else "warning")
    raise typer.Exit


def main() -> None:
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")  # gRPC's fork handlers can hang
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    gc.set_threshold(300_000)  # imports make many objects and no garbage; see `after_imports`
    signal.signal(signal.SIGINT, lambda *_: sys.exit(INCOMPLETE))
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    if sys.argv[1:2] == ["__complete"]:
        from proctor.cli.completion import candidates

        return print(*candidates(typer.main.get_command(app), sys.argv[2:]), sep="\n")
    from proctor.shortages import raise_file_limit

    raise_file_limit()
    try:
        app(prog_name="proctor")
    except ProctorError as error:
        print_stderr(str(error))
        sys.exit(BAD_INPUT if isinstance(error, BadInput | NotReady) else INCOMPLETE)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        print_stderr(f"the disk is full: {error}")
        sys.exit(INCOMPLETE)
    finally:
        gc.freeze()  # skips the garbage collection at exit, which only wastes time
