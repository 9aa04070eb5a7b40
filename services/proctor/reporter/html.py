"""Renders the report as one self-contained HTML file."""

import base64
import functools
import hashlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path

import jinja2

from proctor.display import plural, printable
from proctor.kinds import kind_named
from proctor.kinds.base import Kind
from proctor.messages import describe_charge, method_name, outcome_name
from proctor.models.documents import parsed
from proctor.reporter import documents, steps, tables
from proctor.reporter.charts import charts
from proctor.reporter.views import view_of
from proctor.trajectories.calls import describe_arguments
from proctor.v1.reporter_pb2 import Report
from proctor.v1.trajectory_pb2 import Trajectory
from proctor.v1.trial_pb2 import OUTCOME_PASSED, Attempt, Evidence, Trial

_TEMPLATES = Path(__file__).with_name("templates")
_SCRIPT = (_TEMPLATES / "report.js").read_text()


def artifacts_shown(report: Report) -> list[str]:
    """Returns the digests of the artifacts that the page embeds, the most useful first."""
    attempts = [attempt for trial in report.trials for attempt in trial.attempts]
    parts: list[Trial | Attempt] = [*report.trials, *attempts]
    evidence: list[Evidence] = [part.tests.evidence for part in parts]
    evidence += [result.evidence for part in parts for result in part.tests.results]
    digests = list(view_of(report.run).artifacts(report))
    digests += [attempt.change.diff_digest for attempt in attempts]
    digests += [each.screenshot_digest for each in evidence]
    results = [result for part in parts for result in part.tests.results]
    digests += [picture.screenshot_digest for result in results for picture in result.pictures]
    # Only older runs need the text of a transcript.
    digests += [part.build.trajectory_digest or part.build.transcript_digest for part in parts]
    answered = (t for t in report.trials if not (t.HasField("trajectory") or t.HasField("build")))
    digests += [trial.transcript_digest for trial in answered]
    digests += [result.transcript_digest for result in results]
    digests += [part.tests.transcript_digest for part in parts]
    digests += [each.trace_digest for each in evidence]
    return [digest for digest in dict.fromkeys(digests) if digest]


def render(report: Report, artifacts: Mapping[str, bytes]) -> Iterator[str]:
    view = view_of(report.run)
    yield from (
        _environment(kind_named(report.run.kind))
        .get_template("report.html")
        .generate(
            report=report,
            artifacts=artifacts,
            view=view,
            document=documents.of_run(report, with_cases=False),
            charts=[
                each
                for each in (*charts(report, view.score), *view.charts(report))
                if each.says_something and view.shows_statistics
            ],
            # Trials that did not pass come first, because a reader looks for those.
            trials=sorted(
                report.trials, key=lambda t: (t.outcome == OUTCOME_PASSED, t.case_number, t.number)
            ),
        )
    )


@functools.cache
def _environment(kind: Kind) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([_TEMPLATES, kind.folder / "templates"]),
        autoescape=True,
        auto_reload=False,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "outcome": outcome_name,
        "method": method_name,
        "text": lambda data: data.decode(errors="replace"),
        "plural": plural,
        "charge": describe_charge,
        "base64": _base64,
        "diff_lines": _diff_lines,
        "trajectory": Trajectory.FromString,
        "arguments": describe_arguments,
        "indented": lambda text: text and json.dumps(parsed(text), ensure_ascii=False, indent=1),
    }
    environment.globals |= {
        "common": tables,
        "steps": steps,
        "script": _SCRIPT,
        # The page's Content-Security-Policy allows only the script with this digest.
        "script_digest": _base64(hashlib.sha256(_SCRIPT.encode()).digest()),
    }
    return environment


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _diff_lines(diff: bytes) -> object:
    from proctor.reporter.highlighting import diff_lines  # a suite's report needs no lexers

    return diff_lines(diff)
