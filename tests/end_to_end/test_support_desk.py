"""The bundled `support-desk`, as a new user would meet it."""

import csv
import json
from xml.etree import ElementTree

import pytest

from tests.support.desk import as_clerk
from tests.support.provider import CALL
from tests.support.virtualenvs import validate_atif

pytestmark = pytest.mark.slow


def test_a_wrong_amount_in_the_same_words_fails_the_gate(proctor):
    before = proctor.json("run", "support-desk")
    assert (before["summaries"][0]["passed"], len(before["trials"])) == (24, 24)
    gated = "--agent", "reference:clerk-overpays", "--baseline", "latest", "--tag", "refunds"
    printed = proctor("run", "support-desk", *gated, status=1).stdout
    assert "the gate is FAILED" in printed
    assert "The words are the same." in printed
    call = 'issue_refund(amount=420, order_id="A100")'
    assert f"+ {call}" in printed

    def report(format):
        return proctor("report", "latest", "--format", format).stdout

    assert "issue\\_refund(amount=420" in report("markdown")
    assert "<b>issue_refund</b>(amount=420" in report("html")
    assert call in next(csv.DictReader(report("csv").splitlines(keepends=True)))["tool_calls"]
    assert call in ElementTree.fromstring(report("junit")).find(".//failure").get("message")
    proctor("report", "latest", "--format", "atif", "-o", "atif")
    assert validate_atif(list(proctor.folder.glob("atif/*"))) == ""
    steps = json.loads((proctor.folder / "atif/trial-1.json").read_text())["steps"]
    assert steps[2]["tool_calls"][0]["arguments"] == {"order_id": "A100", "amount": 420}


def test_a_bare_model_can_be_the_agent(proctor, provider):
    provider.otherwise = as_clerk
    (summary,) = proctor.json("run", "support-desk", "--agent", "openai:gpt-5.4-mini")["summaries"]
    assert summary["passed"] == 24
    assert summary["cost_usd"] == pytest.approx(len(provider.requests) * CALL)
    assert "Never delete an account" in provider.requests[0].turns[0]["content"]
