"""Passes ReporterService on, so that a client needs only the scheduler's address."""

from collections.abc import AsyncIterator

import grpc

from proctor.rpc.server import Context
from proctor.rpc.status import calling
from proctor.v1.reporter_pb2 import RenderReportRequest, RenderReportResponse
from proctor.v1.reporter_pb2_grpc import ReporterServiceServicer, ReporterServiceStub


class ReporterRelay(ReporterServiceServicer):
    def __init__(self, channel: grpc.aio.Channel) -> None:
        self._reporter = ReporterServiceStub(channel)

    async def RenderReport(
        self, request: RenderReportRequest, context: Context
    ) -> AsyncIterator[RenderReportResponse]:
        with calling("the reporter"):
            async for response in self._reporter.RenderReport(request):
                yield response
