"""Builds or pulls each image once, with the operator's aliases."""

import asyncio
import collections
import hashlib
import importlib.metadata
import time
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

import proctor_supervisor
from proctor.errors import BadInput
from proctor.rpc.steps import progress
from proctor.sandboxes.base import ReadFolder
from proctor.sandboxes.container import dockerfile
from proctor.sandboxes.container.engine import Engine, EngineError
from proctor.sandboxes.images import ImageConfig
from proctor.scratch import private_folder
from proctor.settings import bundled_image
from proctor.v1.task_pb2 import Image
from proctor_supervisor import archive, snapshot
from proctor_supervisor.archive import Entry, Files, Kind

_SANDBOX_BUILD_SECONDS = _PUSH_SECONDS = 3600


class Builder:
    def __init__(self, engine: Engine, aliases: Sequence[str]) -> None:
        self._engine, self._aliases = engine, _pairs(aliases)
        self._locks = collections.defaultdict[str, asyncio.Lock](asyncio.Lock)
        self._failures: dict[str, tuple[float, EngineError]] = {}

    async def obtain(self, image: Image, read: ReadFolder, seconds: float) -> ImageConfig:
        if image.name:
            return await self.pull(image.name, seconds)
        return await self.build(await read(image.context_digest), seconds)

    async def pull(self, name: str, seconds: float) -> ImageConfig:
        aliases = self._aliases_of([name])
        image = aliases.get(name, name)

        async def pull() -> None:
            progress(f"pulling {image}")
            await self._engine.run("pull", dockerfile.full_name(image), timeout=seconds)

        return await self._once(image, pull, aliases)

    async def build(self, context: Files, seconds: float, kind: str = "task") -> ImageConfig:
        text = context["Dockerfile"].data.decode("utf-8-sig", errors="surrogateescape")
        aliases = self._aliases_of(dockerfile.images_in(text))
        content = await asyncio.to_thread(archive.pack, context) + repr(aliases).encode()
        image = f"localhost/proctor-{kind}:{hashlib.sha256(content).hexdigest()[:32]}"

        async def build() -> None:
            progress(f"building the {kind}'s image, which happens once")
            bases = {
                name: await self._resolved(aliases.get(name, name))
                for name in dockerfile.images_in(text)
            }
            recipe = dockerfile.with_images(text, bases).encode(errors="surrogateescape")
            await self._build(image, context | {"Dockerfile": Entry(recipe)}, seconds)

        return await self._once(image, build, aliases)

    async def sandbox_image(self) -> ImageConfig:
        """It has no agents, since the backend installs each when it is first needed."""
        context = await asyncio.to_thread(_sandbox_context)
        return await self.build(context, _SANDBOX_BUILD_SECONDS, "sandbox")

    async def push(self, config: ImageConfig, name: str) -> None:
        recipe = f"FROM {config.name}\nENV PROCTOR_IMAGE={config.encode()}\n"
        await self._build(name, {"Dockerfile": Entry(recipe.encode())}, _PUSH_SECONDS)
        await self._engine.run("push", name, timeout=_PUSH_SECONDS)

    async def _once(
        self, image: str, obtain: Callable[[], Awaitable[None]], aliases: dict[str, str]
    ) -> ImageConfig:
        """Callers that waited for the same image share its failure too."""
        asked_at = time.monotonic()
        async with self._locks[image]:
            if image in self._failures and self._failures[image][0] > asked_at:
                raise self._failures[image][1]
            if not (found := await self._engine.inspect(image)):
                try:
                    await obtain()
                except EngineError as error:
                    self._failures[image] = time.monotonic(), error
                    raise
                found = await self._engine.inspect(image)
        if not found:
            raise EngineError(f"the engine has lost the image {image}")
        config = found.get("Config") or {}
        return ImageConfig(
            image,
            found["Id"].removeprefix("sha256:"),
            dict(each.partition("=")[::2] for each in config.get("Env") or []),
            config.get("User") or "",
            config.get("WorkingDir") or "",
            config.get("Entrypoint") or [],
            aliases,
        )

    async def _build(self, image: str, context: Files, seconds: float) -> None:
        # Podman's own format has no SHELL instruction.
        options = ["--format=docker", *self._engine.ulimits] if self._engine.is_podman else []
        with private_folder() as folder:
            await asyncio.to_thread(archive.write_folder, context, folder / "context")
            await self._engine.run(
                *("build", "--force-rm", *options, "--tag", image, str(folder / "context")),
                timeout=seconds,
            )

    async def _resolved(self, image: str) -> str:
        """Unlike Docker, Podman does not assume Docker Hub."""
        return image if await self._engine.inspect(image) else dockerfile.full_name(image)

    def _aliases_of(self, images: Sequence[str]) -> dict[str, str]:
        found = {name: self._aliases.get(dockerfile.full_name(name)) for name in images}
        return {name: alias for name, alias in found.items() if alias}


def _pairs(aliases: Sequence[str]) -> dict[str, str]:
    pairs = {}
    for alias in aliases:
        original, _, replacement = alias.partition("=")
        if not (original and replacement):
            raise BadInput(f"PROCTOR_IMAGE_ALIASES takes FROM=TO pairs, not '{alias}'")
        pairs[dockerfile.full_name(original)] = replacement
    return pairs


def _sandbox_context() -> Files:
    code = Path(proctor_supervisor.__file__).parent
    files = archive.read_folder(code, lambda *_: snapshot.NEVER_SOURCE)
    context = {f"sandbox/{code.name}/{name}": entry for name, entry in files.items()}
    for script in ("install-agent", "make-runtime"):
        data = (bundled_image() / script).read_bytes()
        context[f"sandbox/{script}"] = Entry(data, Kind.EXECUTABLE)
    pins = (f"{name}=={importlib.metadata.version(name)}\n" for name in ("grpcio", "protobuf"))
    return context | {
        "Dockerfile": Entry((bundled_image() / "Dockerfile").read_bytes()),
        "constraints.txt": Entry("".join(pins).encode()),
        "agents": Entry(kind=Kind.EMPTY_FOLDER),
    }
