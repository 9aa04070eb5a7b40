"""A gRPC server with reflection, health, tokens, and errors as statuses."""

import contextlib
import importlib
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import grpc
import structlog
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from proctor import metrics
from proctor.display import one_line
from proctor.errors import Denied, NotReady, ProctorError
from proctor.rpc.access import Caller, Tokens, caller
from proctor.rpc.channels import SERVER_OPTIONS
from proctor.rpc.status import to_status
from proctor.rpc.tls import for_server
from proctor.settings import Tls

Context = grpc.aio.ServicerContext[Any, Any]
_Handler = grpc.RpcMethodHandler
_Continuation = Callable[[grpc.HandlerCallDetails], Awaitable["_Handler[Any, Any] | None"]]
log = structlog.get_logger()


class Server:
    def __init__(self, tokens: Tokens) -> None:
        self._server = grpc.aio.server(interceptors=[_Guard(tokens)], options=SERVER_OPTIONS)
        self._health: Any = health.aio.HealthServicer()
        self._names: list[str] = []

    def listen(self, address: str, tls: Tls | None = None) -> str:
        """Returns the address, with the port that was chosen."""
        is_socket = address.startswith("unix:")
        try:
            if tls and not is_socket and (credentials := for_server(tls)):
                port = self._server.add_secure_port(address, credentials)
            else:
                port = self._server.add_insecure_port(address)
        except RuntimeError as error:
            raise NotReady(
                f"cannot listen on {address}: it is in use, or not an address of this machine"
            ) from error
        return address if is_socket else f"{address.rpartition(':')[0]}:{port}"

    def add(self, service: str, servicer: object) -> None:
        """`service` is its name in `protos/proctor/v1`, such as RunnerService."""
        stubs = f"proctor.v1.{service.removesuffix('Service').lower()}_pb2_grpc"
        register = getattr(importlib.import_module(stubs), f"add_{service}Servicer_to_server")
        register(servicer, self._server)
        self._names.append(f"proctor.v1.{service}")

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        for name in self._names:
            await self._health.set(name, health_pb2.HealthCheckResponse.SERVING)
        listed = [*self._names, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(listed, self._server)
        await self._server.start()
        try:
            yield
        finally:
            await self.announce_stop()
            await self._server.stop(grace=0.2)

    async def announce_stop(self) -> None:
        await self._health.enter_graceful_shutdown()


class _Guard(grpc.aio.ServerInterceptor):
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens

    async def intercept_service(
        self, continuation: _Continuation, handler_call_details: grpc.HandlerCallDetails
    ) -> "_Handler[Any, Any] | None":
        method, metadata = handler_call_details.method, handler_call_details.invocation_metadata
        try:
            who = self._tokens.admit(method, str(dict(metadata).get("authorization", "")))
        except Denied as error:
            metrics.add("refused_calls")
            log.info("call refused", method=one_line(method), cause=one_line(str(error)))
            return _refusing(error)
        handler = await continuation(handler_call_details)
        return _guarded(handler, method, who) if handler and "/proctor." in method else handler


def _refusing(error: Denied) -> "_Handler[Any, Any]":
    async def refuse(requests: object, context: Context) -> None:
        await context.abort_with_status(to_status(error))

    return grpc.stream_stream_rpc_method_handler(refuse)


def _guarded(handler: Any, method: str, who: Caller) -> "_Handler[Any, Any]":
    shape = "_".join(
        "stream" if streams else "unary"
        for streams in (handler.request_streaming, handler.response_streaming)
    )
    behaviour = getattr(handler, shape)

    async def guarded(request: object, context: Context) -> object:
        caller.set(who)
        try:
            if not handler.response_streaming:
                return await behaviour(request, context)
            async with contextlib.aclosing(behaviour(request, context)) as responses:
                async for response in responses:
                    await context.write(response)
            return None
        except ProctorError as error:
            failure = error
        except Exception as error:
            if context.done() or isinstance(error, grpc.aio.BaseError):
                return None  # the caller has gone
            log.exception("call failed", method=method)
            failure = ProctorError(f"internal error: {error!r}")
        await context.abort_with_status(to_status(failure))
        return None

    return handler._replace(**{shape: guarded})  # type: ignore[no-any-return]
