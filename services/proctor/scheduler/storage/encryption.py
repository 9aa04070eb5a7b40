"""Encrypts a spec that holds secrets. A retry needs them, but a dump must not show them."""

import base64
import contextlib
import hashlib
import os
import secrets
import tempfile
from typing import TYPE_CHECKING

from proctor.errors import BadInput, Misconfigured, NotReady
from proctor.secrecy import secrets_of
from proctor.settings import Settings
from proctor.specs import agents_of
from proctor.v1.run_pb2 import RunSpec

if TYPE_CHECKING:
    from cryptography.fernet import MultiFernet

_MIN_KEY_LENGTH = 32


class SpecCipher:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # The first key encrypts, and any of them can decrypt.
        self._keys = settings.store_key.replace(",", " ").split()
        if any(len(key) < _MIN_KEY_LENGTH for key in self._keys):
            raise BadInput(f"PROCTOR_STORE_KEY needs at least {_MIN_KEY_LENGTH} random characters")

    def encrypt(self, spec: RunSpec) -> bytes | None:
        """Encrypts a spec with values that its Run hides.

        Returns None if there is no key and none of those values is a secret.
        """
        has_secrets = any(any(secrets_of(agent)) for agent in agents_of(spec))
        if self._settings.database_url and not (self._keys or has_secrets):
            return None
        return self._cipher().encrypt(spec.SerializeToString())

    def decrypt(self, sealed: bytes) -> RunSpec:
        from cryptography.fernet import InvalidToken

        try:
            return RunSpec.FromString(self._cipher().decrypt(sealed))
        except (InvalidToken, NotReady) as error:
            raise Misconfigured(
                "this run's secrets were stored under another PROCTOR_STORE_KEY or store.key"
            ) from error

    def _cipher(self) -> "MultiFernet":
        from cryptography.fernet import Fernet, MultiFernet

        digests = (hashlib.sha256(key.encode()).digest() for key in self._keys or [self._own_key()])
        return MultiFernet([Fernet(base64.urlsafe_b64encode(digest)) for digest in digests])

    def _own_key(self) -> str:
        if self._settings.database_url:
            raise NotReady(
                "an agent's settings contain a secret, but the server has no PROCTOR_STORE_KEY to "
                "encrypt it with; set one on the server"
            )
        path = self._settings.home / "store.key"
        if not path.exists():
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
                print(secrets.token_hex(32), file=draft, flush=True)
                os.fsync(draft.fileno())
                with contextlib.suppress(FileExistsError):  # another process was first
                    os.link(draft.name, path)
        return path.read_text().strip()
