"""Finds the proxy that the environment variables set for a URL."""

import ipaddress
import urllib.parse
import urllib.request

from proctor.errors import Misconfigured


def proxy_for(url: str) -> str | None:
    """Returns None for a direct connection. Raises Misconfigured for a SOCKS proxy."""
    target, proxies = urllib.parse.urlsplit(url), urllib.request.getproxies()
    host, kind = target.hostname or "", target.scheme if target.scheme in proxies else "all"
    if kind not in proxies or is_loopback(host) or urllib.request.proxy_bypass(host):
        return None
    proxy = proxies[kind] if "://" in proxies[kind] else f"http://{proxies[kind]}"
    if proxy.lower().startswith("socks"):
        raise Misconfigured(
            f"{kind.upper()}_PROXY names a SOCKS proxy, which Proctor cannot use. Set "
            f"{target.scheme.upper()}_PROXY to an HTTP proxy, or add {host} to NO_PROXY."
        )
    return proxy


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
