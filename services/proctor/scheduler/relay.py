"""Proxies ReporterService, so that a client needs only the scheduler's address."""

from collections.abc import AsyncIterator
from typing import Any

import grpc

from proctor.rpc.server import Context
from proctor.rpc.status import calling
from proctor.v1 import reporter_pb2 as pb
from proctor.v1.reporter_pb2_grpc import ReporterServiceServicer, ReporterServiceStub


def _relayed(name: str) -> Any:
    async def method(self: "ReporterRelay", request: object, context: Context) -> object:
        with calling("the reporter"):
            return await getattr(self._reporter, name)(request)

    return method


class ReporterRelay(ReporterServiceServicer):
    def __init__(self, channel: grpc.aio.Channel) -> None:
        self._reporter = ReporterServiceStub(channel)

    async def RenderReport(
        self, request: pb.RenderReportRequest, context: Context
    ) -> AsyncIterator[pb.RenderReportResponse]:
        with calling("the reporter"):
            async for response in self._reporter.RenderReport(request):
                yield response

    async def GetReport(
        self, request: pb.GetReportRequest, context: Context
    ) -> AsyncIterator[pb.Report]:
        with calling("the reporter"):
            async for part in self._reporter.GetReport(request):
                yield part

    CompareRuns = _relayed("CompareRuns")
    RankAgents = _relayed("RankAgents")
    GetScores = _relayed("GetScores")
    GetTrend = _relayed("GetTrend")
    GetAgreement = _relayed("GetAgreement")
    RenderSection = _relayed("RenderSection")
