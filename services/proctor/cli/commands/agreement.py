"""`proctor agreement`"""

from proctor.cli import options, process


def agreement(
    run: options.RunId,
    layout: options.LayoutOption = options.Layout.text,
    server: options.Server = None,
    json: options.Json = False,
) -> None:
    """Show how often a run's verdicts agree with people's, and compare its judges.

    \b
    proctor label latest verdicts.csv
    proctor agreement latest
    """
    from proctor.cli.connection import REPORT_SERVICES, connect
    from proctor.cli.output.results import text_width
    from proctor.messages import as_json

    async def command() -> int:
        async with connect(server, REPORT_SERVICES) as client:
            found = await client.agreement(run, layout.value, text_width())
        print(as_json(found.agreement) if json else found.rendered, end="")
        return process.DONE

    process.execute(command())
