"""An HTTP proxy to allowed hosts.

It records refused and unreachable hosts, which help to decide whose fault a failure is.
"""

import asyncio
import base64
import contextlib
import re
import socket
import urllib.parse
from collections.abc import Awaitable, Callable

from proctor.errors import Misconfigured
from proctor.gateway.egress import Address, Egress, is_public
from proctor.proxies import proxy_for
from proctor_supervisor import awake
from proctor_supervisor.pipes import Pipe, socket_pipe, splice

_MAX_HEAD_BYTES = 128 << 10
_MAX_REMEMBERED = 20
_CONNECT_SECONDS = 20
_SERVER_ERROR = re.compile(rb"HTTP/1\.\d (429|5\d\d)")
_HOP_BY_HOP = re.compile(rb"(proxy-[\w-]+|connection|keep-alive):", re.I)


class Proxy:
    def __init__(self, egress: Egress, loopback: Callable[[int], Awaitable[Pipe]]) -> None:
        """`loopback` connects to the client's `localhost`: a sandbox, never our own host."""
        self.egress = egress
        self._loopback = loopback
        self.refused: set[str] = set()
        self.unreachable: set[str] = set()
        self.advice = ""  # appended to an outage's message, if this machine's settings caused it
        self.reached: set[Address] = set()
        self.failing: set[str] = set()  # they answered plain HTTP with a server error

    def forget(self) -> None:
        """Clears the records, so that one command's network failures do not affect the next."""
        for addresses in (self.refused, self.unreachable, self.reached, self.failing):
            addresses.clear()
        self.advice = ""

    async def serve(self, client: Pipe) -> None:
        with contextlib.closing(client), contextlib.suppress(OSError):
            try:
                await self._relay(client)
            except _Denied as denial:
                await _answer(client, *denial.args)

    async def _relay(self, client: Pipe) -> None:
        head, early_data = await _read_head(client)
        try:
            method, url, *_ = head[0].decode("latin-1").split(" ")
            if method != "CONNECT" and not url.startswith("http://"):
                raise ValueError("not a request for a proxy")
            address = Address.of(url)
        except ValueError as error:
            raise _Denied("400 Bad Request", str(error)) from error
        try:
            upstream = await self._connect(address)
        except OSError as error:
            raise _Denied("502 Bad Gateway", f"cannot reach {address}: {error}") from error
        with contextlib.closing(upstream):
            if method == "CONNECT":
                await client.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            else:
                early_data = _for_origin(head) + early_data
                upstream = self._watched(upstream, address)
            if early_data:
                await upstream.write(early_data)
            await splice(client, upstream)

    def _watched(self, upstream: Pipe, address: Address) -> Pipe:
        is_first = address in self.reached  # otherwise it is the sandbox's own server

        async def read() -> bytes:
            nonlocal is_first
            data = await upstream.read()
            if is_first and (not data or _SERVER_ERROR.match(data)):
                _remember(self.failing, address)
            is_first = False
            return data

        return Pipe(read, upstream.write, upstream.close)

    async def _connect(self, address: Address) -> Pipe:
        is_listed = self.egress.allows(address)
        if is_listed or (self.egress.allows_if_public(address.host) and not address.is_loopback):
            self.reached.add(address)
            try:
                async with awake.timeout(_CONNECT_SECONDS):
                    return await (_dial(address) if is_listed else _dial_public(address))
            except _Denied:
                self.reached.discard(address)  # or the search for an outage might call it
                _remember(self.refused, address)
                raise
            except OSError:
                _remember(self.unreachable, address)
                raise
            except Misconfigured as error:
                _remember(self.unreachable, address)
                self.advice = f" ({error})"
                raise ConnectionError(str(error)) from error
        if address.is_loopback:
            return await self._loopback(address.port)
        _remember(self.refused, address)
        raise _Denied("403 Forbidden", f"{address} is not an allowed host")


class _Denied(Exception):
    """Holds the status and the message to answer with."""


def _remember(addresses: set[str], address: Address) -> None:
    if len(addresses) < _MAX_REMEMBERED:
        addresses.add(str(address)[:300])


async def _dial_public(address: Address) -> Pipe:
    """Connects to the very address that was checked, so that a second look-up cannot differ."""
    has_proxy = bool(proxy_for(f"https://{address}"))
    try:
        found = await asyncio.get_running_loop().getaddrinfo(*address, type=socket.SOCK_STREAM)
    except (socket.gaierror, UnicodeError) as error:
        if not has_proxy:
            raise ConnectionError(f"its name was not found ({error})") from error
        found = []  # behind a proxy, only the proxy may know the internet's names
    ips = [str(each[4][0]) for each in found]
    if not all(map(is_public, ips)):
        raise _Denied("403 Forbidden", f"{address} is private, so it is not an allowed host")
    if has_proxy:
        return await _dial(address)
    for ip in ips[:-1]:
        with contextlib.suppress(OSError):
            async with asyncio.timeout(_CONNECT_SECONDS / 4):
                return socket_pipe(*await asyncio.open_connection(ip, address.port))
    return socket_pipe(*await asyncio.open_connection(ips[-1], address.port))


async def _dial(address: Address) -> Pipe:
    """Connects directly, or through this machine's own proxy if it has one."""
    if not (outer := proxy_for(f"https://{address}")):
        return socket_pipe(*await asyncio.open_connection(*address))
    url = urllib.parse.urlsplit(outer)
    target = f"{address.host}:{address.port}"
    request = f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n"
    if url.username:
        login = urllib.parse.unquote(f"{url.username}:{url.password or ''}").encode()
        request += f"Proxy-Authorization: Basic {base64.b64encode(login).decode()}\r\n"
    pipe = socket_pipe(*await asyncio.open_connection(url.hostname, url.port or 80))
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(pipe.close)
        await pipe.write(f"{request}\r\n".encode())
        head, _ = await _read_head(pipe)
        if head[0].split()[1:2] != [b"200"]:
            raise ConnectionError(f"this machine's proxy answered {head[0].decode('latin-1')}")
        on_failure.pop_all()
    return pipe


async def _read_head(pipe: Pipe) -> tuple[list[bytes], bytes]:
    received = b""
    while b"\r\n\r\n" not in received:
        data = await pipe.read()
        if not data or len(received) > _MAX_HEAD_BYTES:
            raise ConnectionError("no HTTP head")
        received += data
    head, _, rest = received.partition(b"\r\n\r\n")
    return head.split(b"\r\n"), rest


def _for_origin(head: list[bytes]) -> bytes:
    """Rewrites a request for its origin. It closes the connection, as the next host may differ."""
    request = re.sub(rb" http://[^/? ]*/?", b" /", head[0], count=1)
    headers = [line for line in head[1:] if not _HOP_BY_HOP.match(line)]
    return b"\r\n".join([request, *headers, b"Connection: close", b"", b""])


async def _answer(client: Pipe, status: str, message: str) -> None:
    body = f"Proctor's gateway: {message}\n".encode()
    head = f"HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {len(body)}\r\n"
    await client.write(f"{head}Connection: close\r\n\r\n".encode() + body)
    await client.write(b"")
    async with asyncio.timeout(5):  # closing at once could discard the response in transit
        while await client.read():
            pass
