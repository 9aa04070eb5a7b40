"""Takes a program's files out of a response's code blocks, and says how."""

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from proctor.models.documents import parsed
from proctor.scorer.rubric.blocks import Block, looks_like_code
from proctor.scorer.rubric.language import Language

_FILE = r"(?:\./)?((?:[\w-]+/)*\.?[\w-]+(?:\.[\w-]+)*\.[A-Za-z]\w{0,4})(?![\w/(-])"
_NAMING_COMMENT = re.compile(
    rf"^(?://|#|/\*+|--|<!--)[ \t=*-]*(?:file(?: ?name)?: *)?{_FILE}(?: *[-:(\u2014\u2013=*].*)?$",
    re.M | re.I,
)
_HERE_DOCUMENT = re.compile(rf"^cat(?=.*> *{_FILE})(?=.*<< *['\"]?(\w+)).*\n((?:.*\n)*?)\2$", re.M)
_NOT_A_FILE = re.compile(r"(node|express|next|vue|react)\.js", re.I)
_COMMAND = re.compile(r"\s*+(#.*+\s*+)*+(\$|>|HTTP/|(curl|npm|npx|node|pip3?|python3?|cd|mkdir) )")
_ASIDE = re.compile(
    r"\b(test\w*|usage|try|verify|check|console|output|instead|could|would|if you)\b", re.I
)
_OPTIONAL = re.compile(r"\b(optional\w*|alternativ\w*|bonus|you could)\b", re.I)
_TITLE = re.compile(r"^\s*(?:#+ .*|[\W\d]*(?:file:?\W*)?[\w./-]+\W*(?:\(.*\)\W*)?)$", re.I)
_GOES_ON = re.compile(r"\b(step|next|then|add|finally|now|continu\w+|part)\b|^\W*\d+[.)]", re.I)
_LOCAL_IMPORT = re.compile(r"""(?:require\(|from )\s*['"]\./([\w/.-]+)['"]""")


_Piece = tuple[int, Block, str]  # a block of code, with its number, and its file if it names one


@dataclass
class Extraction:
    files: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def extract(blocks: Sequence[Block], language: Language, main_file: str) -> Extraction:
    found = Extraction()
    pieces: list[_Piece] = []
    for number, block in enumerate(blocks, start=1):
        if block.is_cut_off:
            found.notes.append(f"Block {number} is cut off.")
        for name, text in _named_parts(block, language):
            if language.owns(name) or (not name and _is_code(block, language)):
                pieces.append((number, dataclasses.replace(block, text=text), name))
            elif name:
                found.files[name] = text
                found.notes.append(f"Block {number} is {name}.")
    if pieces:
        _place(_with_imported_names(pieces, main_file), main_file, found)
    return found


def _named_parts(block: Block, language: Language) -> list[tuple[str, str]]:
    """Most blocks are one part. Its name is "" if none is given."""
    if written := _HERE_DOCUMENT.findall(block.text):
        return [(name, text) for name, _, text in written]
    text = block.text.lstrip("\n")
    marks = [mark for mark in _NAMING_COMMENT.finditer(text) if _is_file(mark[1], language)]
    if marks and marks[0].start() == 0 and _is_about(marks[0][1], block, language):
        ends = [mark.start() for mark in marks[1:]] + [len(text)]
        return [(m[1], text[m.end() + 1 : end]) for m, end in zip(marks, ends, strict=True)]
    lines = [line[:300] for line in block.intro.strip().splitlines()]
    titles = [line for line in lines[::-1] if _TITLE.match(line)]
    for place in (block.info, *titles[:1], *lines[-1:]):
        # A file that is run or imported there is not the one that follows.
        for run, name in re.findall(
            rf"(\b(?:node|nodemon|python3?|run|from|by|uses|imports) `?)?{_FILE}", place
        ):
            if not run and _is_file(name, language) and _is_about(name, block, language):
                return [(name, block.text)]
    document = parsed(block.text)
    is_package = isinstance(document, dict) and document.keys() & {"dependencies", "scripts"}
    return [("package.json" if is_package else "", block.text)]


def _is_file(name: str, language: Language) -> bool:
    is_data = name.endswith((".json", ".txt", ".toml", ".yaml", ".yml", ".csv", ".mod"))
    return (is_data or language.owns(name)) and not _NOT_A_FILE.fullmatch(name)


def _is_about(name: str, block: Block, language: Language) -> bool:
    """A sentence may name server.js, and go on to the command that starts it."""
    if language.owns(name):
        return _is_code(block, language)
    label = _label(block)
    if name.endswith(".json"):
        return label.startswith("json") or block.text.lstrip().startswith(("{", "[", "//"))
    return not (language.is_called(label) or _COMMAND.match(block.text))


def _label(block: Block) -> str:
    return re.split(r"[\s:{]", block.info.lower())[0]


def _is_code(block: Block, language: Language) -> bool:
    if isinstance(parsed(block.text), dict | list) or _COMMAND.match(block.text):
        return False
    label = _label(block)
    if label in ("", "text", "code", "plaintext"):
        return looks_like_code(block.text)
    return language.is_called(label) or language.owns(label)


def _with_imported_names(pieces: list[_Piece], main_file: str) -> list[_Piece]:
    """A nameless block that exports something is the module that another imports."""
    suffix, named = PurePosixPath(main_file).suffix, list(pieces)
    for path in dict.fromkeys(
        p for _, block, _ in pieces for p in _LOCAL_IMPORT.findall(block.text)
    ):
        stem = PurePosixPath(path).stem.lower()
        if any(PurePosixPath(name).stem.lower() == stem for *_, name in named) or ".." in path:
            continue
        modules = [
            index
            for index, (_, block, name) in enumerate(named)
            if not name and "export" in block.text and path not in _LOCAL_IMPORT.findall(block.text)
        ]
        if modules:
            best = max(modules, key=lambda index: named[index][1].text.lower().count(stem))
            named[best] = *named[best][:2], path if PurePosixPath(path).suffix else path + suffix
    return named


def _place(pieces: list[_Piece], main_file: str, found: Extraction) -> None:
    largest = max(pieces, key=lambda piece: len(piece[1].text))
    current = main_file
    for piece in pieces:
        number, block, name = piece
        if not name and piece is largest and not _goes_on(block):
            name = main_file
        elif piece is not largest and _is_aside(piece, largest, pieces):
            found.notes.append(f"Block {number} is taken for an example, and left out.")
            continue
        current = name or current
        before = found.files.get(current, "")
        if before and _repeats(before, block.text):
            found.files[current], verb = block.text, "replaces"
        elif before and name and piece is not largest and not _goes_on(block):
            found.notes.append(f"Block {number} is taken for an excerpt of {name}, and left out.")
            continue
        else:
            found.files[current], verb = before + block.text, "continues" if before else "is"
        found.notes.append(f"Block {number} {verb} {current}.")


def _is_aside(
    piece: _Piece,
    largest: _Piece,
    pieces: list[_Piece],
) -> bool:
    number, block, name = piece
    others = "\n".join(each[1].text for each in pieces if each is not piece)
    is_optional = bool(_OPTIONAL.search(_lead(block)))
    if name:
        return is_optional and f"/{PurePosixPath(name).stem}" not in others
    is_a_client = "//localhost" in block.text and "listen" not in block.text
    if is_optional or is_a_client or _repeats(block.text, others) or _ASIDE.search(_lead(block)):
        return True
    return number > largest[0] and not _goes_on(block)


def _goes_on(block: Block) -> bool:
    return not block.intro.strip() or bool(_GOES_ON.search(_lead(block)))


def _lead(block: Block) -> str:
    """What announces it: its own heading, and the line before it."""
    heading = block.heading if block.heading in block.intro else ""
    return " ".join([heading, *block.intro.strip().splitlines()[-1:]]).strip()


def _repeats(part: str, whole: str) -> bool:
    """Most of the part's lines stand in the whole."""
    lines = [line for line in map(str.strip, part.splitlines()) if len(line) > 8]
    known = set(map(str.strip, whole.splitlines()))
    return 2 * sum(line in known for line in lines) > len(lines)
