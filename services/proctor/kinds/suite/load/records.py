"""Turns a table's row, or another tool's JSON object, into a case with Proctor's own keys."""

import re
from collections.abc import Iterable, Sequence

from proctor.kinds.suite.load import cases, cells, choices, columns, conversations, expectations
from proctor.kinds.suite.load.templates import Templates, normalize_name
from proctor.kinds.suite.load.warnings import LoadWarnings
from proctor.loader.nodes import Fields, Node, Raw, each

_LETTERED = re.compile(r"(?:(?:option|choice)_?)?([a-z])")
_CHECKS_NOTHING = frozenset(("", "id", "input", "choices", "tags"))


class Records:
    """The rows or objects of one file."""

    def __init__(
        self, file: str, templates: Templates, warnings: LoadWarnings, is_table: bool
    ) -> None:
        self.templates = templates
        self._file, self._warnings, self._is_table = file, warnings, is_table
        self._roles: dict[tuple[str, ...], list[str]] = {}

    def roles(self, names: Sequence[str], line: int) -> list[str]:
        if (key := tuple(names)) not in self._roles:
            location = f"{self._file}:{line}"
            found = self._roles[key] = columns.roles(
                names, location, self.templates, self._is_table
            )
            if _CHECKS_NOTHING.issuperset(found) and not self.templates.has_expect:
                raise columns.missing("expected", names, location, self._is_table)
            for name, role in zip(names, found, strict=True):
                if role and name in columns.OTHER_ANSWER_NAMES:
                    self._warnings.add(f"The column '{name}' was taken for the expected answer.")
        return self._roles[key]

    def from_object(self, node: Node) -> Node:
        fields = node.fields(None) if node.is_mapping else {}
        for name in fields.keys() & cases.INPUT_NAMES:
            if fields[name].is_mapping and "0" in fields[name].fields(None):
                raise node.error('this holds columns, not cases; save it with orient="records"')
        is_flat = not any(fields[key].is_mapping for key in fields.keys() & {"choices", "answer"})
        if fields.keys() <= cases.KEYS and is_flat:
            return node
        if not fields.keys().isdisjoint(set(conversations.KEYS) - self.templates.variables):
            names = [*map(normalize_name, fields)]
            has_question = columns.has_question(names, self.templates) or "messages" in names
            if conversations.is_conversation(fields, has_question or "inputs" in names):
                return node
        values = _flattened(fields)
        return self.case(list(values), list(values.values()), node.line)

    def case(self, names: Sequence[str], values: Sequence[Raw], line: int) -> Node:
        fields: dict[str, Raw] = {}
        variables: dict[str, Raw] = {}
        lists: dict[str, list[Raw]] = {"expect": [], "promptfoo": []}
        for name, role, value in zip(names, self.roles(names, line), values, strict=True):
            node = Node(value, self._file, f"'{name}'")
            if name and (not role or (name in self.templates.variables and role != "input")):
                variables[name] = value
            if role == "input":
                key = name if name in cases.INPUT_NAMES else role
                fields[key] = cells.messages(value) if self._is_table else value
            elif not role or node.is_empty:
                continue
            elif role == "promptfoo":
                lists[role] += [item.raw for item in each(node)]
            elif role == "vars":
                variables |= {key: item.raw for key, item in node.fields(None).items()}
            elif role == "choices":
                if options := _options(node):
                    fields[role] = options
                else:
                    variables[name] = value
            elif role == "tags" and self._is_table:
                fields[role] = _texts(cells.parts(value.value, "[,;]"), line)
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

    def _expectations(self, role: str, node: Node) -> list[Raw]:
        setting, _, kind = role.rpartition(" ")
        if role == "answer":
            if self._is_table and (texts := list(filter(str.strip, cells.listed(node.text())))):
                self._warnings.add(
                    f"The lists in the column {node.name} were read as accepted answers. "
                    "To look for such a text as it stands, call the column 'expected'."
                )
                return [_texts(texts, node.line)]
            return [item.raw for item in cases.items_of(role, _unwrapped(node))]
        # In a column such as `expected_choice`, a value that is not a letter is text to look for.
        if role == "expect" or (role == "choice" and not _is_letter(node.raw)):
            return [item.raw for item in each(node)]
        if kind == "final_number" and self._is_table and not expectations.number_in(node.text()):
            self._warnings.add(
                f"A value in {node.name} that is not a plain number is looked for as text."
            )
            kind = "contains"
        is_split = kind == "any" and node.is_text
        pairs = [
            (kind, _texts(cells.parts(node.text(), r"\|"), node.line) if is_split else node.raw)
        ]
        if setting == "required":
            pairs.append(("required", Raw.scalar("true", node.line)))
        check = Raw.mapping(pairs, node.line)
        return [Raw.mapping([("not", check)], node.line) if setting == "not" else check]

    def _other_options(self, variables: dict[str, Raw], expected: list[Raw]) -> Raw | None:
        """Removes `options`, or the columns A, B and so on, from the variables and returns them.

        Those names have other uses, so they count as choices only if a letter is expected.
        """
        expected = expected or [variables[n] for n in self.templates.in_expect & variables.keys()]
        if not (variables and any(map(_is_letter, expected))):
            return None
        free = {k: v for k, v in variables.items() if v.value and k not in self.templates.variables}
        if "options" in free:
            if options := _options(Node(free["options"], self._file, "'options'")):
                del variables["options"]
            return options
        lettered = {found[1]: name for name in free if (found := _LETTERED.fullmatch(name))}
        if len(lettered) < 2 or not choices.LETTERS.startswith("".join(lettered).upper()):
            return None
        items = [variables.pop(name) for name in lettered.values()]
        return Raw.sequence(items, items[0].line)


def _flattened(fields: Fields) -> dict[str, Raw]:
    """Returns the fields by normalized name, flattening LangSmith's `inputs` and `outputs`."""
    nested = [key for key in ("inputs", "outputs") if key in fields and fields[key].is_mapping]
    flat = {key: value for key, value in fields.items() if key not in nested}
    for key in nested:
        flat |= fields[key].fields(None)
    # If two keys normalize alike, as `_id` and `id` do, the one already in normal form wins.
    names = {key: normalize_name(key) for key in flat}
    return {name: flat.get(name, flat[key]).raw for key, name in names.items()}


def _is_letter(raw: Raw) -> bool:
    if raw.id == "mapping":
        return any(key.value == "choice" for key, _ in raw.value)
    return raw.id == "scalar" and bool(choices.as_letter(raw.value, ()))


def _options(node: Node) -> Raw | None:
    if not node.is_text:
        return _unwrapped(node).raw
    return _texts(options, node.line) if (options := cells.options(node.text())) else None


def _unwrapped(node: Node) -> Node:
    """SQuAD's answers and ARC's choices are lists under `text`."""
    return node.fields(None).get("text", node) if node.is_mapping else node


def _texts(texts: Iterable[str], line: int) -> Raw:
    return Raw.sequence([Raw.scalar(text, line) for text in texts], line)
