"""Puts a program's files together from a response's blocks, and says how."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from proctor.models.documents import parsed
from proctor.scorer.rubric import layout
from proctor.scorer.rubric.blocks import Block
from proctor.scorer.rubric.language import Language
from proctor.scorer.rubric.locating import is_imported, locate
from proctor.scorer.rubric.naming import Part, may_be_code, parts_of
from proctor.scorer.rubric.patching import patched

_MOST_PARTS = 100  # each is compared with all the others
_ASIDE = re.compile(
    r"\b(test\w*|usage|try|verify|check|console|output|instead|could|would|if you)\b", re.I
)
_OPTIONAL = re.compile(r"\b(optional\w*|alternativ\w*|bonus|you could|if you prefer)\b", re.I)
_GOES_ON = re.compile(r"\b(step|next|then|add|finally|now|continu\w+|part)\b|^\W*\d+[.)]", re.I)
_DEFINITION = re.compile(r"^(?:async )?(?:function|const|let|var|class|def) (\w+)", re.M)


@dataclass
class Extraction:
    files: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    guesses: list[str] = field(default_factory=list)  # the notes that the response leaves open

    def note(self, words: str, is_guess: bool) -> None:
        self.notes.append(words)
        if is_guess:
            self.guesses.append(words)


def extract(blocks: Sequence[Block], language: Language, main_file: str) -> Extraction:
    found = Extraction()
    if not all(block.is_fenced for block in blocks):
        found.note("The code has no fences, and was told from the prose by its looks.", True)
    parts: list[Part] = []
    for number, block in enumerate(blocks, start=1):
        if block.is_cut_off:
            found.notes.append(f"Block {number} is cut off.")
        parts += parts_of(number, block, language)
        if len(parts) > _MOST_PARTS:
            del parts[_MOST_PARTS:]
            found.note(f"Only the first {_MOST_PARTS} blocks and files were read.", True)
            break
    if sum(part.is_code or bool(part.path) for part in parts) > 1:
        texts = [block.intro for block in blocks] + [p.block.text for p in parts if not p.is_code]
        paths = layout.paths_in(texts, (part.path for part in parts))
        locate(parts, paths, language, main_file)
    for part in parts:
        if part.path and not part.is_code:
            _place_data(part, found)
    if code := [part for part in parts if part.is_code]:
        _place_code(code, language, main_file, found)
    for part in (part for part in parts if not (part.path or part.is_code)):
        if part.block.label in ("diff", "patch"):
            _apply_diff(part, found)
        elif may_be_code(part.block):
            found.note(f"Block {part.number} is taken for another language, and left out.", True)
    return found


def _apply_diff(part: Part, found: Extraction) -> None:
    for path, source in found.files.items():
        if not _is_optional(part) and (changed := patched(source, part.block.text)):
            found.files[path] = changed
            found.note(f"Block {part.number} is a diff, and is applied to {path}.", True)
            return
    found.note(f"Block {part.number} is a diff, and is left out.", True)


def _place_data(part: Part, found: Extraction) -> None:
    """JSON may come as a few keys to add to a file."""
    text, before = part.block.text, found.files.get(part.path)
    keys = parsed(text) or parsed(f"{{{text.strip().rstrip(',')}}}")
    earlier = parsed(before or "{}")
    is_partial = before is not None or parsed(text) is None
    if is_partial and isinstance(keys, dict) and isinstance(earlier, dict):
        found.files[part.path] = json.dumps(earlier | keys)
        found.note(f"Block {part.number} adds to {part.path}.", True)
    else:
        found.files[part.path] = text
        is_unsure = is_partial and (before is not None or "..." in text)
        found.note(f"Block {part.number} is {part.path}.", part.is_inferred or is_unsure)


def _place_code(parts: list[Part], language: Language, main_file: str, found: Extraction) -> None:
    main = max(parts, key=lambda part: (not _is_optional(part), len(part.block.text)))
    current = main_file = language.file_for(main_file, main.block.label)
    for part in parts:
        number, block, path = part.number, part.block, part.path
        # Code that imports another file of the program does not continue that file.
        imports_current = current != main_file and is_imported(current, block.text)
        if part is main:
            begins_main_file = imports_current or not _goes_on(block)
        else:
            begins_main_file = imports_current and not _ASIDE.search(block.lead)
        if not path and begins_main_file:
            path = main_file
        elif part is not main and _is_aside(part, main, parts):
            found.note(f"Block {number} is taken for an example, and left out.", True)
            continue
        current = path or current
        before = found.files.get(current, "")
        if before and _repeats(before, block.text):
            found.files[current], verb = block.text, "replaces"
        elif before and path and part is not main and not _goes_on(block):
            found.note(f"Block {number} is taken for an excerpt of {path}, and left out.", True)
            continue
        else:
            found.files[current], verb = before + block.text, "continues" if before else "is"
        is_guess = bool(before) or part.is_inferred or not part.path
        found.note(f"Block {number} {verb} {current}.", is_guess and len(parts) > 1)


def _is_aside(part: Part, main: Part, parts: list[Part]) -> bool:
    block = part.block
    others = "\n".join(each.block.text for each in parts if each is not part)
    if part.path:
        return _is_optional(part) and not is_imported(part.path, others)
    if _supplies(block.text, others) and not _is_optional(part):
        return False
    is_a_client = "//localhost" in block.text and "listen" not in block.text
    if _is_optional(part) or is_a_client or _repeats(block.text, others):
        return True
    return bool(_ASIDE.search(block.lead)) or (part.number > main.number and not _goes_on(block))


def _is_optional(part: Part) -> bool:
    return bool(_OPTIONAL.search(part.block.lead))


def _goes_on(block: Block) -> bool:
    return not block.intro.strip() or bool(_GOES_ON.search(block.lead))


def _supplies(part: str, rest: str) -> bool:
    """It defines a name that the rest calls, and neither defines nor imports."""
    calls = [name for name in _DEFINITION.findall(part)[:20] if f"{name}(" in rest]
    return any(
        rest.count(name) == rest.count(f"{name}(")
        and not any(f"{sign}{name}(" in rest for sign in (".", "function ", "def "))
        for name in calls
    )


def _repeats(part: str, whole: str) -> bool:
    """Most of the part's lines stand in the whole."""
    lines = [line for line in map(str.strip, part.splitlines()) if len(line) > 8]
    known = set(map(str.strip, whole.splitlines()))
    return 2 * sum(line in known for line in lines) > len(lines)
