"""Distinguishes a host's outage from a program's own failure, without trusting the sandbox."""

import asyncio
import http.client
import re
import ssl
import urllib.error
import urllib.request

from proctor.gateway.egress import Address, Egress
from proctor.gateway.proxy import Proxy

_URL = re.compile(r"https?://[!#-&(-;=?-~]+")
# How clients word our gateway's 403, when they do not name the host.
_REFUSED = re.compile(
    r"not an allowed host|tunnel|proxy ?error|\bE403\b|(error|status code|response):? 403\b|"
    r"\b403:? forbidden|connection error|fetch failed",
    re.I,
)
_COMPLAINT = re.compile(r"\b403\b|error|fail|refus|denied|forbid|cannot|could ?n.t|unable", re.I)
_ASSERTION = re.compile(r"AssertionError|^E +assert\b|^\W*(FAIL|not ok)\b|\b[Ee]xpected\b.*\bgot\b")
_EXCEPTION = re.compile(r"^(E +)?[\w.]*(Error|Exception)\b")
_CHAINED = re.compile(r"the above exception", re.I)
_MAX_LINE = 2000
_MAX_PROBES, _MAX_FRONT_PAGES = 3, 10
_PROBE_SECONDS = 15


class Finding(str):
    """What is wrong with a host. Empty if nothing is."""

    is_verified = False  # True if a program could not have caused it by its choice of request


class _Verified(Finding):
    is_verified = True


async def find_outage(proxy: Proxy, output: str) -> Finding:
    """Says what is wrong with the allowed hosts, if anything, after a command has failed.

    The proxy cannot see statuses inside TLS. So this function requests a page of each registry,
    and the URLs in the command's output. A program can make up a name under a wildcard, or pick a
    URL that always fails. So an outage is verified only if a listed host is down as a whole.
    """
    egress = proxy.egress
    unreachable = f"cannot reach {', '.join(sorted(proxy.unreachable))}{proxy.advice}"
    if any(is_listed(host, egress) for host in proxy.unreachable) or proxy.advice:
        return _Verified(unreachable)
    if not proxy.reached:
        return Finding()
    if egress.registry and (fault := await _probe(egress.registry, egress)):
        return _Verified(f"{Address.of(egress.registry)} {fault}")
    for page in egress.index_pages:
        if _was_reached(page, proxy) and (fault := await _probe(page, egress, was_needed=True)):
            return _Verified(f"{Address.of(page)} {fault}")
    if proxy.unreachable:
        return Finding(unreachable)
    named = [url.rstrip(".,:)") for url in _URL.findall(output) if _was_reached(url, proxy)]
    for url in dict.fromkeys(named[-_MAX_PROBES:]):
        if fault := await _probe(url, egress, was_needed=True):
            address = Address.of(url)
            front_page = await _probe(f"{url.partition(':')[0]}://{address}/", egress)
            is_down = address in egress.allowed and front_page.startswith("answers")
            return (_Verified if is_down else Finding)(f"{address} {fault}")
    return Finding()


async def find_server_errors(proxy: Proxy) -> set[str]:
    """Returns the HTTPS hosts that were reached, and whose front page now gives a server error."""
    reached = {str(each) for each in proxy.reached if each.port == 443}
    hosts = sorted(reached - proxy.unreachable)[:_MAX_FRONT_PAGES]
    faults = await asyncio.gather(*(_probe(f"https://{host}/", proxy.egress) for host in hosts))
    return {host for host, fault in zip(hosts, faults, strict=True) if fault.startswith("answers")}


def find_refusal(proxy: Proxy, output: str) -> str:
    """Returns a message if a command failed because the gateway refused it a host.

    The output must complain of the refusal, and show no other cause: no failed assertion, and no
    later exception. A program can always fake this, so the UNSCORED result counts as zero.
    """
    hosts = [host.rsplit(":", 1)[0] for host in proxy.refused]
    is_the_cause = is_chained = False
    for line in (line[:_MAX_LINE] for line in output.splitlines() if hosts):
        names_host = any(host in line for host in hosts) and _COMPLAINT.search(line)
        if _ASSERTION.search(line) and not (names_host or "not an allowed host" in line):
            return ""
        if names_host or _REFUSED.search(line):
            is_the_cause = True
        elif _CHAINED.search(line):
            is_chained = True
        elif _EXCEPTION.search(line):
            is_the_cause, is_chained = is_the_cause and is_chained, False
    return refusal(proxy.refused) if is_the_cause else ""


def is_listed(host: str, egress: Egress) -> bool:
    """Whether the host is allowed by its own name, and not by a wildcard."""
    return host in map(str, egress.allowed)


def refusal(hosts: set[str]) -> str:
    return f"{', '.join(sorted(hosts))} could not be reached; allow it in PROCTOR_ALLOWED_HOSTS"


def _was_reached(url: str, proxy: Proxy) -> bool:
    try:
        return Address.of(url) in proxy.reached
    except ValueError:
        return False


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: object) -> None:
        return None


async def _probe(url: str, egress: Egress, was_needed: bool = False) -> str:
    return await asyncio.to_thread(_fault_at, url, egress, was_needed)


def _fault_at(url: str, egress: Egress, was_needed: bool) -> str:
    trust = ssl.create_default_context(cadata=egress.certificates.decode() or None)
    handlers = [_NoRedirects(), urllib.request.HTTPSHandler(context=trust)]
    if Address.of(url).is_loopback:
        handlers.append(urllib.request.ProxyHandler({}))
    try:
        urllib.request.build_opener(*handlers).open(url, timeout=_PROBE_SECONDS).close()
    except urllib.error.HTTPError as error:
        error.close()
        needs_login = was_needed and error.code in (401, 407)
        if error.code >= 500 or error.code == 429 or needs_login:
            return f"answers {error.code} {error.reason}"
    except (OSError, ValueError, http.client.HTTPException) as error:
        return f"does not answer: {error}"
    return ""
