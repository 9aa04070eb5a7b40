"""The report as one HTML file that needs nothing else."""

import base64
from collections.abc import Mapping

import jinja2

from proctor.display import plural, printable
from proctor.messages import describe_evidence, figure, method_name, outcome_name
from proctor.reporter import tables
from proctor.reporter.views import view_of
from proctor.v1.reporter_pb2 import Report
from proctor.v1.trial_pb2 import Attempt, Evidence, Trial

_DIFF_LINES_SHOWN = 2000
_DIFF_CLASSES = {"+++": "file", "---": "file", "@@": "hunk", "+": "added", "-": "removed"}


def artifacts_shown(report: Report) -> list[str]:
    """The digests of what the page embeds, the most useful first."""
    attempts = [attempt for trial in report.trials for attempt in trial.attempts]
    parts: list[Trial | Attempt] = [*report.trials, *attempts]
    evidence: list[Evidence] = [part.tests.evidence for part in parts]
    evidence += [result.evidence for part in parts for result in part.tests.results]
    digests = [trial.rubric.shown_digest for trial in report.trials]
    digests += [attempt.change.diff_digest for attempt in attempts]
    digests += [each.screenshot_digest for each in evidence]
    results = [result for part in parts for result in part.tests.results]
    digests += [picture.screenshot_digest for result in results for picture in result.pictures]
    digests += [trial.transcript_digest for trial in report.trials]
    digests += [attempt.build.transcript_digest for attempt in attempts]
    digests += [result.transcript_digest for result in results]
    digests += [part.tests.transcript_digest for part in parts]
    digests += [each.trace_digest for each in evidence]
    return [digest for digest in dict.fromkeys(digests) if digest]


def render(report: Report, artifacts: Mapping[str, bytes]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("proctor.reporter"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "outcome": outcome_name,
        "figure": figure,
        "method": method_name,
        "text": lambda data: data.decode(errors="replace"),
        "plural": plural,
        "base64": lambda data: base64.b64encode(data).decode(),
        "diff_lines": _diff_lines,
    }
    environment.globals["evidence_of"] = describe_evidence
    page = environment.get_template("report.html")
    return page.render(report=report, artifacts=artifacts, view=view_of(report), common=tables)


def _diff_lines(diff: bytes) -> list[tuple[str, str]]:
    lines = diff.decode(errors="replace").split("\n")[:-1]
    shown = [
        (next((kind for mark, kind in _DIFF_CLASSES.items() if line.startswith(mark)), ""), line)
        for line in lines[:_DIFF_LINES_SHOWN]
    ]
    if hidden := len(lines) - len(shown):
        shown.append(("hunk", f"... and {plural(hidden, 'more line')}"))
    return shown
