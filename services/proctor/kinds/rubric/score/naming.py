"""Decides which blocks are code, and which file name the response gives to each."""

import dataclasses
import re
from collections.abc import Iterator

from proctor.kinds.rubric.score.blocks import Block, is_program
from proctor.kinds.rubric.score.language import Language
from proctor.kinds.rubric.score.unfenced import looks_like_code
from proctor.models.documents import parsed

FILE = r"(?:\./)?((?:[\w-]++/)*\.?[\w-]++(?:\.[\w-]++)*\.[A-Za-z]\w{0,4})(?![\w/(-])"
_NAMING_COMMENT = re.compile(
    rf"^(?://|#|/\*++|--|<!--)[^\w\n./]*+(?:(?:file(?: ?name)?|path): *)?{FILE}"
    r"(?: *+[-:(\u2014\u2013\u2500=*].*)?$",
    re.M | re.I,
)
_HERE_DOCUMENT = re.compile(rf"cat(?=.*> *{FILE})(?=.*<<-? *['\"]?(\w+))")
# A file that the text runs or imports is not the name of the block that follows.
_MENTION = re.compile(rf"(\b(?:node|nodemon|tsx|python3?|run|from|by|uses|imports) `?)?{FILE}")
_NOT_A_FILE = re.compile(r"(node|express|next|vue|react)\.js", re.I)
_COMMAND = re.compile(
    r"\s*+(#.*+\s*+)*+(\$|>|HTTP/|(curl|npm|npx|node|pip3?|python3?|cd|mkdir|touch) )"
)
_TITLE = re.compile(r"^\s*(?:#+ .*|[\W\d]*+(?:file:?\W*+)?[\w./-]++\W*(?:\(.*\)\W*)?)$", re.I)
_LIST_ITEM = re.compile(r"\s*+([-*+\u2022]|\d+[.)]) ")
# These words give the block its name, whatever the heading above them says.
_ANNOUNCEMENT = re.compile(
    r"(?:\b(?:create|save (?:\w+ ){0,3}(?:as|in|to)|put (?:\w+ ){1,3}in|here(?: is|.s))"
    r"(?: (?:a|the|your|new|file|called|named))*|"
    r"(?:^|\. )(?:first|then|next|now|and|finally),?(?= \S+:\W*$))"
    rf" [`*]*{FILE}",
    re.I,
)
_MANIFEST_KEY = re.compile(
    r"""\b((dev)?dependencies|scripts|engines|main|type(?=\W+(module|commonjs)))["']? ?:""", re.I
)
_SAMPLE = re.compile(r"""\s*+(\{|\[\s*+[\[{"'\d])""")
_SETTING = re.compile(r"[A-Z][A-Z\d_]*=.*")
_PLAIN_LABELS = "", "text", "code", "plaintext"


@dataclasses.dataclass(eq=False)
class Part:
    """A block, or one of the files in a block."""

    number: int  # the block's position in the response
    block: Block
    is_code: bool
    path: str = ""  # empty until the part has a name
    is_inferred: bool = False  # the path is a guess, not simply the name that the response gives


def parts_of(number: int, block: Block, language: Language) -> Iterator[Part]:
    files = list(_here_documents(block.text)) or _commented_files(block, language)
    for path, text in files:
        yield Part(number, dataclasses.replace(block, text=text), language.owns(path), path)
    if files:
        return
    if _is_env_file(block):
        yield Part(number, block, False, ".env")
        return
    if names := _names_before(block, language):
        yield Part(number, block, language.owns(names[0]), names[0], is_inferred=len(names) > 1)
        return
    document = parsed(block.text)
    is_package = isinstance(document, dict) and document.keys() & {"dependencies", "scripts"}
    yield Part(number, block, _is_code(block, language), "package.json" if is_package else "")


def may_be_code(block: Block) -> bool:
    """Returns whether the block looks like code, even if its label names another language."""
    is_shell = block.label in ("bash", "sh", "shell", "console") or _COMMAND.match(block.text)
    return is_program(block.text) and not is_shell


def _here_documents(text: str) -> Iterator[tuple[str, str]]:
    lines = iter(text.split("\n"))
    for line in lines:
        if found := _HERE_DOCUMENT.match(line[:300]):
            yield found[1], "".join(f"{each}\n" for each in iter(lines.__next__, found[2]))


def _commented_files(block: Block, language: Language) -> list[tuple[str, str]]:
    """Splits a block at comments that name files, if the first such comment precedes all code."""
    text = block.text.lstrip("\n")
    marks = [mark for mark in _NAMING_COMMENT.finditer(text) if _is_file(mark[1], language)]
    if not marks or re.search(r"\w", text[: marks[0].start()]):
        return []
    if not (marks[1:] or _could_be_file(marks[0][1], block, language)):
        return []
    ends = [mark.start() for mark in marks[1:]] + [len(text)]
    return [(m[1], text[m.end() + 1 : end]) for m, end in zip(marks, ends, strict=True)]


def _names_before(block: Block, language: Language) -> list[str]:
    """Returns the files named by the block's fence, an announcement, a title or the line above."""
    lines = [line[:300] for line in block.intro.strip().splitlines()]
    titles = [line for line in lines[::-1] if _TITLE.match(line) and not _is_tree(line)]
    listed = set(filter(_LIST_ITEM.match, titles))
    candidates = [*titles, *lines[-1:]]
    if len(listed) > 1:  # a list of files does not name any one block
        candidates = [line for line in candidates if line not in listed]
    announced = " ".join(_ANNOUNCEMENT.findall("".join(lines[-1:])))
    for candidate in (block.info[:300], announced, *candidates[:1], *candidates[-1:]):
        mentioned = dict.fromkeys(name for run, name in _MENTION.findall(candidate) if not run)
        files = [name for name in mentioned if _is_file(name, language) and not _is_tree(candidate)]
        if names := [name for name in files if _could_be_file(name, block, language)]:
            return names
    return []


def _is_env_file(block: Block) -> bool:
    lines = [line for line in block.text.splitlines() if line.strip() and line[0] != "#"]
    is_named = re.search(r"(?<![\w=])\.env(?![\w.])", f"{block.lead} {block.text[:20]}")
    return bool(is_named and lines) and all(map(_SETTING.fullmatch, lines))


def _is_tree(line: str) -> bool:
    return "\u251c" in line or "\u2514" in line


def _is_file(name: str, language: Language) -> bool:
    is_data = name.endswith((".json", ".txt", ".toml", ".yaml", ".yml", ".csv", ".mod"))
    return (is_data or language.owns(name)) and not _NOT_A_FILE.fullmatch(name)


def _could_be_file(name: str, block: Block, language: Language) -> bool:
    """Returns whether the block could be the named file.

    It may not be: a sentence can name server.js and then show the command that starts it.
    """
    if language.owns(name):
        return _is_code(block, language)
    if name.rpartition("/")[2] == "package.json" and not _MANIFEST_KEY.search(block.text):
        return False
    if name.endswith(".json"):
        return block.label.startswith("json") or block.text.lstrip().startswith(("{", "[", "//"))
    return not (language.has_name(block.label) or _COMMAND.match(block.text))


def _is_code(block: Block, language: Language) -> bool:
    if _SAMPLE.match(block.text) or _COMMAND.match(block.text):
        return False
    if block.label in _PLAIN_LABELS:
        return not block.is_fenced or looks_like_code(block.text)
    return language.has_name(block.label) or language.owns(block.label)
