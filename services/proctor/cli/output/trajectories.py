"""Saves a run's trajectories, one file each."""

import json
from pathlib import Path

from proctor.cli import process
from proctor.cli.output.evidence import prepare_folder
from proctor.client import AsyncClient
from proctor.display import plural


async def save_trajectories(client: AsyncClient, run_id: str, folder: Path) -> None:
    lines = (await client.report(run_id, "atif")).splitlines()
    prepare_folder(folder)
    for document in map(json.loads, lines):
        # The name comes from a server, so it must not be able to leave the folder.
        name = Path(f"{document['trajectory_id']}.json").name
        process.write_file(folder / name, json.dumps(document, indent=2).encode() + b"\n")
    process.print_stderr(f"wrote {plural(len(lines), 'file')} to {folder}")
