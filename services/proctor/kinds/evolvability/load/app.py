"""Loads a challenge's `app`: how its programs are installed and started."""

import re

from proctor.loader import parts
from proctor.loader.folder import Folder
from proctor.loader.nodes import Node
from proctor.settings import DEFAULT_INSTALL, DEFAULT_START
from proctor.v1.benchmark_pb2 import App
from proctor.v1.task_pb2 import Image
from proctor_supervisor import archive

_IMAGE_FOLDER = "environment"
PATHS = (_IMAGE_FOLDER,)  # the benchmark's files and folders that are read here


def load_app(node: Node | None, folder: Folder, is_web_app: bool) -> App:
    keys = "install", "start", "install_timeout", "start_timeout", "image"
    given = node.fields(keys) if node else {}
    start = given["start"].text().strip() if "start" in given else DEFAULT_START
    return App(
        install=given["install"].text(may_be_empty=True).strip()
        if "install" in given
        else DEFAULT_INSTALL,
        start=start if is_web_app else "",
        install_timeout_seconds=parts.seconds(given, "install_timeout", 600),
        start_timeout_seconds=parts.seconds(given, "start_timeout", 120),
        image=_image(given["image"], folder) if "image" in given else None,
        detects_install="install" not in given,
    )


def _image(node: Node, folder: Folder) -> Image:
    name = node.text().strip()
    if name.rstrip("/") == f"./{_IMAGE_FOLDER}":
        folder.read(f"{_IMAGE_FOLDER}/Dockerfile")  # it must be there, and not be a link
        return Image(context_digest=folder.artifact(archive.pack(folder.under(_IMAGE_FOLDER))))
    if not re.fullmatch(r"\w[\w.:/@-]*", name):
        raise node.error(
            f"'image' is the name of an image, or ./{_IMAGE_FOLDER} for the Dockerfile there"
        )
    return Image(name=name)
