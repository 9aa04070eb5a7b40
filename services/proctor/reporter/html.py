"""Renders the report as one self-contained HTML file."""

import base64
import functools
import hashlib
import itertools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import jinja2

from proctor.kinds import kind_named
from proctor.kinds.base import Kind
from proctor.messages import describe_charge, method_name
from proctor.models.documents import parsed
from proctor.reporter import documents, steps, tables
from proctor.reporter.charts import Chart, charts
from proctor.reporter.views import view_of
from proctor.stats.sequences import in_order
from proctor.templating import html_environment
from proctor.trajectories.calls import describe_arguments
from proctor.v1.reporter_pb2 import Report
from proctor.v1.trajectory_pb2 import Trajectory
from proctor.v1.trial_pb2 import OUTCOME_PASSED, Attempt, Trial

_TEMPLATES = Path(__file__).with_name("templates")
_SCRIPT = (_TEMPLATES / "report.js").read_text()


def summary_texts(report: Report) -> list[str]:
    return _distinct(view_of(report.run).summary_texts(report))


def texts_shown(report: Report) -> list[str]:
    """Returns the digests of the artifacts that the trials show as text."""
    changes, _, transcripts, _ = _artifacts_by_use(report)
    return _distinct([*changes, *transcripts])


def artifacts_shown(report: Report) -> list[str]:
    """Returns the digests of the artifacts that the file embeds, the most useful first."""
    return _distinct(itertools.chain(summary_texts(report), *_artifacts_by_use(report)))


def _artifacts_by_use(report: Report) -> tuple[list[str], list[str], list[str], list[str]]:
    """Returns the digests of the agents' work, the screenshots, the transcripts and the files."""
    view = view_of(report.run)
    attempts = [attempt for trial in report.trials for attempt in trial.attempts]
    worked = (
        trial for trial in report.trials if trial.HasField("build") or trial.HasField("tests")
    )
    parts: list[Trial | Attempt] = [*worked, *attempts]
    results = [result for part in parts for result in part.tests.results]
    evidence = [part.tests.evidence for part in parts] + [result.evidence for result in results]
    work = [*view.trial_texts(report), *(attempt.change.diff_digest for attempt in attempts)]
    pictures = [each.screenshot_digest for each in evidence]
    pictures += [picture.screenshot_digest for result in results for picture in result.pictures]
    # Only older runs need the text of a transcript.
    transcripts = [part.build.trajectory_digest or part.build.transcript_digest for part in parts]
    answered = (t for t in report.trials if not (t.HasField("trajectory") or t.HasField("build")))
    transcripts += [trial.transcript_digest for trial in answered]
    transcripts += [result.transcript_digest for result in results]
    transcripts += [part.tests.transcript_digest for part in parts]
    return (
        work,
        pictures,
        transcripts,
        [*view.downloads(report), *(e.trace_digest for e in evidence)],
    )


def _distinct(digests: Iterable[str]) -> list[str]:
    return [digest for digest in dict.fromkeys(digests) if digest]


def render(report: Report, artifacts: Mapping[str, bytes]) -> Iterator[str]:
    template = _environment(kind_named(report.run.kind)).get_template("report.html")
    # Trials that did not pass come first, because a reader looks for those.
    trials = in_order(
        report.trials, lambda t: (t.outcome == OUTCOME_PASSED, t.case_number, t.number)
    )
    yield from template.generate(**_summary(report, artifacts), trials=trials, linked=False)


def render_summary(report: Report, texts: Mapping[str, bytes]) -> tuple[str, str]:
    """Returns the findings, and then the tables and charts."""
    kind, shown = kind_named(report.run.kind), _summary(report, texts)
    return _section("answers", kind, **shown), _section("figures", kind, **shown)


def render_trial(report: Report, texts: Mapping[str, bytes]) -> str:
    """The report has only the one trial, and no summaries."""
    kind, view = kind_named(report.run.kind), view_of(report.run)
    return _section("trial", kind, report=report, artifacts=texts, view=view)


def render_activity(activity: Sequence[tuple[str, str, Trajectory]]) -> str:
    return _section("activity", activity=activity)


def render_document(document: documents.Document, drawn: Sequence[Chart] = ()) -> str:
    return _section("document", document=document, charts=drawn)


def _summary(report: Report, artifacts: Mapping[str, bytes]) -> dict[str, object]:
    view = view_of(report.run)
    drawn = *charts(report, view.score), *view.charts(report)
    return {
        "report": report,
        "artifacts": artifacts,
        "view": view,
        "document": documents.of_run(report),
        "charts": [each for each in drawn if each.says_something and view.shows_statistics],
    }


def _section(part: str, kind: Kind | None = None, /, **shown: object) -> str:
    template = _environment(kind).get_template("section.html")
    return template.render(part=part, linked=True, **shown).strip()


@functools.cache
def _environment(kind: Kind | None) -> jinja2.Environment:
    environment = html_environment(
        [_TEMPLATES, kind.folder / "templates"] if kind else [_TEMPLATES]
    )
    environment.filters |= {
        "method": method_name,
        "text": lambda data: data.decode(errors="replace"),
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
