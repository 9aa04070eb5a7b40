"""Splits a response into its prose and its code blocks."""

import dataclasses
import re
import textwrap

from markdown_it import MarkdownIt

from proctor.kinds.rubric.score.unfenced import code_ranges, looks_like_code

_WRAPPED = re.compile(r"\s*(`{3,})(?:markdown|md)[ \t]*\n(.*)\n\1\s*", re.S)
_GLUED_FENCE = re.compile(r"^([^`\n]*[^`\s>*.\d-])[ \t]*(```\w*)[ \t]*$", re.M)
# The label that a chat page shows instead of a fence. Copying may join it to the first code line.
_LABEL = "javascript|typescript|python|json|bash"
_LABEL_LINE = re.compile(rf"\s*({_LABEL}|js|ts)?\s*(copy(?: code)?)?\s*(edit|download|run)?", re.I)
_GLUED_LABEL = re.compile(
    rf"^((?:{_LABEL})(?:Copy(?: code|Edit)?)?)(?=const |import |//|/\*|['\"]use |{{|npm |curl )",
    re.M,
)


@dataclasses.dataclass(frozen=True)
class Block:
    text: str
    info: str = ""  # the text after the opening fence
    intro: str = ""  # the prose between the previous block and this one
    heading: str = ""
    is_cut_off: bool = False
    is_fenced: bool = True

    @property
    def label(self) -> str:
        """The language named by the block's fence."""
        return re.split(r"[\s:{]", self.info.lower())[0]

    @property
    def lead(self) -> str:
        """The text that introduces the block: its own heading, and the line just before it."""
        heading = self.heading if self.heading in self.intro else ""
        return "\n".join([heading, *self.intro.strip().splitlines()[-1:]]).strip()


def split(response: str) -> tuple[str, list[Block]]:
    text = response.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if wrapped := _WRAPPED.fullmatch(text):
        text = wrapped[2]
    text = _GLUED_FENCE.sub(r"\1\n\2", text)
    lines, heading, end = text.split("\n"), "", 0
    prose: list[str] = []
    blocks = []
    # Only the block structure matters, and inline parsing is slow.
    for token in MarkdownIt("commonmark").disable(["html_block", "inline"]).parse(text):
        if token.type == "heading_open" and token.map:
            heading = lines[token.map[0]]
        elif token.type == "fence" and token.map:
            prose.append("\n".join(lines[end : token.map[0]]))
            end = token.map[1]
            is_closed = end - token.map[0] > 1 and lines[end - 1].strip(" \t>").startswith(
                token.markup
            )
            blocks.append(
                Block(token.content, token.info.strip(), prose[-1], heading, not is_closed)
            )
    prose.append("\n".join(lines[end:]))
    if not any(is_program(block.text) for block in blocks):
        prose, blocks = _with_unfenced_code(prose, blocks)
    return "\n".join(prose).strip(), blocks


def is_program(text: str) -> bool:
    return not _is_data(text) and text.strip().count("\n") >= 2 and looks_like_code(text)


def _is_data(text: str) -> bool:
    return text.lstrip().startswith(("{", "["))


def _with_unfenced_code(prose: list[str], fenced: list[Block]) -> tuple[list[str], list[Block]]:
    """Finds code in `prose`, which holds the text before each fenced block and after the last."""
    rest: list[str] = []
    blocks: list[Block] = []
    for index, text in enumerate(prose):
        lines, end = _GLUED_LABEL.sub(r"\1\n", text).split("\n"), 0
        for found in code_ranges(lines):
            code = textwrap.dedent("\n".join(lines[found.start : found.stop])).rstrip()
            if len(found) >= 3 or code.endswith((";", ")", "}")):
                rest.append("\n".join(lines[end : found.start]))
                blocks.append(_unfenced_block(code, lines[end : found.start]))
                end = found.stop
        rest.append("\n".join(lines[end:]))
        blocks += [dataclasses.replace(each, intro=rest[-1]) for each in fenced[index : index + 1]]
    return (rest, blocks) if any(is_program(each.text) for each in blocks) else (prose, fenced)


def _unfenced_block(code: str, intro: list[str]) -> Block:
    label = ""
    while intro and (found := _LABEL_LINE.fullmatch(intro[-1][:80].strip())):
        label = found[1] or label
        intro.pop()
    label = label or ("json" if _is_data(code) else "")
    return Block(f"{code}\n", label, "\n".join(intro), is_fenced=False)
