"""Arguments and options that several commands take."""

import enum
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from proctor.display import printable

Benchmark = Annotated[
    str, Argument(metavar="BENCHMARK", help="A bundled name, a folder, or a file.")
]
CodeDir = Annotated[Path, Argument(metavar="CODE_DIR", help="The program's folder.")]
RunId = Annotated[
    str,
    Argument(metavar="RUN", callback=printable, help="A run's id, the start of one, or 'latest'."),
]

Server = Annotated[
    str | None,
    Option(envvar="PROCTOR_SERVER", metavar="HOST:PORT", help="Use a server. Default: embedded."),
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Sandbox = Annotated[
    str | None,
    Option(
        metavar="BACKEND",
        help="'local' (the default), 'container', 'kubernetes', or 'none' for no isolation.",
    ),
]
Encoding = Annotated[
    str | None,
    Option(metavar="NAME", help="The encoding of non-Unicode files, such as windows-1251."),
]
PlaywrightOutDir = Annotated[
    Path | None,
    Option(metavar="DIR", help="Save each failure's screenshot, trace and script here."),
]
TaskNames = Annotated[
    list[str] | None,
    Option("--task", metavar="NAME", help="Only this task, or glob pattern; may be repeated."),
]
SkippedTasks = Annotated[
    list[str] | None,
    Option("--skip-task", metavar="NAME", help="Leave out this task or pattern; may be repeated."),
]
SkipUnsupported = Annotated[
    bool, Option("--skip-unsupported", help="Leave out the tasks that Proctor cannot run.")
]
AgentName = Annotated[str, Option("--agent", metavar="NAME", help="Only the agent of this name.")]
LabelFilter = Annotated[
    list[str] | None,
    Option("--label", metavar="KEY=VALUE", help="Only runs with this label; may be repeated."),
]
Since = Annotated[
    str, Option(metavar="TIME", help="Only runs from then on, such as 7d, 12h or 2026-12-01.")
]
Until = Annotated[str, Option(metavar="TIME", help="Only runs from before then.")]
AllowUnauthenticated = Annotated[
    bool, Option("--allow-unauthenticated", help="Listen beyond loopback without access tokens.")
]


class Layout(enum.StrEnum):
    text = "text"
    markdown = "markdown"


LayoutOption = Annotated[Layout, Option("--format", help="How to print it.")]


@dataclass(frozen=True)
class RunOptions:
    """The options of commands that start a run. A command picks its own with `with_options`."""

    judge: Annotated[
        str | None,
        Option(metavar="MODEL", help="PROVIDER:MODEL or an agent file, to judge answers."),
    ] = None
    user: Annotated[
        str | None,
        Option(metavar="MODEL", help="PROVIDER:MODEL or an agent file, to play a suite's users."),
    ] = None
    self_report: Annotated[
        bool,
        Option(
            "--self-report", help="On a rubric, show the agent's own scores beside its real ones."
        ),
    ] = False
    notes: Annotated[
        str | None, Option(metavar="TEXT", help="A note to include in the reports.")
    ] = None
    tags: Annotated[
        list[str] | None,
        Option("--tag", metavar="TAG", help="Run only the cases with this tag; may be repeated."),
    ] = None
    tasks: TaskNames = None
    skipped_tasks: SkippedTasks = None
    skip_unsupported: SkipUnsupported = False
    reward: Annotated[
        str | None, Option(metavar="NAME", help="The named reward that is a task's score.")
    ] = None
    extenders: Annotated[
        list[str] | None,
        Option(
            "--extender",
            metavar="AGENT",
            help="An agent that adds the feature; may be repeated. Default: claude-code and codex, "
            "or a reference's stored changes.",
        ),
    ] = None
    attempts: Annotated[
        int | None, Option(min=1, max=100, metavar="N", help="Attempts per extender. Default: 3.")
    ] = None
    keep_going: Annotated[
        bool, Option("--keep-going", help="Go on testing a program after a confirmed failure.")
    ] = False
    repeat: Annotated[
        int | None,
        Option(
            min=1,
            max=1000,
            metavar="N",
            help="Trials per agent. Default: 1, or 2 to validate tasks.",
        ),
    ] = None
    concurrency: Annotated[
        int | None,
        Option(
            min=1,
            max=10_000,
            metavar="N",
            help="Steps to run at once. Default: 4, or 8 for suites.",
        ),
    ] = None
    timeout: Annotated[
        float | None,
        Option(
            min=0.001,
            metavar="SECONDS",
            help="An agent's time limit. Default: 1800, 300 for suites, or a task's own.",
        ),
    ] = None
    budget: Annotated[
        float | None, Option(min=1e-9, metavar="USD", help="Stop once this much is spent.")
    ] = None
    prices: Annotated[
        Path | None,
        Option(envvar="PROCTOR_PRICES", metavar="FILE", help="Your own prices per million tokens."),
    ] = None
    tester: Annotated[
        str | None,
        Option(
            metavar="MODEL", help="PROVIDER:MODEL or an agent file, to carry out browser checks."
        ),
    ] = None
    port: Annotated[
        int | None,
        Option(
            "--port",
            "-p",
            min=1024,
            max=65535,
            metavar="PORT",
            help="The app's port. Default: 3000.",
        ),
    ] = None
    max_concurrent_tests: Annotated[
        int,
        Option(
            "--max-concurrent-tests",
            "-t",
            min=1,
            max=64,
            metavar="N",
            help="Browser tests at once per app.",
        ),
    ] = 4
    playwright_out_dir: PlaywrightOutDir = None
    headed: Annotated[bool, Option("--headed", help="Show the browser, outside any sandbox.")] = (
        False
    )
    fail_under: Annotated[
        float | None, Option(metavar="SCORE", help="Exit with 1 if an agent's mean score is lower.")
    ] = None
    baseline: Annotated[
        str | None,
        Option(
            metavar="RUN_OR_FILE", help="Exit with 1 on a regression from this run or --json file."
        ),
    ] = None
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show what would run and what it might cost, and stop.")
    ] = False
    detach: Annotated[
        bool, Option("--detach", help="Print the run's id and exit. Needs a server.")
    ] = False
    labels: Annotated[
        list[str] | None,
        Option("--label", metavar="KEY=VALUE", help="A label to find the run by; may be repeated."),
    ] = None
    encoding: Encoding = None
    sandbox: Sandbox = None
    server: Server = None
    json: Json = False


JUDGING = "judge", "self_report", "notes"
TASKS = "tasks", "skipped_tasks", "skip_unsupported", "reward"
EXTENDING = "extenders", "attempts", "keep_going", "repeat", "concurrency", "timeout"
TESTING = "tester", "port", "max_concurrent_tests", "playwright_out_dir", "headed"
SCORING = "budget", "prices", "fail_under", "baseline", "dry_run", "detach"
Command = Callable[..., None]


def with_options(*names: str) -> Callable[[Command], Command]:
    """Adds the named options, and --label, --sandbox, --server and --json, to a command.

    The command receives their values as a `RunOptions` in its first parameter.
    """
    shared = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for name, parameter in inspect.signature(RunOptions).parameters.items()
        if name in (*names, "labels", "sandbox", "server", "json")
    ]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(**given: Any) -> None:
            command(RunOptions(**{each.name: given.pop(each.name) for each in shared}), **given)

        _, *own = inspect.signature(command).parameters.values()
        wrapper.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        wrapper.__annotations__ = {each.name: each.annotation for each in (*own, *shared)}
        return wrapper

    return decorate
