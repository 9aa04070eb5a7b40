"""Reports as plain text and as Markdown."""

import io
import re
import textwrap

import rich.box
import rich.console
import rich.table
from rich.text import Text

from proctor.display import one_line
from proctor.reporter import tables
from proctor.reporter.views import view_of
from proctor.v1.reporter_pb2 import Report

_MARKDOWN_SIGN = re.compile(r"[\\`*_\[\]<>|~&$!@#]|(?<=\w)[:.](?=\S)")


def plain(report: Report, width: int) -> str:
    def wrapped(text: str) -> str:
        indent = " " * (len(text) - len(text.lstrip(" ")))
        return textwrap.fill(
            one_line(text, limit=10_000),
            width,
            initial_indent=indent,
            subsequent_indent=f"{indent}  ",
            break_on_hyphens=False,
        )

    problems = [f"{outcome} {who}: {why}" for who, outcome, why in view_of(report).problems(report)]
    blocks = [
        wrapped(tables.title(report)),
        *("\n".join(map(wrapped, lines)) for lines in view_of(report).cases(report)),
        *(_plain_table(table, width) for table in view_of(report).tables(report)),
        "\n".join(map(wrapped, problems)),
        "\n".join(map(wrapped, [view_of(report).headline(report), *report.notes])),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def markdown(report: Report) -> str:
    blocks = [
        f"## {_escaped(tables.title(report))}",
        f"**{_escaped(view_of(report).headline(report))}**",
    ]
    blocks += [f"> {_escaped(note)}" for note in report.notes]
    for table in reversed(view_of(report).tables(report)):
        rule = ["---:" if column in table.numeric else "---" for column in table.columns]
        rows = [
            list(map(_escaped, table.columns)),
            rule,
            *([_escaped(cell) for cell in row] for row in table.rows),
        ]
        blocks += [f"### {_escaped(table.title)}", "\n".join(f"| {' | '.join(r)} |" for r in rows)]
    if problems := list(view_of(report).problems(report)):
        items = (f"- **{how}** {_escaped(who)}: {_escaped(why)}" for who, how, why in problems)
        blocks += ["### What did not pass", "\n".join(items)]
    # A suite's cases would be too many for a pull request.
    for heading, *lines in view_of(report).cases(report) if report.run.kind == "rubric" else []:
        items = (f"{'  ' * line.startswith('    ')}- {_escaped(line)}" for line in lines)
        blocks += [f"### {_escaped(heading)}", "\n".join(items)]
    return "\n\n".join(blocks) + "\n"


def _plain_table(table: tables.Table, width: int) -> str:
    layout = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    cells = zip(table.columns, *table.rows, strict=True)
    is_tight = sum(max(map(len, column)) + 3 for column in cells) - 3 > width
    for column in table.columns:
        # Headings give way before names do.
        heading = "\n".join(one_line(column).rsplit(" ", is_tight))
        justify: rich.console.JustifyMethod = "right" if column in table.numeric else "left"
        layout.add_column(Text(heading), justify=justify, overflow="fold")
    for row in table.rows:
        layout.add_row(*(Text(one_line(cell)) for cell in row))
    page = io.StringIO()
    rich.console.Console(file=page, width=width, color_system=None).print(layout)
    return "\n".join(line.rstrip() for line in page.getvalue().splitlines())


def _escaped(text: str) -> str:
    """Escaped colons and dots keep addresses from turning into links."""
    return _MARKDOWN_SIGN.sub(
        lambda sign: sign[0] if _is_decimal_point(sign) else f"\\{sign[0]}", one_line(text, 2000)
    )


def _is_decimal_point(sign: re.Match[str]) -> bool:
    return sign[0] == "." and sign.string[sign.end()].isdigit()
