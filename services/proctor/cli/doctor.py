"""The command that checks this machine."""

from proctor.cli import options, process


def doctor(sandbox: options.Sandbox = None, json: options.Json = False) -> None:
    """Check that this machine can run benchmarks, and say how to mend what cannot.

    \b
    proctor doctor
    proctor doctor --sandbox kubernetes
    """
    import dataclasses
    from json import dumps

    from proctor.cli.checkup import check_all
    from proctor.display import printable
    from proctor.settings import Settings

    async def command() -> int:
        checks = await check_all(Settings(sandbox=sandbox or "local"))
        if json:
            print(dumps({"checks": [dataclasses.asdict(check) for check in checks]}, indent=2))
        else:
            for check in checks:
                detail = printable(check.detail).replace("\n", "\n" + " " * 19)
                print(f"{'ok' if check.ok else 'PROBLEM':8} {check.name:9} {detail}")
        return process.DONE if all(check.ok for check in checks) else process.FAILED

    process.execute(command())
