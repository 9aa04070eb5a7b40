"""`proctor images`"""

from typing import Annotated

from typer import Option

from proctor.cli import options, process


def images(
    benchmark: options.Benchmark,
    push: Annotated[
        str | None,
        Option(metavar="REPOSITORY", help="Push them here, as PROCTOR_TASK_REPOSITORY names it."),
    ] = None,
    tasks: options.TaskNames = None,
    skipped_tasks: options.SkippedTasks = None,
    skip_unsupported: options.SkipUnsupported = False,
    json: options.Json = False,
) -> None:
    """Build or pull a benchmark's images, and push them for a cluster.

    \b
    proctor images my-tasks
    proctor images my-tasks --push registry.example.com/proctor-tasks
    """
    import re
    from json import dumps

    from proctor import loader
    from proctor.client.inputs import read_benchmark
    from proctor.display import printable
    from proctor.errors import BadInput
    from proctor.kinds import kind_named
    from proctor.sandboxes.container.backend import ContainerBackend
    from proctor.sandboxes.container.engine import EngineError
    from proctor.sandboxes.images import name_in
    from proctor.settings import Settings
    from proctor.v1.run_pb2 import RunSpec
    from proctor_supervisor import archive

    if push is not None and not re.fullmatch(r"[\w.-]+(:\d+)?(/[a-z0-9][a-z0-9_.-]*)+", push):
        raise BadInput(f"--push takes REGISTRY/NAME, with no tag, not '{printable(push)}'")
    loaded = loader.load(folder := read_benchmark(benchmark))
    spec = RunSpec(
        tasks=map(printable, tasks or []),
        skipped_tasks=map(printable, skipped_tasks or []),
        skip_unsupported=skip_unsupported,
    )
    wanted = kind_named(loaded.kind_name).commands().images(loaded, spec)

    async def read(digest: str) -> archive.Files:
        return archive.unpack(folder.artifacts[digest])

    async def command() -> int:
        backend, results = ContainerBackend(Settings()), []
        for task, environment in wanted:
            (_, builder), name, problem = await backend.tools(), "", ""
            try:
                config = await builder.obtain(
                    environment.image, read, environment.build_timeout_seconds
                )
                name = name_in(push, environment.image) if push else config.name
                if push:
                    await builder.push(config, name)
            except EngineError as error:
                name, problem = "", str(error)
            results.append({"task": task, "image": name, "problem": problem})
            if not json:
                print(printable(f"{task}: {name or problem}"), flush=True)
        if json:
            print(dumps({"images": results}, indent=2))
        elif not results:
            print(printable(f"No task of {loaded.name} has an image of its own."))
        return process.FAILED if any(each["problem"] for each in results) else process.DONE

    process.execute(command())
