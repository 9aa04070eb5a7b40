"""Which hosts a sandbox may reach, and the certificates to trust there."""

import contextlib
import dataclasses
import fnmatch
import ipaddress
import os
import re
import shutil
import ssl
import subprocess
import tempfile
import urllib.parse
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from proctor import proxies
from proctor.errors import BadInput, NotReady
from proctor.gateway import pip_settings

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")
_HOST = re.compile(r"(\*\.)?[\w.-]+|[0-9a-f:]+")
_PRIVATE = [
    ipaddress.IPv4Network(network)
    for network in (
        *("0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "168.63.129.16/32"),
        *("169.254.0.0/16", "172.16.0.0/12", "192.0.0.0/24", "192.168.0.0/16", "224.0.0.0/3"),
    )
]


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def of(cls, url: str) -> "Address":
        """Takes a URL or HOST:PORT. Raises ValueError."""
        parts = urllib.parse.urlsplit(url if "://" in url else f"//{url}")
        if not parts.hostname or not _HOST.fullmatch(parts.hostname):
            raise ValueError("it names no host")
        return cls(
            parts.hostname.rstrip("."), parts.port or (80 if parts.scheme == "http" else 443)
        )

    @classmethod
    def of_web_url(cls, url: str) -> "Address":
        """Raises ValueError."""
        if not re.match(r"https?://", url):
            raise ValueError("it must start with http:// or https://")
        return cls.of(url)

    @property
    def is_loopback(self) -> bool:
        return proxies.is_loopback(self.host)

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == 443 else f"{host}:{self.port}"


@dataclass(frozen=True)
class Egress:
    allowed: frozenset[Address] = frozenset()
    registry: str = ""
    certificates: bytes = b""
    any_https_host: bool = False
    # A task's hosts, on any port: glob patterns and CIDR ranges. They reach no private network.
    public_hosts: tuple[str, ...] = ()
    indexes: tuple[str, ...] = ()  # pip's, with the main one first

    @classmethod
    def of_this_machine(cls, more_hosts: Iterable[str]) -> "Egress":
        """Allows the registry that npm is configured with, and `more_hosts`."""
        registry, cafile = _npm_settings()
        allowed = {_allowed_address(host) for host in (*more_hosts, registry) if host}
        bundles = ssl.get_default_verify_paths().cafile, os.getenv("NODE_EXTRA_CA_CERTS"), cafile
        return cls(frozenset(allowed), registry, _certificates(bundles))

    def with_hosts(self, hosts: Iterable[str]) -> "Egress":
        return dataclasses.replace(self, allowed=self.allowed.union(map(_allowed_address, hosts)))

    def with_python_indexes(self) -> "Egress":
        """Also allows the indexes that the machine's pip is configured with."""
        indexes, cafile = pip_settings.read()
        certificates = self.certificates + _certificates([cafile], known=self.certificates)
        indexes = tuple(map(_without_password, indexes))
        wider = dataclasses.replace(self, indexes=indexes, certificates=certificates)
        return wider.with_hosts(wider.index_pages)

    @property
    def index_pages(self) -> list[str]:
        """A small page on each host that pip downloads from. An index's front page is huge."""
        has_pypi = any(_allowed_address(url).host == "pypi.org" for url in self.indexes)
        files = ["https://files.pythonhosted.org/"] if has_pypi else []
        return [*(f"{url.rstrip('/')}/pip/" for url in self.indexes), *files]

    @property
    def registry_hosts(self) -> set[Address]:
        return {Address.of(url) for url in (self.registry, *self.index_pages) if url}

    def allows(self, address: Address) -> bool:
        if self.any_https_host and address.port == 443 and not address.is_loopback:
            return True
        return address in self.allowed or any(
            host.startswith("*.") and address.host.endswith(host[1:]) and port == address.port
            for host, port in self.allowed
        )

    def allows_if_public(self, host: str) -> bool:
        return any(_matches(host, pattern) for pattern in self.public_hosts)


def is_public(ip: str) -> bool:
    """Whether an address is outside this machine, its private networks and a cloud's metadata."""
    address = ipaddress.ip_address(ip)
    if isinstance(address, ipaddress.IPv6Address):
        is_translated = address in ipaddress.ip_network("64:ff9b::/96")
        inner = ipaddress.IPv4Address(address.packed[-4:]) if is_translated else address.ipv4_mapped
        return is_public(str(inner)) if inner else address.is_global and not address.is_multicast
    # Not `is_global`, since transparent proxies answer from ranges that are merely reserved.
    return not any(address in network for network in _PRIVATE)


def _matches(host: str, pattern: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(pattern)
    return fnmatch.fnmatchcase(host, pattern)


def _allowed_address(host: str) -> Address:
    try:
        return Address.of(host)
    except ValueError as error:
        raise BadInput(f"'{host}' cannot be an allowed host: {error}") from error


def _npm_settings() -> tuple[str, str]:
    if not (npm := shutil.which("npm")):
        return "", ""
    with tempfile.TemporaryDirectory() as no_project:  # so that no project's .npmrc applies
        answer = subprocess.run(
            [npm, "config", "get", "registry", "cafile"],
            cwd=no_project,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            start_new_session=True,
        )
    values = dict(line.split("=", 1) for line in answer.stdout.splitlines() if "=" in line)
    if "registry" not in values:
        raise NotReady(f"`npm config get registry` failed: {answer.stderr.strip()[-500:]}")
    return _without_password(values["registry"]), values.get("cafile", "")


def _without_password(url: str) -> str:
    parts = urllib.parse.urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def _certificates(bundles: Iterable[str | None], known: bytes = b"") -> bytes:
    """Certificates only: a bundle may hold a private key too."""
    paths = [Path(bundle) for bundle in bundles if bundle and Path(bundle).is_file()]
    found = [block for path in paths for block in _CERTIFICATE.findall(path.read_bytes())]
    return b"".join(block + b"\n" for block in dict.fromkeys(found) if block not in known)
