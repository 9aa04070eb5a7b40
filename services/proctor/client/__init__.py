"""Proctor's API for Python programs. It raises the errors of `proctor.errors`."""

from proctor.client.aio import AsyncClient
from proctor.client.sync import Client

__all__ = ["AsyncClient", "Client"]
