"""Reports as plain text and as Markdown."""

import io
import itertools
import re
import textwrap
from collections.abc import Iterator

import rich.box
import rich.console
import rich.table
from rich.text import Text

from proctor.display import one_line
from proctor.reporter import tables
from proctor.reporter.documents import Block, Document

_MARKDOWN_SIGN = re.compile(r"[\\`*_\[\]<>|~&$!@#]|(?<=\w)[:.](?=\S)")


_LIST_MARK = re.compile(r"^(?=[-+=]+(?: |$))|(?<=^\d)(?=[.)] )|(?<=^\d\d)(?=[.)] )")
_MAX_MARKDOWN = 60_000  # a comment on a pull request takes 65,536 characters


def plain(document: Document, width: int) -> str:
    return "".join(plain_parts(document, width))


def plain_parts(document: Document, width: int) -> Iterator[str]:
    """Yields one case at a time, so that a large run's text is never all in memory."""

    def wrapped(text: str) -> str:
        indent = " " * (len(text) - len(text.lstrip(" ")))
        if len(line := indent + one_line(text, limit=10_000)) <= width:
            return line
        return textwrap.fill(line, width, subsequent_indent=f"{indent}  ", break_on_hyphens=False)

    problems = [f"{outcome} {who}: {why}" for who, outcome, why in document.problems]
    yield wrapped(document.title)
    for lines in itertools.chain(document.cases(), document.flips):
        yield "\n\n" + "\n".join(map(wrapped, lines))
    blocks = [
        *(_plain_table(table, width) for table in document.tables),
        "\n".join(map(wrapped, problems)),
        "\n".join(map(wrapped, [*document.answers, *document.notes])),
    ]
    yield "".join(f"\n\n{block}" for block in blocks if block) + "\n"


def markdown(document: Document) -> str:
    """Puts the most important parts first, because a long report is cut off at the end."""
    headline, *answers = map(_escaped, document.answers)
    blocks = [f"## {_escaped(document.title)}", f"**{headline}**", *answers]
    blocks += [f"> {_escaped(note)}" for note in document.notes]
    blocks += [_markdown_table(table) for table in reversed(document.tables)]
    if document.flips:
        blocks += ["### Cases that flipped", *map(_markdown_block, document.flips)]
    if problems := document.problems:
        items = (f"- **{how}** {_escaped(who)}: {_escaped(why)}" for who, how, why in problems)
        blocks += ["### What did not pass", "\n".join(items)]
    blocks += _details(document, room=_MAX_MARKDOWN - 20 - sum(len(block) + 2 for block in blocks))
    if len(page := "\n\n".join(blocks)) > _MAX_MARKDOWN:
        page = page[:_MAX_MARKDOWN].rpartition("\n")[0] + "\n\nThe HTML report has the rest."
    return f"{page}\n"


def _details(document: Document, room: int) -> list[str]:
    """Returns the blocks of all the cases, or none if they do not fit in `room` characters."""
    blocks = []
    cases = map(_markdown_block, document.cases())
    for block in itertools.chain(["<details><summary>Details</summary>"], cases):
        if (room := room - len(block) - 2) <= 0:
            return []
        blocks.append(block)
    return [*blocks, "</details>"] if blocks[1:] else []


def _markdown_table(table: tables.Table) -> str:
    rule = ["---:" if column in table.numeric else "---" for column in table.columns]
    rows = [list(map(_escaped, table.columns)), rule, *(map(_escaped, row) for row in table.rows)]
    return f"### {_escaped(table.title)}\n\n" + "\n".join(f"| {' | '.join(r)} |" for r in rows)


def _markdown_block(block: Block) -> str:
    heading, *lines = block
    items = (f"{'  ' if line.startswith('    ') else ''}- {_escaped(line)}" for line in lines)
    return "\n".join([f"#### {_escaped(heading)}", *items])


def _plain_table(table: tables.Table, width: int) -> str:
    layout = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    cells = zip(table.columns, *table.rows, strict=True)
    is_tight = sum(max(map(len, column)) + 3 for column in cells) - 3 > width
    for column in table.columns:
        # In a narrow table, wrap the headings so that names need not wrap.
        heading = "\n".join(one_line(column).rsplit(" ", 1 if is_tight else 0))
        justify: rich.console.JustifyMethod = "right" if column in table.numeric else "left"
        layout.add_column(Text(heading), justify=justify, overflow="fold")
    for row in table.rows:
        layout.add_row(*(Text(one_line(cell)) for cell in row))
    page = io.StringIO()
    rich.console.Console(file=page, width=width, color_system=None).print(layout)
    return "\n".join(line.rstrip() for line in page.getvalue().splitlines())


def _escaped(text: str) -> str:
    """Escapes Markdown. Colons and dots are escaped too, so that addresses do not become links."""
    line = _MARKDOWN_SIGN.sub(
        lambda sign: sign[0] if _is_decimal_point(sign) else f"\\{sign[0]}", one_line(text, 2000)
    )
    return _LIST_MARK.sub(r"\\", line)


def _is_decimal_point(sign: re.Match[str]) -> bool:
    return sign[0] == "." and sign.string[sign.end()].isdigit()
