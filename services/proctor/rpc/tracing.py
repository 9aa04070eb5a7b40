"""Which RPCs get a span, and what it holds."""

from collections.abc import Mapping

from proctor import tracing
from proctor.v1.run_pb2 import Run

# Polls would flood a trace. On a shared stream, each step has a span and a parent of its own.
_NEVER = {"GetLoad", "ListSteps", "Draw", "AskAgents", "ScoreAnswers"}
# Any other RPC only continues its caller's trace, since live pages read again and again.
_STARTS_A_TRACE = {"CreateRun", "RetryRun", "RescoreRun", "CancelRun", "DeleteRun"}


def rpc_span(method: str, headers: Mapping[str, str], request: object) -> tracing.Span:
    if not tracing.is_on():
        return tracing.NO_SPAN
    name = method.rpartition("/")[2]
    if name in _NEVER or not ("traceparent" in headers or name in _STARTS_A_TRACE):
        return tracing.NO_SPAN
    attributes = {"rpc.system.name": "grpc", "rpc.method": method.lstrip("/")}
    if run_id := getattr(request, "run_id", ""):
        attributes[tracing.RUN_ID] = run_id
    return tracing.span(method.lstrip("/"), attributes, "SERVER", headers)


def record_response(span: tracing.Span, response: object) -> object:
    if isinstance(response, Run):  # the request had no id, or only a part of it
        span.set({tracing.RUN_ID: response.id})
    return span.result(response)
