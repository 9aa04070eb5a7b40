"""Starts and stops sandboxes. All that happens inside one goes through its supervisor."""

from collections.abc import Callable

from proctor.display import suggestion
from proctor.errors import BadInput
from proctor.sandboxes.local import LocalBackend
from proctor.sandboxes.none import NoneBackend
from proctor.sandboxes.sandbox import Backend
from proctor.settings import Settings


def _kubernetes(settings: Settings) -> Backend:
    from proctor.sandboxes.kubernetes.backend import KubernetesBackend  # takes over a second

    return KubernetesBackend(settings)


BACKENDS: dict[str, Callable[[Settings], Backend]] = {
    "local": LocalBackend,
    "kubernetes": _kubernetes,
    "none": NoneBackend,
}


def backend(settings: Settings) -> Backend:
    if settings.sandbox not in BACKENDS:
        hint = suggestion(settings.sandbox, BACKENDS)
        raise BadInput(f"there is no sandbox backend '{settings.sandbox}'; {hint}")
    return BACKENDS[settings.sandbox](settings)
