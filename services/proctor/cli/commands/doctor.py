"""`proctor doctor`"""

from typing import Annotated

from typer import Option

from proctor.cli import options, process


def doctor(
    agents: Annotated[
        list[str] | None,
        Option("--agent", metavar="AGENT", help="Call this agent's model; may be repeated."),
    ] = None,
    judge: Annotated[str | None, Option(metavar="MODEL", help="A judge model to try.")] = None,
    tester: Annotated[str | None, Option(metavar="MODEL", help="A tester model to try.")] = None,
    sandbox: options.Sandbox = None,
    json: options.Json = False,
) -> None:
    """Check that this machine can run benchmarks, and say how to fix any problem.

    Each model that you name gets one small, paid call, as in the preflight before a run.

    \b
    proctor doctor
    proctor doctor --sandbox container
    proctor doctor --sandbox kubernetes
    proctor doctor --agent claude-code --agent codex --tester anthropic:claude-sonnet-5-5
    """
    import dataclasses
    from json import dumps

    from proctor.cli.checks.machine import check_all
    from proctor.cli.checks.models import check_models, models_to_check
    from proctor.display import printable
    from proctor.settings import Settings

    async def command() -> int:
        settings = Settings(sandbox=sandbox or "local")
        models = models_to_check(agents or [], judge, tester)
        checks = [*await check_all(settings), *await check_models(settings, models)]
        if json:
            print(dumps({"checks": [dataclasses.asdict(check) for check in checks]}, indent=2))
        else:
            for check in checks:
                detail = printable(check.detail).replace("\n", "\n" + " " * 19)
                print(f"{'ok' if check.ok else 'PROBLEM':8} {check.name:9} {detail}")
        return process.DONE if all(check.ok for check in checks) else process.FAILED

    process.execute(command())
