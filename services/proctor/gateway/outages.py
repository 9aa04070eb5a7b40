"""Tells a host's outage from a program's own failure, without taking the sandbox's word."""

import asyncio
import http.client
import re
import ssl
import urllib.error
import urllib.request

from proctor.gateway.egress import Address, Egress
from proctor.gateway.proxy import Proxy

_URL = re.compile(r"https?://[!#-&(-;=?-~]+")
_COMPLAINT = re.compile(r"\b403\b|forbidden|proxy|tunnel|connection error|fetch failed", re.I)
_MAX_PROBES = 3


async def find_outage(proxy: Proxy, output: str) -> str:
    """Says what is wrong with the allowed hosts, if anything, after a command has failed.

    The proxy cannot see statuses inside TLS. So it asks for itself: for the addresses that the
    command complained of, and for the registry's front page.
    """
    if proxy.unreachable:
        return f"cannot reach {', '.join(sorted(proxy.unreachable))}{proxy.advice}"
    if not proxy.reached:
        return ""
    egress = proxy.egress
    named = [url.rstrip(".,:)") for url in _URL.findall(output) if _is_allowed(url, egress)]
    for url in filter(None, dict.fromkeys([*named[-_MAX_PROBES:], egress.registry])):
        if fault := await asyncio.to_thread(_probe, url, egress, url in named):
            return f"{Address.of(url)} {fault}"
    return ""


def find_refusal(proxy: Proxy, output: str) -> str:
    """Says so if a failed command was refused a host and complained. Telemetry fails silently."""
    named = any(host.partition(":")[0] in output for host in proxy.refused)
    return refusal(proxy.refused) if proxy.refused and (named or _COMPLAINT.search(output)) else ""


def refusal(hosts: set[str]) -> str:
    return f"{', '.join(sorted(hosts))} could not be reached; allow it in PROCTOR_ALLOWED_HOSTS"


def _is_allowed(url: str, egress: Egress) -> bool:
    try:
        return egress.allows(Address.of(url))
    except ValueError:
        return False


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: object) -> None:
        return None


def _probe(url: str, egress: Egress, was_needed: bool) -> str:
    trust = ssl.create_default_context(cadata=egress.certificates.decode() or None)
    handlers = [_NoRedirects(), urllib.request.HTTPSHandler(context=trust)]
    if Address.of(url).is_loopback:
        handlers.append(urllib.request.ProxyHandler({}))
    try:
        urllib.request.build_opener(*handlers).open(url, timeout=15).close()
    except urllib.error.HTTPError as error:
        error.close()
        needs_login = was_needed and error.code in (401, 407)
        if error.code >= 500 or error.code == 429 or needs_login:
            return f"answers {error.code} {error.reason}"
    except (OSError, http.client.HTTPException) as error:
        return f"does not answer: {error}"
    return ""
