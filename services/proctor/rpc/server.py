"""A gRPC server with reflection, health, a token, and errors as statuses."""

import contextlib
import hmac
import importlib
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import grpc
import structlog
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from proctor.errors import Denied, NotReady, ProctorError
from proctor.rpc.channels import SERVER_OPTIONS
from proctor.rpc.status import to_status

Context = grpc.aio.ServicerContext[Any, Any]
_Handler = grpc.RpcMethodHandler
_Continuation = Callable[[grpc.HandlerCallDetails], Awaitable["_Handler[Any, Any] | None"]]
log = structlog.get_logger()


class Server:
    def __init__(self, address: str, token: str = "") -> None:
        interceptors = [_Token(token), _Errors()] if token else [_Errors()]
        self._server = grpc.aio.server(interceptors=interceptors, options=SERVER_OPTIONS)
        self._health: Any = health.aio.HealthServicer()
        self._names: list[str] = []
        try:
            port = self._server.add_insecure_port(address)
        except RuntimeError as error:
            raise NotReady(
                f"cannot listen on {address}: it is in use, or not an address of this machine"
            ) from error
        is_socket = address.startswith("unix:")
        self.address = address if is_socket else f"{address.rpartition(':')[0]}:{port}"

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


class _Token(grpc.aio.ServerInterceptor):
    def __init__(self, token: str) -> None:
        self._expected = f"Bearer {token}".encode()

    async def intercept_service(
        self, continuation: _Continuation, handler_call_details: grpc.HandlerCallDetails
    ) -> "_Handler[Any, Any] | None":
        given = str(dict(handler_call_details.invocation_metadata).get("authorization", ""))
        is_probe = handler_call_details.method.startswith(f"/{health.SERVICE_NAME}/")
        if is_probe or hmac.compare_digest(given.encode(), self._expected):
            return await continuation(handler_call_details)

        async def refuse(requests: object, context: Context) -> None:
            fault = "that token is wrong" if given else "this server needs a token"
            await context.abort_with_status(to_status(Denied(f"{fault}; set PROCTOR_TOKEN")))

        return grpc.stream_stream_rpc_method_handler(refuse)


class _Errors(grpc.aio.ServerInterceptor):
    async def intercept_service(
        self, continuation: _Continuation, handler_call_details: grpc.HandlerCallDetails
    ) -> "_Handler[Any, Any] | None":
        handler: Any = await continuation(handler_call_details)
        method = handler_call_details.method
        if handler is None or not method.startswith("/proctor."):
            return handler  # type: ignore[no-any-return]
        shape = "_".join(
            "stream" if streams else "unary"
            for streams in (handler.request_streaming, handler.response_streaming)
        )
        behaviour = getattr(handler, shape)

        async def guarded(request: object, context: Context) -> object:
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
