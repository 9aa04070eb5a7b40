"""The commands that look at runs, benchmarks and folders."""

import contextlib
import enum
import time
from pathlib import Path
from typing import Annotated

import typer

from proctor.cli import options, process
from proctor.display import columns, one_line, plural
from proctor.errors import BadInput


class Format(enum.StrEnum):
    text = "text"
    markdown = "markdown"
    html = "html"
    json = "json"
    csv = "csv"
    junit = "junit"
    sheet = "sheet"


def diff(
    before_dir: Annotated[Path, typer.Argument(metavar="BEFORE_DIR")],
    after_dir: Annotated[Path, typer.Argument(metavar="AFTER_DIR")],
    json: options.Json = False,
) -> None:
    """Count the lines changed between two folders, as a benchmark would.

    \b
    proctor diff my-app my-app-with-feature
    """
    from proctor import changes
    from proctor.client.inputs import read_changed_program, read_program
    from proctor.messages import as_json, describe_charge, describe_left_out

    before = read_program(before_dir)
    after = read_changed_program(after_dir, before.files)
    left_out = [f"{before_dir}/{path}" for path in before.left_out]
    if left_out := left_out + [f"{after_dir}/{path}" for path in after.left_out]:
        process.complain(describe_left_out(left_out))
    change, _ = changes.measure(before.files, after.files)
    if json:
        print(as_json(change), end="")
        return
    rows = []
    for file in change.files:
        remarks = {
            "binary": file.binary,
            "very long lines": file.packed,
            f"renamed from {file.renamed_from}": file.renamed_from,
            f"{file.lines_charged} charged: {file.charge_reason}": file.charge_reason,
        }
        counts = [str(file.lines_changed), f"+{file.lines_added} -{file.lines_removed}"]
        rows.append([file.path, *counts, ", ".join(filter(remarks.get, remarks))])
    total = f"{plural(change.lines_changed, 'line')} changed"
    total += f" ({plural(change.tokens_changed, 'token')})"
    print(f"{columns(rows)}{total}{describe_charge(change)}")


def list_(server: options.Server = None, json: options.Json = False) -> None:
    """List the bundled benchmarks.

    \b
    proctor list
    """
    from proctor.cli.connection import connect
    from proctor.messages import as_json
    from proctor.v1.scheduler_pb2 import ListBenchmarksResponse

    async def command() -> int:
        async with connect(server, ["scheduler"]) as client:
            found = [benchmark async for benchmark in client.benchmarks()]
        rows = [
            [each.name, each.kind, one_line(", ".join(each.references), 40), each.description]
            for each in found
        ]
        table = columns([["NAME", "KIND", "REFERENCES", "DESCRIPTION"], *rows])
        print(as_json(ListBenchmarksResponse(benchmarks=found)) if json else table, end="")
        return process.DONE

    process.execute(command())


def runs(server: options.Server = None, json: options.Json = False) -> None:
    """List the runs, newest first.

    \b
    proctor runs --server 127.0.0.1:50051
    """
    from proctor.cli.connection import connect
    from proctor.messages import as_json, state_name
    from proctor.v1.scheduler_pb2 import ListRunsResponse

    async def command() -> int:
        async with connect(server, ["scheduler"]) as client:
            found = [run async for run in client.runs()]
        rows = [
            [
                run.id,
                time.strftime("%Y-%m-%d %H:%M", time.localtime(run.create_time.seconds)),
                state_name(run),
                f"{run.finished_trial_count}/{run.trial_count}",
                run.spec.benchmark.name,
                one_line(", ".join(agent.name for agent in run.spec.agents), limit=60),
            ]
            for run in found
        ]
        heading = ["RUN", "STARTED", "STATE", "TRIALS", "BENCHMARK", "AGENTS"]
        table = columns([heading, *rows]) if rows else "There are no runs yet.\n"
        print(as_json(ListRunsResponse(runs=found)) if json else table, end="")
        return process.DONE

    process.execute(command())


def watch(run: options.RunId, server: options.Server = None, json: options.Json = False) -> None:
    """Follow a run, and print its result. Ctrl-C leaves it running.

    \b
    proctor watch latest
    """
    from proctor.cli import progress, results
    from proctor.cli.connection import FOR_REPORTS, connect

    async def command() -> int:
        async with connect(server, FOR_REPORTS) as client:
            ended = await progress.show(client, await client.get_run(run))
            return await results.present(client, ended, options.Choices(json=json))

    process.execute(command())


def cancel(run: options.RunId, server: options.Server = None, json: options.Json = False) -> None:
    """Stop a run. Its finished trials are kept.

    \b
    proctor cancel latest
    """
    from proctor.cli.connection import connect
    from proctor.messages import as_json, state_name
    from proctor.v1.reporter_pb2 import Report

    async def command() -> int:
        async with connect(server, ["scheduler"]) as client:
            ended = await client.cancel_run(run)
        counts = f"{ended.finished_trial_count} of {plural(ended.trial_count, 'trial')} finished"
        words = f"Run {ended.id} is {state_name(ended)}, with {counts}.\n"
        print(as_json(Report(run=ended)) if json else words, end="")
        return process.DONE

    process.execute(command())


def delete(run: options.RunId, server: options.Server = None, json: options.Json = False) -> None:
    """Remove a run for good, and the artifacts that nothing else refers to.

    \b
    proctor delete 3f9a
    """
    from proctor.cli.connection import connect
    from proctor.cli.results import saved_page
    from proctor.messages import as_json

    async def command() -> int:
        async with connect(server, ["scheduler"]) as client:
            done = await client.delete_run(run)
        with contextlib.suppress(OSError):
            saved_page(done.run_id).unlink()
        freed = f"{plural(done.freed_artifacts, 'artifact')} ({done.freed_bytes / 1024:,.0f} KiB)"
        print(as_json(done) if json else f"Deleted run {done.run_id} and {freed}.\n", end="")
        return process.DONE

    process.execute(command())


def report(
    run: options.RunId,
    format: Annotated[
        Format | None, typer.Option(help="Default: by the output file's ending, else text.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write it to a file.")
    ] = None,
    playwright_out_dir: options.PlaywrightOutDir = None,
    server: options.Server = None,
    json: options.Json = False,
) -> None:
    """Print a run's report.

    \b
    proctor report latest -o report.html
    proctor report latest --format markdown
    """
    from proctor.cli.connection import FOR_REPORTS, connect
    from proctor.cli.evidence import save_evidence
    from proctor.cli.results import print_report

    if json and format not in (None, Format.json):
        raise BadInput(f"--json and --format {format} contradict each other")
    ending = output.suffix.removeprefix(".").lower() if output else ""
    by_ending = {
        "md": Format.markdown,
        "xml": Format.junit,
        "yaml": Format.sheet,
        **Format.__members__,
    }.get(ending)
    chosen = Format.json if json else format or by_ending or Format.text

    async def command() -> int:
        async with connect(server, FOR_REPORTS) as client:
            if output:
                process.write_file(output, (await client.report(run, chosen.value)).encode())
            else:
                await print_report(client, run, chosen.value)
            if playwright_out_dir:
                await save_evidence(client, await client.get_run(run), playwright_out_dir)
        return process.DONE

    process.execute(command())
