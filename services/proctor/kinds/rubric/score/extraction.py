"""Assembles a program's files from a response's blocks, and notes how each block was used."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from proctor.kinds.rubric.score import cues, layout
from proctor.kinds.rubric.score.blocks import Block
from proctor.kinds.rubric.score.language import Language
from proctor.kinds.rubric.score.locating import breaks_imports, is_imported, locate
from proctor.kinds.rubric.score.naming import Part, may_be_code, parts_of
from proctor.kinds.rubric.score.patching import patched, rewritten
from proctor.models.documents import parsed

_MAX_PARTS = 100  # limited because each part is compared with all the others
TEST_FILE = re.compile(r"(^|[/._-])(tests?|spec)([/._-]|$)")
_DEFINITION = re.compile(r"^(?:async )?(?:function|const|let|var|class|def) (\w+)", re.M)
_DECLARATION = re.compile(r"^(?:const|let) (\w+)", re.M)


@dataclass
class Extraction:
    files: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    guesses: list[str] = field(default_factory=list)  # the notes whose decision was a guess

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
        if len(parts) > _MAX_PARTS:
            del parts[_MAX_PARTS:]
            found.note(f"Only the first {_MAX_PARTS} blocks and files were read.", True)
            break
    if sum(part.is_code or bool(part.path) for part in parts) > 1:
        locate(parts, _layout(blocks, parts), language, main_file)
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


def _layout(blocks: Sequence[Block], parts: list[Part]) -> list[str]:
    """Returns the paths that the response lays out.

    If they would break imports, any directory tree that may be a plan for the future is ignored.
    """
    named = [part.path for part in parts]
    pages = [(number, block, block.intro) for number, block in enumerate(blocks, start=1)]
    pages += [(part.number, part.block, part.block.text) for part in parts if not part.is_code]
    paths = layout.paths_in((text for *_, text in pages), named)
    if not breaks_imports(parts, paths):
        return paths
    first = min((part.number for part in parts if part.is_code), default=0)
    present = [text for n, block, text in pages if n <= first and not cues.is_plan(block)]
    return layout.paths_in(present, named)


def _apply_diff(part: Part, found: Extraction) -> None:
    if cues.is_tryout(part):
        found.notes.append(f"Block {part.number} is a diff for a test, and is left out.")
        return
    for path, source in found.files.items():
        if not cues.is_optional(part) and (changed := patched(source, part.block.text)):
            found.files[path] = changed
            found.note(f"Block {part.number} is a diff, and is applied to {path}.", True)
            return
    found.note(f"Block {part.number} is a diff, and is left out.", True)


def _apply_correction(part: Part, found: Extraction) -> bool:
    for path, source in found.files.items():
        if part.path in ("", path) and (changed := rewritten(source, part.block.text)):
            found.files[path] = changed
            found.note(f"Block {part.number} corrects a part of {path}.", True)
            return True
    return False


def _place_data(part: Part, found: Extraction) -> None:
    """Stores a data file. A JSON block may hold only a few keys to add to the file."""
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
    main = _main_part(parts, language)
    current = main_file = language.file_for(main_file, main.block.label)
    tests = [part for part in parts if _is_spare_test(part, main, parts)]
    parts = [part for part in parts if part not in tests]
    has_choice = sum(not TEST_FILE.search(part.path) for part in parts) > 1
    for part in parts:
        number, text = part.number, part.block.text
        if part is not main and cues.admits_a_mistake(part) and _apply_correction(part, found):
            continue
        path = part.path or _file_started_by(part, main, current, main_file, found.files)
        if part is not main and _is_aside(part, path, main, parts, language):
            found.note(f"Block {number} is taken for an example, and left out.", True)
            continue
        target = path or current
        before = found.files.get(target, "")
        clashes = bool(set(_DECLARATION.findall(before)) & set(_DECLARATION.findall(text)))
        is_step = (
            not path
            or cues.is_continuation(part, parts)
            or (path == main.path and number < main.number)
        )
        if before and (_repeats(before, text) or (clashes and part is main and cues.imports(main))):
            found.files[target], verb = text, "replaces"
        elif before and part is not main and (clashes or not is_step):
            found.note(f"Block {number} is taken for an excerpt of {target}, and left out.", True)
            continue
        else:
            found.files[target], verb = before + text, "continues" if before else "is"
        current = target
        is_guess = bool(before) or part.is_inferred or not part.path
        found.note(f"Block {number} {verb} {current}.", is_guess and has_choice)
    found.notes += [f"Block {part.number} is a test, and is left out." for part in tests]


def _main_part(parts: list[Part], language: Language) -> Part:
    """Returns the part that starts the program. This part is never left out."""
    parts = [
        part for part in parts if not (TEST_FILE.search(part.path) or cues.is_test(part))
    ] or parts
    first, *later = [part for part in parts if language.has_entry_point(part.block.text)] or parts
    # A short snippet that starts something is not a new version of the program.
    longest = max(len(part.block.text) for part in parts)
    versions = [
        part
        for part in later
        if 2 * len(part.block.text) > longest
        and not (cues.is_optional(part) or cues.is_tryout(part))
    ]
    corrections = [part for part in versions if cues.corrects(part)]
    return max(corrections[-1:] or [first, *versions], key=lambda part: len(part.block.text))


def _file_started_by(
    part: Part, main: Part, current: str, main_file: str, files: dict[str, str]
) -> str:
    """Returns the file that an unnamed part starts or replaces, or "" if there is none."""
    text = part.block.text
    if part is main or cues.corrects(part):
        for path, source in files.items():
            if source and _repeats(source, text):
                return path
    # Code that imports another file of the program does not continue that file.
    if current != main_file and is_imported(current, text):
        return main_file if part is main or not cues.is_remark(part) else ""
    stands_alone = part is main and cues.imports(main) and not cues.is_next_step(part)
    return main_file if stands_alone else ""


def _is_spare_test(part: Part, main: Part, parts: list[Part]) -> bool:
    """Returns whether the part only tests the program, and has no file of its own."""
    others = [each for each in parts if each is not part]
    has_file = part.path and all(each.path != part.path for each in parts[: parts.index(part)])
    if part is main or has_file or _defines_needed_name(part.block.text, _code_of(others)):
        return False
    is_announced = cues.is_tryout(part) or (cues.mentions_tests(part) and not cues.corrects(part))
    return cues.is_test(part) or (is_announced and part.number > main.number)


def _is_aside(part: Part, path: str, main: Part, parts: list[Part], language: Language) -> bool:
    text, others = part.block.text, _code_of([each for each in parts if each is not part])
    if path:
        return cues.is_optional(part) and not (is_imported(path, others) or TEST_FILE.search(path))
    if cues.is_optional(part):
        return True
    if _defines_needed_name(text, others):
        return False
    if _repeats(text, others) or (language.has_entry_point(text) and cues.imports(part)):
        return True  # an excerpt, or another version of the whole program
    is_remark = cues.is_remark(part) or cues.mentions_tests(part)
    earlier = parts[: parts.index(part)]
    if part.number < main.number:
        if not cues.imports(main):  # the main part is only a last step, and needs the earlier ones
            return False
        if part.block.intro.strip() == part.block.heading or not any(p.path for p in earlier):
            return is_remark
    # The earlier code is complete. So this part belongs to the program only if it is introduced as
    # a next step, or is too long to be an excerpt.
    return is_remark or not (
        cues.is_continuation(part, parts) or len(text) > len(_code_of(earlier))
    )


def _code_of(parts: list[Part]) -> str:
    return "\n".join(part.block.text for part in parts)


def _defines_needed_name(part: str, rest: str) -> bool:
    """Returns whether `part` defines a name that `rest` calls but neither defines nor imports."""
    calls = [name for name in _DEFINITION.findall(part)[:20] if f"{name}(" in rest]
    return any(
        rest.count(name) == rest.count(f"{name}(")
        and not any(f"{sign}{name}(" in rest for sign in (".", "function ", "def "))
        for name in calls
    )


def _repeats(part: str, whole: str) -> bool:
    """Returns whether most of the lines of `part` also appear in `whole`."""
    lines = [line for line in map(str.strip, part.splitlines()) if len(line) > 8]
    known = set(map(str.strip, whole.splitlines()))
    return 2 * sum(line in known for line in lines) > len(lines)
