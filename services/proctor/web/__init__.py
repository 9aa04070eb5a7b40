"""The web pages. Like the command, they reach the services only over gRPC."""

from proctor.web.server import serve_pages

__all__ = ["serve_pages"]
