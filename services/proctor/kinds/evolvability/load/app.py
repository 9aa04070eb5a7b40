"""Loads a challenge's `app`: how its programs are installed and started."""

from proctor.loader import parts
from proctor.loader.folder import Folder
from proctor.loader.nodes import Node
from proctor.settings import DEFAULT_INSTALL, DEFAULT_START
from proctor.v1.benchmark_pb2 import App

PATHS: tuple[str, ...] = ()  # the benchmark's files and folders that are read here


def load_app(node: Node | None, folder: Folder, is_web_app: bool) -> App:
    given = node.fields(("install", "start", "install_timeout", "start_timeout")) if node else {}
    start = given["start"].text().strip() if "start" in given else DEFAULT_START
    return App(
        install=given["install"].text(may_be_empty=True).strip()
        if "install" in given
        else DEFAULT_INSTALL,
        start=start if is_web_app else "",
        install_timeout_seconds=parts.seconds(given, "install_timeout", 600),
        start_timeout_seconds=parts.seconds(given, "start_timeout", 120),
    )
