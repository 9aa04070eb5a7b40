import asyncio
import contextlib

import pytest

from proctor.errors import BadInput
from proctor.gateway.egress import Address, Egress
from proctor.gateway.outages import find_outage
from proctor.gateway.proxy import Proxy
from proctor_supervisor.pipes import socket_pipe
from tests.support.web import dead_port, web_server


def proxy_to(*hosts, registry=""):
    async def nothing_inside(port):
        raise ConnectionRefusedError

    return Proxy(Egress(frozenset(map(Address.of, hosts)), registry), nothing_inside)


async def ask(proxy, request):
    listener = await asyncio.start_server(
        lambda *ends: proxy.serve(socket_pipe(*ends)), "127.0.0.1"
    )
    with contextlib.closing(listener):
        reader, writer = await asyncio.open_connection(*listener.sockets[0].getsockname())
        with contextlib.closing(writer):
            writer.write(request.encode())
            return (await reader.read()).decode()


@pytest.fixture
def origin():
    with web_server() as server:
        server.otherwise = 200, "text/plain", "hello"
        yield server


async def test_forwards_plain_requests_and_tunnels(origin):
    proxy = proxy_to(origin.url)
    assert (await ask(proxy, f"GET {origin.url}/a?b HTTP/1.1\r\n\r\n")).endswith("hello")
    tunnelled = f"CONNECT 127.0.0.1:{origin.port} HTTP/1.1\r\n\r\nGET /c HTTP/1.0\r\n\r\n"
    assert (await ask(proxy, tunnelled)).endswith("hello")
    assert origin.requests == ["/a?b", "/c"]


async def test_localhost_is_never_the_gateways_own_machine(origin):
    for host in ("127.0.0.1", "localhost", "LOCALHOST.", "[::ffff:127.0.0.1]", "2130706433"):
        answer = await ask(proxy_to(), f"GET http://{host}:{origin.port}/ HTTP/1.1\r\n\r\n")
        assert answer.startswith(("HTTP/1.1 502", "HTTP/1.1 403", "HTTP/1.1 400")), host
    assert origin.requests == []


async def test_refuses_other_hosts_and_remembers_them():
    proxy = proxy_to("allowed.invalid")
    for target in ("other.invalid:443", "allowed.invalid:22"):
        assert "403 Forbidden" in await ask(proxy, f"CONNECT {target} HTTP/1.1\r\n\r\n")
    assert proxy.refused == {"other.invalid", "allowed.invalid:22"}


@pytest.mark.parametrize("line", ["GET / HTTP/1.1", "nonsense", "CONNECT a:b HTTP/1.1"])
async def test_answers_400_to_what_is_not_a_proxy_request(line):
    assert "400 Bad Request" in await ask(proxy_to(), f"{line}\r\n\r\n")


async def test_goes_through_the_machines_own_proxy(monkeypatch):
    heads = []

    async def outer(reader, writer):
        heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        writer.write((await reader.readline()).upper())
        writer.close()

    with contextlib.closing(await asyncio.start_server(outer, "127.0.0.1")) as listener:
        port = listener.sockets[0].getsockname()[1]
        monkeypatch.setenv("https_proxy", f"http://me:p%40ss@127.0.0.1:{port}")
        answer = await ask(proxy_to("far.invalid"), "CONNECT far.invalid:443 HTTP/1.1\r\n\r\nhi\n")
    assert answer.endswith("HI\n")
    assert heads[0].startswith("CONNECT far.invalid:443 ")
    assert "Basic bWU6cEBzcw==" in heads[0]


@pytest.mark.parametrize("variable", ["https_proxy", "all_proxy"])
async def test_a_socks_proxy_is_refused_by_name(monkeypatch, variable):
    monkeypatch.setenv(variable, "socks5://127.0.0.1:1")
    proxy = proxy_to("far.invalid")
    assert "SOCKS" in await ask(proxy, "CONNECT far.invalid:443 HTTP/1.1\r\n\r\n")
    assert f"{variable.upper()} names a SOCKS proxy" in await find_outage(proxy, "")
    proxy.forget()  # it excuses no later command
    assert not await find_outage(proxy, "")


async def test_a_host_that_is_down_is_an_outage():
    with dead_port() as port:
        proxy = proxy_to(f"127.0.0.1:{port}")
        assert "502" in await ask(proxy, f"CONNECT 127.0.0.1:{port} HTTP/1.1\r\n\r\n")
    assert await find_outage(proxy, "") == f"cannot reach 127.0.0.1:{port}"


async def test_a_claimed_outage_is_checked_not_believed(origin):
    proxy = proxy_to(origin.url, registry=origin.url)
    await ask(proxy, f"GET {origin.url}/ HTTP/1.1\r\n\r\n")
    complaint = f"npm error 503 Service Unavailable - GET {origin.url}/left-pad"
    assert await find_outage(proxy, complaint) == ""
    origin.pages["/left-pad"] = 503, "text/plain", ""
    assert "answers 503" in await find_outage(proxy, complaint)


def test_wildcards_match_subdomains_only():
    egress = proxy_to("*.cdn.invalid").egress
    assert egress.allows(Address("a.cdn.invalid", 443))
    assert not egress.allows(Address("evilcdn.invalid", 443))
    assert not egress.allows(Address("a.cdn.invalid", 80))


def test_the_registry_and_certificates_are_npms_own_without_secrets(monkeypatch, tmp_path):
    certificate = "-----BEGIN CERTIFICATE-----\nours\n-----END CERTIFICATE-----"
    cut_short, key = "-----BEGIN CERTIFICATE-----\nha", "-----BEGIN PRIVATE KEY-----\nsecret"
    (tmp_path / "ca.pem").write_text("\n".join([key, cut_short, key, certificate]))
    monkeypatch.setenv("npm_config_registry", "https://mirror.invalid:8443/npm/")
    monkeypatch.setenv("npm_config_cafile", str(tmp_path / "ca.pem"))
    egress = Egress.of_this_machine(["more.invalid"])
    assert egress.allowed == {("mirror.invalid", 8443), ("more.invalid", 443)}
    assert egress.registry == "https://mirror.invalid:8443/npm/"
    assert certificate.encode() in egress.certificates
    assert b"PRIVATE" not in egress.certificates


def test_a_bad_allowed_host_is_named():
    with pytest.raises(BadInput, match="'host:port' cannot be an allowed host"):
        Egress.of_this_machine(["host:port"])
