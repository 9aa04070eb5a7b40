"""`proctor delete`"""

import contextlib

from proctor.cli import options, process
from proctor.display import plural


def delete(run: options.RunId, server: options.Server = None, json: options.Json = False) -> None:
    """Permanently delete a run, and the artifacts that nothing else refers to.

    \b
    proctor delete 3f9a
    """
    from proctor.cli.connection import connect
    from proctor.cli.output.results import html_report_path
    from proctor.messages import as_json

    async def command() -> int:
        async with connect(server, ["scheduler"]) as client:
            done = await client.delete_run(run)
        with contextlib.suppress(OSError):
            html_report_path(done.run_id).unlink()
        freed = f"{plural(done.freed_artifacts, 'artifact')} ({done.freed_bytes / 1024:,.0f} KiB)"
        print(as_json(done) if json else f"Deleted run {done.run_id} and {freed}.\n", end="")
        return process.DONE

    process.execute(command())
