"""`proctor report`"""

import enum
from pathlib import Path
from typing import Annotated

import typer

from proctor.cli import options, process
from proctor.errors import BadInput


class Format(enum.StrEnum):
    text = "text"
    markdown = "markdown"
    html = "html"
    json = "json"
    csv = "csv"
    junit = "junit"
    sheet = "sheet"
    atif = "atif"


def report(
    run: options.RunId,
    format: Annotated[
        Format | None, typer.Option(help="Default: from the output file's extension, or else text.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Write it to a file; for atif, a folder."
        ),
    ] = None,
    playwright_out_dir: options.PlaywrightOutDir = None,
    server: options.Server = None,
    json: options.Json = False,
) -> None:
    """Print a run's report.

    \b
    proctor report latest -o report.html
    proctor report latest --format markdown
    proctor report latest --format atif -o trajectories
    """
    from proctor.cli.connection import REPORT_SERVICES, connect
    from proctor.cli.output.evidence import save_evidence
    from proctor.cli.output.results import print_report
    from proctor.cli.output.trajectories import save_trajectories

    if json and format not in (None, Format.json):
        raise BadInput(f"--json and --format {format} contradict each other")
    extension = output.suffix.removeprefix(".").lower() if output else ""
    by_extension = {
        "md": Format.markdown,
        "xml": Format.junit,
        "yaml": Format.sheet,
        **Format.__members__,
    }.get(extension)
    selected = Format.json if json else format or by_extension or Format.text

    async def command() -> int:
        async with connect(server, REPORT_SERVICES) as client:
            if output and selected == Format.atif and extension != "jsonl":
                await save_trajectories(client, run, output)
            elif output:
                process.write_file(output, (await client.report(run, selected.value)).encode())
            else:
                await print_report(client, run, selected.value)
            if playwright_out_dir:
                await save_evidence(client, await client.get_run(run), playwright_out_dir)
        return process.DONE

    process.execute(command())
