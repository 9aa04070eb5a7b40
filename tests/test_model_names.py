"""Defaults and examples name only models that the pinned SDKs list, with no shutdown date."""

import re
import subprocess

import pytest

from proctor.loader import agents
from proctor.models.prices import Seller, missing_price
from tests.support.command import ROOT
from tests.support.provider.catalogue import anthropic_models, openai_models

NAME = re.compile(r"\b(?:gpt-\d|claude-(?:\d|[a-z]+-\d)|(?<=openai:)o\d)[\w.-]*(?<![.-])")


def outdated(text):
    return set(NAME.findall(text)) - openai_models() - anthropic_models()


def test_a_retired_a_retiring_and_an_unknown_name_are_found():
    old = {"claude-sonnet-4-5", "claude-opus-4-5", "gpt-5", "gpt-4o-mini", "gpt-9", "o3"}
    text = " ".join(f"openai:{name}." for name in old)
    assert outdated(f"{text} claude-code claude-sonnet-5-5, gpt-6.1-sol.") == old


def test_every_name_outside_the_tests_is_current():
    argv = ["git", "grep", "-IE", "gpt-|claude-|openai:", "--", ":!tests", ":!*package-lock.json"]
    lines = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert len(NAME.findall(lines)) > 10
    assert [line for line in lines.splitlines() if outdated(line)] == []


@pytest.mark.parametrize("name", agents.bundled())
def test_a_coding_agents_default_model_has_a_price(name):
    model = agents.load_bundled(name, lambda _: "").script.model
    assert missing_price(Seller(), {"model": model.name}, {}) == ""
