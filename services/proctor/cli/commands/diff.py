"""`proctor diff`"""

from pathlib import Path
from typing import Annotated

import typer

from proctor.cli import options, process
from proctor.display import columns, plural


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
        process.print_stderr(describe_left_out(left_out))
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
