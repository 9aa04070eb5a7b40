"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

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
        metavar="BACKEND", help="'local' (the default), 'kubernetes', or 'none' for no isolation."
    ),
]
Headed = Annotated[bool, Option("--headed", help="Show the browser, outside any sandbox.")]

Extenders = Annotated[
    list[str] | None,
    Option(
        "--extender",
        metavar="AGENT",
        help="Who adds the feature; may be repeated. Default: claude-code and codex, "
        "or a reference's stored changes.",
    ),
]
Attempts = Annotated[
    int | None, Option(min=1, max=100, metavar="N", help="Attempts per extender. Default: 3.")
]
Repeat = Annotated[int, Option(min=1, max=1000, metavar="N", help="Trials per agent.")]
Concurrency = Annotated[
    int | None, Option(min=1, max=10_000, metavar="N", help="Steps at once. Default: 4; suites, 8.")
]
Timeout = Annotated[
    float | None,
    Option(min=0.001, metavar="SECONDS", help="An agent's time. Default: 1800; suites, 300."),
]
Judge = Annotated[
    str | None, Option(metavar="MODEL", help="openai:MODEL or anthropic:MODEL, to judge answers.")
]
SelfReport = Annotated[
    bool,
    Option("--self-report", help="On a rubric, show the agent's own scores beside its real ones."),
]
Notes = Annotated[str | None, Option(metavar="TEXT", help="Something for the reports to repeat.")]
Tester = Annotated[
    str | None,
    Option(metavar="MODEL", help="openai:MODEL or anthropic:MODEL, to carry out browser checks."),
]
Budget = Annotated[
    float | None, Option(min=1e-9, metavar="USD", help="Stop once this much is spent.")
]
Prices = Annotated[
    Path | None,
    Option(envvar="PROCTOR_PRICES", metavar="FILE", help="Your own prices per million tokens."),
]
FailUnder = Annotated[
    float | None,
    Option(metavar="SCORE", help="Exit with 1 if an agent's mean score is lower."),
]
Detach = Annotated[bool, Option("--detach", help="Print the run's id and leave. Needs a server.")]

Port = Annotated[
    int | None,
    Option("--port", "-p", min=1024, max=65535, metavar="PORT", help="The app's. Default: 3000."),
]
TestsAtOnce = Annotated[
    int,
    Option(
        "--max-concurrent-tests",
        "-t",
        min=1,
        max=64,
        metavar="N",
        help="Browser tests at once per app.",
    ),
]
PlaywrightOutDir = Annotated[
    Path | None,
    Option(metavar="DIR", help="Save each failure's screenshot, trace and script here."),
]
