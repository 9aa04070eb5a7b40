"""Renders a scoring sheet, on which a person decides the criteria that were not measured."""

import io
import re
from collections.abc import Mapping

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import LiteralScalarString

from proctor.display import printable
from proctor.kinds.rubric.results import describe_evidence
from proctor.v1.reporter_pb2 import Report
from proctor.v1.rubric_pb2 import BASIS_MEASURED, BASIS_PERSON

_HEADING = """\
# Write yes or no after each `holds:`, and a reason if you like. Then run:
#   proctor rescore {run} --sheet THIS_FILE
# The responses are in no particular order, and what was measured is not asked.
"""


def render(report: Report, artifacts: Mapping[str, bytes]) -> str:
    results = {trial.rubric.key: trial.rubric for trial in report.trials if trial.rubric.key}
    responses = []
    for key, result in sorted(results.items()):
        text = artifacts.get(result.shown_digest, b"(see the HTML report)").decode()
        criteria = {
            each.name: {
                "ask": each.ask,
                "holds": each.holds if each.basis == BASIS_PERSON else None,
                "reason": each.reason if each.basis == BASIS_PERSON else None,
            }
            for dimension in result.dimensions
            for each in dimension.criteria
            if each.ask and each.basis != BASIS_MEASURED
        }
        # YAML treats some characters as line breaks although editors do not.
        shown = LiteralScalarString(re.sub("[\u2028\u2029\ufeff]", " ", printable(text)))
        evidence = describe_evidence(result)
        responses.append({"key": key, "text": shown, "evidence": evidence, "criteria": criteria})
    earlier = report.run.spec.sheet
    document = {"evaluator": earlier.evaluator or None, "notes": earlier.notes or None}
    yaml, page = YAML(), io.StringIO()
    yaml.width = 100
    yaml.dump({**document, "responses": responses}, page)
    return _HEADING.format(run=report.run.id) + page.getvalue()
