"""Loading conversations, tools and the expectations that name other files."""

import json

import pytest

from proctor import loader
from proctor.errors import BadInput
from proctor.loader import agents
from tests.support.folders import write

FILES = {
    "tools.py": "def refund(state, amount: int): ...",
    "checks.py": "def is_fine(trajectory): ...",
    "broken.py": "x = 1\ndef (",
    "schema.json": '{"type": "array", "minItems": 1, "uniqueItems": true}',
    "wrong.json": '{"type": "thing"}',
}


def load(folder, text, name="suite.yaml", **more):
    write(folder, FILES | {name: text} | more)
    return loader.load(loader.read(folder / name))


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("expect: {tool: a, argumnts: {}}", "'argumnts' does not go with 'tool'; did you mean"),
        ("expect: {tool: a, arguments: 42}", "'arguments' must be a set of"),
        ("expect: {tool: a, count: 1, max_count: 2}", "give either 'count'"),
        ("expect: {tool: a, min_count: 3, max_count: 2}", "less than"),
        ("expect: {tool: a, min_count: 0}", "any number of calls would pass"),
        ("expect: {tool: a, json: b}", "does not go with"),
        ("expect: {tol: a}", "did you mean 'tool'"),
        ("expect: {not: {tool: a, count: 2}}", "use 'max_count'"),
        ("expect: {not: {grounded: true}}", "'not' does not take"),
        ("expect: {grounded: false}", "can only be true"),
        ("expect: {json: a, equals: 1, count: 1}", "give only one of"),
        ("expect: {json_schema: absent.json}", "absent.json: this file is missing"),
        ("expect: {json_schema: wrong.json}", "wrong.json:1: this is no JSON schema"),
        ("expect: {python: is_fine}", "names a file and a function"),
        ("expect: {python: 'checks.py:is_fin'}", "did you mean 'is_fine'"),
        ("expect: {python: 'broken.py:f'}", "broken.py:2: not valid Python"),
        ("expect: {python: '../checks.py:is_fine'}", "inside the benchmark's folder"),
        ("turns: [b], expect: a", "has no 'input'"),
        ("user: {goal: b, max_turns: 1}, expect: a", "from 2 to 50"),
        ("user: {max_turns: 3}, expect: a", "'goal' is missing"),
    ],
)
def test_a_mistake_is_named(tmp_path, case, cause):
    with pytest.raises(BadInput, match=cause):
        load(tmp_path, f"- {{input: a, {case}}}")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("tools: checks.py", "has no tools"),
        ("tools: [refund]", "names a Python file"),
        ("state: {a: 1}", "needs 'tools'"),
        ("tools: tools.py\nfiles: [absent]", "this file is missing"),
    ],
)
def test_a_mistake_in_the_tools_is_named(tmp_path, keys, cause):
    with pytest.raises(BadInput, match=cause):
        load(tmp_path, f"{keys}\ncases: [{{input: a, expect: bb}}]")


@pytest.mark.parametrize(
    ("check", "meant"),
    [
        ("tool: refnd", "refund"),
        ("tool: refund, arguments: {amout: 1}", "amount"),
        ("state: order.A1", "orders"),
    ],
)
def test_a_misspelt_name_gets_a_warning_since_its_not_could_never_break(tmp_path, check, meant):
    cases = f"[{{input: a, expect: {{not: {{{check}}}}}}}]"
    found = load(tmp_path, f"tools: tools.py\nstate: {{orders: 1}}\ncases: {cases}")
    assert [f"did you mean '{meant}'" in warning for warning in found.warnings] == [True]


def test_json_and_yaml_give_the_same_cases(tmp_path):
    arguments = {"amount": 42, "id": "007", "note": None, "fast": True}
    expect = [{"json_schema": "schema.json"}, {"python": "checks.py:is_fine"}]
    turns = ["Hi", {"input": "Bye", "expect": [{"tool": "refund", "arguments": arguments}]}]
    text = json.dumps([{"turns": turns, "expect": expect}, {"user": {"goal": "G"}, "expect": "ok"}])
    as_yaml, as_json = (load(tmp_path, text, name).suite for name in ("a.yaml", "a.json"))
    assert as_yaml == as_json
    tool, schema, _ = as_json.cases[0].expectations
    assert (json.loads(tool.tool.arguments_json), tool.turn) == (arguments, 2)
    assert json.loads(schema.json_schema) == json.loads(FILES["schema.json"])


@pytest.mark.parametrize(
    "data",
    [{"user": "customer 7", "turns": 3}, {"user": {"goal": "to run"}}, {"turns": [{"input": "b"}]}],
)
def test_another_tools_user_and_turns_are_still_only_data(tmp_path, data):
    record = {"input": "a", "expected": "bb", **data}
    (case,) = load(tmp_path, json.dumps(record), "a.jsonl").suite.cases
    assert [field.name for field, _ in case.question.ListFields()] == ["input"]


def test_a_table_can_expect_tools_through_a_template(tmp_path):
    manifest = "cases: a.csv\nexpect: [{tool: '{{tool}}', arguments: {amount: '{{sum}}', n: 1}}]"
    found = load(tmp_path, manifest, **{"a.csv": "input,tool,sum\nHi,refund,42\n"})
    check = found.suite.cases[0].expectations[0].tool
    assert (check.name, json.loads(check.arguments_json)) == ("refund", {"amount": "42", "n": 1})


def test_an_interpreter_is_found_beside_its_agent_file_and_its_link_is_kept(tmp_path):
    write(tmp_path, {"bot.yaml": "agent: .venv/bin/python:app:agent", ".venv/bin/x": ""})
    (tmp_path / ".venv/bin/python").symlink_to("x")
    named = agents.load(str(tmp_path / "bot.yaml"), None).python
    assert (named.interpreter, named.folder) == (f"{tmp_path}/.venv/bin/python", str(tmp_path))


def test_a_context_is_not_searched_for_files(tmp_path):
    manifest = "context: api.yaml\ncases: [{input: a, expect: bb}]"
    found = load(tmp_path, manifest, **{"api.yaml": "json_schema: [not YAML"})
    assert found.suite.context == "json_schema: [not YAML"
