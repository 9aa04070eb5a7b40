"""A response as its prose and its code blocks."""

import itertools
import re
import textwrap
from dataclasses import dataclass

from markdown_it import MarkdownIt

_WRAPPED = re.compile(r"\s*(`{3,})(?:markdown|md)\s*\n(.*)\n\1\s*", re.S)
_THOUGHT = re.compile(r"\s*<(think(?:ing)?)>.*?</\1>", re.S)
_GLUED_FENCE = re.compile(r"^([^`\n]*[^`\s>*.\d-])[ \t]*(```\w*)[ \t]*$", re.M)
_CODE_LINE = re.compile(
    r"[;{}(\[]\s*(//.*)?$|^\s*(import|from|def|class|const|let|#include|#!)\b.*[^.]$|"
    r"^\s*[\w.]+\(.*\)$|^\s*[\w.]+ [+-]?= |^\s*(if|for|while|with|try|else|elif|except)\b.*:$"
)


@dataclass(frozen=True)
class Block:
    text: str
    info: str = ""  # what follows the opening fence
    intro: str = ""  # the prose since the block before
    heading: str = ""
    is_cut_off: bool = False


def split(response: str) -> tuple[str, list[Block]]:
    text = response.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if thought := _THOUGHT.match(text):  # its drafts are not the program
        prose, blocks = _split(text[thought.end() :])
        return f"{thought[0].strip()}\n{prose}", blocks
    return _split(text)


def _split(text: str) -> tuple[str, list[Block]]:
    if wrapped := _WRAPPED.fullmatch(text):
        text = wrapped[2]
    text = _GLUED_FENCE.sub(r"\1\n\2", text)
    lines, heading, end = text.split("\n"), "", 0
    prose: list[str] = []
    blocks = []
    for token in MarkdownIt("commonmark").disable("html_block").parse(text):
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
    if not blocks:
        return _without_fences(lines)
    return "\n".join([*prose, *lines[end:]]).strip(), blocks


def looks_like_code(text: str) -> bool:
    lines = [line for line in text.splitlines() if line.strip()]
    return 3 * sum(bool(_CODE_LINE.search(line[:500])) for line in lines) >= len(lines) > 0


def _without_fences(lines: list[str]) -> tuple[str, list[Block]]:
    """Copying from a chat's page drops them. The code is the longest stretch with no sentence."""

    def is_sentence(line: str) -> bool:
        return bool(
            re.match(r"[A-Z][\w'\u2019,]*( \S+){3}|(curl|npm|node|pip|python3?|\$) ", line)
        ) and (not _CODE_LINE.search(line[:500]))

    best = range(0)
    for is_prose, group in itertools.groupby(range(len(lines)), lambda n: is_sentence(lines[n])):
        code = [n for n in group if _CODE_LINE.search(lines[n][:500]) or lines[n][:1].isspace()]
        if not is_prose and code and code[-1] - code[0] >= len(best):
            best = range(code[0], code[-1] + 1)
    code_text = textwrap.dedent("\n".join(lines[best.start : best.stop]))
    if len(best) < 3 or not looks_like_code(code_text):
        return "\n".join(lines).strip(), []
    return "\n".join(lines[: best.start] + lines[best.stop :]).strip(), [Block(f"{code_text}\n")]
