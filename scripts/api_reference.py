"""Prints docs/reference.md, from the descriptor set whose path is given."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorSet

_FOR_CLIENTS = (
    "SchedulerService",
    "BrowseService",
    "ReviewService",
    "ReporterService",
    "ArtifactService",
)
_HEADING = """\
# API reference

`make protos` writes this page from [`protos/proctor/v1`](../protos/proctor/v1), which also has the
services that only Proctor calls. [API](api.md) says how to connect."""


class Reference:
    def __init__(self, descriptors: FileDescriptorSet) -> None:
        self._comments: dict[tuple[object, ...], str] = {}
        self._declared: dict[str, tuple[tuple[object, ...], Any]] = {}
        self._wanted: list[str] = []
        for file in descriptors.file:
            for place in file.source_code_info.location:
                self._comments[file.name, *place.path] = place.leading_comments
            # The numbers are those of these lists in a FileDescriptorProto.
            for number, items in (4, file.message_type), (5, file.enum_type), (6, file.service):
                for index, item in enumerate(items):
                    self._declared[item.name] = (file.name, number, index), item

    def blocks(self) -> Iterator[str]:
        yield _HEADING
        for name in _FOR_CLIENTS:
            yield from self._service(name)
        types = {name: self._type(name) for name in self._wanted}  # the list grows meanwhile
        yield "## Messages and enums"
        yield from (types[name] for name in sorted(types))

    def _service(self, name: str) -> Iterator[str]:
        place, service = self._declared[name]
        yield f"## {name}\n\n{self._paragraphs(place)}"
        for index, method in enumerate(service.method):
            given = "a stream of " * method.client_streaming + self._link(method.input_type)
            returned = "a stream of " * method.server_streaming + self._link(method.output_type)
            comment = self._paragraphs((*place, 2, index))
            yield f"### {method.name}\n\nTakes {given}, and returns {returned}.\n\n{comment}"

    def _type(self, name: str) -> str:
        place, declared = self._declared[name]
        if hasattr(declared, "value"):
            rows = [["Value"], ["---"], *([f"`{each.name}`"] for each in declared.value)]
        else:
            rows = [["Field", "Type"], ["---"] * 2]
            rows += [[f"`{each.name}`", self._kind(each, declared)] for each in declared.field]
        meanings = ["Meaning", "---", *(self._line((*place, 2, n)) for n in range(len(rows) - 2))]
        table = (
            f"| {' | '.join([*row, more])} |" for row, more in zip(rows, meanings, strict=True)
        )
        return f"### {name}\n\n{self._paragraphs(place)}" + ("\n\n" + "\n".join(table)) * (
            len(rows) > 2
        )

    def _kind(self, field: FieldDescriptorProto, message: Any) -> str:
        for entry in message.nested_type:
            if field.type_name.endswith(f".{entry.name}"):
                return "map of " + " to ".join(self._kind(each, entry) for each in entry.field)
        plain = FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
        kind = self._link(field.type_name) if field.type_name else plain
        if field.proto3_optional:
            return f"optional {kind}"
        if field.HasField("oneof_index"):
            return f"{kind}, as its `{message.oneof_decl[field.oneof_index].name}`"
        return "list of " * (field.label == field.LABEL_REPEATED) + kind

    def _link(self, full_name: str) -> str:
        if (name := full_name.rpartition(".")[2]) not in self._declared:
            return name
        self._wanted += [name] * (name not in self._wanted)
        return f"[{name}](#{name.lower()})"

    def _line(self, place: tuple[object, ...]) -> str:
        return " ".join(self._comments[place].split()).replace("|", "\\|")

    def _paragraphs(self, place: tuple[object, ...]) -> str:
        lines = [line.strip() for line in self._comments[place].splitlines()]
        return "\n".join("- " * bool(re.match(r"[A-Z_, ]{6,}: ", line)) + line for line in lines)


if __name__ == "__main__":
    descriptors = FileDescriptorSet.FromString(Path(sys.argv[1]).read_bytes())
    print(*Reference(descriptors).blocks(), sep="\n\n")
