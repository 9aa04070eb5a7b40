"""ReporterService."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable

from proctor.client import AsyncClient
from proctor.errors import BadInput, DataLoss, NotFound
from proctor.messages import as_json
from proctor.reporter import exports, html, sheet, text, validation
from proctor.reporter.notes import notes
from proctor.rpc.server import Context
from proctor.v1 import reporter_pb2 as pb
from proctor.v1.reporter_pb2_grpc import ReporterServiceServicer
from proctor.v1.run_pb2 import RUN_MODE_VALIDATE
from proctor_supervisor.archive import chunks

_MAX_EMBEDDED_BYTES = 20 << 20


class Reporter(ReporterServiceServicer):
    def __init__(self, scheduler: AsyncClient) -> None:
        self._scheduler = scheduler

    async def RenderReport(
        self, request: pb.RenderReportRequest, context: Context
    ) -> AsyncIterator[pb.RenderReportResponse]:
        wanted = request.format or pb.REPORT_FORMAT_TEXT
        report = await self._gather(request.run_id)
        has_files = wanted in (pb.REPORT_FORMAT_HTML, pb.REPORT_FORMAT_SHEET)
        artifacts = await self._artifacts(report) if has_files else {}
        width = min(max(request.width or 100, 40), 1000)
        renderers: dict[int, Callable[[pb.Report], str]] = {
            pb.REPORT_FORMAT_TEXT: lambda report: text.plain(report, width),
            pb.REPORT_FORMAT_MARKDOWN: text.markdown,
            pb.REPORT_FORMAT_HTML: lambda report: html.render(report, artifacts),
            pb.REPORT_FORMAT_JSON: as_json,
            pb.REPORT_FORMAT_CSV: exports.as_csv,
            pb.REPORT_FORMAT_JUNIT: exports.as_junit,
            pb.REPORT_FORMAT_SHEET: lambda report: sheet.render(report, artifacts),
        }
        if wanted not in renderers:
            raise BadInput(f"there is no format {wanted}", field="format")
        for chunk in chunks((await asyncio.to_thread(renderers[wanted], report)).encode()):
            yield pb.RenderReportResponse(chunk=chunk)

    async def _gather(self, run_id: str) -> pb.Report:
        run = await self._scheduler.get_run(run_id)
        # While a run goes on, a trial can finish between the two calls; the figures must agree.
        for _ in range(5):
            trials = [trial async for trial in self._scheduler.trials(run.id)]
            summaries = await self._scheduler.summaries(run.id)
            if sum(summary.trials for summary in summaries) == len(trials):
                break
        report = pb.Report(run=run, summaries=summaries, trials=trials)
        if run.spec.mode == RUN_MODE_VALIDATE:
            report.validation.CopyFrom(validation.count(report))
        report.notes.extend(notes(report))
        return report

    async def _artifacts(self, report: pb.Report) -> dict[str, bytes]:
        """As many as fit in a file that can be sent on. The page names the rest."""
        found: dict[str, bytes] = {}
        room = _MAX_EMBEDDED_BYTES
        for digest in html.artifacts_shown(report):
            with contextlib.suppress(NotFound, DataLoss):
                data = await self._scheduler.artifacts.get(digest)
                if (room := room - len(data)) < 0:
                    break
                found[digest] = data
        return found
