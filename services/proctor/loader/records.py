"""Turns a table's row, or another tool's JSON object, into a case with Proctor's own keys."""

import ast
import contextlib
import re
import warnings
from collections.abc import Sequence

from proctor.errors import BadInput
from proctor.loader import cases, choices, columns, json_nodes
from proctor.loader.doubts import Doubts
from proctor.loader.nodes import Node, Raw, each
from proctor.loader.templates import Templates, plain_name

_QUOTED = r"""(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')"""
_LIST_OF_TEXTS = re.compile(rf"\[(?:\s*+{_QUOTED}\s*+,?)++\s*\]")
_MESSAGES = re.compile(r'\[\s*\{\s*"(role|content)"\s*:')
# The first that parts a cell is taken. The last but one spares the comma in 1,000.
_CHOICE_SEPARATORS = r"\n", r"\|", ";", r",(?!\d{3}\b)", ","
_LETTERED = re.compile(r"(?:(?:option|choice)_?)?([a-z])")


class Records:
    """The rows or objects of one file."""

    def __init__(self, file: str, templates: Templates, doubts: Doubts, is_table: bool) -> None:
        self.templates = templates
        self._file, self._doubts, self._is_table = file, doubts, is_table
        self._roles: dict[tuple[str, ...], list[str]] = {}

    def roles(self, names: Sequence[str], line: int) -> list[str]:
        if (key := tuple(names)) not in self._roles:
            place = f"{self._file}:{line}"
            found = self._roles[key] = columns.roles(names, place, self.templates, self._is_table)
            if (
                set(found) <= {"", "id", "input", "choices", "tags"}
                and not self.templates.has_expect
            ):
                raise columns.missing("answer", names, place, self._is_table)
            for name, role in zip(names, found, strict=True):
                if role and name in columns.OTHER_ANSWER_NAMES:
                    self._doubts.add(f"The column '{name}' was taken for the expected answer.")
        return self._roles[key]

    def from_object(self, node: Node) -> Node:
        fields = node.fields(None) if node.is_mapping else {}
        is_flat = not any(
            fields[name].is_mapping for name in ("choices", "answer") if name in fields
        )
        if fields.keys() <= cases.KEYS and is_flat:
            return node
        values = [value.raw for value in fields.values()]
        return self.case(list(map(plain_name, fields)), values, node.line)

    def case(self, names: Sequence[str], values: Sequence[Raw], line: int) -> Node:
        fields: dict[str, Raw] = {}
        variables: dict[str, Raw] = {}
        lists: dict[str, list[Raw]] = {"expect": [], "promptfoo": []}
        for name, role, value in zip(names, self.roles(names, line), values, strict=True):
            node = Node(value, self._file, f"'{name}'")
            if name and (not role or (name in self.templates.variables and role != "input")):
                variables[name] = value
            if role == "input":
                fields[name if name in cases.INPUT_NAMES else role] = self._input(node)
            elif not role or node.is_empty:
                continue
            elif role == "promptfoo":
                lists[role] += [item.raw for item in each(node)]
            elif role == "vars":
                variables |= {key: each.raw for key, each in node.fields(None).items()}
            elif role == "choices":
                if options := self._options(node):
                    fields[role] = options
                else:
                    variables[name] = value
            elif role == "tags" and self._is_table:
                fields[role] = _parts(value, "[,;]")
            elif role in ("id", "history", *columns.SINGLES):
                fields[role] = value
            else:
                lists["expect"] += self._expectations(role, node)
        if "choices" not in fields and (options := self._other_options(variables, lists["expect"])):
            fields["choices"] = options
        fields |= {key: Raw.sequence(items, line) for key, items in lists.items() if items}
        if variables:
            fields["vars"] = Raw.mapping(list(variables.items()), line)
        return Node(Raw.mapping(list(fields.items()), line), self._file, "a case")

    def _input(self, node: Node) -> Raw:
        if self._is_table and _MESSAGES.match(node.raw.value):
            with contextlib.suppress(BadInput):
                messages = json_nodes.parse(node.raw.value.encode(), self._file)
                return _on_line(messages.raw, node.line)
        return node.raw

    def _expectations(self, role: str, node: Node) -> list[Raw]:
        setting, _, kind = role.rpartition(" ")
        if role == "answer":
            if self._is_table and (listed := _list_in(node.raw)):
                self._doubts.add(
                    f"The lists in the column {node.name} were read as accepted answers. "
                    "To look for such a text as it stands, call the column 'expected'."
                )
                return [listed]
            return [item.raw for item in cases.items_of(role, _unwrapped(node))]
        # In a column of that name, a text that is no letter is one to look for.
        if role == "expect" or (role == "choice" and not _is_letter(node.raw)):
            return [item.raw for item in each(node)]
        value = _parts(node.raw, r"\|") if kind == "any" and node.is_text else node.raw
        pairs = [(kind, value)]
        if setting == "required":
            pairs.append(("required", Raw.scalar("true", node.line)))
        check = Raw.mapping(pairs, node.line)
        return [Raw.mapping([("not", check)], node.line) if setting == "not" else check]

    def _options(self, node: Node) -> Raw | None:
        if not node.is_text:
            return _unwrapped(node).raw
        bare = Raw.scalar(re.sub(r"(?s)^\[(.*)\]$", r"\1", node.raw.value), node.line)
        found = _list_in(node.raw), *(_parts(bare, each) for each in _CHOICE_SEPARATORS)
        return next((each for each in found if each and len(each.value) > 1), None)

    def _other_options(self, variables: dict[str, Raw], expected: list[Raw]) -> Raw | None:
        """Takes `options`, or the columns A, B and so on, out of the variables. Those names have
        other uses, so they are choices only where a letter is expected."""
        if not (self.templates.in_expect or any(map(_is_letter, expected))):
            return None
        free = {k: v for k, v in variables.items() if v.value and k not in self.templates.variables}
        if "options" in free:
            if options := self._options(Node(free["options"], self._file, "'options'")):
                del variables["options"]
            return options
        lettered = {found[1]: name for name in free if (found := _LETTERED.fullmatch(name))}
        if len(lettered) < 2 or not choices.LETTERS.startswith("".join(lettered).upper()):
            return None
        items = [variables.pop(name) for name in lettered.values()]
        return Raw.sequence(items, items[0].line)


def _is_letter(raw: Raw) -> bool:
    if raw.id == "mapping":
        return any(key.value == "choice" for key, _ in raw.value)
    return raw.id == "scalar" and bool(choices.as_letter(raw.value, ()))


def _unwrapped(node: Node) -> Node:
    """SQuAD's answers and ARC's choices are lists under `text`."""
    return node.fields(None).get("text", node) if node.is_mapping else node


def _parts(cell: Raw, separators: str) -> Raw:
    parts = filter(None, map(str.strip, re.split(separators, cell.value)))
    return Raw.sequence([Raw.scalar(part, cell.line) for part in parts], cell.line)


def _list_in(cell: Raw) -> Raw | None:
    """A list of texts, as JSON, Python or NumPy writes it into a cell."""
    if not _LIST_OF_TEXTS.fullmatch(cell.value):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):  # of escapes that Python does not know
            texts = [ast.literal_eval(text) for text in re.findall(_QUOTED, cell.value)]
        # JSON writes a rare character as two halves.
        texts = [text.encode("utf-16", "surrogatepass").decode("utf-16") for text in texts]
    except (SyntaxError, ValueError):
        return None
    return Raw.sequence([Raw.scalar(text, cell.line) for text in texts if text.strip()], cell.line)


def _on_line(raw: Raw, line: int) -> Raw:
    """So that a fault in a cell's JSON names the row."""
    if raw.id == "mapping":
        return Raw.mapping([(key.value, _on_line(value, line)) for key, value in raw.value], line)
    if raw.id == "sequence":
        return Raw.sequence([_on_line(item, line) for item in raw.value], line)
    return Raw.scalar(raw.value, line)
