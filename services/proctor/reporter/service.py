"""ReporterService."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterable, Iterator

from google.protobuf.message import DecodeError

from proctor.client.aio import AsyncClient
from proctor.errors import BadInput, DataLoss, NotFound
from proctor.kinds import kind_named
from proctor.messages import percent
from proctor.reporter import atif, documents, exports, gate, html, ranking, text
from proctor.reporter.comparison import caveats, compare, count_unscored
from proctor.reporter.documents import Document
from proctor.reporter.notes import notes
from proctor.reporter.tables import ranked
from proctor.reporter.views import view_of
from proctor.rpc.server import Context
from proctor.stats import pairing
from proctor.stats.counting import mark_withheld
from proctor.stats.summaries import summarize_all
from proctor.v1 import reporter_pb2 as pb
from proctor.v1.reporter_pb2_grpc import ReporterServiceServicer
from proctor.v1.run_pb2 import (
    RUN_STATE_COMPLETED,
    RUN_STATE_RUNNING,
    Results,
    Run,
)
from proctor_supervisor.archive import chunks

_MAX_EMBEDDED_BYTES = 20 << 20
_PART_BYTES = 1 << 20


class Reporter(ReporterServiceServicer):
    def __init__(self, scheduler: AsyncClient) -> None:
        self._scheduler = scheduler
        self._latest = pb.Report()  # cached: a run is often requested in several formats in a row

    async def RenderReport(
        self, request: pb.RenderReportRequest, context: Context
    ) -> AsyncIterator[pb.RenderReportResponse]:
        report = await self._report(request.run_id)
        if request.format == pb.REPORT_FORMAT_ATIF:
            yield pb.RenderReportResponse()  # a run may have no trials, but a response has a part
            async for chunk in self._trajectories(report):
                yield pb.RenderReportResponse(chunk=chunk)
            return
        pieces = iter(await self._render(report, request))
        while data := await asyncio.to_thread(_next_part, pieces):
            for chunk in chunks(data):
                yield pb.RenderReportResponse(chunk=chunk)

    async def GetReport(
        self, request: pb.GetReportRequest, context: Context
    ) -> AsyncIterator[pb.Report]:
        report = await self._report(request.run_id)
        yield exports.without_trials(report)
        part, size = pb.Report(), 0
        for trial in [] if request.without_trials else report.trials:
            part.trials.append(trial)
            if (size := size + trial.ByteSize()) > _PART_BYTES:
                yield part
                part, size = pb.Report(), 0
        if size:
            yield part

    async def CompareRuns(
        self, request: pb.CompareRunsRequest, context: Context
    ) -> pb.CompareRunsResponse:
        before = after = await self._results(request.after, "after")
        first, *others = (agent.name for agent in after.run.spec.agents)
        pairs = [(first, other) for other in others]
        if request.HasField("before"):
            before = await self._results(request.before, "before")
            pairs = pairing.agent_pairs(before.run, after.run)
        pairing.check_comparable(before.run, after.run)
        if not pairs:
            raise BadInput("that run has one agent; name a second run", field="before")

        def respond() -> pb.CompareRunsResponse:
            found = pb.CompareRunsResponse(
                before_run_id=before.run.id,
                after_run_id=after.run.id,
                comparisons=[compare(before, after, pair) for pair in pairs],
                notes=caveats(before, after),
                incomplete=any(
                    count_unscored(side.trials) or side.run.state != RUN_STATE_COMPLETED
                    for side in (before, after)
                ),
            )
            found.rendered = _render_document(documents.of_comparison(found, after.run), request)
            return found

        return await asyncio.to_thread(respond)

    async def RankAgents(
        self, request: pb.RankAgentsRequest, context: Context
    ) -> pb.RankAgentsResponse:
        runs = [await self._scheduler.get_run(run_id) for run_id in dict.fromkeys(request.run_ids)]
        stored = [run async for run in self._scheduler.runs()] if request.benchmarks else []
        remarks: list[str] = []
        for benchmark in request.benchmarks:
            chosen, left_out = ranking.choose_runs(stored, benchmark)
            runs, remarks = runs + chosen, remarks + left_out
        if not runs:
            raise BadInput("name a benchmark, or runs", field="benchmarks")
        board = await asyncio.to_thread(
            ranking.rank, [await self._with_trials(run) for run in runs]
        )
        board.notes.extend(remarks)
        show = percent if board.benchmarks[1:] else view_of(runs[0]).score
        rendered = _render_document(documents.of_leaderboard(board, show), request)
        return pb.RankAgentsResponse(leaderboard=board, rendered=rendered)

    async def _render(self, report: pb.Report, request: pb.RenderReportRequest) -> Iterable[str]:
        match request.format:
            case pb.REPORT_FORMAT_UNSPECIFIED | pb.REPORT_FORMAT_TEXT:
                document = await asyncio.to_thread(documents.of_run, report)
                return text.plain_parts(document, _width(request))
            case pb.REPORT_FORMAT_MARKDOWN:
                return _lazily(lambda: text.markdown(documents.of_run(report)))
            case pb.REPORT_FORMAT_JSON:
                return exports.as_json_parts(report)
            case pb.REPORT_FORMAT_CSV:
                return _lazily(lambda: exports.as_csv(report))
            case pb.REPORT_FORMAT_JUNIT:
                return _lazily(lambda: exports.as_junit(report))
            case pb.REPORT_FORMAT_HTML:
                return html.render(report, await self._artifacts(report))
            case pb.REPORT_FORMAT_SHEET:
                return [view_of(report.run).sheet(report, await self._artifacts(report))]
        raise BadInput(f"there is no format {request.format}", field="format")

    async def _trajectories(self, report: pb.Report) -> AsyncIterator[bytes]:
        """Fetches one trial's artifacts at a time, since all together may be large."""
        for trial in report.trials:
            found = {
                each: await self._scheduler.artifacts.get(each) for each in atif.digests_in(trial)
            }
            for chunk in chunks("".join(atif.lines(report, trial, found)).encode()):
                yield chunk

    async def _report(self, run_id: str) -> pb.Report:
        run = await self._scheduler.get_run(run_id)
        if run.state != RUN_STATE_RUNNING and self._latest.run == run:
            return self._latest
        report = await self._with_trials(run)
        baseline = None
        if run.spec.HasField("baseline"):
            baseline = await self._results(run.spec.baseline, "spec.baseline")
        await asyncio.to_thread(_complete_report, report, baseline)
        self._latest = report
        return report

    async def _with_trials(self, run: Run) -> pb.Report:
        report = pb.Report(run=run)
        async for trial in self._scheduler.trials(run.id):
            report.trials.append(trial)
        mark_withheld(report.trials)
        return report

    async def _results(self, named: Results, field: str) -> pb.Report:
        if not named.report_digest:
            return await self._with_trials(await self._scheduler.get_run(named.run_id))
        with contextlib.suppress(DecodeError):
            report = pb.Report.FromString(await self._scheduler.artifacts.get(named.report_digest))
            if report.run.spec.agents:
                mark_withheld(report.trials)
                return report
        raise BadInput(f"artifact {named.report_digest} is not a Report", field=field)

    async def _artifacts(self, report: pb.Report) -> dict[str, bytes]:
        """Fetches as many artifacts as fit in a file small enough to share.

        The page lists the others by digest.
        """
        found: dict[str, bytes] = {}
        room = _MAX_EMBEDDED_BYTES
        for digest in html.artifacts_shown(report):
            with contextlib.suppress(NotFound, DataLoss):
                data = await self._scheduler.artifacts.get(digest)
                if (room := room - len(data)) < 0:
                    break
                found[digest] = data
        return found


def _complete_report(report: pb.Report, baseline: pb.Report | None) -> None:
    run = report.run
    agents = [agent.name for agent in run.spec.agents]
    control = next((agent.name for agent in run.spec.agents if agent.control), "")
    report.summaries.extend(
        summarize_all(kind_named(run.kind), agents, report.trials, control, run.max_score)
    )
    view_of(run).add_to_report(report)
    report.notes.extend(notes(report))
    best = [summary.agent for summary in ranked(report) if summary.HasField("mean_score")]
    if best[1:] and view_of(run).shows_statistics:
        report.lead.CopyFrom(compare(report, report, (best[1], best[0])))
    report.against_control.extend(
        compare(report, report, (control, agent))
        for agent in agents
        if control and agent != control
    )
    if run.spec.extension.fail_if_worse:
        report.gate.CopyFrom(gate.against_control(report))
    elif baseline:
        report.gate.CopyFrom(gate.decide(baseline, report))
        report.notes.extend(caveats(baseline, report))


def _render_document(
    document: Document, request: pb.CompareRunsRequest | pb.RankAgentsRequest
) -> str:
    if request.format == pb.REPORT_FORMAT_MARKDOWN:
        return text.markdown(document)
    if request.format not in (pb.REPORT_FORMAT_UNSPECIFIED, pb.REPORT_FORMAT_TEXT):
        raise BadInput("the format must be text or Markdown", field="format")
    return text.plain(document, _width(request)) if request.format else ""


def _width(request: pb.RenderReportRequest | pb.CompareRunsRequest | pb.RankAgentsRequest) -> int:
    return min(max(request.width or 100, 40), 1000)


def _lazily(render: Callable[[], str]) -> Iterator[str]:
    yield render()


def _next_part(pieces: Iterator[str]) -> bytes:
    part = bytearray()
    for piece in pieces:
        part += piece.encode()
        if len(part) > _PART_BYTES:
            break
    return bytes(part)
