"""`proctor serve`"""

from collections.abc import AsyncIterator
from typing import Annotated

import typer

from proctor.cli import options, process
from proctor.display import suggestion
from proctor.errors import BadInput


def _peer(service: str) -> object:
    return typer.Option(
        envvar=f"PROCTOR_{service.upper()}",
        metavar="HOST:PORT",
        help=f"The {service}'s address, if it runs elsewhere.",
    )


def serve(
    services: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SERVICE",
            help="scheduler, runner, tester, scorer or reporter. Default: all five.",
        ),
    ] = None,
    listen: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="The address to listen on.")
    ] = "127.0.0.1:50051",
    scheduler: Annotated[str | None, _peer("scheduler")] = None,
    runner: Annotated[str | None, _peer("runner")] = None,
    tester: Annotated[str | None, _peer("tester")] = None,
    scorer: Annotated[str | None, _peer("scorer")] = None,
    reporter: Annotated[str | None, _peer("reporter")] = None,
    sandbox: options.Sandbox = None,
    metrics: Annotated[
        str | None,
        typer.Option(
            envvar="PROCTOR_METRICS", metavar="HOST:PORT", help="Serve Prometheus metrics here."
        ),
    ] = None,
    http: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Also serve the web pages here.")
    ] = None,
    allow_unauthenticated: options.AllowUnauthenticated = False,
) -> None:
    """Start a server that hosts all the services, or only those named.

    \b
    proctor serve
    proctor serve --http 127.0.0.1:8780
    proctor serve runner --listen 127.0.0.1:50052 --scheduler 127.0.0.1:50051
    """
    import asyncio
    import contextlib
    import functools

    import structlog

    from proctor import host
    from proctor.cli.connection import checked_address, host_and_port
    from proctor.gateway.egress import Address
    from proctor.metrics import serve as serve_metrics
    from proctor.settings import SERVICES, WORKERS, Settings

    given = dict(zip(SERVICES, (scheduler, runner, tester, scorer, reporter), strict=True))
    peers = {name: at.replace(" ", "") for name, at in given.items() if at}
    for name, at in peers.items():
        for address in at.split(",") if name in WORKERS else [at]:
            checked_address(address, f"--{name}")
    hosted = services or [name for name in SERVICES if name not in peers]
    for name in set(hosted) - set(SERVICES):
        raise BadInput(f"there is no service '{name}'; {suggestion(name, SERVICES)}")
    checked_address(listen, "--listen")
    pages = host_and_port(http, "--http") if http else None
    settings = Settings(sandbox=sandbox or "local")
    is_private = listen.startswith("unix:") or Address.of(listen).is_loopback
    if not (is_private or settings.has_tokens or allow_unauthenticated):
        raise BadInput(
            f"whoever can reach {listen} could run agents here. Set PROCTOR_TOKEN, "
            "or if that network is trusted, pass --allow-unauthenticated."
        )

    log = structlog.get_logger()
    if not (is_private or settings.tls.certificate):
        log.warning("there is no TLS, so tokens and results travel as plain text")
    if metrics:
        log.info("serving metrics", port=serve_metrics(*host_and_port(metrics, "--metrics")))

    @contextlib.asynccontextmanager
    async def with_pages(at: tuple[str, int], server: str) -> AsyncIterator[None]:
        from proctor.web import serve_pages

        async with serve_pages(settings, server, at, allow_unauthenticated) as site:
            log.info("serving pages", url=str(site.url))
            yield

    async def command() -> int:
        face = functools.partial(with_pages, pages) if pages else None
        with contextlib.suppress(asyncio.CancelledError):
            async with host.hosted(settings, hosted, listen, peers, face) as address:
                process.after_imports()
                log.info("serving", services=hosted, address=address)
                await asyncio.Event().wait()
        return process.DONE

    process.execute(command())
