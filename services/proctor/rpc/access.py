"""Access tokens and roles. Only Proctor's own services may call a method not listed here."""

import contextlib
import contextvars
import dataclasses
import enum
import hashlib
import math
import re
from dataclasses import dataclass

from proctor.errors import BadInput, Denied, Forbidden
from proctor.settings import Settings
from proctor.v1.run_pb2 import Run

PROJECT_HEADER = "proctor-project"  # a service names the project that it is calling for
_MIN_SECRET_LENGTH = 16


class Role(enum.StrEnum):
    READ = "read"
    SUBMIT = "submit"
    ADMIN = "admin"
    SERVICE = "service"


_ADMINS = frozenset({Role.ADMIN})
_SUBMITTERS = _ADMINS | {Role.SUBMIT}
_READERS = _SUBMITTERS | {Role.READ, Role.SERVICE}
_BY_SERVICE = {
    "proctor.v1.SchedulerService": {
        _READERS: "GetRun ListRuns WatchRun WatchRunInBatches ListTrials SummarizeRun "
        "ListBenchmarks",
        _SUBMITTERS: "CreateRun PlanRun RetryRun RescoreRun CancelRun",
        _ADMINS: "DeleteRun",
    },
    "proctor.v1.BrowseService": {
        _READERS: "ListCases CountTrials GetActivity GetRunFacets GetCaller"
    },
    "proctor.v1.ReviewService": {_READERS: "ListReviews", _SUBMITTERS: "PutReviews"},
    "proctor.v1.ArtifactService": {
        _READERS: "DownloadArtifact",
        _SUBMITTERS | {Role.SERVICE}: "UploadArtifact",
    },
    "proctor.v1.ReporterService": {
        _READERS: "RenderReport GetReport CompareRuns RankAgents GetScores GetTrend GetAgreement "
        "RenderSection"
    },
    # grpcurl tries v1 first, and must be told that it is unimplemented rather than forbidden.
    "grpc.reflection.v1.ServerReflection": {_READERS: "ServerReflectionInfo"},
    "grpc.reflection.v1alpha.ServerReflection": {_READERS: "ServerReflectionInfo"},
}
_ROLES = {
    f"/{service}/{method}": roles
    for service, grants in _BY_SERVICE.items()
    for roles, methods in grants.items()
    for method in methods.split()
}


def is_for_clients(method: str) -> bool:
    return method in _ROLES


@dataclass(frozen=True)
class Caller:
    name: str
    role: Role
    monthly_usd: float = math.inf
    project: str = ""  # if set, the caller sees only this project's runs and artifacts


OPERATOR = Caller("", Role.ADMIN)  # any caller of a server that has no tokens
caller = contextvars.ContextVar("caller", default=OPERATOR)


class Tokens:
    def __init__(self, settings: Settings) -> None:
        own = [
            (settings.token, Caller("admin", Role.ADMIN)),
            (settings.service_token, Caller("service", Role.SERVICE)),
        ]
        listed = enumerate(settings.tokens.replace(",", " ").split(), start=1)
        known = [*(each for each in own if each[0]), *(_entry(*each) for each in listed)]
        # Secrets are looked up by digest, so that timing reveals nothing about them.
        self._callers = {_digest(secret): who for secret, who in known}
        if len(self._callers) < len(known):
            raise BadInput("two tokens have the same secret; give each its own")

    def admit(self, method: str, header: str, project: str = "") -> Caller:
        """Returns the caller, or raises Denied. `header` is the call's `authorization`."""
        if not self._callers or method.startswith("/grpc.health.v1.Health/"):
            return OPERATOR
        scheme, _, secret = header.partition(" ")
        if scheme.lower() != "bearer" or not (who := self._callers.get(_digest(secret))):
            fault = "that token is wrong" if header else "this server needs a token"
            raise Denied(
                f"{fault}; set PROCTOR_TOKEN, or send the header 'authorization: Bearer TOKEN'"
            )
        if who.role not in (roles := _ROLES.get(method, frozenset({Role.SERVICE}))):
            needed = next(role for role in Role if role in roles)
            raise Forbidden(
                f"{method.rpartition('/')[2]} needs the role '{needed}', "
                f"but the token '{who.name}' has '{who.role}'"
            )
        return dataclasses.replace(who, project=project) if who.role == Role.SERVICE else who

    def monthly_usd(self, name: str) -> float:
        """Returns the lowest limit of this name. Tokens may share a name, as during a rotation."""
        limits = (who.monthly_usd for who in self._callers.values() if who.name == name)
        return min(limits, default=math.inf)


def _entry(position: int, text: str) -> tuple[str, Caller]:
    label = f"token {position} of PROCTOR_TOKENS"  # the entry itself holds a secret
    form = r"((?:[\w.@-]+/)?[\w.@-]+):(read|submit|admin):([^:]+)(?::(.*))?"
    if not (found := re.fullmatch(form, text)):
        raise BadInput(
            f"{label} must be NAME:ROLE:SECRET or NAME:ROLE:SECRET:USD, "
            "with the role read, submit or admin. NAME may start with PROJECT/"
        )
    name, role, secret, dollars = found.groups("inf")
    if len(secret) < _MIN_SECRET_LENGTH:
        raise BadInput(f"{label} needs a secret of at least {_MIN_SECRET_LENGTH} characters")
    with contextlib.suppress(ValueError):
        if (limit := float(dollars.removeprefix("$"))) > 0:
            return secret, Caller(name, Role(role), limit, project=name.rpartition("/")[0])
    raise BadInput(f"{label} must end in a positive number of dollars per month, or in its secret")


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()


def check_owner(run: Run) -> None:
    who = caller.get()
    if who.role != Role.ADMIN and who.name != run.submitter:
        raise Forbidden(
            f"run {run.id} was not submitted by the token '{who.name}'; use an admin token"
        )
