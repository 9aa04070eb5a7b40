"""Puts each file into the folder where the response's layout or its imports expect it.

A file whose folder the response does give is never moved, so a wrong import stays wrong.
"""

import dataclasses
import posixpath
import re
from pathlib import PurePosixPath

from proctor.kinds.rubric.score.language import Language
from proctor.kinds.rubric.score.naming import Part
from proctor.models.documents import parsed

_RELATIVE_IMPORT = re.compile(r"""(?:require\(|import\(?|from) ?['"](\.\.?/[\w/.-]{1,200})['"]""")
_DOTTED_IMPORT = re.compile(r"^(?:from|import) (\w+(?:\.\w+){1,20})(?: import | as |$)", re.M)
_PLAIN_IMPORT = re.compile(r"^(?:from|import) (\w+)(?: import | as |$)", re.M)
_MAX_IMPORTS = 100


def locate(parts: list[Part], layout: list[str], language: Language, main_file: str) -> None:
    given = {part: part.path for part in parts}
    placed = [part for part in parts if _follow_layout(part, layout, parts) or "/" in part.path]
    imported = {_stem(path) for part in parts for path in _RELATIVE_IMPORT.findall(part.block.text)}
    # Start with the files that nothing imports, since their imports locate the other files.
    waiting = sorted(
        (part for part in parts if part.is_code),
        key=lambda part: (_stem(part.path) in imported, _exports(part), "index" in part.path),
    )
    while waiting:
        importer = next((part for part in waiting if part in placed), waiting[0])
        waiting.remove(importer)
        for target in _imports(importer, posixpath.dirname(importer.path or main_file)):
            if any(_is_at(part.path, target) for part in parts if part is not importer):
                placed += [p for p in parts if p not in placed and _is_at(p.path, target)][:1]
                continue
            unplaced = [part for part in parts if part not in placed and part is not importer]
            if found := _module_for(target, unplaced):
                _move(found, _path_for(found, target, language, main_file))
                placed.append(found)
    # A block that continues or revises a file moves with it.
    moved = {given[part]: part.path for part in placed if given[part]}
    for part in parts:
        if part not in placed:
            _move(part, moved.get(part.path, part.path))


def is_imported(path: str, text: str) -> bool:
    """Returns whether an import in the text names the file, or its folder if it is an index."""
    name = _stem(_without_extension(path).removesuffix("/index"))
    targets = _RELATIVE_IMPORT.findall(text) + _PLAIN_IMPORT.findall(text)
    return any(_stem(target) == name for target in targets)


def breaks_imports(parts: list[Part], layout: list[str]) -> bool:
    """Returns whether moving the files into the layout would break an import that now resolves."""
    moved = [dataclasses.replace(part) for part in parts]
    for part in moved:
        _follow_layout(part, layout, moved)
    return any(
        _found_imports(after, moved) < _found_imports(before, parts)
        for before, after in zip(parts, moved, strict=True)
    )


def _found_imports(part: Part, parts: list[Part]) -> int:
    folder = posixpath.dirname(part.path)
    beside = _PLAIN_IMPORT.findall(part.block.text)[:_MAX_IMPORTS]
    targets = [*_imports(part, folder), *(posixpath.join(folder, name) for name in beside)]
    files = {_without_extension(other.path) for other in parts if other.path and other is not part}
    return sum(
        not files.isdisjoint([each, f"{each}/index"]) for each in map(_without_extension, targets)
    )


def _follow_layout(part: Part, layout: list[str], parts: list[Part]) -> bool:
    """Moves the part to its path in the layout. Returns whether the layout placed it."""
    candidates = [path for path in layout if f"/{path}".endswith(f"/{part.path}")][:_MAX_IMPORTS]
    if not candidates or ("/" in part.path and part.path in candidates):
        return False

    def fit(path: str) -> tuple[bool, bool, bool]:
        folder = posixpath.dirname(path)
        imports_itself = any(_is_at(path, target) for target in _imports(part, folder))
        is_announced = bool(folder) and posixpath.basename(folder) in part.block.lead.lower()
        is_taken = any(other.path == path for other in parts if other.number < part.number)
        return not imports_itself, not is_taken, is_announced

    _move(part, max(candidates, key=fit) if candidates[1:] else candidates[0])
    part.is_inferred |= bool(candidates[1:])
    return True


def _imports(part: Part, folder: str) -> list[str]:
    """Returns the part's imports as paths from the project's root, as if it were in `folder`."""
    text = part.block.text if part.is_code else ""
    relative = _RELATIVE_IMPORT.findall(text)[:_MAX_IMPORTS]
    paths = [posixpath.normpath(posixpath.join(folder, path)) for path in relative]
    paths += [name.replace(".", "/") for name in _DOTTED_IMPORT.findall(text)[:_MAX_IMPORTS]]
    return [path for path in dict.fromkeys(paths) if ".." not in path and path != "."]


def _module_for(target: str, unplaced: list[Part]) -> Part | None:
    """Returns the part named like the target, or else an unnamed part that could be imported."""
    stem, wants_data = _stem(target), target.endswith(".json")
    named = [part for part in unplaced if _stem(part.path) == stem and part.is_code != wants_data]
    named = named or [part for part in unplaced if _stem(part.path) == "index" and _exports(part)]
    nameless = [
        part
        for part in unplaced
        if not part.path and (parsed(part.block.text) if wants_data else _exports(part))
    ]

    def fit(part: Part) -> tuple[bool, bool, int]:
        others = _imports(part, posixpath.dirname(target))
        imports_itself = any(_is_at(other, target) for other in others)
        is_announced = any(word in part.block.lead.lower() for word in target.lower().split("/"))
        return not imports_itself, is_announced, part.block.text.lower().count(stem.lower())

    return max(named or nameless, key=fit, default=None)


def _path_for(part: Part, target: str, language: Language, main_file: str) -> str:
    if part.path:
        is_index = _stem(part.path) != _stem(target)
        return posixpath.join(target if is_index else posixpath.dirname(target), part.path)
    if part.is_code and not language.owns(target):
        target += PurePosixPath(main_file).suffix
    return language.file_for(target, part.block.label)


def _move(part: Part, path: str) -> None:
    part.is_inferred |= path != part.path
    part.path = path


def _exports(part: Part) -> bool:
    return part.is_code and "export" in part.block.text


def _is_at(path: str, target: str) -> bool:
    module = _without_extension(target)
    return _without_extension(path) in (module, f"{module}/index")


def _stem(path: str) -> str:
    return _without_extension(posixpath.basename(path))


def _without_extension(path: str) -> str:
    """Strips only known extensions: an import may omit one, and "cache.service" has none."""
    return re.sub(r"\.([cm]?[jt]s|json|py)$", "", path)
