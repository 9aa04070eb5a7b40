"""`proctor label`"""

import re
from pathlib import Path
from typing import Annotated

import typer

from proctor.cli import options, process
from proctor.display import one_line, plural, printable
from proctor.errors import BadInput


def label(
    run: options.RunId,
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="A CSV file with the columns case_id and verdict (pass or fail), and optionally "
            "agent, repeat, trial, criterion, note and author. Or a rubric's scoring sheet.",
        ),
    ],
    author: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="Who gave the verdicts, if the file does not say. Default: the access token's "
            "name, or your login.",
        ),
    ] = "",
    encoding: options.Encoding = None,
    server: options.Server = None,
    json: options.Json = False,
) -> None:
    """Store people's verdicts beside a run. The run does not change.

    \b
    proctor label latest verdicts.csv
    proctor label latest sheet.yaml
    """
    from proctor.cli.connection import connect
    from proctor.cli.reading import reading_files
    from proctor.kinds import kind_named
    from proctor.loader import verdicts
    from proctor.messages import as_json
    from proctor.settings import login_name
    from proctor.v1.review_pb2 import Review

    async def command() -> int:
        async with connect(server, ["scheduler"]) as client:
            found, sheet = await client.get_run(run), None
            by_line: dict[int, Review] = {}
            name = printable(author).strip() or (await client.caller()).name or login_name()
            with reading_files(encoding):
                if file.suffix.lower() in (".yaml", ".yml"):
                    sheet = kind_named(found.kind).commands().read_sheet(file)
                    sheet.evaluator = sheet.evaluator or name
                else:
                    by_line, ignored = verdicts.load(file)
                    if ignored:
                        names = one_line(", ".join(ignored))
                        process.print_stderr(f"{file}: these columns are ignored: {names}")
            for review in by_line.values():
                review.author = review.author or name
            try:
                done = await client.put_reviews(found.id, list(by_line.values()), sheet)
            except BadInput as error:
                at = re.match(r"reviews\[(\d+)\]", error.field)
                line = f":{list(by_line)[int(at[1])]}" if at and by_line else ""
                end = "" if str(error).endswith("?") else "."
                raise BadInput(f"{file}{line}: {error}{end} Nothing was stored.") from error
        replaced = f", in place of {done.replaced:,} by the same authors" if done.replaced else ""
        words = (
            f"Stored {plural(done.stored, 'review')} beside run {found.id}{replaced}. "
            f"Now run `proctor agreement {found.id}`.\n"
        )
        print(as_json(done) if json else words, end="")
        return process.DONE

    process.execute(command())
