"""Carries Proctor's errors across gRPC, with ErrorInfo and field violations."""

import contextlib
import re
from collections.abc import Iterator

import grpc
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status

from proctor import errors
from proctor.display import printable

_CODES: dict[type[errors.ProctorError], grpc.StatusCode] = {
    errors.BadInput: grpc.StatusCode.INVALID_ARGUMENT,
    errors.NotFound: grpc.StatusCode.NOT_FOUND,
    errors.AlreadyExists: grpc.StatusCode.ALREADY_EXISTS,
    errors.OutOfRange: grpc.StatusCode.OUT_OF_RANGE,
    errors.NotReady: grpc.StatusCode.FAILED_PRECONDITION,
    errors.Denied: grpc.StatusCode.UNAUTHENTICATED,
    errors.Forbidden: grpc.StatusCode.PERMISSION_DENIED,
    errors.OverLimit: grpc.StatusCode.RESOURCE_EXHAUSTED,
    errors.BudgetSpent: grpc.StatusCode.RESOURCE_EXHAUSTED,
    errors.Unavailable: grpc.StatusCode.UNAVAILABLE,
    errors.Full: grpc.StatusCode.RESOURCE_EXHAUSTED,
    errors.Aborted: grpc.StatusCode.ABORTED,
    errors.DataLoss: grpc.StatusCode.DATA_LOSS,
    errors.ProctorError: grpc.StatusCode.INTERNAL,
}
_ERRORS = {code: kind for kind, code in _CODES.items()} | {
    grpc.StatusCode.CANCELLED: errors.Unavailable,  # sent by a server that is stopping
    grpc.StatusCode.DEADLINE_EXCEEDED: errors.Unavailable,
}
_MAX_MESSAGE_BYTES = 1200  # the message is sent three times, in metadata of at most about 8 KiB
_KINDS: list[type[errors.ProctorError]] = [errors.Misconfigured, *_CODES]
_REASONS = {kind: re.sub(r"(?<=.)([A-Z])", r"_\1", kind.__name__).upper() for kind in _KINDS}
_BY_REASON = {reason: kind for kind, reason in _REASONS.items()}


def reason_of(error: BaseException) -> str:
    known = (_REASONS[kind] for kind in type(error).__mro__ if kind in _REASONS)
    return next(known, _REASONS[errors.ProctorError])


def error_for(reason: str) -> type[errors.ProctorError]:
    return _BY_REASON.get(reason, errors.ProctorError)


def to_status(error: errors.ProctorError) -> grpc.Status:
    kind = next(kind for kind in type(error).__mro__ if kind in _CODES)
    message = printable(str(error)).encode()[:_MAX_MESSAGE_BYTES].decode(errors="ignore")
    status = status_pb2.Status(code=_CODES[kind].value[0], message=message)
    reason = reason_of(error)
    status.details.add().Pack(error_details_pb2.ErrorInfo(reason=reason, domain="proctor"))
    if error.field:
        violations = error_details_pb2.BadRequest()
        violations.field_violations.add(field=error.field, description=message)
        status.details.add().Pack(violations)
    return rpc_status.to_status(status)


@contextlib.contextmanager
def calling(service: str) -> Iterator[None]:
    """Turns a failed call to `service` back into the error that it stands for."""
    try:
        yield
    except grpc.aio.AioRpcError as error:
        kind = _ERRORS.get(error.code(), errors.ProctorError)
        message = error.details() or error.code().name
        info, violations = error_details_pb2.ErrorInfo(), error_details_pb2.BadRequest()
        if details := dict(error.trailing_metadata() or ()).get("grpc-status-details-bin"):
            for detail in status_pb2.Status.FromString(details).details:
                if detail.Unpack(info):
                    kind = error_for(info.reason)
                detail.Unpack(violations)
        elif error.code() == grpc.StatusCode.UNIMPLEMENTED:
            message = f"error from {service}: {message} It may be older than this Proctor."
        else:
            verb = "cannot reach" if kind is errors.Unavailable else "error from"
            message = f"{verb} {service}: {message}{_tls_hint(message)}"
        field = next((each.field for each in violations.field_violations), "")
        raise kind(message, field=field) from error


def _tls_hint(message: str) -> str:
    if re.search("handshake|certificate|verification", message, re.I):
        return ". Check that it has TLS, and PROCTOR_TLS_CA and PROCTOR_TLS_NAME."
    was_disconnected = message.startswith("failed to connect") and re.search(
        "closed|reset", message
    )
    return ". If it has TLS, set PROCTOR_TLS_CA." if was_disconnected else ""
