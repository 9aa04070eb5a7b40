"""Model providers: one module for each wire format, and the code that they share."""

import contextlib
from collections.abc import Iterator, Mapping

from proctor.display import one_line, suggestion
from proctor.errors import BadInput
from proctor.models.providers.endpoints import Endpoint
from proctor.models.providers.provider import Provider
from proctor.models.retries import Limit
from proctor.settings import Settings


class Providers:
    """A process has one instance, so that all callers share each server's concurrency limit."""

    def __init__(self, settings: Settings, endpoints: Mapping[str, Endpoint]) -> None:
        self._all: dict[str, Provider] = {}
        limits: dict[tuple[str, str], Limit] = {}
        for name, endpoint in endpoints.items():
            limit = limits.setdefault((endpoint.base_url, endpoint.key_variable), Limit(settings))
            self._all[name] = Provider(endpoint, limit)

    def __getitem__(self, name: str) -> Provider:
        if name not in self._all:
            raise no_such_provider(name, self._all)
        return self._all[name]

    def __iter__(self) -> Iterator[Provider]:
        return iter(self._all.values())

    async def aclose(self) -> None:
        for provider in self:
            with contextlib.suppress(OSError):
                await provider.aclose()


def no_such_provider(name: str, known: Mapping[str, object], field: str = "") -> BadInput:
    hint = f"{suggestion(name, known)} (PROCTOR_PROVIDERS can add your own)"
    return BadInput(f"there is no provider '{one_line(name)}'; {hint}", field=field)
