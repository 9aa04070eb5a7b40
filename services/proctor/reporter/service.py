"""ReporterService."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence

from proctor.client.aio import AsyncClient
from proctor.errors import BadInput
from proctor.messages import percent
from proctor.reporter import (
    agreement,
    atif,
    documents,
    exports,
    html,
    ranking,
    sections,
    text,
    trend,
)
from proctor.reporter.chains import Chains
from proctor.reporter.charts import Chart, of_standings
from proctor.reporter.documents import Document
from proctor.reporter.memos import Memos
from proctor.reporter.reports import MANY_TRIALS, Reports, compare_runs
from proctor.reporter.views import view_of
from proctor.rpc.server import Context
from proctor.stats import pairing
from proctor.v1 import reporter_pb2 as pb
from proctor.v1.history_pb2 import RunFilter
from proctor.v1.reporter_pb2_grpc import ReporterServiceServicer
from proctor.v1.run_pb2 import Run
from proctor_supervisor.archive import chunks

_MAX_EMBEDDED_BYTES = 20 << 20  # a file must be small enough to share
_PART_BYTES = 1 << 20
DocumentRequest = (
    pb.CompareRunsRequest | pb.RankAgentsRequest | pb.GetTrendRequest | pb.GetAgreementRequest
)


class Reporter(ReporterServiceServicer):
    def __init__(self, scheduler: AsyncClient, memos: Memos) -> None:
        self._scheduler, self._memos = scheduler, memos
        self._reports = Reports(scheduler, memos)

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
        old, new = request.before, request.after
        is_stored = old.run_id and not (old.report_digest or new.report_digest)
        if is_stored and request.format == pb.REPORT_FORMAT_HTML:  # a page lists the cases itself
            run = await self._scheduler.get_run(new.run_id)
            found = await self._reports.verdicts(await self._scheduler.get_run(old.run_id), run)
        else:
            before = after = await self._reports.results(new, "after")
            first, *others = [agent.name for agent in after.run.spec.agents] or [""]
            pairs, run = [(first, other) for other in others], after.run
            if request.HasField("before"):
                before = await self._reports.results(old, "before")
                pairs = pairing.agent_pairs(before.run, run)
            found = await asyncio.to_thread(compare_runs, before, after, pairs)
        found.rendered = await _render_document(documents.of_comparison(found, run), request)
        return found

    async def RankAgents(
        self, request: pb.RankAgentsRequest, context: Context
    ) -> pb.RankAgentsResponse:
        runs = [await self._scheduler.get_run(run_id) for run_id in dict.fromkeys(request.run_ids)]
        order = [run.spec.benchmark.digest for run in runs]
        runs.sort(
            key=lambda r: (order.index(r.spec.benchmark.digest), -r.create_time.ToNanoseconds())
        )
        stored = await self._labelled_runs(request) if request.benchmarks else []
        remarks: list[str] = []
        chains = Chains(self._scheduler, stored)
        for benchmark in request.benchmarks:
            chosen, left_out = await ranking.choose_runs(stored, benchmark, chains)
            runs, remarks = runs + chosen, remarks + left_out
        if not runs:
            raise BadInput("name a benchmark, or runs", field="benchmarks")
        runs = list({run.id: run for run in runs}.values())
        pooled = ranking.Ranking(runs)
        async for run, figures in self._reports.figures(runs):
            pooled.add(run, figures)
        board = await asyncio.to_thread(pooled.leaderboard)
        board.notes.extend(remarks)
        show = percent if board.benchmarks[1:] else view_of(runs[0]).score
        document, chart = documents.of_leaderboard(board, show), of_standings(board, show)
        rendered = await _render_document(document, request, [chart])
        return pb.RankAgentsResponse(leaderboard=board, rendered=rendered)

    async def GetScores(
        self, request: pb.GetScoresRequest, context: Context
    ) -> pb.GetScoresResponse:
        run_ids = [run_id for run_id in request.run_ids if run_id.isalnum()]
        return pb.GetScoresResponse(scores=(await self._reports.scores(run_ids)).values())

    async def GetTrend(self, request: pb.GetTrendRequest, context: Context) -> pb.GetTrendResponse:
        found, show = await trend.follow(request, self._scheduler, self._reports)
        document, chart = trend.document(found, show), trend.chart(found, show)
        rendered = await _render_document(document, request, [chart])
        return pb.GetTrendResponse(trend=found, rendered=rendered)

    async def GetAgreement(
        self, request: pb.GetAgreementRequest, context: Context
    ) -> pb.GetAgreementResponse:
        run = await self._scheduler.get_run(request.run_id)
        found = await agreement.measure(run, self._scheduler, self._reports)
        rendered = await _render_document(agreement.document(found), request)
        return pb.GetAgreementResponse(agreement=found, rendered=rendered)

    async def RenderSection(
        self, request: pb.RenderSectionRequest, context: Context
    ) -> pb.RenderSectionResponse:
        run = await self._scheduler.get_run(request.run_id)
        if request.trial:
            return await sections.of_trial(run, request.trial, self._scheduler, self._reports)
        return await sections.of_run(run, self._reports, self._memos)

    async def _labelled_runs(self, request: pb.RankAgentsRequest) -> list[Run]:
        found = []
        async for run in self._scheduler.runs(RunFilter(labels=request.labels)):
            is_wanted = any(ranking.is_a_version(run.spec.benchmark, b) for b in request.benchmarks)
            if run.abridged and is_wanted:  # two agents may differ only in what was cut off
                agents = (await self._scheduler.get_run(run.id)).spec.agents
                del run.spec.agents[:]
                run.spec.agents.extend(agents)
            found.append(run)
        return found

    async def _report(self, run_id: str) -> pb.Report:
        report = await self._reports.of(run_id)
        if report.run.HasField("end_time") and len(report.trials) > MANY_TRIALS:
            # Lists and pages would otherwise have to read all these trials again.
            await self._reports.scores([report.run.id])
            await sections.of_run(report.run, self._reports, self._memos)
        return report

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

    async def _artifacts(self, report: pb.Report) -> dict[str, bytes]:
        return await self._reports.artifacts(html.artifacts_shown(report), _MAX_EMBEDDED_BYTES)


async def _render_document(
    document: Document, request: DocumentRequest, charts: Sequence[Chart] = ()
) -> str:
    match request.format:
        case pb.REPORT_FORMAT_UNSPECIFIED:
            return ""
        case pb.REPORT_FORMAT_TEXT:
            return await asyncio.to_thread(text.plain, document, _width(request))
        case pb.REPORT_FORMAT_MARKDOWN:
            return await asyncio.to_thread(text.markdown, document)
        case pb.REPORT_FORMAT_HTML:
            drawn = [chart for chart in charts if chart.says_something]
            return await asyncio.to_thread(html.render_document, document, drawn)
    raise BadInput("the format must be text, Markdown or HTML", field="format")


def _width(request: pb.RenderReportRequest | DocumentRequest) -> int:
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
