"""What the backends that run a task's own image have in common."""

import base64
import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import PurePosixPath

from proctor.v1.task_pb2 import Image

# The supervisor and its Python come from the sandbox image, and are mounted here.
RUNTIME = PurePosixPath("/opt/proctor")
SUPERVISOR = [
    *(f"{RUNTIME}/ld.so", "--library-path", f"{RUNTIME}/lib", f"{RUNTIME}/bin/python"),
    *("-I", "-S", "-X", "utf8", "-m", "proctor_supervisor"),
]
PYTHON = f"{RUNTIME}/python"  # works in an image that has no Python
ROOT = PurePosixPath("/var/lib/proctor")  # the supervisor's folder in a task's image
SHARED = ROOT / "shared"
SUPERVISOR_MIB = 64  # added to a task's memory, which the supervisor shares
SEARCH_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass(frozen=True)
class ImageConfig:
    """How an image wants to be run. The supervisor takes the place of its entrypoint and user."""

    name: str
    id: str
    variables: dict[str, str] = field(default_factory=dict)
    user: str = ""
    workdir: str = ""
    entrypoint: list[str] = field(default_factory=list)
    aliases: dict[str, str] = field(default_factory=dict)  # those that went into the image

    def encode(self) -> str:
        """Kubernetes cannot inspect an image, so a pushed image holds this in a variable."""
        return base64.b64encode(json.dumps(asdict(self)).encode()).decode()

    @classmethod
    def decode(cls, text: str) -> "ImageConfig":
        return cls(**json.loads(base64.b64decode(text)))


def name_in(repository: str, image: Image) -> str:
    """Names an image after its content, so that a worker and `proctor images` agree on it."""
    source = image.context_digest or image.name
    return f"{repository}:{hashlib.sha256(source.encode()).hexdigest()[:32]}"
