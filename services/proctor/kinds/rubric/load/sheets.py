"""Loads a scoring sheet that a person has filled in."""

from pathlib import Path

from proctor.display import one_line
from proctor.errors import BadInput
from proctor.loader import yaml_nodes
from proctor.loader.nodes import Fields
from proctor.v1.rubric_pb2 import Sheet


def load(path: Path) -> Sheet:
    try:
        root = yaml_nodes.parse(path.read_bytes(), str(path))
    except OSError as error:
        raise BadInput(f"cannot read the sheet {path}: {error.strerror}") from error
    fields = root.fields(("evaluator", "notes", "responses"), required=["responses"])
    sheet = Sheet(
        evaluator=_optional_text(fields, "evaluator"), notes=_optional_text(fields, "notes")
    )
    for response in fields["responses"].items():
        parts = response.fields(("key", "text", "evidence", "criteria"), ("key", "criteria"))
        for name, item in parts["criteria"].fields(None).items():
            answer = item.fields(("ask", "holds", "reason"))
            if _optional_text(answer, "holds"):
                sheet.marks.add(
                    response=parts["key"].text().strip(),
                    criterion=name,
                    holds=answer["holds"].flag(),
                    reason=_optional_text(answer, "reason"),
                )
    if not sheet.marks:
        raise root.error("nothing is filled in: write yes or no after 'holds:'")
    return sheet


def _optional_text(fields: Fields, key: str) -> str:
    return one_line(fields[key].text(may_be_empty=True), limit=2000) if key in fields else ""
