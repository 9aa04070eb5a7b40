"""Reads one task from its files."""

import re
from collections.abc import Sequence

from proctor.errors import BadInput
from proctor.kinds.task.load import sections
from proctor.kinds.task.load.tables import Table
from proctor.loader.encoding import decode
from proctor.loader.folder import Folder
from proctor.settings import MAX_ARGUMENT_BYTES
from proctor.v1.task_pb2 import Environment, Image, Task, TaskStep, Verifier
from proctor_supervisor import archive
from proctor_supervisor.archive import Files, Kind

CONFIG = "task.toml"
# Leading comments that mark a benchmark's files, so that they can be found in training data.
_CANARY = re.compile(
    r"\A(?:[ \t]*(?:<!--.*canary.*-->|#.*canary.*)[ \t]*(?:\n|\Z))+(?:[ \t]*\n)*", re.I
)
# The default sandbox already has these, so a task cannot have its working directory there.
_TAKEN = re.compile(
    r"/((bin|dev|etc|lib\w*|logs|opt|proc|run|sandbox|sbin|solution|sys|tests|usr)(/.*)?)?"
)


class TaskReader:
    def __init__(self, name: str, origin: str, files: Files, benchmark: Folder) -> None:
        self._folder, self._store = Folder(name, origin, files), benchmark.artifact
        self._root = Table.parse(self._folder.read(CONFIG), self._folder.label(CONFIG))
        self._unsupported: list[str] = []
        self.warnings: list[str] = []

    def read(self) -> Task:
        root = self._root
        root.accept("version", "schema_version", "task", "source")
        task = Task(name=self._folder.name, tags=sections.tags(root))
        task.environment.CopyFrom(self._environment(root.table("environment")))
        task.final_reward_only = (
            root.choice("multi_step_reward_strategy", ("mean", "final")) == "final"
        )
        steps: Sequence[Table | None] = root.tables("steps")
        for table in () if self._unsupported else steps or [None]:
            task.steps.append(self._step(table, task.environment))
        if len({step.name.casefold() for step in task.steps}) < len(task.steps):
            raise root.error("steps", "has two steps of the same name")
        task.gated_rewards.extend(sorted({name for s in task.steps for name in s.min_rewards}))
        if self._unsupported:
            return Task(
                name=task.name, tags=task.tags, unsupported=dict.fromkeys(self._unsupported)
            )
        unknown = sorted({re.sub(r"\[\d+\]", "", key) for key in root.unknown_keys()})
        self.warnings += [
            f"{CONFIG} has the unknown key {key}, which is ignored" for key in unknown
        ]
        return task

    def _environment(self, table: Table, image: Image | None = None) -> Environment:
        """`image` is a separate verifier's own. Otherwise the agent's image and files are used."""
        found, agents = sections.environment(table), self._root.table("environment")
        self._unsupported += sections.unsupported(table)
        files = {} if image else self._folder.under("environment")
        if image := image or self._image(agents, "environment"):
            found.image.CopyFrom(image)
        elif found.workdir and _TAKEN.fullmatch(found.workdir):
            raise table.error("workdir", "is a system folder, so the task needs a Dockerfile")
        if files and "Dockerfile" not in files:
            for name in (
                name for name in files if name.lower() in ("dockerfile", "dockerfile.txt")
            ):
                raise BadInput(f"{self._folder.label(f'environment/{name}')}: name it Dockerfile")
            found.files_digest = self._pack(files)
        return found

    def _image(self, table: Table, folder: str) -> Image | None:
        files = self._folder.under(folder)
        if {"docker-compose.yaml", "docker-compose.yml"} & files.keys():
            self._unsupported.append("several services, or any docker-compose.yaml")
        if name := table.text("docker_image"):
            if not re.fullmatch(r"\w[\w.:/@-]*", name):
                raise table.error("docker_image", "is not the name of an image")
            return Image(name=name)
        if "Dockerfile" not in files:
            return None
        self._folder.read(f"{folder}/Dockerfile")  # it must not be a link
        return Image(context_digest=self._pack(files))

    def _step(self, table: Table | None, environment: Environment) -> TaskStep:
        tables, name = [self._root, *filter(None, [table])], ""
        if table and not re.fullmatch(r"[^/\\.][^/\\]*", name := table.text("name", required=True)):
            raise table.error("name", "must be the name of a folder in steps/")
        folders = ["", f"steps/{name}/"] if table else [""]
        artifacts = [each for one in tables for each in one.tables("artifacts", "source")]
        self._check_services(artifacts)
        step = TaskStep(
            name=name,
            instruction=self._instruction(f"{folders[-1]}instruction.md"),
            agent=sections.phase([each.table("agent") for each in tables], 0, environment.network),
            verifier=self._verifier([t.table("verifier") for t in tables], folders, environment),
            solution_variables=self._root.table("solution").variables(),
            artifacts=map(sections.artifact, artifacts),
        )
        for folder in (f"{each}solution" for each in folders):
            if files := self._scripts(folder, "solve.sh"):
                self._folder.read(f"{folder}/solve.sh")
                step.solution_digest = self._pack(files)
        if table:
            files = self._scripts(f"{folders[-1]}workdir", "setup.sh")
            step.workdir_digest = self._pack(files) if files else ""
            step.min_rewards.update(sections.min_rewards(table))
            if healthcheck := sections.healthcheck(table):
                step.healthcheck.CopyFrom(healthcheck)
        verifiers = (
            step.verifier.environment if step.verifier.HasField("environment") else environment
        )
        for phase, place in (step.agent, environment), (step.verifier.phase, verifiers):
            if phase.user and not place.HasField("image"):
                self._unsupported.append("a user without a Dockerfile")
        return step

    def _verifier(self, tables: list[Table], folders: list[str], shared: Environment) -> Verifier:
        verifier, image, is_separate = Verifier(), None, False
        settings = self._root.table("environment")
        for table in tables:
            mode = table.choice("environment_mode", ("shared", "separate"))
            if "environment" in table and mode == "shared":
                raise table.error("environment", 'does not go with environment_mode = "shared"')
            is_separate = mode == "separate" or "environment" in table or (is_separate and not mode)
            settings = table.table("environment") if "environment" in table else settings
            self._check_services(hooks := table.tables("collect"))
            for hook in hooks:
                phase = sections.phase([hook], 60, shared.network)
                verifier.collect.add(command=hook.text("command", required=True), phase=phase)
        if is_separate:
            for table, folder in zip(tables, folders, strict=True):
                image = self._image(table.table("environment"), f"{folder}tests") or image
            verifier.environment.CopyFrom(self._environment(settings, image))
        network = verifier.environment.network if is_separate else shared.network
        verifier.phase.CopyFrom(sections.phase(tables, 600, network))
        for table in tables:
            verifier.phase.variables.update(table.variables())
        layers = [self._scripts(f"{folder}tests", "test.sh") for folder in folders]
        if not image:
            if not any("test.sh" in layer for layer in layers):
                self._folder.read(f"{folders[-1]}tests/test.sh")
            verifier.tests_digests.extend(self._pack(layer) for layer in layers if layer)
        return verifier

    def _instruction(self, path: str) -> str:
        label = self._folder.label(path)
        text = _CANARY.sub("", decode(self._folder.read(path), label)).rstrip()
        if not text:
            raise BadInput(f"{label}: this file is empty")
        if len(text.encode()) > MAX_ARGUMENT_BYTES:
            raise BadInput(f"{label}: an agent can take at most {MAX_ARGUMENT_BYTES >> 10} KiB")
        return text

    def _scripts(self, folder: str, script: str) -> Files:
        """Returns a folder's files, with the script that starts them made executable."""
        files = self._folder.under(folder)
        if any(name.rpartition("/")[2] == ".harborignore" for name in files):
            self.warnings.append("the files that .harborignore names are copied all the same")
        if script in files:
            data = self._folder.read(path := f"{folder}/{script}")
            if re.match(rb"\xef\xbb\xbf|\xff\xfe|\xfe\xff|[^\n]*\r", data):
                raise BadInput(
                    f"{self._folder.label(path)}: bash cannot run a script with Windows line ends "
                    "or a byte order mark. Save it as plain UTF-8, with LF line ends"
                )
            files[script] = archive.Entry(files[script].data, Kind.EXECUTABLE)
        return files

    def _check_services(self, tables: list[Table]) -> None:
        if any(table.text("service") not in ("", "main") for table in tables):
            self._unsupported.append("several services")

    def _pack(self, files: Files) -> str:
        return self._store(archive.pack(files))
