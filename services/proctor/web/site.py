"""What a running site knows, and the services as one visitor may call them."""

import secrets
from dataclasses import dataclass, field

import grpc
from aiohttp import web
from yarl import URL

from proctor.rpc.artifacts import Artifacts
from proctor.rpc.channels import bearer, with_headers
from proctor.v1.browse_pb2 import Caller
from proctor.v1.browse_pb2_grpc import BrowseServiceStub
from proctor.v1.reporter_pb2_grpc import ReporterServiceStub
from proctor.v1.review_pb2_grpc import ReviewServiceStub
from proctor.v1.scheduler_pb2_grpc import SchedulerServiceStub

SERVER = "the Proctor server"  # its name in error messages


@dataclass
class Site:
    channel: grpc.aio.Channel
    host_names: set[str]
    is_loopback: bool
    allows_unauthenticated: bool
    url: URL = field(default_factory=URL)
    has_tokens: bool = False  # as far as was known at the start
    # Each key signs one browser in with its token, once.
    keys: dict[str, str] = field(default_factory=dict)

    def entrance(self, path: str, token: str) -> str:
        """Returns an address for the user who started the site, and who need not type a token."""
        if not (token and self.has_tokens and self.is_loopback):
            return f"{self.url}{path}"
        self.keys[key := secrets.token_urlsafe(24)] = token
        return str(self.url.with_path("/sign-in").with_query(key=key, next=path))


class Services:
    """Every call carries the visitor's own token, so the pages hold no power of their own."""

    def __init__(self, channel: grpc.aio.Channel, token: str) -> None:
        channel = with_headers(channel, lambda: bearer(token))
        self.scheduler, self.browser = SchedulerServiceStub(channel), BrowseServiceStub(channel)
        self.reporter, self.reviews = ReporterServiceStub(channel), ReviewServiceStub(channel)
        self.artifacts = Artifacts(channel, name=SERVER)


SITE = web.AppKey("site", Site)
SERVICES = web.RequestKey("services", Services)
CALLER = web.RequestKey("caller", Caller)
STARTED = web.RequestKey("started", float)
